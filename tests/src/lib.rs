//! The harness: the real binary, in throwaway homes, against the real server.

mod binary;
pub mod costly;
mod git;
pub mod http;
mod outcome;
mod server;
mod terminal;
mod tls;
mod upload;
mod user;

pub use binary::binary;
pub use git::{Repository, git_server};
pub use outcome::Outcome;
pub use server::{Answer, Server, client};
pub use terminal::Terminal;
pub use tls::TlsProxy;
pub use upload::Upload;
pub use user::{User, corpus, files_under, skill_md, write};
