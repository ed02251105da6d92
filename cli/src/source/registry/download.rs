//! Downloads many releases in one request.

use std::io::Read;

use axum::http::Method;
use skillpkg_formats::statement::ReleaseClaims;
use skillpkg_formats::wire::{self, BlobRef, FetchRequest};
use skillpkg_formats::{Error, IoContext, Result};
use tempfile::NamedTempFile;

use super::Registry;
use super::client::RESUMPTIONS;
use crate::net::Body;
use crate::source::Cache;
use crate::ui::Progress;

impl Registry<'_> {
    /// Hands each archive to `arrived`, with its index, while the later ones are still on their way.
    /// They have the signed length, and are otherwise unverified.
    pub fn download(
        &self,
        releases: &[&ReleaseClaims],
        progress: &Progress,
        mut arrived: impl FnMut(usize, NamedTempFile),
    ) -> Result<()> {
        let cache = Cache::new(&self.context.home);
        let (mut done, mut setbacks) = (0, 0);
        while done < releases.len() {
            let batch = &releases[done..releases.len().min(done + wire::BATCH_ITEMS)];
            let blobs = batch.iter().map(|claims| BlobRef {
                name: claims.name.clone(),
                digest: claims.blob,
            });
            let mut reply = self.send(
                Method::POST,
                "/v1/fetch",
                Body::json(&FetchRequest {
                    blobs: blobs.collect(),
                }),
            )?;
            for claims in batch {
                match receive(&mut progress.counting(&mut reply.body), claims, &cache) {
                    Ok(file) => arrived(done, file),
                    Err(error) if error.reason == "network" && setbacks < RESUMPTIONS => {
                        setbacks += 1;
                        break;
                    }
                    Err(error) => {
                        return Err(error.about(format!("`{}` {}", claims.name, claims.version)));
                    }
                }
                (done, setbacks) = (done + 1, 0);
            }
        }
        Ok(())
    }
}

fn receive(body: &mut impl Read, claims: &ReleaseClaims, cache: &Cache) -> Result<NamedTempFile> {
    let cut_short = || {
        Error::new(
            "network",
            "the download was truncated",
            "Try again; if it persists, tell the registry's operator.",
        )
    };
    let mut length = Vec::new();
    body.take(8)
        .read_to_end(&mut length)
        .cannot("download", claims.name.as_str())?;
    let length = u64::from_be_bytes(length.try_into().map_err(|_| cut_short())?);
    if length != claims.size {
        return Err(Error::integrity(
            "digest_mismatch",
            format!(
                "the archive is truncated or altered: it has {length} bytes, and {} were signed",
                claims.size
            ),
            "Tell the registry's operator, who can run `skillpkg admin check`.",
        ));
    }
    let mut frame = body.take(length);
    let file = cache.download(&mut frame)?;
    if frame.limit() > 0 {
        Err(cut_short())
    } else {
        Ok(file)
    }
}
