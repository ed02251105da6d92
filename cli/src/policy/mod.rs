//! Applies the user's and the project's policy.
