//! The limits that client and registry both enforce.

use std::fmt::Display;

use crate::{Error, Reason};

pub const MIB: u64 = 1024 * 1024;

pub const FILES: usize = 20_000;
pub const UNPACKED_BYTES: u64 = 512 * MIB;
/// Leaves room for tar headers and encryption around incompressible content.
pub const ARCHIVE_BYTES: u64 = UNPACKED_BYTES + 64 * MIB;
pub const PATH_BYTES: usize = 512;
/// The longest file name that common file systems store.
pub const FILE_NAME_BYTES: usize = 255;
pub const PATH_DEPTH: usize = 32;
/// For the files that are parsed whole: `SKILL.md`, cards and manifests.
pub const DOCUMENT_BYTES: u64 = 16 * MIB;
pub const FRONTMATTER_BYTES: usize = MIB as usize;
pub const YAML_DEPTH: usize = 32;
pub const YAML_ALIAS_EVENTS: usize = 10_000;
pub const DEPENDENCIES: usize = 256;

/// A refusal that names the limit: "{what} is over the limit of {limit}".
pub fn exceeded(what: impl Display, limit: impl Display) -> Error {
    Reason::LimitExceeded.error(
        format!("{what} is over the limit of {limit}"),
        "Make the skill smaller; files listed in `.skillignore` are left out.",
    )
}

pub fn too_many_files() -> Error {
    exceeded("the number of files", "20,000")
}

pub fn too_large() -> Error {
    exceeded("the unpacked size", "512 MiB")
}
