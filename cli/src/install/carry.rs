//! What a new copy takes over from the one that it replaces, besides edits.

use std::path::Path;
use std::{fs, io};

use skillpkg_formats::package::files::is_litter;
use skillpkg_formats::{IoContext, Result};

use crate::base::disk;
use crate::project::Snapshot;

/// Gives `new` the empty folders of `old`, and keeps from others what `old` keeps from them.
pub fn copy_shape(old: &Path, new: &Path) -> io::Result<()> {
    let entries = fs::read_dir(old)?.collect::<io::Result<Vec<_>>>()?;
    if entries.is_empty() && !new.ancestors().any(Path::is_file) {
        fs::create_dir_all(new)?;
    }
    for entry in entries {
        let (name, kind) = (entry.file_name(), entry.file_type()?);
        let is_ours_to_read = name
            .to_str()
            .is_some_and(|name| !is_litter(name) && !Snapshot::is_of_a_tool(name));
        if kind.is_dir() && is_ours_to_read {
            copy_shape(&entry.path(), &new.join(name))?;
        } else if kind.is_file() {
            disk::restrict_like(&entry.path(), &new.join(name))?;
        }
    }
    disk::restrict_like(old, new)
}

/// Moves what we never look into, such as `.git`, out of the replaced copy. A copy of it could miss
/// what another program writes meanwhile.
pub fn move_others(old: &Path, new: &Path) -> Result<()> {
    for other in Snapshot::take(old, None)?.unwrap_or_default().others {
        let (from, to) = (old.join(&other), new.join(&other));
        let folder = to.parent().unwrap_or(new);
        let moved = match to.symlink_metadata().is_err() && disk::real_path(folder) == folder {
            true => fs::create_dir_all(folder)
                .and_then(|()| {
                    (other.ancestors().skip(1)).try_for_each(|inside| {
                        disk::restrict_like(&old.join(inside), &new.join(inside))
                    })
                })
                .and_then(|()| fs::rename(&from, &to)),
            false => Err(io::ErrorKind::AlreadyExists.into()),
        };
        moved.cannot("move back", &from)?;
    }
    Ok(())
}
