//! Whom this machine trusts: pinned owner chains, its own signing key, and what projects may reach.

mod pins;
mod protected;
mod reach;
pub mod signing_key;

pub use pins::{ARCHIVES, Pins, TrustStore, Trusted};
pub use protected::{STATE, check_unprotected};
pub use reach::{ProjectChoices, Reach};
