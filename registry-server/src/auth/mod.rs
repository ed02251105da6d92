//! Who is asking, and what they may do.

mod authorize;
pub mod licensee;
pub mod oidc;
mod proof;
pub mod token;

pub use authorize::{Action, Permit, allows, authorize, needs_key};
pub use proof::{require_fresh, require_proof};
