//! File operations that differ by platform.

use std::fs::{self, File, Metadata};
use std::io;
use std::path::Path;

use serde::Deserialize;
use skillpkg_formats::{IoContext, Result};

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

/// Swaps two folders in one step, and says whether the system could.
#[cfg_attr(
    not(any(target_os = "linux", target_os = "macos")),
    expect(unused_variables)
)]
pub fn exchange(a: &Path, b: &Path) -> bool {
    cfg_select! {
        any(target_os = "linux", target_os = "macos") => {{
            use rustix::fs::{CWD, RenameFlags, renameat_with};
            renameat_with(CWD, a, CWD, b, RenameFlags::EXCHANGE).is_ok()
        }}
        _ => { false }
    }
}

/// Whether a rename can move things between two folders, which need not exist yet.
pub fn same_file_system(a: &Path, b: &Path) -> bool {
    cfg_select! {
        unix => {{
            use std::os::unix::fs::MetadataExt;
            let [a, b] = [a, b].map(|path| path.ancestors().find(|it| it.is_dir()).unwrap_or(path));
            let device = |path: &Path| path.metadata().ok().map(|it| it.dev());
            // Two mounts of one device differ too. Linux says so before it looks for the file, whose name is too long to exist.
            let name = "x".repeat(300);
            let crosses = |error: io::Error| error.kind() == io::ErrorKind::CrossesDevices;
            device(a) == device(b) && !fs::rename(a.join(&name), b.join(&name)).is_err_and(crosses)
        }}
        _ => { a.components().next() == b.components().next() }
    }
}

/// Lets its owner change a folder of ours that was made read-only.
pub fn make_writable(folder: &Path) -> io::Result<()> {
    let mut permissions = folder.metadata()?.permissions();
    cfg_select! {
        unix => {{
            use std::os::unix::fs::PermissionsExt;
            permissions.set_mode(permissions.mode() | 0o700);
        }}
        _ => { permissions.set_readonly(false); }
    }
    fs::set_permissions(folder, permissions)
}

/// While a file's stamp stays the same, so does its content. Times are in nanoseconds.
#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
pub struct Stamp {
    size: u64,
    pub modified: i64,
    pub changed: i64,
    inode: u64,
}

impl Stamp {
    pub fn of(metadata: &Metadata) -> Self {
        let (modified, changed, inode) = cfg_select! {
            unix => {{
                use std::os::unix::fs::MetadataExt;
                let nanoseconds = |seconds: i64, rest: i64| seconds.wrapping_mul(1_000_000_000).wrapping_add(rest);
                (nanoseconds(metadata.mtime(), metadata.mtime_nsec()), nanoseconds(metadata.ctime(), metadata.ctime_nsec()), metadata.ino())
            }}
            _ => {{
                use std::os::windows::fs::MetadataExt;
                let modified = (metadata.last_write_time() as i64).wrapping_mul(100);
                (modified, modified, metadata.creation_time())
            }}
        };
        Self {
            size: metadata.len(),
            modified,
            changed,
            inode,
        }
    }

    /// The form that install records store it in.
    pub fn stored(self) -> (u64, i64, i64, u64) {
        (self.size, self.modified, self.changed, self.inode)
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

/// Takes from others what they may not do with `model`, if `path` exists and is of the same kind.
pub fn restrict_like(model: &Path, path: &Path) -> io::Result<()> {
    cfg_select! {
        unix => {{
            use std::os::unix::fs::PermissionsExt;
            let model = model.metadata()?;
            let Some(own) = path.symlink_metadata().ok().filter(|own| own.file_type() == model.file_type()) else {
                return Ok(());
            };
            let (mode, allowed) = (own.permissions().mode(), model.permissions().mode());
            // A file may have become a script: whoever may read it may run it.
            let may_run = if own.is_file() { (allowed & 0o044) >> 2 } else { 0 };
            match mode & (allowed | may_run | !0o077) {
                narrowed if narrowed == mode => Ok(()),
                narrowed => fs::set_permissions(path, PermissionsExt::from_mode(narrowed)),
            }
        }}
        _ => { model.metadata().map(|_| drop(path.to_owned())) }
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

/// The usual soft limit of 1,024 open files is a few hundred connections.
pub fn raise_file_limit() {
    #[cfg(unix)]
    {
        use rustix::process::{Resource, getrlimit, setrlimit};
        let mut limit = getrlimit(Resource::Nofile);
        // macOS reports no hard limit, and refuses more than this.
        limit.current = limit.maximum.or(limit.current.max(Some(10_240)));
        let _stays_as_it_was = setrlimit(Resource::Nofile, limit);
    }
}
