//! The package manager for AI-agent skills.
//!
//! Each module imports only from the groups before it. `docs/architecture.md` describes them.

pub mod base;

mod project;

mod trust;

mod client;

mod license;

mod source;

mod resolve;

mod executor;
mod install;
mod publish;

pub mod ops;

pub mod commands;
