//! A backup is a folder: `rows.jsonl`, `blobs/` and, written last, `backup.json`.

use std::fs::{self, File};
use std::io::{BufReader, BufWriter};
use std::path::Path;

use futures_util::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};
use skillpkg_formats::{Digest, IoContext, Reason, Result, check_version, digest};

use crate::auth::Permit;
use crate::base::{blocking, now};
use crate::blobs::{Blobs, sync_folder};
use crate::db::dump::{self, Needed};
use crate::db::sql::to_json;
use crate::model::events::{EventKind, Subject};
use crate::model::{OPERATOR, packages};
use crate::{App, Storage};

/// Version 2 adds two tables, and two columns to `events`. A backup of version 1 leaves them empty.
const FORMAT: u32 = 2;
const MANIFEST: &str = "backup.json";
const ROWS: &str = "rows.jsonl";
const COPIES_AT_ONCE: usize = 16;

#[derive(Serialize, Deserialize)]
struct Manifest {
    version: i64,
    /// In Unix seconds.
    created: i64,
    rows: Digest,
    blobs: Vec<Digest>,
}

#[derive(Serialize)]
pub struct Copied {
    pub blobs: usize,
}

/// Copies the registry as it was at one moment, while it goes on serving.
pub async fn backup(app: &App, folder: &Path) -> Result<Copied> {
    if fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_some()) {
        let message = format!("`{}` is not empty", folder.display());
        return Err(Reason::NotEmpty.error(message, "Name a new folder for each backup."));
    }
    let target = Blobs::open(&Storage::folder(folder))?;
    let (rows, created) = (folder.join(ROWS), now());
    let mut out = digest::Hashing::new(BufWriter::new(create_private(&rows)?));
    let needed = app.dump(&mut out).await?;
    let (digest, out) = out.finish();
    out.into_inner()
        .map_err(Into::into)
        .and_then(|file| file.sync_all())
        .cannot("write", &rows)?;

    let mut blobs = Vec::new();
    for Needed { blob, mirrored } in needed {
        if !mirrored || app.blobs.contains(blob).await? {
            blobs.push(blob);
        }
    }
    copy(&app.blobs, &target, &blobs).await?;
    let (path, copied) = (folder.join(MANIFEST), Copied { blobs: blobs.len() });
    let manifest = Manifest {
        version: FORMAT.into(),
        created,
        rows: digest,
        blobs,
    };
    let finish = || {
        fs::write(&path, to_json(&manifest))?;
        File::options().write(true).open(&path)?.sync_all()?;
        sync_folder(folder)
    };
    finish().cannot("write", &path).map(|()| copied)
}

/// Fills an empty registry, on any database and storage. The rows commit last, and all at once.
pub async fn restore(app: &App, folder: &Path) -> Result<Copied> {
    let manifest = read_manifest(folder)?;
    let path = folder.join(ROWS);
    let open = || File::open(&path).map(BufReader::new).cannot("read", &path);
    let found = Digest::of_reader(open()?).cannot("read", &path)?;
    if found != manifest.rows {
        let mismatch = digest::mismatch("backup's", manifest.rows, found);
        return Err(mismatch.suggest("Restore another backup."));
    }
    let occupied = || {
        let suggestion = "Restore into a new folder or an empty database. Nothing was changed.";
        Reason::NotEmpty.error("the registry already has users or packages", suggestion)
    };
    if !dump::is_empty(&mut *app.read().await?).await? {
        return Err(occupied());
    }
    app.claim_storage().await?;
    copy(&Blobs::in_backup(folder), &app.blobs, &manifest.blobs).await?;
    let mut write = app.write(&Permit::of_registry(OPERATOR)).await?;
    if !dump::is_empty(&mut write).await? {
        return Err(occupied());
    }
    dump::load(&mut write, open()?).await?;
    packages::note_sweep(&mut write).await?;
    EventKind::Restore.log(&mut write, Subject::Registry, manifest.rows);
    write.commit().await?;
    Ok(Copied {
        blobs: manifest.blobs.len(),
    })
}

fn read_manifest(folder: &Path) -> Result<Manifest> {
    let invalid = |why: &dyn std::fmt::Display| {
        let folder = folder.display();
        let message = format!("`{folder}` is not a finished backup: `{MANIFEST}`: {why}");
        Reason::InvalidBackup.error(message, "Name a folder that `skillpkg admin backup` wrote.")
    };
    let bytes = fs::read(folder.join(MANIFEST)).map_err(|why| invalid(&why))?;
    let value: serde_json::Value = serde_json::from_slice(&bytes).map_err(|why| invalid(&why))?;
    if let Some(found) = value["version"].as_i64() {
        check_version("the backup", found, 1..=FORMAT)?;
    }
    serde_json::from_value(value).map_err(|why| invalid(&why))
}

fn create_private(path: &Path) -> Result<File> {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.write(true).create_new(true);
    options.open(path).cannot("create", path)
}

/// Checks each blob's digest on the way.
async fn copy(from: &Blobs, to: &Blobs, blobs: &[Digest]) -> Result<()> {
    for blobs in blobs.chunks(1000) {
        let scratch = to.scratch()?;
        let copies = stream::iter(blobs).map(async |&blob| {
            let (mut source, path) = (from.file(blob).await?, scratch.path().join(blob.hex()));
            let sync = to.needs_sync();
            blocking(move || {
                let mut out = digest::Hashing::new(create_private(&path)?);
                std::io::copy(&mut source, &mut out).cannot("write", &path)?;
                let (found, file) = out.finish();
                if found != blob {
                    return Err(digest::mismatch("stored blob's", blob, found)
                        .suggest("`skillpkg admin check` names the releases that are damaged."));
                }
                if sync {
                    file.sync_data().cannot("sync", &path)?;
                }
                Ok((blob, path))
            })
            .await
        });
        let copies = copies.buffer_unordered(COPIES_AT_ONCE);
        to.keep(copies.try_collect().await?).await?;
    }
    Ok(())
}
