//! All that a request can do. Each operation authorises its caller, and logs what it changes.

pub mod accounts;
mod app;
mod caller;
pub mod change;
pub mod contents;
pub mod licensing;
pub mod members;
mod mirror;
pub mod owners;
pub mod publish;
pub mod sign_in;
pub mod upload;

pub use app::App;
pub use caller::Caller;
