//! Registries: which one a name maps to, how to speak to it, and what it has.

mod client;
mod download;
mod index;
mod listing;
mod mapping;
mod signatures;

pub use client::{Registry, base_url};
pub use download::Download;
pub use index::Index;
pub use listing::{Listed, Listing};
pub use mapping::{DEFAULT, Registries};
