//! Downloads releases, and unpacks each as soon as it arrives.

use std::collections::BTreeMap;
use std::thread;
use std::time::Instant;

use skillpkg_formats::protocol::wire::BlobRef;
use skillpkg_formats::{Error, Result};
use skillpkg_keys::Identity;

use super::{Proof, Unpack};
use crate::base::{Context, words};
use crate::client::{Archives, Registry};
use crate::source::origin::signatures_of;
use crate::source::{Listed, Sources};

/// The jobs whose archives one registry is to send.
struct Batch<'a> {
    registry: &'a Registry,
    jobs: Vec<&'a Unpack<'a>>,
    blobs: Vec<BlobRef>,
}

/// Gives each job its proof, and downloads the archives that the cache lacks. The lock names those,
/// so the request for them need not wait for the signatures.
pub fn verify_and_fetch_absent(sources: &Sources, jobs: &[&Unpack]) -> Result<Vec<Listed>> {
    let (context, mut absent) = (&sources.context, Vec::new());
    for job in jobs.iter().filter(|_| !context.flags.offline) {
        let name = job.id.package()?;
        let registry = sources.registries.of(&name.namespace());
        if sources.releases.registry_of(&name).key() == registry.key()
            && !context.cache.archive_of(job.skill).exists()
        {
            absent.push((*job, registry));
        }
    }
    let batches = batches(sources, absent)?;
    let (listed, downloads) = thread::scope(|scope| {
        let starting = Vec::from_iter(batches.iter().map(|batch| scope.spawn(|| batch.start())));
        let skills = Vec::from_iter(jobs.iter().map(|job| (job.id, job.skill)));
        let listed = signatures_of(sources, &skills);
        let _waiting = (!batches.is_empty()).then(|| context.ui.spinner("Downloading"));
        let started = starting
            .into_iter()
            .map(|thread| thread.join().expect("no thread panics"));
        (listed, Vec::from_iter(started))
    });
    let listed = listed?;
    for (job, listed) in jobs.iter().zip(&listed) {
        let (release, key) = (listed.verified()?.clone(), key_to(sources, listed)?);
        job.proof.get_or_init(|| Proof { release, key });
    }
    for (batch, archives) in batches.iter().zip(downloads) {
        batch.receive(context, archives?)?;
    }
    Ok(listed)
}

/// Downloads whatever the cache could not give.
pub fn fetch_pending(sources: &Sources, jobs: &[&Unpack], listed: &[Listed]) -> Result<()> {
    let (context, registries) = (
        &sources.context,
        listed.iter().map(|one| &one.listing.registry),
    );
    let pending = Vec::from_iter(
        jobs.iter()
            .copied()
            .zip(registries)
            .filter(|(job, _)| job.is_pending()),
    );
    if let Some((job, _)) = pending.iter().find(|(_, registry)| !registry.is_embedded()) {
        context.net.require_online(format!("`{}`", job.id))?;
    }
    batches(sources, pending)?.iter().try_for_each(|batch| {
        let waiting = context.ui.spinner("Downloading");
        let archives = batch.start()?;
        drop(waiting);
        batch.receive(context, archives)
    })
}

pub fn key_to(sources: &Sources, listed: &Listed) -> Result<Option<Identity>> {
    let (claims, listing) = (listed.verified()?.claims(), &listed.listing);
    let key = |_| {
        sources
            .wallet
            .release_key(&listing.registry, claims, &listing.chain)
    };
    claims.licensed.as_ref().map(key).transpose()
}

/// Groups jobs by registry, and signs in to each with any licences that they need.
fn batches<'a>(sources: &Sources, jobs: Vec<(&'a Unpack, &'a Registry)>) -> Result<Vec<Batch<'a>>> {
    let mut batches = BTreeMap::new();
    for (job, registry) in jobs {
        let (name, digest) = (
            job.id.package()?,
            job.skill.release().expect("it is a release").blob,
        );
        let batch = batches.entry(registry.key()).or_insert(Batch {
            registry,
            jobs: Vec::new(),
            blobs: Vec::new(),
        });
        batch.jobs.push(job);
        batch.blobs.push(BlobRef { name, digest });
    }
    for batch in batches.values() {
        let names = Vec::from_iter(batch.blobs.iter().map(|blob| &blob.name));
        sources.wallet.sign_in(batch.registry, Some(&names))?;
    }
    Ok(batches.into_values().collect())
}

impl Batch<'_> {
    fn start(&self) -> Result<Box<dyn Archives>> {
        self.registry.reader().store()?.fetch(self.blobs.clone())
    }

    fn receive(&self, context: &Context, mut archives: Box<dyn Archives>) -> Result<()> {
        let (cache, started) = (&context.cache, Instant::now());
        let size_of = |job: &&Unpack| {
            job.proof
                .get()
                .expect("it has been verified")
                .release
                .claims()
                .size
        };
        let size = self.jobs.iter().map(size_of).sum();
        let progress = context.ui.progress_in_bytes("Downloading", size);
        rayon::in_place_scope(|scope| {
            self.jobs.iter().try_for_each(|job| {
                let file = (archives.next(size_of(job), &progress))
                    .map_err(|error| job.about(error))?
                    .into_temp_path();
                let unpack = move || {
                    let tree = job.extract(&file)?;
                    cache
                        .keep(file, &cache.archive_of(job.skill))
                        .map(|()| tree)
                };
                scope.spawn(move |_| drop(job.outcome.set(unpack())));
                Ok::<_, Error>(())
            })
        })?;
        drop(progress);
        let is_unpacked = |job: &&Unpack| matches!(job.outcome.get(), Some(Ok(_)));
        if !self.registry.is_embedded() && self.jobs.iter().all(is_unpacked) {
            let (count, time) = (
                words::count(self.jobs.len(), "skill"),
                words::elapsed(started),
            );
            (context.ui).status(format!(
                "Downloaded {count} ({}) in {time}",
                words::size(size)
            ));
        }
        Ok(())
    }
}
