//! A package's releases, each verified when it is first used.

use std::sync::{Arc, OnceLock};

use skillpkg_formats::lock::{LockedSkill, LockedSource};
use skillpkg_formats::{Error, PackageName, Result, Version, wire};
use skillpkg_keys::{OwnerChain, VerifiedRelease};

use super::Registry;

/// One package's releases, under an owner chain that satisfies the pins.
pub struct Listing {
    pub name: PackageName,
    pub chain: Arc<OwnerChain>,
    /// In ascending order of version.
    pub releases: Vec<wire::Release>,
    pub is_embedded: bool,
    pub is_cached: bool,
    verified: Vec<OnceLock<Result<VerifiedRelease>>>,
}

impl Listing {
    pub(super) fn new(
        name: PackageName,
        chain: Arc<OwnerChain>,
        releases: Vec<wire::Release>,
        registry: &Registry,
        is_cached: bool,
    ) -> Self {
        Self {
            name,
            chain,
            verified: releases.iter().map(|_| OnceLock::new()).collect(),
            releases,
            is_embedded: registry.url().is_none(),
            is_cached,
        }
    }

    pub fn position(&self, version: &Version) -> Option<usize> {
        self.releases
            .binary_search_by(|release| release.version.cmp(version))
            .ok()
    }

    pub fn verified(&self, position: usize) -> Result<&VerifiedRelease> {
        let release = &self.releases[position];
        let verify = || {
            VerifiedRelease::verify(&release.envelope, &self.chain, &self.name, &release.version)
        };
        self.verified[position]
            .get_or_init(verify)
            .as_ref()
            .map_err(Error::clone)
    }
}

/// One release of a listing.
#[derive(Clone)]
pub struct Listed {
    pub listing: Arc<Listing>,
    pub position: usize,
}

impl Listed {
    pub fn find(listing: Arc<Listing>, version: &Version) -> Option<Self> {
        Some(Self {
            position: listing.position(version)?,
            listing,
        })
    }

    pub fn hints(&self) -> &wire::Release {
        &self.listing.releases[self.position]
    }

    pub fn verified(&self) -> Result<&VerifiedRelease> {
        self.listing.verified(self.position)
    }

    pub fn locked(&self) -> Result<LockedSkill> {
        let source = if self.listing.is_embedded {
            LockedSource::Local
        } else {
            LockedSource::Registry
        };
        Ok(self.verified()?.locked(source))
    }
}
