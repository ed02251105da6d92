//! A package's releases, each verified when it is first used.

use std::sync::{Arc, OnceLock};

use skillpkg_formats::project::{LockedSkill, Origin};
use skillpkg_formats::protocol::wire;
use skillpkg_formats::{Error, PackageName, Result, Version};
use skillpkg_keys::VerifiedRelease;

use super::Registry;
use crate::trust::TrustedChain;

/// One package's releases, under an owner chain that satisfies the pins.
pub struct Listing {
    pub name: PackageName,
    pub chain: TrustedChain,
    /// In ascending order of version.
    pub releases: Vec<wire::Release>,
    pub registry: Registry,
    pub is_cached: bool,
    verified: Vec<OnceLock<Result<VerifiedRelease>>>,
}

impl Listing {
    pub(super) fn new(
        name: PackageName,
        chain: TrustedChain,
        releases: Vec<wire::Release>,
        registry: &Registry,
        is_cached: bool,
    ) -> Self {
        Self {
            name,
            chain,
            verified: releases.iter().map(|_| OnceLock::new()).collect(),
            releases,
            registry: registry.clone(),
            is_cached,
        }
    }

    pub fn at(self: &Arc<Self>, position: usize) -> Listed {
        let listing = self.clone();
        Listed { listing, position }
    }

    pub fn all(self: &Arc<Self>) -> impl DoubleEndedIterator<Item = Listed> + ExactSizeIterator {
        (0..self.releases.len()).map(|position| self.at(position))
    }

    pub fn find(self: &Arc<Self>, version: &Version) -> Option<Listed> {
        let order = |release: &wire::Release| release.version.cmp(version);
        Some(self.at(self.releases.binary_search_by(order).ok()?))
    }

    pub fn verified(&self, position: usize) -> Result<&VerifiedRelease> {
        let release = &self.releases[position];
        let verify = || {
            VerifiedRelease::verify(&release.envelope, &self.chain, &self.name, &release.version)
        };
        let verified = self.verified[position].get_or_init(verify);
        verified.as_ref().map_err(Error::clone)
    }
}

/// One release of a listing.
#[derive(Clone)]
pub struct Listed {
    pub listing: Arc<Listing>,
    pub position: usize,
}

impl Listed {
    pub fn hints(&self) -> &wire::Release {
        &self.listing.releases[self.position]
    }

    pub fn verified(&self) -> Result<&VerifiedRelease> {
        self.listing.verified(self.position)
    }

    pub fn locked(&self) -> Result<LockedSkill> {
        let origin = match self.listing.registry.is_embedded() {
            true => Origin::Local,
            false => Origin::Registry,
        };
        Ok(self.verified()?.locked(origin))
    }

    pub(super) fn warnings(&self) -> Vec<String> {
        let (name, hints) = (&self.listing.name, self.hints());
        let notices = [
            hints.yanked.then(|| "is yanked".to_owned()),
            (hints.deprecated.as_ref()).map(|why| format!("is deprecated: {why}")),
            (hints.advisory.as_ref()).map(|why| format!("has an advisory: {why}")),
        ];
        let about = |notice| format!("`{name}` {} {notice}", hints.version);
        notices.into_iter().flatten().map(about).collect()
    }
}
