//! Which version a change calls for.
