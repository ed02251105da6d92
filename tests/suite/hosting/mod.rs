//! The served registry.
