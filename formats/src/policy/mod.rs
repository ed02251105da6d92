//! Rules for what may be installed.
