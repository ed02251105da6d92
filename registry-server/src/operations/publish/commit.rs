//! Commits all the publishes that are waiting for the write lock in one transaction.
//!
//! A transaction costs the same few statements and one sync however many share it, so a registry that falls
//! behind catches up. Each publish is judged, in memory, after those that came before it, and one that
//! is refused leaves no trace.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use skillpkg_formats::package::Access;
use skillpkg_formats::protocol::UserName;
use skillpkg_formats::protocol::license::Wraps;
use skillpkg_formats::{Digest, Namespace, PackageName, Reason, Result, Version};
use skillpkg_keys::OwnerChain;
use tokio::sync::oneshot;

use super::batch::{Batch, Current};
use crate::App;
use crate::auth::Permit;
use crate::db::{self, Actor, Write};
use crate::model::events::{EventKind, Subject};
use crate::model::namespaces::Ownership;
use crate::model::view::View;
use crate::model::{Package, Release, licenses, listings, namespaces, packages, wraps};
use crate::operations::change::set_access;
use crate::operations::members;

/// A connection that dies in silence must not keep the write lock for good.
const LONGEST_COMMIT: Duration = Duration::from_secs(60);

/// A publish whose blobs are stored.
pub struct Ready {
    pub batch: Batch,
    pub permit: Permit,
    /// Its packages as they were when it began.
    pub known: BTreeMap<PackageName, Package>,
    /// Those that it stored.
    pub blobs: Vec<Digest>,
    /// The registry as it was before it stored them.
    pub view: Arc<View>,
}

/// Per upload, whether it was new.
type Outcome = Result<Vec<bool>>;

#[derive(Default)]
pub struct Queue(Mutex<Vec<(Ready, oneshot::Sender<Outcome>)>>);

/// What the accepted publishes add.
#[derive(Default)]
struct Additions {
    chains: Vec<OwnerChain>,
    /// The namespaces that guests have claimed.
    guests: Vec<(UserName, Namespace, Actor)>,
    packages: BTreeSet<PackageName>,
    releases: Vec<(PackageName, Release)>,
    wraps: Vec<(PackageName, Version, Wraps)>,
}

pub async fn join(app: &Arc<App>, ready: Ready) -> Outcome {
    let (sender, outcome) = oneshot::channel();
    {
        let mut waiting = app.publishes.0.lock().expect("no thread panics");
        if waiting.is_empty() {
            // A task of its own, since a request is dropped when its client leaves.
            tokio::spawn(commit_waiting(app.clone()));
        }
        waiting.push((ready, sender));
    }
    outcome.await.unwrap_or_else(|_stopping| Err(db::busy()))
}

async fn commit_waiting(app: Arc<App>) {
    let write = app.write(&Permit::of_registry("")).await;
    let waiting = std::mem::take(&mut *app.publishes.0.lock().expect("no thread panics"));
    let (group, senders): (Vec<_>, Vec<_>) = waiting.into_iter().unzip();
    let outcomes =
        tokio::time::timeout(LONGEST_COMMIT, async { commit(&app, write?, group).await });
    let outcomes = outcomes.await.unwrap_or_else(|_| Err(db::busy()));
    let outcomes = outcomes.unwrap_or_else(|error| vec![Err(error); senders.len()]);
    for (sender, outcome) in senders.into_iter().zip(outcomes) {
        let _client_left = sender.send(outcome);
    }
}

async fn commit(app: &App, mut write: Write, mut group: Vec<Ready>) -> Result<Vec<Outcome>> {
    let mut current = read(&mut write, &mut group).await?;
    let view = group[0].view.clone();
    let blobs = Vec::from_iter(group.iter().flat_map(|ready| &ready.blobs).copied());
    let has_purged = write.sweeps > 0 && packages::is_any_purged(&mut write, &blobs).await?;
    let (mut additions, mut outcomes) = (Additions::default(), Vec::new());
    for ready in group {
        let kept = require_blobs(app, &ready, write.sweeps, has_purged).await;
        let outcome = kept.and_then(|()| ready.batch.confirm(&current));
        if let Ok(created) = &outcome {
            additions.accept(app, &mut write, &mut current, ready, created);
        }
        outcomes.push(outcome);
    }
    // With nothing to add, the revision and every replica's cache stay as they are.
    if !additions.packages.is_empty() || !additions.chains.is_empty() {
        let (changed, revision) = (additions.save(&mut write, current).await?, write.revision);
        write.commit().await?;
        for mut package in changed {
            package.revision = revision;
            view.remember(Arc::new(package), revision);
        }
    }
    Ok(outcomes)
}

async fn read(write: &mut Write, group: &mut [Ready]) -> Result<Current> {
    let (mut names, mut licensed, mut known) = (BTreeSet::new(), Vec::new(), BTreeMap::new());
    for ready in group {
        known.extend(std::mem::take(&mut ready.known));
        for (upload, _) in &ready.batch.releases {
            names.insert(upload.name.clone());
            licensed.extend(upload.licensing.is_some().then(|| upload.name.clone()));
        }
    }
    let namespaces = BTreeSet::from_iter(names.iter().map(PackageName::namespace));
    Ok(Current {
        owners: namespaces::load(write, &Vec::from_iter(namespaces)).await?,
        packages: packages::reload(write, &Vec::from_iter(names), known).await?,
        counters: licenses::counters(write, &licensed).await?,
    })
}

/// Looks only if blobs have been deleted since the publish began, or a purge may be deleting one.
async fn require_blobs(app: &App, ready: &Ready, sweeps: i64, has_purged: bool) -> Result<()> {
    if !has_purged && sweeps == ready.view.sweeps {
        return Ok(());
    }
    for blob in &ready.blobs {
        if !app.blobs.contains(*blob).await? {
            let message = "the registry was cleaning up its storage during the upload";
            return Err(Reason::Unavailable.error(message, "Publish again."));
        }
    }
    Ok(())
}

impl Additions {
    /// Logs a confirmed batch, and lets those after it see its effects in `current`.
    fn accept(
        &mut self,
        app: &App,
        write: &mut Write,
        current: &mut Current,
        Ready { batch, permit, .. }: Ready,
        created: &[bool],
    ) {
        write.actor = permit.actor();
        for (namespace, chain) in batch.chains {
            let owners = current.owners.entry(namespace.clone()).or_default();
            if owners.chain.is_empty() {
                EventKind::Claim.log(write, Subject::Namespace(&namespace), chain.id());
                *owners = Ownership {
                    chain: chain.envelopes().to_vec(),
                    ..Ownership::default()
                };
                self.chains.push(chain);
                if let Some(guest) = batch.principal.guest() {
                    self.guests.push((guest.clone(), namespace, permit.actor()));
                }
            }
        }
        for ((upload, verified), is_new) in batch.releases.into_iter().zip(created) {
            let (name, version) = (upload.name, upload.version);
            let was_public = current.packages.get(&name).map(|package| package.public);
            let package = current.packages.entry(name.clone());
            let package =
                package.or_insert_with(|| Package::new(name.clone(), app.settings.public));
            if let Some(access) = upload.access
                && was_public != Some(access == Access::Public)
            {
                set_access(write, package, access);
                self.packages.insert(name.clone());
            }
            if !is_new {
                continue;
            }
            if let Some(licensing) = upload.licensing {
                *current.counters.entry(name.clone()).or_default() += 1;
                self.wraps.push((name.clone(), version, licensing.wraps));
            }
            let release = Release::new(verified.claims(), upload.envelope, batch.principal.name());
            let signer = verified.signer().fingerprint();
            EventKind::Publish.log(write, Subject::Release(&name, &release), signer);
            package.add(release.clone());
            self.packages.insert(name.clone());
            self.releases.push((name, release));
        }
    }

    /// Gives the packages that changed.
    async fn save(self, write: &mut Write, current: Current) -> Result<Vec<Package>> {
        namespaces::save(write, &Vec::from_iter(&self.chains), false).await?;
        for (guest, namespace, actor) in &self.guests {
            write.actor = actor.clone();
            members::admit_guest(write, guest, namespace).await?;
        }
        packages::save_releases(write, &self.releases).await?;
        let mut changed = Vec::from_iter(current.packages.into_values());
        changed.retain(|package| self.packages.contains(&package.name));
        listings::save(write, &changed).await?;
        for (name, version, wraps) in self.wraps {
            wraps::save(write, &name, &version, wraps, true).await?;
            licenses::raise_counter(write, &name).await?;
        }
        Ok(changed)
    }
}
