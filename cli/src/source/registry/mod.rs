//! Registries: which one a name maps to, how to speak to it, and what it has.

mod client;
mod download;
mod index;
mod mapping;

pub use client::{Registry, base_url};
pub use index::{Index, Listed, Listing};
pub use mapping::{DEFAULT, Registries};
