//! What skillpkg's bytes mean. Nothing here uses the network, prompts or prints.
//!
//! Each module imports only from those before it.

#[macro_use]
mod core;

pub mod package;

pub mod project;

pub mod protocol;

pub mod tools;

pub use self::core::*;
