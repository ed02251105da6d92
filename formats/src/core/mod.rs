//! Errors, names, versions, digests, paths, text and limits.

#[macro_use]
mod newtype;

pub mod digest;
mod error;
mod host;
pub mod limits;
pub mod lines;
mod name;
pub mod path;
mod reason;
mod remote;

mod stored;
pub mod text;
pub mod version;
pub mod yaml;

pub use digest::{Digest, TreeDigest};
pub use error::{Error, ErrorKind, IoContext, Location, Result};
pub use host::HostRule;
pub use name::{FolderName, LicenseId, Namespace, PackageName, SkillId};
pub use newtype::Parsing;
pub use reason::Reason;
pub use remote::Remote;
pub use stored::check_version;
pub use version::{Range, Version};
