//! Checks what is stored, and deletes what nothing needs.

use std::collections::BTreeSet;

use futures_util::{StreamExt, stream};
use serde::Serialize;
use skillpkg_formats::{Digest, Error, Namespace, PackageName, Result};
use skillpkg_keys::{OwnerChain, VerifiedRelease};

use crate::App;
use crate::auth::OPERATOR;
use crate::blocking;
use crate::db::{accounts, namespaces, packages};
use crate::operations::upload;
use crate::package::Release;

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

#[derive(Default, Serialize)]
pub struct Collected {
    pub blobs: usize,
    pub bytes: u64,
}

/// Verifies every owner chain, signature and blob as a client would.
pub async fn check(app: &App) -> Result<Checked> {
    let (mut checked, mut after) = (Checked::default(), String::new());
    loop {
        let mut connection = app.db.read().await?;
        let names = packages::names_after(&mut connection, &after).await?;
        let Some(last) = names.last() else {
            return Ok(checked);
        };
        after = last.to_string();
        let packages = packages::load(&mut connection, &names).await?;
        let wanted: Vec<Namespace> = names.iter().map(PackageName::namespace).collect();
        let owners = namespaces::load(&mut connection, &wanted).await?;
        drop(connection);

        let mut releases = Vec::new();
        for (name, package) in packages {
            let owners = owners.get(&name.namespace()).cloned().unwrap_or_default();
            let chain = OwnerChain::verify(&name.namespace(), owners.chain);
            let each = package.releases.into_iter();
            releases.extend(
                each.map(|release| (name.clone(), release, chain.clone(), owners.mirrored)),
            );
        }
        checked.releases += releases.len();
        let checks = stream::iter(releases).map(async |(name, release, chain, mirrored)| {
            let subject = format!("{name}@{}", release.version());
            let error = check_release(app, name, release, chain, mirrored)
                .await
                .err()?;
            Some(Problem {
                release: subject,
                message: error.message,
            })
        });
        let problems: Vec<_> = checks.buffered(CHECKS_AT_ONCE).collect().await;
        checked.problems.extend(problems.into_iter().flatten());
    }
}

async fn check_release(
    app: &App,
    name: PackageName,
    release: Release,
    chain: Result<OwnerChain>,
    mirrored: bool,
) -> Result<()> {
    let is_stored =
        release.purged.is_none() && (!mirrored || app.blobs.contains(release.blob).await?);
    let file = match is_stored {
        true => Some(app.blobs.file(release.blob).await?),
        false => None,
    };
    blocking(move || {
        if !release.disowned {
            VerifiedRelease::verify(&release.listed.envelope, &chain?, &name, release.version())?;
        }
        let claims = release.claims()?;
        file.map_or(Ok(()), |file| upload::verify(&file, &claims))
    })
    .await
}

/// Deletes blobs that no release has, abandoned uploads and expired tokens. Files younger than
/// `grace` seconds stay, since a publish stores its blobs before its rows.
pub async fn gc(app: &App, grace: i64, dry_run: bool) -> Result<Collected> {
    let (mut collected, before) = (Collected::default(), crate::now() - grace);
    let mut stored = app.blobs.list().await?;
    if !stored.is_empty()
        && packages::names_after(&mut *app.db.read().await?, "")
            .await?
            .is_empty()
    {
        return Err(Error::new(
            "wrong_database",
            "the storage has blobs, but the database has no package at all",
            "Check that `--database` and `--storage` belong together. Nothing was deleted.",
        ));
    }
    stored.retain(|blob| blob.modified <= before);
    for blobs in stored.chunks(200) {
        // No publish can commit while this is held, and one that stored a blob earlier looks again.
        let mut write = app.db.write(OPERATOR).await?;
        let digests: Vec<Digest> = blobs.iter().map(|blob| blob.digest).collect();
        let used = packages::using(&mut write, &digests).await?;
        let used: BTreeSet<Digest> = used.into_iter().map(|(_, blob)| blob).collect();
        let unused: Vec<_> = blobs
            .iter()
            .filter(|blob| !used.contains(&blob.digest))
            .collect();
        collected.blobs += unused.len();
        collected.bytes += unused.iter().map(|blob| blob.size).sum::<u64>();
        if !dry_run && !unused.is_empty() {
            let deletions = unused.iter().map(|blob| app.blobs.delete(blob.digest));
            let outcomes = futures_util::future::join_all(deletions).await;
            packages::note_sweep(&mut write).await?;
            write.log("gc", None, "", &format!("{} unused blobs", unused.len()));
            write.commit().await?;
            outcomes.into_iter().collect::<Result<()>>()?;
        }
    }
    if !dry_run {
        app.blobs.clear_scratch()?;
        let mut write = app.db.write(OPERATOR).await?;
        accounts::remove_expired(&mut write).await?;
        write.commit().await?;
    }
    Ok(collected)
}
