//! What resolving, installing and publishing need of a place that keeps signed releases.

use std::path::PathBuf;

use skillpkg_formats::Result;
use skillpkg_formats::protocol::wire::{BlobRef, PublishRequest, ResolveReply, Wanted};
use tempfile::NamedTempFile;

use crate::base::Progress;

/// Nothing that a store gives is trusted: the caller verifies it.
pub trait ReleaseStore: Send + Sync {
    /// The wanted releases, with their namespaces' owner chains.
    fn list(&self, wanted: &[Wanted], purpose: Purpose) -> Result<ResolveReply>;

    /// Starts to download archives.
    fn fetch(&self, blobs: Vec<BlobRef>) -> Result<Box<dyn Archives>>;

    /// `archives` has the file and size of each release in `request`.
    fn publish(
        &self,
        request: &PublishRequest,
        archives: Vec<(PathBuf, u64)>,
        progress: &Progress,
    ) -> Result<()>;
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Reading,
    /// Wants dependencies too.
    Solving,
    /// Wants only what the store itself holds, and not what it could mirror.
    Publishing,
}

/// The archives of one download, in the order that they were asked for.
pub trait Archives: Send {
    /// The next one, in a temporary file of the cache. It has the size that was signed.
    fn next(&mut self, size: u64, progress: &Progress) -> Result<NamedTempFile>;
}
