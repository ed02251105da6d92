//! What a new copy takes over from the one that it replaces, besides edits.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{fs, io};

use skillpkg_formats::package::files::{is_always_left_out, is_litter};
use skillpkg_formats::{IoContext, Result};

use crate::base::disk;
use crate::project::{Snapshot, can_be_regenerated};

/// Gives `new` the empty folders of `found`, and keeps from others what `found` keeps from them.
pub fn copy_shape(found: &Snapshot, new: &Path) -> io::Result<()> {
    let moved = found.others.iter().chain(&found.run_time);
    shape(
        &found.folder,
        new,
        &moved.map(|path| found.folder.join(path)).collect(),
    )
}

fn shape(old: &Path, new: &Path, moved: &BTreeSet<PathBuf>) -> io::Result<()> {
    let entries = fs::read_dir(old)?.collect::<io::Result<Vec<_>>>()?;
    if entries.is_empty() && !new.ancestors().any(Path::is_file) {
        fs::create_dir_all(new)?;
    }
    for entry in entries
        .iter()
        .filter(|entry| !moved.contains(&entry.path()))
    {
        let (name, kind) = (entry.file_name(), entry.file_type()?);
        if kind.is_dir() && !name.to_str().is_some_and(is_litter) {
            shape(&entry.path(), &new.join(name), moved)?;
        } else if kind.is_file() {
            disk::restrict_like(&entry.path(), &new.join(name))?;
        }
    }
    disk::restrict_like(old, new)
}

/// Moves what we never look into out of the replaced copy `old`: what the skill made as it ran and,
/// `with_others`, things such as `.git`. A copy could miss what another program writes meanwhile.
pub fn move_across(old: &Snapshot, new: &Path, with_others: bool) -> Result<()> {
    let others = old
        .others
        .iter()
        .filter(|_| with_others)
        .map(|path| (path, false));
    for (path, is_run_time) in others.chain(old.run_time.iter().map(|path| (path, true))) {
        let (from, to) = (old.folder.join(path), new.join(path));
        // After a kill, a shipped file that the skill's own rules ignore looks like one that it made.
        let is_named = path
            .file_name()
            .and_then(|name| name.to_str())
            .is_some_and(is_always_left_out);
        let may_be_there = is_run_time && (!is_named || can_be_regenerated(&from));
        let move_it = || {
            let folder = to.parent().unwrap_or(new);
            if disk::real_path(folder) != folder || (to.symlink_metadata().is_ok() && !may_be_there)
            {
                return Err(io::ErrorKind::AlreadyExists.into());
            }
            fs::create_dir_all(folder)?;
            for inside in path.ancestors().skip(1) {
                disk::restrict_like(&old.folder.join(inside), &new.join(inside))?;
            }
            let _ = disk::make_writable(from.parent().unwrap_or(&old.folder));
            disk::move_missing(&from, &to)
        };
        move_it().cannot("move back", &from)?;
    }
    Ok(())
}
