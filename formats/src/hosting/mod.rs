//! The registry's API for people, search and release notices.
