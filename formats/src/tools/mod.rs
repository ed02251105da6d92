//! Lint, version bumps, diffs, search, and other tools' formats.

pub mod bump;
pub mod diff;
pub mod export;
pub mod foreign_lock;
pub mod huoban;
pub mod lint;
pub mod search;
pub mod site;
