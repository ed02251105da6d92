//! Whom this machine trusts: pinned owner chains, its own signing key, and what projects may reach.

mod pins;
mod reach;
pub mod signing_key;

pub use pins::{ARCHIVES, Pins, TrustStore, Trusted};
pub use reach::Reach;
