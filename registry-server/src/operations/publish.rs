//! Publishes a batch of releases: all of them, or none.
//!
//! Signatures are checked before any blob is read, blobs are durable before their rows commit, and
//! the commit holds only if the owner chains are still those that the signatures were checked under.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rayon::prelude::*;
use skillpkg_formats::hosting::Right;
use skillpkg_formats::limits::MIB;
use skillpkg_formats::statement::{Envelope, ReleaseClaims};
use skillpkg_formats::wire::{Access, BATCH_ITEMS, PublishReply, PublishRequest, Upload};
use skillpkg_formats::{Error, Namespace, PackageName, Result};
use skillpkg_keys::{OwnerChain, VerifiedRelease};
use tokio::io::{AsyncBufRead, AsyncReadExt};
use tokio_util::io::SyncIoBridge;

use super::upload::{self, WORKERS, cut_short};
use super::{blocking, licensing, owners};
use crate::auth::{Caller, Visit};
use crate::db::namespaces::{self, Ownership};
use crate::db::packages::{self, Package, Release};
use crate::db::{self, Write};
use crate::error::{bad_request, over_limit};

/// Has room for a release's wraps to some 100,000 licences.
const HEADER_BYTES: u64 = 256 * MIB;

/// Uploads whose signatures hold under `chains`.
struct Batch {
    releases: Vec<(Upload, VerifiedRelease)>,
    chains: BTreeMap<Namespace, OwnerChain>,
}

pub async fn publish(
    visit: &Visit,
    mut body: impl AsyncBufRead + Unpin + Send + 'static,
) -> Result<PublishReply> {
    let Visit { app, caller, .. } = visit;
    caller.require(Right::Publish)?;
    let request = read_header(&mut body).await?;
    let mut namespaces = BTreeSet::new();
    for upload in &request.releases {
        caller.require_publisher(&upload.name)?;
        namespaces.insert(upload.name.namespace());
    }
    let namespaces = Vec::from_iter(namespaces);
    let stored = visit.view.namespaces(&namespaces).await?;
    let (_, sweeps) = db::counters(&mut *app.db.read().await?).await?;

    let (scratch, sync, sender) = (app.blobs.scratch()?, app.blobs.needs_sync(), caller.clone());
    let (mut body, wanted) = (SyncIoBridge::new(body), namespaces.clone());
    let (batch, files, _scratch) = blocking(move || {
        let batch = WORKERS.install(|| verify(request, &wanted, &stored, &sender))?;
        let claims: Vec<&ReleaseClaims> = batch.releases.iter().map(|(_, r)| r.claims()).collect();
        let files = upload::receive(&mut body, &claims, scratch.path(), sync)?;
        Ok::<_, Error>((batch, files, scratch))
    })
    .await?;

    // Nothing is stored for a release that is refused or already there.
    let names: Vec<PackageName> = batch.releases.iter().map(|(u, _)| u.name.clone()).collect();
    let existing = packages::load(&mut *app.db.read().await?, &names).await?;
    let wanted = files.into_iter().zip(plan(&batch, &existing)?);
    let files: Vec<_> = wanted
        .filter_map(|(file, is_new)| is_new.then_some(file))
        .collect();
    let blobs: Vec<_> = files.iter().map(|(digest, _)| *digest).collect();
    app.blobs.keep(files).await?;

    let mut write = app.db.write(caller.name()).await?;
    if write.sweeps != sweeps {
        for blob in blobs {
            if !app.blobs.contains(blob).await? {
                let message = "the registry was cleaning up its storage during the upload";
                return Err(Error::new("unavailable", message, "Publish again."));
            }
        }
    }
    claim_namespaces(&mut write, caller, &batch, &namespaces).await?;
    let existing = packages::load(&mut write, &names).await?;
    let created = plan(&batch, &existing)?;
    record(&mut write, visit, batch, &existing, &created).await?;
    write.commit().await?;
    Ok(PublishReply { created })
}

async fn read_header(body: &mut (impl AsyncBufRead + Unpin)) -> Result<PublishRequest> {
    let length = body.read_u64().await.map_err(cut_short)?;
    if length > HEADER_BYTES {
        return Err(over_limit("the first frame", "256 MiB"));
    }
    let mut bytes = Vec::new();
    body.take(length)
        .read_to_end(&mut bytes)
        .await
        .map_err(cut_short)?;
    let request: PublishRequest = serde_json::from_slice(&bytes).map_err(bad_request)?;
    if request.releases.len() > BATCH_ITEMS {
        return Err(over_limit("the number of releases", BATCH_ITEMS));
    }
    let mut seen = BTreeSet::new();
    for Upload { name, version, .. } in &request.releases {
        if !seen.insert((
            name,
            version.major,
            version.minor,
            version.patch,
            &version.pre,
        )) {
            return Err(bad_request(format!("it has `{name}` {version} twice")));
        }
    }
    Ok(request)
}

fn verify(
    request: PublishRequest,
    namespaces: &[Namespace],
    stored: &BTreeMap<Namespace, Arc<Ownership>>,
    caller: &Caller,
) -> Result<Batch> {
    let chain_of = |namespace: &Namespace| {
        let offered = request.chains.get(namespace).map(Vec::as_slice);
        let stored = stored.get(namespace).map(Arc::as_ref);
        owners::require_open_to(caller, namespace, stored)?;
        let envelopes = governing(namespace, stored, offered)?;
        Ok((
            namespace.clone(),
            OwnerChain::verify(namespace, envelopes.to_vec())?,
        ))
    };
    let chains: BTreeMap<_, _> = namespaces.par_iter().map(chain_of).collect::<Result<_>>()?;
    let check = |upload: Upload| {
        let chain = &chains[&upload.name.namespace()];
        let release =
            VerifiedRelease::verify(&upload.envelope, chain, &upload.name, &upload.version)?;
        // A removed key's earlier releases stay valid, but it adds none.
        chain.require(release.signer(), skillpkg_keys::Role::Publish)?;
        Ok((upload, release))
    };
    let releases = request
        .releases
        .into_par_iter()
        .map(check)
        .collect::<Result<_>>()?;
    Ok(Batch { releases, chains })
}

/// The stored chain, or the offered one for a namespace that has none.
fn governing<'a>(
    namespace: &Namespace,
    stored: Option<&'a Ownership>,
    offered: Option<&'a [Envelope]>,
) -> Result<&'a [Envelope]> {
    match (
        stored
            .map(|o| &o.chain[..])
            .filter(|chain| !chain.is_empty()),
        offered,
    ) {
        (Some(stored), Some(offered)) if offered.first() != stored.first() => {
            Err(owners::taken(namespace))
        }
        (Some(chain), _) | (None, Some(chain)) => Ok(chain),
        (None, None) => Err(bad_request(format!(
            "it has no owner chain for the new `{namespace}`"
        ))),
    }
}

/// Stores the new chains. Under one that has changed since, the signatures are checked again.
async fn claim_namespaces(
    write: &mut Write,
    caller: &Caller,
    batch: &Batch,
    namespaces: &[Namespace],
) -> Result<()> {
    let stored = namespaces::load(write, namespaces).await?;
    let mut claimed = Vec::new();
    for (namespace, chain) in &batch.chains {
        let stored = stored.get(namespace);
        owners::require_open_to(caller, namespace, stored)?;
        let current = governing(namespace, stored, Some(chain.envelopes()))?;
        if stored.is_none_or(|stored| stored.chain.is_empty()) {
            write.log(
                "claim",
                Some(namespace),
                namespace.as_str(),
                &chain.id().to_string(),
            );
            claimed.push(chain);
        } else if current != chain.envelopes() {
            let current = OwnerChain::verify(namespace, current.to_vec())?;
            for (_, release) in batch
                .releases
                .iter()
                .filter(|(u, _)| u.name.namespace() == *namespace)
            {
                current.require(release.signer(), skillpkg_keys::Role::Publish)?;
            }
        }
    }
    namespaces::save(write, &claimed, false).await
}

/// Per upload, whether it is new. A taken version with any other content refuses the batch.
fn plan(batch: &Batch, existing: &BTreeMap<PackageName, Package>) -> Result<Vec<bool>> {
    let is_new = |(upload, release): &(Upload, VerifiedRelease)| {
        let (name, version) = (&upload.name, &upload.version);
        let Some(taken) = existing
            .get(name)
            .and_then(|package| package.release(version))
        else {
            return licensing::releases::check(upload, release.claims(), existing.get(name))
                .map(|()| true);
        };
        let why = if taken.purged.is_some() {
            "was purged, and its number stays taken"
        } else if taken.disowned {
            "was signed by a key that no longer counts, and its number stays taken"
        } else if taken.version() != version || !taken.claims()?.is_same_content(release.claims()) {
            "is already published with other content"
        } else {
            return Ok(false);
        };
        Err(Error::new(
            "version_exists",
            format!("`{name}` {} {why}", taken.version()),
            "A release never changes. Publish this as a new version.",
        ))
    };
    batch.releases.iter().map(is_new).collect()
}

async fn record(
    write: &mut Write,
    visit: &Visit,
    batch: Batch,
    existing: &BTreeMap<PackageName, Package>,
    created: &[bool],
) -> Result<()> {
    let (mut public, mut releases) = (BTreeMap::new(), Vec::new());
    for ((upload, release), created) in batch.releases.into_iter().zip(created) {
        let (name, version, envelope) = (upload.name, upload.version, upload.envelope);
        let (namespace, before) = (name.namespace(), existing.get(&name).map(|p| p.public));
        match (before, upload.access.map(|access| access == Access::Public)) {
            (None, None) => drop(
                public
                    .entry(name.clone())
                    .or_insert(visit.app.settings.public),
            ),
            (_, Some(asked)) if before != Some(asked) => {
                // Opening a package opens its earlier releases too, which is for an owner to decide.
                if asked && before.is_some() {
                    batch.chains[&namespace]
                        .require(release.signer(), skillpkg_keys::Role::Owner)?;
                }
                let access = if asked { "public" } else { "private" };
                write.log("access", Some(&namespace), name.as_str(), access);
                public.insert(name.clone(), asked);
            }
            _ => {}
        }
        if *created {
            if let Some(wraps) = upload.licensing {
                licensing::releases::record(write, &name, &version, wraps).await?;
            }
            let signer = release.signer().fingerprint();
            write.log(
                "publish",
                Some(&namespace),
                &format!("{name}@{version}"),
                &signer,
            );
            releases.push((
                name,
                Release::new(release.claims(), envelope, visit.caller.name()),
            ));
        }
    }
    packages::save(write, &public).await?;
    packages::save_releases(write, &releases).await?;
    let reopened = public
        .into_keys()
        .filter(|name| existing.contains_key(name))
        .collect();
    packages::summarise(write, reopened).await
}
