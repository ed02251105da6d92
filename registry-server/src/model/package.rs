//! A package and its releases, as the registry holds them.

use skillpkg_formats::protocol::{Envelope, ReleaseClaims, wire};
use skillpkg_formats::{Digest, PackageName, Range, Result, Version};
use skillpkg_keys::dsse::Payload;
use skillpkg_keys::unverified_claims;

use crate::base::now;

#[derive(Clone)]
pub struct Package {
    pub name: PackageName,
    pub public: bool,
    /// Oldest version first.
    pub releases: Vec<Release>,
    /// Each with its reason. Without a range, one covers every release.
    pub advisories: Vec<(Option<Range>, String)>,
    /// The registry's revision at its last change.
    pub revision: i64,
}

#[derive(Clone)]
pub struct Release {
    /// What clients are sent.
    pub listed: wire::Release,
    pub blob: Digest,
    pub size: u64,
    pub requires: Vec<PackageName>,
    pub publisher: String,
    /// Its signature no longer counts, since its key was removed or its chain reset.
    pub disowned: bool,
    /// Why its blob was deleted.
    pub purged: Option<String>,
    /// On a mirror, the part of the listed advisory that the upstream gave.
    pub upstream_advisory: Option<String>,
}

impl Package {
    pub fn new(name: PackageName, public: bool) -> Self {
        Self {
            name,
            public,
            releases: Vec::new(),
            advisories: Vec::new(),
            revision: 0,
        }
    }

    /// Puts a release in its place, under the advisories that cover it.
    pub fn add(&mut self, mut release: Release) {
        for (range, reason) in &self.advisories {
            if range.as_ref().is_none_or(|r| r.matches(release.version())) {
                let earlier = release.listed.advisory.take().map(|text| text + "; ");
                release.listed.advisory = Some(earlier.unwrap_or_default() + reason);
            }
        }
        let (Ok(place) | Err(place)) = self.place_of(release.version());
        self.releases.insert(place, release);
    }

    /// Versions that differ only in build metadata are one version.
    fn place_of(&self, version: &Version) -> Result<usize, usize> {
        self.releases
            .binary_search_by(|release| release.version().cmp_precedence(version))
    }

    pub fn release(&self, version: &Version) -> Option<&Release> {
        Some(&self.releases[self.place_of(version).ok()?])
    }

    /// What `install NAME` would choose, or failing that the newest usable prerelease.
    pub fn latest(&self) -> Option<&Release> {
        let newest_first = self.releases.iter().rev();
        let mut usable = newest_first.filter(|r| !r.listed.yanked && r.listed.advisory.is_none());
        let stable = usable.clone().find(|r| r.version().pre.is_empty());
        stable.or_else(|| usable.next())
    }

    pub fn listed(&self) -> Vec<wire::Release> {
        Vec::from_iter(self.releases.iter().map(|release| release.listed.clone()))
    }

    /// Roughly its size in memory.
    pub fn bytes(&self) -> usize {
        let envelopes = self.releases.iter().map(|release| &release.listed.envelope);
        envelopes.map(|envelope| envelope.payload.len() + 768).sum()
    }
}

impl Release {
    pub fn new(claims: &ReleaseClaims, envelope: Envelope, publisher: &str) -> Self {
        Self {
            listed: wire::Release {
                version: claims.version.clone(),
                envelope,
                published: now(),
                yanked: false,
                deprecated: None,
                advisory: None,
                purged: false,
            },
            blob: claims.blob,
            size: claims.size,
            requires: claims.dependencies.keys().cloned().collect(),
            publisher: publisher.to_owned(),
            disowned: false,
            purged: None,
            upstream_advisory: None,
        }
    }

    pub fn version(&self) -> &Version {
        &self.listed.version
    }

    /// `NAME@VERSION`.
    pub fn spec(&self, name: &PackageName) -> String {
        format!("{name}@{}", self.version())
    }

    /// Nothing brings it back.
    pub fn is_final(&self) -> bool {
        self.disowned || self.purged.is_some()
    }

    pub fn disown(&mut self) {
        (self.disowned, self.listed.yanked) = (true, true);
    }

    /// As verified when it was stored.
    pub fn claims(&self) -> Result<ReleaseClaims> {
        unverified_claims(&self.listed.envelope)
    }

    /// The digest of what was signed.
    pub fn statement(&self) -> Result<Digest> {
        let envelope = &self.listed.envelope;
        Ok(Payload::open(envelope, &envelope.payload_type)?.digest())
    }

    pub fn is_licensed(&self) -> bool {
        self.claims().is_ok_and(|claims| claims.licensed.is_some())
    }
}
