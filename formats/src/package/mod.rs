//! A package: its files, what it says of itself, what it can do, and its archive.

pub mod archive;
pub mod capabilities;
pub mod card;
pub mod files;
pub mod frontmatter;
mod loader;
pub mod manifest;
pub mod needs;
pub mod plugin;
mod skill;
mod tree;

pub use capabilities::Capabilities;
pub use files::{FileKind, FileSource, Folder, SkillFiles, read_document};
pub use loader::{Candidate, Summary, all_packages, distinct_packages};
pub use manifest::{
    Access, Address, ArchiveSource, Dependency, FolderSource, Follows, GitRef, GitSource, Manifest,
    Places, SiteSource, Source, TreeSource, Wildcard,
};
pub use skill::{SKILL_MD, Skill};
pub use tree::{Tree, TreeFile};
