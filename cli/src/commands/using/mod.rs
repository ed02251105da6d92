//! The commands of someone who uses skills.

pub mod changes;
pub mod checks;
pub mod diff;
pub mod info;
pub mod list;
mod markdown;
pub mod search;
pub mod trust;
