//! File operations that must survive a crash.

mod folders;
mod platform;

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

pub use folders::*;
pub use platform::*;
use rayon::prelude::*;
use skillpkg_formats::{IoContext, Result};
use tempfile::NamedTempFile;

const TEMPORARY_PREFIX: &str = ".skillpkg-";
const TEMPORARY_SUFFIX: &str = ".tmp";

/// How carefully a file is written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum WriteMode {
    /// For a file that can be made again.
    NoSync,
    Durable,
    /// Durable, and readable only by its owner.
    Secret,
}

pub fn read_if_present(path: &Path) -> Result<Option<Vec<u8>>> {
    match fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some).cannot("read", path),
    }
}

/// Replaces a file in one step, creating its folder if need be. A link to it stays a link.
pub fn write(path: &Path, bytes: impl AsRef<[u8]>, mode: WriteMode) -> Result<()> {
    replace(&through_link(path).cannot("write", path)?, bytes, mode)
}

/// Durably replaces several files of one folder, in order, waiting for the disk only twice.
pub fn write_in_order(folder: &Path, files: &[(&str, String)]) -> Result<()> {
    let prepared = files.par_iter().map(|(name, text)| {
        let path = through_link(&folder.join(name)).cannot("write", name)?;
        Ok((
            prepare(&path, text.as_bytes(), WriteMode::Durable).cannot("write", &path)?,
            path,
        ))
    });
    let mut folders = BTreeSet::new();
    for (file, path) in prepared.collect::<Result<Vec<_>>>()? {
        persist(file, &path).cannot("write", &path)?;
        folders.insert(parent(&path).to_owned());
    }
    folders
        .iter()
        .try_for_each(|folder| sync_folder(folder).cannot("write in", folder))
}

fn through_link(path: &Path) -> io::Result<PathBuf> {
    if path.is_symlink() {
        path.canonicalize()
    } else {
        Ok(path.to_owned())
    }
}

/// Like [`write`], but a link is itself replaced.
pub fn replace(path: &Path, bytes: impl AsRef<[u8]>, mode: WriteMode) -> Result<()> {
    let replace = || {
        persist(prepare(path, bytes.as_ref(), mode)?, path)?;
        if mode == WriteMode::NoSync {
            Ok(())
        } else {
            sync_folder(parent(path))
        }
    };
    replace().cannot("write", path)
}

/// Like [`write`], but leaves an existing file alone and returns `false`.
pub fn write_new(path: &Path, bytes: impl AsRef<[u8]>, mode: WriteMode) -> Result<bool> {
    match prepare(path, bytes.as_ref(), mode)
        .cannot("write", path)?
        .persist_noclobber(path)
    {
        Ok(_) => sync_folder(parent(path)).map(|()| true),
        Err(refusal) if refusal.error.kind() == io::ErrorKind::AlreadyExists => Ok(false),
        Err(refusal) => Err(refusal.error),
    }
    .cannot("write", path)
}

fn persist(file: NamedTempFile, path: &Path) -> io::Result<()> {
    match file.persist(path) {
        // A file that is mounted on its own, as into a container, can only be written in place.
        Err(refusal)
            if refusal.error.kind() == io::ErrorKind::ResourceBusy && !path.is_symlink() =>
        {
            let mut target = File::create(path)?;
            io::copy(&mut refusal.file.reopen()?, &mut target)?;
            target.sync_data()
        }
        other => other.map(drop).map_err(io::Error::from),
    }
}

fn prepare(path: &Path, bytes: &[u8], mode: WriteMode) -> io::Result<NamedTempFile> {
    let mut file = temporary_in(parent(path), mode)?;
    file.write_all(bytes)?;
    if mode != WriteMode::NoSync {
        file.as_file().sync_data()?;
    }
    Ok(file)
}

/// A file that is deleted unless it is persisted, in a folder that is created if need be.
#[cfg_attr(not(unix), expect(unused_variables))]
pub fn temporary_in(folder: &Path, mode: WriteMode) -> io::Result<NamedTempFile> {
    let mut builder = tempfile::Builder::new();
    builder.prefix(TEMPORARY_PREFIX).suffix(TEMPORARY_SUFFIX);
    #[cfg(unix)]
    if mode != WriteMode::Secret {
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
    }
    builder.tempfile_in(folder).or_else(|_| {
        fs::create_dir_all(folder)?;
        builder.tempfile_in(folder)
    })
}

/// Deletes the temporary files that a killed command left in `folder`, which the caller has locked.
pub fn sweep(folder: &Path) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        if entry.file_name().to_str().is_some_and(|name| {
            name.starts_with(TEMPORARY_PREFIX) && name.ends_with(TEMPORARY_SUFFIX)
        }) {
            let _ = fs::remove_file(entry.path());
        }
    }
}

fn parent(path: &Path) -> &Path {
    path.parent()
        .filter(|parent| *parent != Path::new(""))
        .unwrap_or(Path::new("."))
}

/// Resolves links and `..` in a path whose end need not exist.
pub fn real_path(path: &Path) -> PathBuf {
    fn resolve(path: &Path, links_left: u32) -> PathBuf {
        let (Err(_), Some(parent)) = (path.canonicalize(), path.parent()) else {
            return path.canonicalize().unwrap_or_else(|_| path.to_owned());
        };
        let mut parent = resolve(parent, links_left);
        let Some(name) = path.file_name() else {
            parent.pop();
            return parent;
        };
        match parent.join(name).read_link() {
            Ok(target) if links_left > 0 => resolve(&parent.join(target), links_left - 1),
            _ => parent.join(name),
        }
    }
    path.canonicalize().unwrap_or_else(|_| resolve(path, 8))
}
