//! Requests to the mirrored registry.

use std::path::Path;

use skillpkg_formats::limits::MIB;
use skillpkg_formats::protocol::ReleaseClaims;
use skillpkg_formats::protocol::wire::{ResolveReply, ResolveRequest, Wanted};
use skillpkg_formats::{Error, IoContext, PackageName, Reason, Result};
use tokio::io::AsyncWriteExt;

use crate::Upstream;
use crate::base::error::unauthorized;
use crate::base::outbound;

const REPLY_BYTES: usize = 64 * MIB as usize;

pub struct Client {
    pub settings: Upstream,
    http: reqwest::Client,
}

pub fn failure(why: impl std::fmt::Display) -> Error {
    Reason::Upstream.error(
        format!("this mirror has no copy yet, and its upstream failed: {why}"),
        "Try again later, or use the upstream registry directly.",
    )
}

/// The upstream's 401 is not one for our own caller.
pub fn as_failure(error: Error) -> Error {
    match error.reason {
        Reason::Unauthorized => failure(error),
        _ => error,
    }
}

fn unreachable(cause: reqwest::Error) -> Error {
    failure(outbound::causes(&cause.without_url()))
}

impl Client {
    pub fn new(settings: Upstream) -> Result<Self> {
        let mut http = outbound::client();
        if settings.avoids_proxy {
            http = http.no_proxy();
        }
        let http = http.build().map_err(unreachable)?;
        Ok(Self { settings, http })
    }

    async fn send(&self, mut request: reqwest::RequestBuilder) -> Result<reqwest::Response> {
        if let Some(token) = &self.settings.token {
            request = request.bearer_auth(token);
        }
        let reply = request.send().await.map_err(unreachable)?;
        if reply.status() == reqwest::StatusCode::UNAUTHORIZED {
            return Err(unauthorized("the upstream does not let this mirror in"));
        }
        reply.error_for_status().map_err(unreachable)
    }

    pub async fn resolve(&self, names: &[PackageName]) -> Result<ResolveReply> {
        let packages = names.iter().map(|name| Wanted {
            name: name.clone(),
            version: None,
        });
        let request = ResolveRequest {
            packages: packages.collect(),
            ..ResolveRequest::default()
        };
        let url = format!("{}/v1/resolve", self.settings.url);
        let mut reply = self.send(self.http.post(url).json(&request)).await?;
        let mut bytes = Vec::new();
        while let Some(chunk) = reply.chunk().await.map_err(unreachable)? {
            bytes.extend(chunk);
            if bytes.len() > REPLY_BYTES {
                return Err(failure("its reply is over the limit of 64 MiB"));
            }
        }
        serde_json::from_slice(&bytes).map_err(failure)
    }

    /// Takes no more than was signed. The caller verifies the file.
    pub async fn download(&self, claims: &ReleaseClaims, path: &Path) -> Result<()> {
        let (base, name, blob) = (&self.settings.url, &claims.name, claims.blob);
        let url = format!("{base}/v1/packages/{name}/blobs/{blob}");
        let mut reply = self.send(self.http.get(url)).await.map_err(as_failure)?;
        let mut received = 0;
        let mut file = tokio::fs::File::create(path).await.cannot("create", path)?;
        while let Some(chunk) = reply.chunk().await.map_err(unreachable)? {
            received += chunk.len() as u64;
            if received > claims.size {
                return Err(failure("it sent more than was signed"));
            }
            file.write_all(&chunk).await.cannot("write", path)?;
        }
        file.flush().await.cannot("write", path)
    }
}
