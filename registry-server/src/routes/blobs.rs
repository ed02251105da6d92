//! Downloads. A blob is reached only through a package that has it, so a digest reveals nothing.

use axum::http::HeaderValue;
use axum::http::header::{CACHE_CONTROL, CONTENT_LENGTH, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use bytes::{BufMut, Bytes, BytesMut};
use futures_util::{StreamExt, TryStreamExt, stream};
use skillpkg_formats::limits::MIB;
use skillpkg_formats::protocol::frame;
use skillpkg_formats::protocol::wire::{BATCH_ITEMS, FetchRequest};
use skillpkg_formats::{Digest, PackageName, Reason, Result};

use super::Reply;
use super::extract::{Body, WithLicenses};
use crate::base::error::{no_such, over_limit};
use crate::blobs::{Chunks, SMALL_BYTES};
use crate::model::{Package, Release};
use crate::operations::Caller;
use crate::operations::contents::downloadable;

/// How much of a run of small blobs is read and sent in one piece.
const RUN_BYTES: u64 = MIB;

fn release_for<'a>(caller: &Caller, package: &'a Package, blob: Digest) -> Result<&'a Release> {
    if !caller.may_download(package, blob) {
        let name = &package.name;
        return Err(Reason::LicenseRange.error(
            format!("your licence does not reach that release of `{name}`"),
            "Ask its publisher for a wider one, or sign in as someone who may read it.",
        ));
    }
    downloadable(package, blob)
}

/// A release's archive.
#[utoipa::path(get, path = "/v1/packages/{name}/blobs/{digest}", params(("name" = PackageName, Path), ("digest" = Digest, Path)), responses((status = 200, content_type = "application/gzip")))]
pub async fn blob(mut caller: Caller, name: PackageName, digest: Digest) -> Reply<Response> {
    caller.pull(std::slice::from_ref(&name)).await?;
    let package = caller.package(&name).await?;
    let release = release_for(&caller, &package, digest)?;
    caller.pull_blobs(&[release]).await?;
    let blobs = &caller.app.blobs;
    let (length, body): (_, axum::body::Body) = match release.size {
        ..=SMALL_BYTES => (None, blobs.read_small(&[digest]).await?.remove(0).into()),
        size => {
            let body = axum::body::Body::from_stream(blobs.stream(digest).await?);
            (Some([(CONTENT_LENGTH, size)]), body)
        }
    };
    caller.app.downloads.count(name);
    let kind = HeaderValue::from_static("application/gzip");
    let caching = HeaderValue::from_static("private, max-age=31536000, immutable");
    let head = [(CONTENT_TYPE, kind), (CACHE_CONTROL, caching)];
    Ok((head, length, body).into_response())
}

/// A release as a Claude Code plugin.
#[utoipa::path(get, path = "/v1/packages/{name}/plugins/{hex}.zip", params(("name" = PackageName, Path), ("hex" = String, Path, description = "The blob digest's digits")), responses((status = 200, content_type = "application/zip")))]
pub async fn plugin(caller: Caller, name: PackageName, hex: &str) -> Reply<Response> {
    let caller = caller.refreshed(std::slice::from_ref(&name)).await?;
    let package = caller.package(&name).await?;
    let digest = format!("sha256:{hex}").parse()?;
    let zip = caller.plugin(&package, digest).await?;
    caller.app.downloads.count(name);
    let body = axum::body::Body::from_stream(zip.stream());
    Ok(([(CONTENT_TYPE, "application/zip")], body).into_response())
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
    WithLicenses(mut caller): WithLicenses,
    Body(request): Body<FetchRequest>,
) -> Reply<Response> {
    if request.blobs.len() > BATCH_ITEMS {
        return Err(over_limit("the number of blobs", BATCH_ITEMS).into());
    }
    let names: Vec<PackageName> = request.blobs.iter().map(|blob| blob.name.clone()).collect();
    caller.pull(&names).await?;
    let packages = caller.packages(&names).await?;
    let mut runs: Vec<Run> = Vec::new();
    let mut releases = Vec::new();
    for blob in &request.blobs {
        let package = packages.get(&blob.name);
        let package = package.ok_or_else(|| no_such(&blob.name))?;
        let release = release_for(&caller, package, blob.digest)?;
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
    caller.pull_blobs(&releases).await?;
    names
        .into_iter()
        .for_each(|name| caller.app.downloads.count(name));
    // The first run is read before the status is sent, so that most failures can still say why.
    let mut runs = runs.into_iter();
    let first = match runs.next() {
        Some(run) => frames(caller.clone(), run).await?,
        None => stream::empty().boxed(),
    };
    let rest = stream::iter(runs).map(move |run| frames(caller.clone(), run));
    let body = axum::body::Body::from_stream(first.chain(rest.buffered(2).try_flatten()));
    Ok(([(CONTENT_TYPE, "application/octet-stream")], body).into_response())
}

async fn frames(caller: Caller, run: Run) -> Result<Chunks> {
    let once = |bytes: Bytes| stream::iter([Ok(bytes)]);
    if run.large {
        let length = Bytes::copy_from_slice(&frame::header(run.bytes));
        let chunks = caller.app.blobs.stream(run.digests[0]).await?;
        return Ok(once(length).chain(chunks).boxed());
    }
    let mut framed =
        BytesMut::with_capacity(run.bytes as usize + frame::HEADER_BYTES * run.digests.len());
    for blob in caller.app.blobs.read_small(&run.digests).await? {
        framed.put_slice(&frame::header(blob.len() as u64));
        framed.put(blob);
    }
    Ok(once(framed.freeze()).boxed())
}
