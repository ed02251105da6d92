//! A pull-through cache of another registry.
//!
//! What arrives is checked like an upload and kept with its original signatures. A namespace that
//! was claimed here is never asked for upstream.

use std::collections::BTreeMap;

use std::time::Instant;

use futures_util::{StreamExt, TryStreamExt, stream};
use skillpkg_formats::limits::MIB;
use skillpkg_formats::statement::ReleaseClaims;
use skillpkg_formats::wire::{self, BATCH_ITEMS, ResolveReply, ResolveRequest, Wanted};
use skillpkg_formats::{Error, IoContext, Namespace, PackageName, Result};
use skillpkg_keys::{OwnerChain, VerifiedRelease};
use tokio::io::AsyncWriteExt;

use crate::auth::Visit;
use crate::blocking;
use crate::db::{Write, listings, namespaces, packages};
use crate::memo::Memo;
use crate::operations::{owners, upload};
use crate::package::{Package, Release};
use crate::{App, Upstream, outbound};

const REPLY_BYTES: usize = 64 * MIB as usize;
const DOWNLOADS_AT_ONCE: usize = 8;
/// Who the audit log names. No user can have this name.
const ACTOR: &str = "(mirror)";

pub struct Mirror {
    upstream: Upstream,
    client: reqwest::Client,
    /// When each cached package was last asked for, whatever the answer.
    asked: Memo<PackageName, Instant>,
}

fn failure(why: impl std::fmt::Display) -> Error {
    Error::new(
        "upstream",
        format!("this mirror has no copy yet, and its upstream failed: {why}"),
        "Try again later, or use the upstream registry directly.",
    )
}

fn unreachable(cause: reqwest::Error) -> Error {
    failure(outbound::causes(&cause.without_url()))
}

impl Mirror {
    pub fn new(upstream: Upstream) -> Result<Self> {
        Ok(Self {
            upstream,
            client: outbound::client().build().map_err(unreachable)?,
            asked: Memo::new(8 * MIB as usize),
        })
    }

    async fn send(&self, mut request: reqwest::RequestBuilder) -> Result<reqwest::Response> {
        if let Some(token) = &self.upstream.token {
            request = request.bearer_auth(token);
        }
        request
            .send()
            .await
            .and_then(reqwest::Response::error_for_status)
            .map_err(unreachable)
    }

    async fn resolve(&self, names: &[PackageName]) -> Result<ResolveReply> {
        let packages = names.iter().map(|name| Wanted {
            name: name.clone(),
            version: None,
        });
        let request = ResolveRequest {
            packages: packages.collect(),
            ..ResolveRequest::default()
        };
        let url = format!("{}/v1/resolve", self.upstream.url);
        let (mut reply, mut bytes) = (
            self.send(self.client.post(url).json(&request)).await?,
            Vec::new(),
        );
        while let Some(chunk) = reply.chunk().await.map_err(unreachable)? {
            bytes.extend(chunk);
            if bytes.len() > REPLY_BYTES {
                return Err(failure("its reply is over the limit of 64 MiB"));
            }
        }
        serde_json::from_slice(&bytes).map_err(failure)
    }

    async fn refresh(&self, app: &App, names: &[PackageName]) -> Result<()> {
        let mut reply = self.resolve(names).await?;
        let mut offered: BTreeMap<Namespace, Vec<_>> = BTreeMap::new();
        for (name, releases) in names
            .iter()
            .filter_map(|name| reply.packages.remove_entry(name))
        {
            offered
                .entry(name.namespace())
                .or_default()
                .push((name, releases));
        }
        if offered.is_empty() {
            return Ok(());
        }
        // What needs a token upstream is not for everyone here.
        let public = app.settings.public && self.upstream.token.is_none();
        let (mut write, mut changed, mut refused) = (app.db.write(ACTOR).await?, false, Ok(()));
        for (namespace, packages) in offered {
            let envelopes = reply.chains.remove(&namespace).unwrap_or_default();
            let stored = namespaces::load_one(&mut write, &namespace).await?;
            if stored.as_ref().is_some_and(|stored| !stored.mirrored) {
                continue;
            }
            let pin = stored
                .unwrap_or_default()
                .verified(&namespace)?
                .map(|chain| chain.pin());
            let extends = |chain: OwnerChain| {
                pin.map_or(Ok(()), |pin| chain.satisfies(&pin))
                    .map(|()| chain)
            };
            match OwnerChain::verify(&namespace, envelopes).and_then(extends) {
                Err(error) => refused = Err(failure(error)),
                Ok(chain) => {
                    if pin != Some(chain.pin()) {
                        namespaces::save(&mut write, &[&chain], true).await?;
                        owners::disown(&mut write, &chain, None).await?;
                        changed = true;
                    }
                    for (name, releases) in packages {
                        changed |= store(&mut write, &chain, &name, releases, public).await?;
                    }
                }
            }
        }
        if changed {
            write.commit().await?;
        }
        refused
    }

    async fn download(&self, app: &App, claims: ReleaseClaims) -> Result<()> {
        if app.blobs.contains(claims.blob).await? {
            return Ok(());
        }
        let url = format!(
            "{}/v1/packages/{}/blobs/{}",
            self.upstream.url, claims.name, claims.blob
        );
        let mut reply = self.send(self.client.get(url)).await?;
        let scratch = app.blobs.scratch()?;
        let path = scratch.path().join("blob");
        let (mut file, mut left) = (
            tokio::fs::File::create(&path)
                .await
                .cannot("create", &path)?,
            claims.size,
        );
        while let Some(chunk) = reply.chunk().await.map_err(unreachable)? {
            left = left
                .checked_sub(chunk.len() as u64)
                .ok_or_else(|| failure("it sent more than was signed"))?;
            file.write_all(&chunk).await.cannot("write", &path)?;
        }
        file.flush().await.cannot("write", &path)?;
        let (files, sync) = (vec![(claims.blob, path.clone())], app.blobs.needs_sync());
        blocking(move || upload::check(&path, &claims, sync)).await?;
        app.blobs.keep(files).await
    }
}

/// Keeps the releases that verify, and follows the upstream's hints. Gives whether any changed.
async fn store(
    write: &mut Write,
    chain: &OwnerChain,
    name: &PackageName,
    offered: Vec<wire::Release>,
    public: bool,
) -> Result<bool> {
    let known = packages::load_one(write, name).await?;
    let mut changed = BTreeMap::new();
    for listed in offered {
        let mut release = match known
            .as_ref()
            .and_then(|known| known.release(&listed.version))
        {
            Some(known) if known.disowned || known.purged.is_some() => continue,
            Some(known)
                if hints(known) == (listed.yanked, &listed.deprecated, &listed.advisory) =>
            {
                continue;
            }
            Some(known) => known.clone(),
            None => match VerifiedRelease::verify(&listed.envelope, chain, name, &listed.version) {
                Ok(verified) => Release::new(verified.claims(), listed.envelope, ACTOR),
                Err(_) => continue,
            },
        };
        release.listed.published = listed.published;
        (release.listed.yanked, release.listed.deprecated) = (listed.yanked, listed.deprecated);
        release.upstream_advisory = listed.advisory;
        changed.insert(listed.version, (name.clone(), release));
    }
    let changed: Vec<_> = changed.into_values().collect();
    if known.is_none() && !changed.is_empty() {
        listings::save(write, &[&Package::new(name.clone(), public)]).await?;
        write.log(
            "mirror",
            Some(chain.namespace()),
            name.as_str(),
            &chain.id().to_string(),
        );
    }
    packages::update(write, &changed).await?;
    Ok(!changed.is_empty())
}

fn hints(release: &Release) -> (bool, &Option<String>, &Option<String>) {
    (
        release.listed.yanked,
        &release.listed.deprecated,
        &release.upstream_advisory,
    )
}

impl Visit {
    /// On a mirror, brings these packages up to date. An upstream that fails is an error only if
    /// one of them has never been fetched.
    pub async fn pull(&mut self, names: &[PackageName]) -> Result<()> {
        let Some(mirror) = &self.app.mirror else {
            return Ok(());
        };
        let namespaces: Vec<Namespace> = names.iter().map(PackageName::namespace).collect();
        let (owners, cached) = (
            self.view.namespaces(&namespaces).await?,
            self.view.packages(names).await?,
        );
        let is_due = |name: &&PackageName| {
            let is_local = owners
                .get(&name.namespace())
                .is_some_and(|owners| !owners.mirrored);
            let is_fresh = mirror
                .asked
                .get(name)
                .is_some_and(|at| at.elapsed() < mirror.upstream.refresh);
            let may_ask = self.caller.may_read(name, mirror.upstream.token.is_none());
            may_ask && !is_local && !(is_fresh && cached.contains_key(name))
        };
        let due: Vec<PackageName> = names.iter().filter(is_due).cloned().collect();
        for names in due.chunks(BATCH_ITEMS) {
            names
                .iter()
                .for_each(|name| mirror.asked.insert(name.clone(), Instant::now(), 0));
            match mirror.refresh(&self.app, names).await {
                Err(error) if names.iter().all(|name| cached.contains_key(name)) => {
                    tracing::warn!(cause = error.message, "serving cached releases");
                }
                outcome => outcome?,
            }
            self.view = self.app.views.current(&self.app.db).await?;
        }
        Ok(())
    }

    /// On a mirror, fetches whichever of these releases' blobs are still only upstream.
    pub async fn pull_blobs(&self, releases: &[&Release]) -> Result<()> {
        let Some(mirror) = &self.app.mirror else {
            return Ok(());
        };
        let mut wanted = Vec::new();
        for release in releases {
            if release.publisher == ACTOR {
                wanted.push(release.claims()?);
            }
        }
        let downloads = stream::iter(wanted).map(|claims| mirror.download(&self.app, claims));
        downloads
            .buffer_unordered(DOWNLOADS_AT_ONCE)
            .try_collect()
            .await
    }
}
