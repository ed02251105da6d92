//! What this machine trusts: pinned owner chains, policy, the user's reviews and their signing key.

mod approvals;
mod pins;
mod policies;
pub mod signing_key;

pub use approvals::{Approvals, ReviewedContent};
pub use pins::{ARCHIVES, Pins, TrustStore, Trusted, TrustedChain};
pub use policies::Policies;
