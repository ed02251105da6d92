//! Everything that changes the registry. Each operation checks its caller, and logs what it did.

pub mod accounts;
pub mod change;
pub mod licensing;
pub mod members;
pub mod owners;
pub mod publish;
pub mod sign_in;
pub mod upload;
