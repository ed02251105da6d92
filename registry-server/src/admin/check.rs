//! Verifies what is stored.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures_util::{StreamExt, stream};
use rayon::prelude::*;
use serde::Serialize;
use skillpkg_formats::{Namespace, PackageName, Result};
use skillpkg_keys::{OwnerChain, VerifiedRelease};

use crate::App;
use crate::base::blocking;
use crate::model::{Release, namespaces, packages};
use crate::operations::upload;

const CHECKS_AT_ONCE: usize = 16;

#[derive(Default, Serialize)]
pub struct Checked {
    pub releases: usize,
    pub problems: Vec<Problem>,
}

#[derive(Serialize)]
pub struct Problem {
    /// `NAME@VERSION`.
    pub release: String,
    pub message: String,
}

struct Owners {
    chain: Result<OwnerChain>,
    mirrored: bool,
}

/// Verifies every owner chain, signature and blob as a client would.
pub async fn check(app: &App) -> Result<Checked> {
    let (mut checked, mut after) = (Checked::default(), String::new());
    loop {
        let names = packages::names_after(&mut *app.read().await?, &after).await?;
        let Some(last) = names.last() else {
            return Ok(checked);
        };
        after = last.to_string();
        let releases = packages::releases_of(&mut *app.read().await?, &names).await?;
        let owners = owners_of(app, &names).await?;
        let checks = stream::iter(releases).map(async |(name, release)| {
            let subject = release.spec(&name);
            let owners = owners[&name.namespace()].clone();
            let error = check_release(app, name, release, owners).await.err()?;
            Some(Problem {
                release: subject,
                message: error.message,
            })
        });
        let outcomes: Vec<_> = checks.buffered(CHECKS_AT_ONCE).collect().await;
        checked.releases += outcomes.len();
        checked.problems.extend(outcomes.into_iter().flatten());
    }
}

async fn owners_of(app: &App, names: &[PackageName]) -> Result<BTreeMap<Namespace, Arc<Owners>>> {
    let mut wanted = Vec::from_iter(names.iter().map(PackageName::namespace));
    wanted.dedup();
    let stored = namespaces::load(&mut *app.read().await?, &wanted).await?;
    let verify = move |namespace: Namespace| {
        let stored = stored.get(&namespace).cloned().unwrap_or_default();
        let owners = Owners {
            chain: OwnerChain::verify(&namespace, stored.chain),
            mirrored: stored.mirrored,
        };
        (namespace, Arc::new(owners))
    };
    Ok(blocking(|| wanted.into_par_iter().map(verify).collect()).await)
}

async fn check_release(
    app: &App,
    name: PackageName,
    release: Release,
    owners: Arc<Owners>,
) -> Result<()> {
    let is_stored =
        release.purged.is_none() && (!owners.mirrored || app.blobs.contains(release.blob).await?);
    let file = match is_stored {
        true => Some(app.blobs.file(release.blob).await?),
        false => None,
    };
    blocking(move || {
        if !release.disowned {
            let chain = owners.chain.as_ref().map_err(Clone::clone)?;
            VerifiedRelease::verify(&release.listed.envelope, chain, &name, release.version())?;
        }
        let claims = release.claims()?;
        file.map_or(Ok(()), |file| upload::verify(&file, &claims))
    })
    .await
}
