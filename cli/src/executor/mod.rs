//! Runs a skill's program through the shared executor.
