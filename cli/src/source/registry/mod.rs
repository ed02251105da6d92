//! Registries: which one a name maps to, and how to speak to it.

mod client;
mod mapping;

pub use client::{Registry, base_url};
pub use mapping::Registries;
