//! What skillpkg's bytes mean: names, ranges, skills, archives, manifests, locks and wire types.
//!
//! Nothing here uses the network, prompts or prints.

#[macro_use]
mod newtype;

pub mod archive;
pub mod bump;
pub mod capabilities;
pub mod card;
pub mod diff;
pub mod digest;
pub mod error;
pub mod execution;
pub mod export;
pub mod files;
pub mod foreign_lock;
pub mod frontmatter;
pub mod hosting;
pub mod huoban;
pub mod license;
pub mod limits;
pub mod lint;
pub mod lock;
pub mod manifest;
pub mod name;
pub mod needs;
pub mod path;
pub mod policy;
pub mod remote;
pub mod site;
pub mod skill;
pub mod spec;
pub mod statement;
pub mod text;
pub mod tree;
pub mod version;
pub mod wire;
pub mod yaml;

pub use digest::{Digest, TreeDigest};
pub use error::{Error, IoContext, Result};
pub use name::{FolderName, Namespace, PackageName, SkillId};
pub use newtype::Parsing;
pub use version::{Range, Version};
