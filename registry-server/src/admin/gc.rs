//! Deletes what nothing needs.

use std::collections::BTreeSet;

use serde::Serialize;
use skillpkg_formats::{Reason, Result};
use sqlx::AnyConnection;

use crate::App;
use crate::auth::Permit;
use crate::base::now;
use crate::blobs::Stored;
use crate::model::events::{EventKind, Subject};
use crate::model::{OPERATOR, accounts, packages};

/// Bounds how long publishes wait.
const DELETIONS_PER_WRITE: usize = 200;

#[derive(Default, Serialize)]
pub struct Collected {
    pub blobs: usize,
    pub bytes: u64,
}

/// Deletes blobs that no release has, abandoned uploads and expired tokens. Files younger than
/// `grace` seconds stay, since a publish stores its blobs before its rows.
pub async fn gc(app: &App, grace: i64, dry_run: bool) -> Result<Collected> {
    let (mut collected, before) = (Collected::default(), now() - grace);
    let mut stored = app.blobs.list().await?;
    let names = packages::names_after(&mut *app.read().await?, "").await?;
    if !stored.is_empty() && names.is_empty() {
        return Err(Reason::WrongDatabase.error(
            "the storage has blobs, but the database has no package at all",
            "Check that `--database` and `--storage` belong together. Nothing was deleted.",
        ));
    }
    app.require_unshared_storage().await?;
    stored.retain(|blob| blob.modified <= before);
    let stored = Vec::from_iter(&stored);
    let candidates = unused(&mut *app.read().await?, &stored).await?;
    for blobs in candidates.chunks(DELETIONS_PER_WRITE) {
        let deleted = match dry_run {
            true => blobs.to_vec(),
            false => delete(app, blobs).await?,
        };
        collected.blobs += deleted.len();
        collected.bytes += deleted.iter().map(|blob| blob.size).sum::<u64>();
    }
    if !dry_run {
        app.blobs.clear_scratch()?;
        let mut write = app.write(&Permit::of_registry(OPERATOR)).await?;
        accounts::remove_expired(&mut write).await?;
        write.commit().await?;
    }
    Ok(collected)
}

async fn unused<'a>(
    connection: &mut AnyConnection,
    blobs: &[&'a Stored],
) -> Result<Vec<&'a Stored>> {
    let digests = Vec::from_iter(blobs.iter().map(|blob| blob.digest));
    let used = packages::using(connection, &digests).await?;
    let used = BTreeSet::from_iter(used.into_iter().map(|(_, blob)| blob));
    let unused = blobs.iter().filter(|blob| !used.contains(&blob.digest));
    Ok(unused.copied().collect())
}

/// Deletes and gives those that are still unused.
async fn delete<'a>(app: &App, blobs: &[&'a Stored]) -> Result<Vec<&'a Stored>> {
    // No publish can commit while this is held, and one that stored a blob earlier looks again.
    let mut write = app.write(&Permit::of_registry(OPERATOR)).await?;
    let blobs = unused(&mut write, blobs).await?;
    let deletions = blobs.iter().map(|blob| app.blobs.delete(blob.digest));
    let outcomes = futures_util::future::join_all(deletions).await;
    packages::note_sweep(&mut write).await?;
    let detail = format!("{} unused blobs", blobs.len());
    EventKind::Gc.log(&mut write, Subject::Registry, detail);
    write.commit().await?;
    outcomes.into_iter().collect::<Result<()>>().map(|()| blobs)
}
