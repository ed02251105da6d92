//! Publishes a batch of releases: all of them, or none.
//!
//! Signatures are checked before any blob is read, and blobs are durable before their rows commit.
//! All that takes time happens here, side by side with other publishes; only `commit` is serialised.

mod batch;
mod commit;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

pub use commit::Queue;
use skillpkg_formats::limits::MIB;
use skillpkg_formats::protocol::wire::{BATCH_ITEMS, PublishReply, PublishRequest, Upload};
use skillpkg_formats::protocol::{Right, frame};
use skillpkg_formats::{Error, Result};
use tokio::io::{AsyncBufRead, AsyncReadExt};
use tokio_util::io::SyncIoBridge;

use self::batch::Batch;
use self::commit::Ready;
use super::Caller;
use super::upload::{self, WORKERS, cut_short};
use crate::auth::Action;
use crate::base::blocking;
use crate::base::error::{bad_request, over_limit};
use crate::db::KEY_BYTES;

/// Has room for a release's wraps to some 100,000 licences.
const HEADER_BYTES: u64 = 256 * MIB;
/// Every reader of a package pays for each of its statements.
const STATEMENT_BYTES: usize = 512 * 1024;

pub async fn publish(
    caller: &Caller,
    mut body: impl AsyncBufRead + Unpin + Send + 'static,
) -> Result<PublishReply> {
    let Caller { app, view, .. } = caller;
    let permit = caller.authorize(Action::Use(Right::Publish))?;
    let request = read_header(&mut body).await?;
    let (mut names, mut namespaces) = (Vec::new(), Vec::new());
    for Upload { name, .. } in &request.releases {
        caller.authorize(Action::Publish(name))?;
        names.push(name.clone());
        namespaces.push(name.namespace());
    }
    let owners = view.namespaces(&namespaces).await?;
    let known = view.packages(&names).await?.into_iter();

    let (shared, principal) = (app.clone(), caller.principal.clone());
    let mut body = SyncIoBridge::new(body);
    let (batch, known, files, _scratch) = blocking(move || {
        let batch = WORKERS.install(|| Batch::verify(request, &owners, principal))?;
        let claims = Vec::from_iter(batch.releases.iter().map(|(_, release)| release.claims()));
        let (scratch, sync) = (shared.blobs.scratch()?, shared.blobs.needs_sync());
        let files = upload::receive(&mut body, &claims, scratch.path(), sync)?;
        let known = known.map(|(name, package)| (name, Arc::unwrap_or_clone(package)));
        Ok::<_, Error>((batch, BTreeMap::from_iter(known), files, scratch))
    })
    .await?;

    require_readable_dependencies(caller, &batch).await?;
    // Nothing is stored for a release that is refused or already there.
    let wanted = files.into_iter().zip(batch.plan(&known)?);
    let files = Vec::from_iter(wanted.filter_map(|(file, is_new)| is_new.then_some(file)));
    let blobs = files.iter().map(|(digest, _)| *digest).collect();
    app.keep_blobs(files).await?;

    let ready = Ready {
        batch,
        permit,
        known,
        blobs,
        view: view.clone(),
    };
    let created = commit::join(app, ready).await?;
    Ok(PublishReply { created })
}

/// A licence opens a release's dependencies, so a limited token must not name what it cannot read.
async fn require_readable_dependencies(caller: &Caller, batch: &Batch) -> Result<()> {
    let claims = batch.releases.iter().map(|(_, release)| release.claims());
    let mut beyond = Vec::from_iter(claims.flat_map(|it| it.dependencies.keys().cloned()));
    beyond.retain(|name| !caller.may(Action::Mention(name)));
    let public = caller.packages(&beyond).await?;
    (beyond.iter().filter(|name| !public.contains_key(name)))
        .try_for_each(|name| caller.authorize(Action::Mention(name)).map(drop))
}

async fn read_header(body: &mut (impl AsyncBufRead + Unpin)) -> Result<PublishRequest> {
    let mut header = [0; frame::HEADER_BYTES];
    body.read_exact(&mut header).await.map_err(cut_short)?;
    let length = frame::length(header);
    if length > HEADER_BYTES {
        return Err(over_limit("the first frame", "256 MiB"));
    }
    let (mut frame, mut bytes) = (body.take(length), Vec::new());
    frame.read_to_end(&mut bytes).await.map_err(cut_short)?;
    let request: PublishRequest = serde_json::from_slice(&bytes).map_err(bad_request)?;
    if request.releases.len() > BATCH_ITEMS {
        return Err(over_limit("the number of releases", BATCH_ITEMS));
    }
    let mut seen = BTreeSet::new();
    for upload in &request.releases {
        let (name, version) = (&upload.name, &upload.version);
        if upload.envelope.payload.len() > STATEMENT_BYTES / 3 * 4 {
            let error = over_limit(&format!("what is signed of `{name}`"), "512 KiB");
            return Err(error.suggest("Shorten its description, tags or list of hosts."));
        }
        if version.to_string().len() > KEY_BYTES {
            return Err(over_limit("a version", format!("{KEY_BYTES} bytes")));
        }
        let precedence = (version.major, version.minor, version.patch, &version.pre);
        if !seen.insert((name, precedence)) {
            return Err(bad_request(format!("it has `{name}` {version} twice")));
        }
    }
    Ok(request)
}
