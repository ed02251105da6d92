//! The release archive: a reproducible `.tar.gz` of regular files, with the skill at its root.

mod foreign;
mod read;
mod write;

pub use foreign::unpack_foreign;
pub use read::{verify, verify_blob, verify_tree};
pub use write::{Compression, write};

use crate::{Digest, TreeDigest};

/// The two digests of one archive.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Digests {
    pub blob: Digest,
    pub tree: TreeDigest,
}

const BUFFER_BYTES: usize = 64 * 1024;
