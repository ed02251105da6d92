//! Downloads. A blob is reached only through a package that has it, so a digest reveals nothing.

use axum::http::{HeaderValue, header};
use axum::response::{IntoResponse, Response};
use bytes::{BufMut, Bytes, BytesMut};
use futures_util::{StreamExt, TryStreamExt, stream};
use skillpkg_formats::limits::MIB;
use skillpkg_formats::wire::{BATCH_ITEMS, FetchRequest};
use skillpkg_formats::{Digest, Error, PackageName, Result};

use super::extract::Body;
use crate::auth::{Admitted, Visit};
use crate::blobs::{Chunks, SMALL_BYTES};
use crate::contents::downloadable;
use crate::error::{Reply, not_found, over_limit};
use crate::package::{Package, Release};

/// How much of a run of small blobs is read and sent in one piece.
const RUN_BYTES: u64 = MIB;

fn release_for<'a>(visit: &Visit, package: &'a Package, blob: Digest) -> Result<&'a Release> {
    match visit.may_download(package, blob) {
        true => downloadable(package, blob),
        false => Err(Error::new(
            "license_range",
            format!(
                "your licence does not reach that release of `{}`",
                package.name
            ),
            "Ask its publisher for a wider one, or sign in as someone who may read it.",
        )),
    }
}

/// A release's archive.
#[utoipa::path(get, path = "/v1/packages/{name}/blobs/{digest}", params(("name" = PackageName, Path), ("digest" = Digest, Path)), responses((status = 200, content_type = "application/gzip")))]
pub async fn blob(mut visit: Visit, name: PackageName, digest: Digest) -> Reply<Response> {
    visit.pull(std::slice::from_ref(&name)).await?;
    let package = visit.package(&name).await?;
    let release = release_for(&visit, &package, digest)?;
    visit.pull_blobs(&[release]).await?;
    let size = release.size;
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
    visit.app.downloads.count(name);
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

/// A release as a Claude Code plugin.
#[utoipa::path(get, path = "/v1/packages/{name}/plugins/{hex}.zip", params(("name" = PackageName, Path), ("hex" = String, Path, description = "The blob digest's digits")), responses((status = 200, content_type = "application/zip")))]
pub async fn plugin(visit: Visit, name: PackageName, hex: &str) -> Reply<Response> {
    let visit = visit.refreshed(std::slice::from_ref(&name)).await?;
    let package = visit.package(&name).await?;
    let zip = visit
        .plugin(&package, format!("sha256:{hex}").parse()?)
        .await?;
    visit.app.downloads.count(name);
    let body = axum::body::Body::from_stream(zip.stream());
    Ok(([(header::CONTENT_TYPE, "application/zip")], body).into_response())
}

/// Either small blobs, or one large one.
struct Run {
    digests: Vec<Digest>,
    bytes: u64,
    large: bool,
}

/// Many archives, as one frame each: a length in 8 big-endian bytes, and that many bytes.
#[utoipa::path(post, path = "/v1/fetch", request_body = FetchRequest, responses((status = 200, content_type = "application/octet-stream")))]
pub async fn fetch(
    Admitted(mut visit): Admitted,
    Body(request): Body<FetchRequest>,
) -> Reply<Response> {
    if request.blobs.len() > BATCH_ITEMS {
        return Err(over_limit("the number of blobs", BATCH_ITEMS).into());
    }
    let names: Vec<PackageName> = request.blobs.iter().map(|blob| blob.name.clone()).collect();
    visit.pull(&names).await?;
    let packages = visit.packages(&names).await?;
    let mut runs: Vec<Run> = Vec::new();
    let mut releases = Vec::new();
    for blob in &request.blobs {
        let package = packages
            .get(&blob.name)
            .ok_or_else(|| not_found(format!("`{}`", blob.name)))?;
        let release = release_for(&visit, package, blob.digest)?;
        let (bytes, large) = (release.size, release.size > SMALL_BYTES);
        releases.push(release);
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
    visit.pull_blobs(&releases).await?;
    names
        .into_iter()
        .for_each(|name| visit.app.downloads.count(name));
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
