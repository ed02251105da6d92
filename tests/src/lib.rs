//! The harness: the real binary, in throwaway homes, against the real server.

mod binary;
mod outcome;
mod server;
mod user;

pub use binary::binary;
pub use outcome::Outcome;
pub use server::Server;
pub use user::{User, files_under, skill_md, write};
