//! Unpacks registries' releases, each as soon as it arrives.

use std::collections::BTreeMap;
use std::thread;
use std::time::Instant;

use skillpkg_formats::lock::{self, LockedSkill};
use skillpkg_formats::tree::Tree;
use skillpkg_formats::wire::BlobRef;
use skillpkg_formats::{Error, PackageName, Result, SkillId, Version};
use skillpkg_keys::Identity;

use super::{Opener, Outcome, Unpack, pending, trees};
use crate::source::Sources;
use crate::source::registry::{Download, Listed, Registry};
use crate::ui::words;

/// The jobs, by index, whose archives one registry is to send.
struct Order<'r> {
    registry: &'r Registry<'r>,
    indexes: Vec<usize>,
    blobs: Vec<BlobRef>,
}

impl Sources<'_> {
    /// Whether this machine can open a licensed release, found out before any other skill is held up by it.
    pub fn check_license(&self, id: &SkillId, skill: &LockedSkill) -> Result<()> {
        let (name, Some(version)) = (id.package()?, skill.version.clone()) else {
            return Ok(());
        };
        let listed =
            self.index
                .releases(&[(name.clone(), version)])
                .map_err(|error| match &*error.reason {
                    // A private registry shows nothing to someone with neither an account nor a licence.
                    "unauthorized" | "not_found" => crate::license::needed(&name),
                    _ => error,
                })?;
        self.key_to(&listed[0])?;
        self.index.cache(&listed)
    }

    fn key_to(&self, listed: &Listed) -> Result<Option<Identity>> {
        let (claims, registry) = (
            listed.verified()?.claims(),
            self.index.registry_of(&listed.listing),
        );
        claims
            .licensed
            .as_ref()
            .map(|_| {
                self.index
                    .wallet
                    .release_key(registry, claims, &listed.listing.chain)
            })
            .transpose()
    }

    /// The jobs' releases, each verified and in agreement with the lock.
    pub(super) fn signatures_of(&self, jobs: &[&Unpack]) -> Result<Vec<Listed>> {
        let wanted = jobs.iter().map(|job| release_of(job));
        let listed = self.index.releases(&wanted.collect::<Result<Vec<_>>>()?)?;
        for (job, listed) in jobs.iter().zip(&listed) {
            job.check_against(listed.verified()?)?;
            self.accept(listed);
        }
        Ok(listed)
    }

    pub(super) fn unpack_releases(&self, jobs: &[&Unpack]) -> Result<Vec<Tree>> {
        let wanted = jobs.iter().map(|job| release_of(job));
        let wanted = wanted.collect::<Result<Vec<_>>>()?;

        // The lock names the archives, so asking for them need not wait for the signatures.
        let is_absent = |index: &usize| {
            !self.context.flags.offline
                && !self.index.local.contains(&wanted[*index].0)
                && !self.cache.archive_of(jobs[*index].skill).exists()
        };
        let mapped = |index: usize| self.index.registries.of(&wanted[index].0.namespace());
        let absent = self.orders(jobs, (0..jobs.len()).filter(is_absent), mapped)?;
        let (listed, downloads) = thread::scope(|scope| {
            let start = |order| scope.spawn(move || self.start(order));
            let starting: Vec<_> = absent.iter().map(start).collect();
            let listed = self.signatures_of(jobs);
            let _waiting = (!absent.is_empty()).then(|| self.context.ui.spinner("Downloading"));
            let started = starting
                .into_iter()
                .map(|thread| thread.join().expect("no thread panics"));
            (listed, started.collect::<Vec<_>>())
        });

        let (listed, mut releases) = (listed?, Vec::new());
        for listed in &listed {
            releases.push((listed.verified()?, self.key_to(listed)?));
        }
        let openers: Vec<Opener> = releases
            .iter()
            .map(|(release, key)| (*release, key.as_ref()))
            .collect();
        let outcomes = vec![Outcome::new(); jobs.len()];
        for (order, download) in absent.iter().zip(downloads) {
            self.receive(order, download, jobs, &openers, &outcomes)?;
        }
        let is_served = |index: usize| !listed[index].listing.is_embedded;
        self.unpack_cached(jobs, &outcomes, |index| Some(openers[index]), is_served)?;

        let rest = pending(&outcomes);
        if let Some(index) = rest.iter().find(|index| is_served(**index)) {
            self.context
                .net
                .require_online(format!("`{}`", jobs[*index].id))?;
        }
        let listing = |index: usize| self.index.registry_of(&listed[index].listing);
        for order in self.orders(jobs, rest, listing)? {
            let waiting = self.context.ui.spinner("Downloading");
            let download = self.start(&order);
            drop(waiting);
            self.receive(&order, download, jobs, &openers, &outcomes)?;
        }
        let trees = trees(outcomes)?;
        self.index.cache(&listed)?;
        Ok(trees)
    }

    /// Groups jobs by registry, and signs in to each with any licences that they need.
    fn orders<'r>(
        &self,
        jobs: &[&Unpack],
        indexes: impl IntoIterator<Item = usize>,
        registry_of: impl Fn(usize) -> &'r Registry<'r>,
    ) -> Result<Vec<Order<'r>>> {
        let mut orders = BTreeMap::new();
        for index in indexes {
            // A lock with no digest for a release is refused once the signature is known.
            let Some(digest) = jobs[index].skill.blob else {
                continue;
            };
            let (registry, name) = (registry_of(index), jobs[index].id.package()?);
            let order = orders.entry(registry.key()).or_insert(Order {
                registry,
                indexes: Vec::new(),
                blobs: Vec::new(),
            });
            order.indexes.push(index);
            order.blobs.push(BlobRef { name, digest });
        }
        for Order {
            registry, blobs, ..
        } in orders.values()
        {
            let names: Vec<_> = blobs.iter().map(|blob| &blob.name).collect();

            self.index.wallet.sign_in(registry, Some(&names))?;
        }
        Ok(orders.into_values().collect())
    }

    fn start<'r>(&'r self, order: &'r Order) -> Download<'r> {
        Download::start(self.index.registries.reader(order.registry), &order.blobs)
    }

    fn receive(
        &self,
        Order {
            registry, indexes, ..
        }: &Order,
        download: Download,
        jobs: &[&Unpack],
        openers: &[Opener],
        outcomes: &[Outcome],
    ) -> Result<()> {
        let (ui, started) = (self.context.ui, Instant::now());
        let claims: Vec<_> = indexes
            .iter()
            .map(|index| openers[*index].0.claims())
            .collect();
        let size = claims.iter().map(|claims| claims.size).sum();
        let progress = ui.progress_in_bytes("Downloading", size);
        rayon::in_place_scope(|scope| {
            download.receive(&claims, &progress, |position, file| {
                let (index, file) = (indexes[position], file.into_temp_path());
                let unpack = move || {
                    let tree = jobs[index].from(&file, Some(openers[index]))?;
                    self.cache
                        .keep(file, &self.cache.archive_of(jobs[index].skill))?;
                    Ok(tree)
                };
                scope.spawn(move |_| drop(outcomes[index].set(unpack())));
            })
        })?;
        drop(progress);
        let is_unpacked = |index: &usize| matches!(outcomes[*index].get(), Some(Ok(_)));
        if registry.url().is_some() && indexes.iter().all(is_unpacked) {
            ui.status(format!(
                "Downloaded {} ({}) in {}",
                words::count(indexes.len(), "skill"),
                words::size(size),
                words::elapsed(started)
            ));
        }
        Ok(())
    }
}

fn release_of(job: &Unpack) -> Result<(PackageName, Version)> {
    let version = job.skill.version.clone().ok_or_else(|| {
        Error::new(
            "invalid_lock",
            format!("`{}` has no version for `{}`", lock::FILE, job.id),
            "Restore it from version control.",
        )
    })?;
    Ok((job.id.package()?, version))
}
