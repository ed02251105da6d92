//! Hashes a draft, and writes its archive into the cache, encrypted if it is licensed.

use skillpkg_formats::package::Tree;
use skillpkg_formats::protocol::license::Licensed;
use skillpkg_formats::{Digest, Result};
use skillpkg_keys::{Identity, Recipient};

use super::{Draft, Licensing, collect, licensing};
use crate::license::Keyring;
use crate::source::Sources;

pub struct Packed<'a> {
    pub draft: Draft,
    pub tree: Tree,
    pub licensed: Option<Licensed>,
    pub release_key: Option<Identity>,
    /// Those of `pack --to`.
    recipients: &'a [Recipient],
    /// The archive's digest and size, once it is written.
    blob: Option<(Digest, u64)>,
}

impl<'a> Packed<'a> {
    /// A skill that may equal one of its releases is only hashed, since compressing is the slow part.
    pub fn new(
        sources: &Sources,
        draft: Draft,
        licensing: &'a Licensing,
        keyring: &Keyring,
    ) -> Result<Self> {
        let delivery = licensing.delivery(sources, keyring, &draft)?;
        // Hashed beforehand for those who hold licences, so that no plain copy reaches the cache.
        let may_be_bought =
            !keyring.opened.is_empty() && !keyring.published.contains_key(&draft.name);
        let hashes_first = may_be_bought || sources.releases.listing(&draft.name)?.is_some();
        let tree = hashes_first.then(|| draft.files.tree());
        let tree = tree.transpose()?.unwrap_or_default();
        if may_be_bought && keyring.opened.contains(&tree.digest()) {
            return Err(collect::someone_elses());
        }
        let is_encrypted = !delivery.is_plain();
        let release_key =
            (is_encrypted && licensing.recipients.is_empty()).then(Identity::generate);
        let holder = release_key.as_ref().map(Identity::holder);
        let licensed = is_encrypted.then(|| licensing::public_listing(&draft, delivery, holder));
        let mut packed = Self {
            recipients: &licensing.recipients,
            licensed: licensed.transpose()?,
            draft,
            tree,
            release_key,
            blob: None,
        };
        if !hashes_first {
            packed.archive(sources)?;
        }
        Ok(packed)
    }

    /// The archive's digest and size. Writing it also sets `tree` to what it holds.
    pub fn archive(&mut self, sources: &Sources) -> Result<(Digest, u64)> {
        if let Some(blob) = self.blob {
            return Ok(blob);
        }
        let own = self.release_key.as_ref().map(Identity::recipient);
        let recipients = Vec::from_iter(own.iter().chain(self.recipients));
        let cache = &sources.context.cache;
        let (tree, blob, size) = cache.store_release(&self.draft.files, &recipients)?;
        self.tree = tree;
        Ok(*self.blob.insert((blob, size)))
    }
}
