//! Running skills.
