//! Sends releases to their registries, many in one streamed request.

use skillpkg_formats::package::Access;
use skillpkg_formats::protocol::wire::{PublishRequest, Upload};
use skillpkg_formats::protocol::{Change, PROOF_TYPE, Proof, wire};
use skillpkg_formats::{Result, SkillId, limits};
use skillpkg_keys::dsse;

use super::{LicenseIssuer, Licensing, Release};
use crate::base::{Progress, now, words};
use crate::client::Registry;
use crate::license::Keyring;
use crate::source;
use crate::source::Listed;

/// A request is filled up to this, so that a failure late in a large publish loses little.
const BATCH_BYTES: u64 = 64 * limits::MIB;

pub struct Uploader<'a> {
    pub issuer: LicenseIssuer<'a>,
    pub licensing: &'a Licensing,
    pub access: Option<Access>,
}

impl Uploader<'_> {
    /// Uploads in order, and stops at the first refusal. `published` gets the new releases that were taken.
    pub fn upload<'r>(
        &self,
        releases: &'r [Release],
        published: &mut Vec<&'r Release>,
    ) -> Result<()> {
        let sources = self.issuer.sources;
        // `--access` applies to a package whose release is unchanged, too.
        let is_due = |release: &&Release| !release.is_unchanged || self.access.is_some();
        let due = Vec::from_iter(releases.iter().filter(is_due));
        self.remember_licensed(&due)?;
        self.fetch_unchanged(&due)?;
        let bytes = due.iter().map(|release| release.claims.size).sum();
        let progress = sources.context.ui.progress_in_bytes("Uploading", bytes);
        let mut left = &due[..];
        while !left.is_empty() {
            let (batch, rest) = left.split_at(self.batch_length(left));
            let (registry, mut is_retry) = (batch[0].registry(sources), false);
            let send = || {
                self.send(
                    registry,
                    batch,
                    std::mem::replace(&mut is_retry, true),
                    &progress,
                )
            };
            LicenseIssuer::retrying(send).map_err(|error| {
                let names = left
                    .iter()
                    .map(|release| format!("`{}`", release.claims.name));
                error.about(format!("{} not published", words::list(names, 5)))
            })?;
            for release in batch {
                sources.pins.rely_on(&release.chain);
            }
            published.extend(batch.iter().filter(|release| !release.is_unchanged));
            left = rest;
        }
        Ok(())
    }

    /// How many go in the next request. A licensed release goes alone, since its wraps may be many.
    fn batch_length(&self, left: &[&Release]) -> usize {
        let (sources, first, mut size) = (self.issuer.sources, left[0], 0);
        let fits = |release: &&&Release| {
            size += release.claims.size;
            release.registry(sources).key() == first.registry(sources).key()
                && size <= BATCH_BYTES
                && first.release_key.is_none()
                && release.release_key.is_none()
        };
        left.iter()
            .take(wire::BATCH_ITEMS)
            .take_while(fits)
            .count()
            .max(1)
    }

    /// A release that is sent again, to set its access, needs the very archive that was signed.
    fn fetch_unchanged(&self, releases: &[&Release]) -> Result<()> {
        let sources = self.issuer.sources;
        let is_missing =
            |release: &&&Release| release.is_unchanged && !release.archive(sources).exists();
        let missing = releases
            .iter()
            .filter(is_missing)
            .map(|release| &release.claims);
        let wanted =
            Vec::from_iter(missing.map(|claims| (claims.name.clone(), claims.version.clone())));
        let lock = |listed: &Listed| Ok((SkillId::from(&listed.listing.name), listed.locked()?));
        let locked = sources
            .releases
            .releases(&wanted)?
            .iter()
            .map(lock)
            .collect::<Result<Vec<_>>>()?;
        source::files_of(
            sources,
            &Vec::from_iter(locked.iter().map(|(id, skill)| (id, skill))),
        )
        .map(drop)
    }

    /// Records licensed packages locally, so that a lying registry cannot make us publish one unencrypted.
    fn remember_licensed(&self, releases: &[&Release]) -> Result<()> {
        let home = &self.issuer.sources.context.home;
        let known = home.load::<Keyring>()?.published;
        if releases.iter().all(|release| {
            known.get(&release.claims.name).copied().unwrap_or_default()
                == release.claims.delivery()
        }) {
            return Ok(());
        }
        home.update(|keyring: &mut Keyring| {
            keyring.published.extend(
                releases
                    .iter()
                    .map(|release| (release.claims.name.clone(), release.claims.delivery())),
            );
            keyring.published.retain(|_, delivery| !delivery.is_plain());
            Ok(())
        })
    }

    fn send(
        &self,
        registry: &Registry,
        batch: &[&Release],
        is_retry: bool,
        progress: &Progress,
    ) -> Result<()> {
        let sources = self.issuer.sources;
        let upload = |release: &&Release| {
            let (name, version) = (&release.claims.name, &release.claims.version);
            let wraps = |key| {
                // The owners may be what changed.
                if is_retry {
                    sources.releases.reload(name)?;
                }
                let current = sources.releases.chain(&name.namespace())?;
                self.issuer.wraps_for_release(
                    name,
                    version,
                    key,
                    current.as_ref().unwrap_or(&release.chain),
                    current.is_none(),
                )
            };
            let access = self.access.or(release.draft.skill.manifest.package.access);
            let proof = |access| Proof {
                change: Change::Access {
                    name: name.clone(),
                    access,
                },
                time: now(),
            };
            Ok(Upload {
                name: name.clone(),
                version: version.clone(),
                envelope: release.envelope.clone(),
                access,
                proof: access.map(|access| dsse::sign(PROOF_TYPE, &proof(access), self.issuer.key)),
                licensing: release
                    .release_key
                    .as_ref()
                    .filter(|_| !release.is_unchanged)
                    .map(wraps)
                    .transpose()?,
                unlicensed: self.licensing.is_cleared(&release.draft),
            })
        };
        let new_chains = batch
            .iter()
            .filter(|release| release.starts_chain)
            .map(|release| &release.chain);
        let request = PublishRequest {
            releases: batch.iter().map(upload).collect::<Result<_>>()?,
            chains: new_chains
                .map(|chain| (chain.namespace().clone(), chain.envelopes().to_vec()))
                .collect(),
        };
        let archive = |release: &&Release| (release.archive(sources), release.claims.size);
        let archives = batch.iter().map(archive).collect();
        registry.store()?.publish(&request, archives, progress)
    }
}
