//! The bodies of the registry's routes for people, search and changes after publishing.

mod accounts;
mod change;

pub use accounts::{Grant, Right, ScopeRole, Target, UserName};
pub use change::{Change, ChangeReply, ChangeRequest, PROOF_TYPE, Proof};
