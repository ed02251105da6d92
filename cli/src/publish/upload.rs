//! Sends releases to their registries, many in one streamed request.

use std::fs::File;
use std::io::{self, Cursor, Read};
use std::path::PathBuf;

use axum::http::Method;
use bytes::Bytes;
use skillpkg_formats::hosting::{Change, PROOF_TYPE, Proof};
use skillpkg_formats::wire::{self, Access, PublishReply, PublishRequest, Upload};
use skillpkg_formats::{Result, SkillId, limits};
use skillpkg_keys::dsse;

use super::{Licensing, Release};
use crate::license::{Books, Keyring, now};
use crate::net::Body;
use crate::source::registry::{Listed, Registry};
use crate::ui::{Progress, words};

/// A request is filled up to this, so that a failure late in a large publish loses little.
const BATCH_BYTES: u64 = 64 * limits::MIB;

pub struct Uploader<'a> {
    pub books: Books<'a>,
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
        let sources = self.books.sources;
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
            Books::retrying(send).map_err(|error| {
                let names = left
                    .iter()
                    .map(|release| format!("`{}`", release.claims.name));
                error.about(format!("{} not published", words::list(names, 5)))
            })?;
            for release in batch {
                sources.rely_on(registry.key(), &release.chain);
            }
            published.extend(batch.iter().filter(|release| !release.is_unchanged));
            left = rest;
        }
        Ok(())
    }

    /// How many go in the next request. A licensed release goes alone, since its wraps may be many.
    fn batch_length(&self, left: &[&Release]) -> usize {
        let (sources, first, mut size) = (self.books.sources, left[0], 0);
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
        let sources = self.books.sources;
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
            .index
            .releases(&wanted)?
            .iter()
            .map(lock)
            .collect::<Result<Vec<_>>>()?;
        sources
            .files_of(&Vec::from_iter(
                locked.iter().map(|(id, skill)| (id, skill)),
            ))
            .map(drop)
    }

    /// So that a registry which hides the licensed releases cannot draw a clear one from this machine.
    fn remember_licensed(&self, releases: &[&Release]) -> Result<()> {
        let home = &self.books.sources.context.home;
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
        let sources = self.books.sources;
        let upload = |release: &&Release| {
            let (name, version) = (&release.claims.name, &release.claims.version);
            let wraps = |key| {
                // The owners may be what changed.
                if is_retry {
                    sources.index.reload(name)?;
                }
                let current = sources.index.chain(&name.namespace())?;
                self.books.wraps_for_release(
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
                proof: access.map(|access| dsse::sign(PROOF_TYPE, &proof(access), self.books.key)),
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
        let header = serde_json::to_vec(&request).expect("wire types are JSON");
        let header = Bytes::from([&(header.len() as u64).to_be_bytes()[..], &header].concat());
        let blobs: Vec<(PathBuf, u64)> = batch
            .iter()
            .map(|release| (release.archive(sources), release.claims.size))
            .collect();
        let length = header.len() as u64 + blobs.iter().map(|(_, size)| 8 + size).sum::<u64>();
        let progress = progress.clone();
        let open = move || -> Box<dyn Read + Send> {
            let frames = Frames {
                blobs: blobs.clone().into_iter(),
                current: Box::new(io::empty()),
            };
            Box::new(Cursor::new(header.clone()).chain(progress.counting(frames)))
        };
        let reply = registry.signed_in()?.send(
            Method::POST,
            "/v1/publish",
            Body::Stream {
                length,
                open: Box::new(open),
            },
        )?;
        registry.json::<PublishReply>(reply).map(drop)
    }
}

/// Each archive behind its length, with one file open at a time.
struct Frames {
    blobs: std::vec::IntoIter<(PathBuf, u64)>,
    current: Box<dyn Read + Send>,
}

impl Read for Frames {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let count = self.current.read(buffer)?;
            if count > 0 || buffer.is_empty() {
                return Ok(count);
            }
            let Some((path, size)) = self.blobs.next() else {
                return Ok(0);
            };
            self.current = Box::new(Cursor::new(size.to_be_bytes()).chain(File::open(path)?));
        }
    }
}
