//! A pull-through cache of another registry.
//!
//! What arrives is checked like an upload and kept with its original signatures. A namespace that
//! was claimed here is never asked for upstream.

mod adopt;
mod upstream;

use std::time::{Duration, Instant};

use futures_util::{StreamExt, TryStreamExt, stream};
use skillpkg_formats::limits::MIB;
use skillpkg_formats::protocol::ReleaseClaims;
use skillpkg_formats::protocol::wire::BATCH_ITEMS;
use skillpkg_formats::{Namespace, PackageName, Reason, Result};

use super::Caller;
use crate::auth::Action;
use crate::base::{Cache, blocking};
use crate::model::Release;
use crate::operations::upload;
use crate::{App, Upstream};

const DOWNLOADS_AT_ONCE: usize = 8;
const PAGE_WAIT: Duration = Duration::from_millis(250);
/// Who the audit log names. No user can have this name.
const ACTOR: &str = "(mirror)";

pub struct Mirror {
    upstream: upstream::Client,
    /// When each cached package was last asked for, whatever the answer.
    asked: Cache<PackageName, Instant>,
}

impl Mirror {
    pub fn new(upstream: Upstream) -> Result<Self> {
        Ok(Self {
            upstream: upstream::Client::new(upstream)?,
            asked: Cache::new(8 * MIB),
        })
    }

    /// What needs a token upstream is not for everyone here.
    fn is_public(&self) -> bool {
        self.upstream.settings.token.is_none()
    }

    async fn refresh(&self, caller: &Caller, names: &[PackageName]) -> Result<()> {
        let reply = match self.upstream.resolve(names).await {
            Err(error) if error.reason == Reason::Unauthorized => {
                adopt::withdraw(caller, names).await?;
                return Err(upstream::as_failure(error));
            }
            reply => reply?,
        };
        let mut gone = names.to_vec();
        gone.retain(|name| !reply.packages.contains_key(name));
        adopt::withdraw(caller, &gone).await?;
        let public = caller.app.settings.public && self.is_public();
        adopt::adopt(caller, names, reply, public).await
    }

    async fn download(&self, app: &App, claims: ReleaseClaims) -> Result<()> {
        if app.blobs.contains(claims.blob).await? {
            return Ok(());
        }
        let scratch = app.blobs.scratch()?;
        let path = scratch.path().join("blob");
        self.upstream.download(&claims, &path).await?;
        let (files, sync) = (vec![(claims.blob, path.clone())], app.blobs.needs_sync());
        blocking(move || upload::check(&path, &claims, sync)).await?;
        app.keep_blobs(files).await
    }
}

impl Caller {
    /// On a mirror, brings these packages up to date. An upstream that fails is an error only if
    /// one of them has never been fetched.
    pub async fn pull(&mut self, names: &[PackageName]) -> Result<()> {
        let Some(mirror) = &self.app.mirror else {
            return Ok(());
        };
        let namespaces: Vec<Namespace> = names.iter().map(PackageName::namespace).collect();
        let owners = self.view.namespaces(&namespaces).await?;
        let cached = self.view.packages(names).await?;
        let refresh = mirror.upstream.settings.refresh;
        let is_due = |name: &&PackageName| {
            let is_local = owners.get(&name.namespace()).is_some_and(|it| !it.mirrored);
            let asked = mirror.asked.get(name);
            let is_fresh = asked.is_some_and(|at| at.elapsed() < refresh);
            let may_ask = self.may(Action::Read(name, mirror.is_public()));
            may_ask && !is_local && !(is_fresh && cached.contains_key(name))
        };
        let due: Vec<PackageName> = names.iter().filter(is_due).cloned().collect();
        for names in due.chunks(BATCH_ITEMS) {
            for name in names {
                mirror.asked.insert(name.clone(), Instant::now(), 0);
            }
            match mirror.refresh(self, names).await {
                Err(error) if names.iter().all(|name| cached.contains_key(name)) => {
                    tracing::warn!(cause = error.message, "serving cached releases");
                }
                outcome => outcome?,
            }
            self.view = self.app.view().await?;
        }
        Ok(())
    }

    /// Like [`Self::pull`], for a page: it fetches no package that is new here, and a slow upstream
    /// is waited for only briefly while the refresh goes on.
    pub async fn refreshed(&self, names: &[PackageName]) -> Result<Self> {
        let mut caller = self.clone();
        if self.app.mirror.is_none() {
            return Ok(caller);
        }
        let cached = Vec::from_iter(self.view.packages(names).await?.into_keys());
        let refresh = tokio::spawn(async move { caller.pull(&cached).await.map(|()| caller) });
        match tokio::time::timeout(PAGE_WAIT, refresh).await {
            Ok(refreshed) => refreshed.expect("no task panics"),
            Err(_) => Ok(self.clone()),
        }
    }

    /// On a mirror, fetches whichever of these releases' blobs are still only upstream.
    pub async fn pull_blobs(&self, releases: &[&Release]) -> Result<()> {
        let Some(mirror) = &self.app.mirror else {
            return Ok(());
        };
        let mirrored = releases.iter().filter(|it| it.publisher == ACTOR);
        let wanted: Vec<_> = mirrored.map(|it| it.claims()).collect::<Result<_>>()?;
        let downloads = stream::iter(wanted).map(|claims| mirror.download(&self.app, claims));
        let downloads = downloads.buffer_unordered(DOWNLOADS_AT_ONCE);
        downloads.try_collect().await
    }
}
