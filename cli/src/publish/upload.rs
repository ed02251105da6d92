//! Sends releases to their registries, many in one streamed request.

use std::collections::BTreeSet;

use skillpkg_formats::package::Access;
use skillpkg_formats::protocol::Change;
use skillpkg_formats::protocol::wire::{self, PublishRequest, Upload};
use skillpkg_formats::{PackageName, Result, limits};

use super::{LicenseIssuer, Licensing, Release};
use crate::base::{Progress, words};
use crate::license::Keyring;
use crate::trust::signing_key;

/// A request is filled up to this, so that a failure late in a large publish loses little.
const BATCH_BYTES: u64 = 64 * limits::MIB;

pub struct Uploader<'a> {
    pub issuer: LicenseIssuer<'a>,
    pub licensing: &'a Licensing,
    pub access: Option<Access>,
}

impl Uploader<'_> {
    /// Uploads in order, and stops at the first refusal. `published` gets the names that were taken.
    pub fn upload(
        &self,
        releases: &[Release],
        published: &mut BTreeSet<PackageName>,
    ) -> Result<()> {
        let sources = self.issuer.sources;
        // `--access` applies to a package whose release is unchanged, too.
        let is_due = |release: &&Release| !release.is_unchanged || self.access.is_some();
        let due = Vec::from_iter(releases.iter().filter(is_due));
        // A package counts as licensed from before its upload until a clear release has been taken.
        let mut licensed = due.clone();
        licensed.retain(|release| release.claims.licensed.is_some());
        self.remember_licensed(&licensed)?;
        self.fetch_unchanged(&due)?;
        let bytes = due.iter().map(|release| release.claims.size).sum();
        let progress = sources.context.ui.progress_in_bytes("Uploading", bytes);
        let mut left = &due[..];
        while !left.is_empty() {
            let (batch, rest) = left.split_at(self.batch_length(left));
            let mut is_retry = false;
            let send = || self.send(batch, std::mem::replace(&mut is_retry, true), &progress);
            LicenseIssuer::retrying(send).map_err(|error| {
                let names = left.iter().map(|it| format!("`{}`", it.claims.name));
                error.about(format!("{} not published", words::list(names, 5)))
            })?;
            for release in batch {
                sources.pins.rely_on(&release.chain);
                published.insert(release.claims.name.clone());
            }
            self.remember_licensed(batch)?;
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
        let fitting = left.iter().take(wire::BATCH_ITEMS).take_while(fits);
        fitting.count().max(1)
    }

    /// A release that is sent again, to set its access, needs the very archive that was signed.
    fn fetch_unchanged(&self, releases: &[&Release]) -> Result<()> {
        let sources = self.issuer.sources;
        let mut missing = Vec::new();
        for release @ Release { claims, .. } in releases {
            if release.is_unchanged && !release.archive(sources).exists() {
                missing.push((claims.name.clone(), claims.version.clone()));
            }
        }
        super::files_of(sources, &sources.releases.releases(&missing)?).map(drop)
    }

    /// Records licensed packages locally, so that a lying registry cannot make us publish one unencrypted.
    fn remember_licensed(&self, releases: &[&Release]) -> Result<()> {
        let home = &self.issuer.sources.context.home;
        let known: Keyring = home.load()?;
        let claims = || releases.iter().map(|release| &release.claims);
        if claims().all(|claims| known.published_as(&claims.name) == claims.delivery()) {
            return Ok(());
        }
        home.update(|Keyring { published, .. }| {
            published.extend(claims().map(|claims| (claims.name.clone(), claims.delivery())));
            published.retain(|_, delivery| !delivery.is_plain());
            Ok(())
        })
    }

    fn send(&self, batch: &[&Release], is_retry: bool, progress: &Progress) -> Result<()> {
        let LicenseIssuer { sources, key } = self.issuer;
        let upload = |release: &&Release| {
            let name = &release.claims.name;
            let wraps = |release_key| {
                // The owners may be what changed.
                if is_retry {
                    sources.releases.reload(name)?;
                }
                let current = sources.releases.chain(&name.namespace())?;
                let chain = current.as_ref().unwrap_or(&release.chain);
                let (issuer, is_new_chain) = (&self.issuer, current.is_none());
                issuer.wraps_for_release(&release.claims, release_key, chain, is_new_chain)
            };
            let access = self.access.or(release.draft.skill.manifest.package.access);
            let proof = |access| {
                let name = name.clone();
                signing_key::prove(Change::Access { name, access }, key)
            };
            let new_key = (release.release_key.as_ref()).filter(|_| !release.is_unchanged);
            Ok(Upload {
                name: name.clone(),
                version: release.claims.version.clone(),
                envelope: release.envelope.clone(),
                access,
                proof: access.map(proof),
                licensing: new_key.map(wraps).transpose()?,
                unlicensed: self.licensing.is_cleared(&release.draft),
            })
        };
        let starting = batch.iter().filter(|release| release.starts_chain);
        let chains = starting
            .map(|Release { chain, .. }| (chain.namespace().clone(), chain.envelopes().to_vec()));
        let request = PublishRequest {
            releases: batch.iter().map(upload).collect::<Result<_>>()?,
            chains: chains.collect(),
        };
        let archive = |release: &&Release| (release.archive(sources), release.claims.size);
        let archives = batch.iter().map(archive).collect();
        let store = batch[0].registry(sources).store()?;
        store.publish(&request, archives, progress)
    }
}
