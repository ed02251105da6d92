//! A skill's files and the digest that identifies them.

use std::collections::BTreeMap;

use sha2::{Digest as _, Sha256};

use crate::{Digest, TreeDigest};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TreeFile {
    pub executable: bool,
    pub size: u64,
    pub digest: Digest,
}

/// Files by their `/`-separated path, in byte order.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Tree {
    pub files: BTreeMap<String, TreeFile>,
}

impl Tree {
    /// SHA-256 over a version line and then, per file: the path's length as 8 big-endian bytes,
    /// the path, the exec bit as one byte, and the content's SHA-256.
    pub fn digest(&self) -> TreeDigest {
        let mut hasher = Sha256::new_with_prefix("skillpkg-tree-v1\n");
        for (path, file) in &self.files {
            hasher.update((path.len() as u64).to_be_bytes());
            hasher.update(path);
            hasher.update([u8::from(file.executable)]);
            hasher.update(file.digest.0);
        }
        TreeDigest(hasher.finalize().into())
    }

    pub fn size(&self) -> u64 {
        self.files.values().map(|file| file.size).sum()
    }
}
