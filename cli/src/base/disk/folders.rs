//! Copies, moves and deletes whole folders.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use super::{make_writable, parent, restrict_like, sync_folder};

/// Copies a file, link or folder, and syncs the copy: for files that cannot be fetched again.
pub fn copy_durably(from: &Path, to: &Path) -> io::Result<()> {
    copy_except(from, to, &|_| false)
}

/// The same, without the paths below `from` that `is_left_out` picks.
pub fn copy_except(from: &Path, to: &Path, is_left_out: &dyn Fn(&Path) -> bool) -> io::Result<()> {
    fs::create_dir_all(parent(to))?;
    copy(from, to, is_left_out)?;
    sync_folder(parent(to))
}

fn copy(from: &Path, to: &Path, is_left_out: &dyn Fn(&Path) -> bool) -> io::Result<()> {
    let kind = from.symlink_metadata()?.file_type();
    #[cfg(unix)]
    if kind.is_symlink() {
        return std::os::unix::fs::symlink(from.read_link()?, to);
    }
    if kind.is_dir() {
        fs::create_dir_all(to)?;
        restrict_like(from, to)?;
        for entry in fs::read_dir(from)? {
            let entry = entry?;
            if !is_left_out(&entry.path()) {
                copy(&entry.path(), &to.join(entry.file_name()), is_left_out)?;
            }
        }
        fs::set_permissions(to, from.metadata()?.permissions())?;
        return sync_folder(to);
    }
    // Sockets and pipes hold no data.
    if kind.is_file() {
        let mut copy = File::create(to)?;
        copy.set_permissions(from.metadata()?.permissions())?;
        io::copy(&mut File::open(from)?, &mut copy)?;
        copy.sync_all()?;
    }
    Ok(())
}

/// Renames, or else copies and deletes: across mounts, and out of a container image's lower layer.
/// `to` appears only once it is whole. After that, a kill may leave a part of `from` behind.
pub fn move_path(from: &Path, to: &Path) -> io::Result<()> {
    match fs::rename(from, to) {
        Err(error) if error.kind() == io::ErrorKind::CrossesDevices => {}
        other => return other,
    }
    let part = to.with_added_extension("skillpkg-part");
    let _ = remove_all(&part);
    (copy_durably(from, &part).and_then(|()| fs::rename(&part, to)))
        .inspect_err(|_| drop(remove_all(&part)))?;
    sync_folder(parent(to))?;
    // Without this file, no agent takes what is left for a skill.
    if !from.is_symlink() {
        let _ = fs::remove_file(from.join("SKILL.md"));
    }
    remove_all(from)
}

/// Moves into `to` all of `from` that it lacks, and leaves the files that both have.
pub fn move_missing(from: &Path, to: &Path) -> io::Result<()> {
    let Ok(present) = to.symlink_metadata() else {
        return move_path(from, to);
    };
    if present.is_dir() != from.symlink_metadata()?.is_dir() {
        return Err(io::ErrorKind::AlreadyExists.into());
    }
    if present.is_dir() {
        let mut names = fs::read_dir(from)?
            .map(|entry| Ok(entry?.file_name()))
            .collect::<io::Result<Vec<_>>>()?;
        names.sort_by_key(|name| name == "SKILL.md");
        let _ = make_writable(from);
        names
            .iter()
            .try_for_each(|name| move_missing(&from.join(name), &to.join(name)))?;
    }
    Ok(())
}

/// Deletes a file, a link or a folder, with any read-only folders in it.
pub fn remove_all(path: &Path) -> io::Result<()> {
    if !path.symlink_metadata()?.is_dir() {
        return fs::remove_file(path);
    }
    fs::remove_dir_all(path).or_else(|_| {
        make_writable(path)?;
        let entries = fs::read_dir(path)?.flatten();
        let removed = Vec::from_iter(entries.map(|entry| remove_all(&entry.path())));
        removed.into_iter().collect::<io::Result<()>>()?;
        fs::remove_dir(path)
    })
}
