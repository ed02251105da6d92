//! The bodies of the registry's routes for people, search and changes after publishing.

mod accounts;
mod change;
mod schema;
pub mod search;

pub use accounts::{
    CreatedToken, Event, Events, Grant, LoginReply, LoginRequest, Members, Right, ScopeRole,
    SignIn, Target, Token, TokenRequest, Tokens, UserName, check_code, lifetime,
};
pub use change::{Change, ChangeReply, ChangeRequest, PROOF_TYPE, Proof};
