//! Downloads many releases in one request.

use std::io::Read;

use axum::http::Method;
use skillpkg_formats::statement::ReleaseClaims;
use skillpkg_formats::wire::{self, BlobRef, FetchRequest};
use skillpkg_formats::{Error, IoContext, Result};
use tempfile::NamedTempFile;

use super::Registry;
use super::client::RESUMPTIONS;
use crate::net::{Body, Reply};
use crate::source::Cache;
use crate::ui::Progress;

/// Archives that have been asked for. A refusal waits until they are received.
pub struct Download<'r> {
    registry: &'r Registry<'r>,
    blobs: &'r [BlobRef],
    first_reply: Result<Reply>,
}

impl<'r> Download<'r> {
    pub fn start(registry: &'r Registry<'r>, blobs: &'r [BlobRef]) -> Self {
        let first_reply = ask(registry, blobs);
        Self {
            registry,
            blobs,
            first_reply,
        }
    }

    /// Hands each archive to `arrived`, with its index, while the later ones are still on their way.
    /// They have the length that was signed in `releases`, and are otherwise unverified.
    pub fn receive(
        self,
        releases: &[&ReleaseClaims],
        progress: &Progress,
        mut arrived: impl FnMut(usize, NamedTempFile),
    ) -> Result<()> {
        let cache = Cache::new(&self.registry.context.home);
        let (mut reply, mut done, mut setbacks) = (self.first_reply?, 0, 0);
        loop {
            for claims in releases[done..].iter().take(wire::BATCH_ITEMS) {
                match read_frame(&mut progress.counting(&mut reply.body), claims, &cache) {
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
            if done == releases.len() {
                return Ok(());
            }
            drop(reply);
            reply = ask(self.registry, &self.blobs[done..])?;
        }
    }
}

/// Asks for as many of `blobs` as one request may.
fn ask(registry: &Registry, blobs: &[BlobRef]) -> Result<Reply> {
    let blobs = blobs.iter().take(wire::BATCH_ITEMS).cloned().collect();
    registry.send(
        Method::POST,
        "/v1/fetch",
        Body::json(&FetchRequest { blobs }),
    )
}

fn read_frame(
    body: &mut impl Read,
    claims: &ReleaseClaims,
    cache: &Cache,
) -> Result<NamedTempFile> {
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
