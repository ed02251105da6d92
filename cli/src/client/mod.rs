//! Typed clients for registries, git and the web. Each makes a request only once policy has allowed its address.

mod git;
mod registries;
mod registry;
mod store;
mod web;

pub use git::{Commit, Repository, local_repository};
pub use registries::{DEFAULT, Registries};
pub use registry::{Client, Registry, base_url};
pub use store::{Archives, Purpose, ReleaseStore};
pub use web::Web;
