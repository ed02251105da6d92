//! Downloads. A blob is reached only through a package that has it, so a digest reveals nothing.

use axum::http::{HeaderValue, header};
use axum::response::{IntoResponse, Response};
use bytes::{BufMut, Bytes, BytesMut};
use futures_util::{StreamExt, TryStreamExt, stream};
use skillpkg_formats::limits::MIB;
use skillpkg_formats::wire::{BATCH_ITEMS, FetchRequest};
use skillpkg_formats::{Digest, Error, PackageName, Result};

use super::extract::Body;
use crate::auth::Visit;
use crate::blobs::{Chunks, SMALL_BYTES};
use crate::db::packages::{Package, Release};
use crate::error::{Reply, not_found, over_limit};

/// How much of a run of small blobs is read and sent in one piece.
const RUN_BYTES: u64 = MIB;

/// The one check that stands before a release's content.
pub fn downloadable(package: &Package, digest: Digest) -> Result<&Release> {
    let name = &package.name;
    let releases = package
        .releases
        .iter()
        .filter(|release| release.blob == digest);
    let release = releases.min_by_key(|release| release.purged.is_some());
    let release = release.ok_or_else(|| not_found(format!("the blob {digest} of `{name}`")))?;
    match &release.purged {
        None => Ok(release),
        Some(why) => Err(Error::new(
            "purged",
            format!(
                "`{name}` {} was purged from the registry: {why}",
                release.version()
            ),
            format!("Move to another version with `skillpkg update {name}`."),
        )),
    }
}

pub async fn blob(visit: Visit, name: PackageName, digest: Digest) -> Reply<Response> {
    let package = visit.package(&name).await?;
    let size = downloadable(&package, digest)?.size;
    let body: axum::body::Body = match size {
        ..=SMALL_BYTES => visit
            .app
            .blobs
            .read_small(&[digest])
            .await?
            .remove(0)
            .into(),
        _ => axum::body::Body::from_stream(visit.app.blobs.stream(digest).await?),
    };
    let head = [
        (
            header::CONTENT_TYPE,
            HeaderValue::from_static("application/gzip"),
        ),
        (
            header::CACHE_CONTROL,
            HeaderValue::from_static("private, max-age=31536000, immutable"),
        ),
    ];
    let mut response = (head, body).into_response();
    if size > SMALL_BYTES {
        response
            .headers_mut()
            .insert(header::CONTENT_LENGTH, size.into());
    }
    Ok(response)
}

/// Either small blobs, or one large one.
struct Run {
    digests: Vec<Digest>,
    bytes: u64,
    large: bool,
}

pub async fn fetch(visit: Visit, Body(request): Body<FetchRequest>) -> Reply<Response> {
    if request.blobs.len() > BATCH_ITEMS {
        return Err(over_limit("the number of blobs", BATCH_ITEMS).into());
    }
    let names: Vec<PackageName> = request.blobs.iter().map(|blob| blob.name.clone()).collect();
    let packages = visit.packages(&names).await?;
    let mut runs: Vec<Run> = Vec::new();
    for blob in &request.blobs {
        let package = packages
            .get(&blob.name)
            .ok_or_else(|| not_found(format!("`{}`", blob.name)))?;
        let bytes = downloadable(package, blob.digest)?.size;
        let large = bytes > SMALL_BYTES;
        match runs.last_mut() {
            Some(run) if !large && !run.large && run.bytes < RUN_BYTES => {
                run.digests.push(blob.digest);
                run.bytes += bytes;
            }
            _ => runs.push(Run {
                digests: vec![blob.digest],
                bytes,
                large,
            }),
        }
    }
    // The first run is read before the status is sent, so that most failures can still say why.
    let mut runs = runs.into_iter();
    let first = match runs.next() {
        Some(run) => frames(visit.clone(), run).await?,
        None => stream::empty().boxed(),
    };
    let rest = stream::iter(runs).map(move |run| frames(visit.clone(), run));
    let body = axum::body::Body::from_stream(first.chain(rest.buffered(2).try_flatten()));
    Ok(([(header::CONTENT_TYPE, "application/octet-stream")], body).into_response())
}

async fn frames(visit: Visit, run: Run) -> Result<Chunks> {
    let once = |bytes: Bytes| stream::iter([Ok(bytes)]);
    if run.large {
        let length = Bytes::copy_from_slice(&run.bytes.to_be_bytes());
        return Ok(once(length)
            .chain(visit.app.blobs.stream(run.digests[0]).await?)
            .boxed());
    }
    let mut framed = BytesMut::with_capacity(run.bytes as usize + 8 * run.digests.len());
    for blob in visit.app.blobs.read_small(&run.digests).await? {
        framed.put_u64(blob.len() as u64);
        framed.put(blob);
    }
    Ok(once(framed.freeze()).boxed())
}
