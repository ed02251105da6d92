//! File operations that must survive a crash, and those that differ by platform.

use std::collections::BTreeSet;
use std::fs::{self, File, Metadata};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use skillpkg_formats::{IoContext, Result};
use tempfile::NamedTempFile;

const TEMPORARY_PREFIX: &str = ".skillpkg-";
const TEMPORARY_SUFFIX: &str = ".tmp";

/// What a file is worth, which decides how it is written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Worth {
    /// Can be made again, so it is not synced.
    Disposable,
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
pub fn write(path: &Path, bytes: impl AsRef<[u8]>, worth: Worth) -> Result<()> {
    replace(&through_link(path).cannot("write", path)?, bytes, worth)
}

/// Durably replaces several files of one folder, in order, waiting for the disk only twice.
pub fn write_in_order(folder: &Path, files: &[(&str, String)]) -> Result<()> {
    let prepared = files.par_iter().map(|(name, text)| {
        let path = through_link(&folder.join(name)).cannot("write", name)?;
        Ok((
            prepare(&path, text.as_bytes(), Worth::Durable).cannot("write", &path)?,
            path,
        ))
    });
    let mut folders = BTreeSet::new();
    for (file, path) in prepared.collect::<Result<Vec<_>>>()? {
        file.persist(&path)
            .map_err(io::Error::from)
            .cannot("write", &path)?;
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
pub fn replace(path: &Path, bytes: impl AsRef<[u8]>, worth: Worth) -> Result<()> {
    let replace = || {
        prepare(path, bytes.as_ref(), worth)?.persist(path)?;
        if worth == Worth::Disposable {
            Ok(())
        } else {
            sync_folder(parent(path))
        }
    };
    replace().cannot("write", path)
}

/// Copies a file, link or folder, and syncs the copy: for files that cannot be fetched again.
pub fn copy_durably(from: &Path, to: &Path) -> io::Result<()> {
    fn copy(from: &Path, to: &Path) -> io::Result<()> {
        let kind = from.symlink_metadata()?.file_type();
        #[cfg(unix)]
        if kind.is_symlink() {
            return std::os::unix::fs::symlink(from.read_link()?, to);
        }
        if kind.is_dir() {
            fs::create_dir_all(to)?;
            fs::set_permissions(to, from.metadata()?.permissions())?;
            for entry in fs::read_dir(from)? {
                let name = entry?.file_name();
                copy(&from.join(&name), &to.join(&name))?;
            }
            return sync_folder(to);
        }
        // Sockets and pipes hold no data.
        if kind.is_file() {
            let mut copy = File::create(to)?;
            io::copy(&mut File::open(from)?, &mut copy)?;
            copy.set_permissions(from.metadata()?.permissions())?;
            copy.sync_all()?;
        }
        Ok(())
    }
    fs::create_dir_all(parent(to))?;
    copy(from, to)?;
    sync_folder(parent(to))
}

/// Like [`write`], but leaves an existing file alone and returns `false`.
pub fn write_new(path: &Path, bytes: impl AsRef<[u8]>, worth: Worth) -> Result<bool> {
    match prepare(path, bytes.as_ref(), worth)
        .cannot("write", path)?
        .persist_noclobber(path)
    {
        Ok(_) => sync_folder(parent(path)).map(|()| true),
        Err(refusal) if refusal.error.kind() == io::ErrorKind::AlreadyExists => Ok(false),
        Err(refusal) => Err(refusal.error),
    }
    .cannot("write", path)
}

fn prepare(path: &Path, bytes: &[u8], worth: Worth) -> io::Result<NamedTempFile> {
    let mut file = temporary_in(parent(path), worth)?;
    file.write_all(bytes)?;
    if worth != Worth::Disposable {
        file.as_file().sync_data()?;
    }
    Ok(file)
}

/// A file that is deleted unless it is persisted, in a folder that is created if need be.
#[cfg_attr(not(unix), expect(unused_variables))]
pub fn temporary_in(folder: &Path, worth: Worth) -> io::Result<NamedTempFile> {
    let mut builder = tempfile::Builder::new();
    builder.prefix(TEMPORARY_PREFIX).suffix(TEMPORARY_SUFFIX);
    #[cfg(unix)]
    if worth != Worth::Secret {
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

/// Makes a folder's entries durable. Windows has no such call.
pub fn sync_folder(folder: &Path) -> io::Result<()> {
    if cfg!(unix) {
        File::open(folder)?.sync_all()
    } else {
        Ok(())
    }
}

/// Holds `folder` against other skillpkg processes until the file is dropped.
pub fn lock_folder(folder: &Path, on_wait: impl FnOnce()) -> Result<File> {
    let lock = || {
        fs::create_dir_all(folder)?;
        // Locking the folder itself leaves nothing behind; Windows can lock only files.
        let file = if cfg!(unix) {
            File::open(folder)?
        } else {
            File::create(folder.join(".skillpkg.flock"))?
        };
        if file.try_lock().is_err() {
            on_wait();
            file.lock()?;
        }
        Ok(file)
    };
    lock().cannot("lock", folder)
}

/// Swaps two folders, in one step where the system can.
pub fn exchange(staged: &Path, installed: &Path) -> io::Result<()> {
    #[cfg(any(target_os = "linux", target_os = "macos"))]
    {
        use rustix::fs::{CWD, RenameFlags, renameat_with};
        if renameat_with(CWD, staged, CWD, installed, RenameFlags::EXCHANGE).is_ok() {
            return Ok(());
        }
    }
    let aside = staged.with_extension("old");
    fs::rename(installed, &aside)?;
    fs::rename(staged, installed).inspect_err(|_| drop(fs::rename(&aside, installed)))?;
    fs::rename(&aside, staged)
}

/// Whether a rename can move things between two places, which need not exist yet.
pub fn same_file_system(a: &Path, b: &Path) -> bool {
    cfg_select! {
        unix => {{
            use std::os::unix::fs::MetadataExt;
            let device = |path: &Path| path.ancestors().find_map(|p| p.metadata().ok()).map(|m| m.dev());
            device(a) == device(b)
        }}
        _ => { a.components().next() == b.components().next() }
    }
}

/// A file's size, modification time, change time and inode, with times in nanoseconds.
/// While these stay the same, so does its content.
pub type Stamp = (u64, i64, i64, u64);

pub fn stamp(metadata: &Metadata) -> Stamp {
    cfg_select! {
        unix => {{
            use std::os::unix::fs::MetadataExt;
            let nanoseconds = |seconds: i64, rest: i64| seconds.wrapping_mul(1_000_000_000).wrapping_add(rest);
            let modified = nanoseconds(metadata.mtime(), metadata.mtime_nsec());
            (metadata.len(), modified, nanoseconds(metadata.ctime(), metadata.ctime_nsec()), metadata.ino())
        }}
        _ => {{
            use std::os::windows::fs::MetadataExt;
            let modified = (metadata.last_write_time() as i64).wrapping_mul(100);
            (metadata.len(), modified, modified, metadata.creation_time())
        }}
    }
}

/// Whether only its owner can read a file. Windows keeps a user's folders private by itself.
pub fn is_private(path: &Path) -> bool {
    cfg_select! {
        unix => { path.metadata().is_ok_and(|metadata| std::os::unix::fs::MetadataExt::mode(&metadata) & 0o077 == 0) }
        _ => { path.exists() }
    }
}

/// Takes away all that others may do with a file or folder.
pub fn make_private(path: &Path) -> io::Result<()> {
    cfg_select! {
        unix => {{
            use std::os::unix::fs::PermissionsExt;
            fs::set_permissions(path, PermissionsExt::from_mode(path.metadata()?.permissions().mode() & 0o7700))
        }}
        _ => { path.metadata().map(drop) }
    }
}

/// A temporary folder that only its owner can enter, by its real path.
pub fn private_folder() -> Result<tempfile::TempDir> {
    let parent = std::env::temp_dir();
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    parent
        .canonicalize()
        .and_then(|parent| builder.prefix("skillpkg-").tempdir_in(parent))
        .cannot("create a folder in", parent)
}
