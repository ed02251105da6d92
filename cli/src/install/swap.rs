//! Replaces or removes one folder, so that a kill at any point loses nothing.

use std::path::{Path, PathBuf};
use std::{fs, io};

use skillpkg_formats::{IoContext, Reason, Result};

use super::carry;
use super::slot::{Action, Slot};
use super::stage::{OLD, Stage};
use crate::base::disk;
use crate::project::{Project, Snapshot, can_be_regenerated};

#[derive(Default)]
pub struct Swap {
    /// Where the copy that was installed now is.
    old: Option<PathBuf>,
    /// That place is one that the stage does not delete.
    is_kept: bool,
    /// Some of what is there belongs in the new copy.
    carries: bool,
    pub backup: Option<PathBuf>,
}

impl Swap {
    pub fn make(slot: &Slot, project: &Project, stage: &mut Stage) -> Result<Self> {
        let (path, mut swap) = (slot.path(), Self::default());
        let Some(found) = &slot.found else {
            if let Some(staged) = &slot.staged {
                fs::rename(staged, &path).cannot("install", &path)?;
            }
            return Ok(swap);
        };
        // What a link leads to is not lost with it, and may just have been swapped itself.
        let now = match found.is_link {
            true => Snapshot::default(),
            false => (found
                .again(&path, None)?
                .filter(|now| found.is_same_as(now)))
            .ok_or_else(|| {
                let message = format!("`{}` was edited while this command ran", path.display());
                Reason::LocalEdits.error(message, "It was left alone. Run the command again.")
            })?,
        };
        let is_merged = matches!(slot.action, Action::SwapMerged(_));
        // Another skill of the same name must not inherit this one's secrets.
        let keeps_run_time = is_merged || slot.stays_the_same_skill();
        swap.carries =
            (keeps_run_time && !now.run_time.is_empty()) || (is_merged && !now.others.is_empty());
        let (precious, left): (Vec<_>, Vec<_>) = now
            .run_time
            .iter()
            .partition(|it| !keeps_run_time && !can_be_regenerated(&path.join(it)));
        if matches!(slot.action, Action::SwapWithBackup) {
            let is_left = |file: &Path| left.iter().any(|it| path.join(it) == file);
            swap.backup = Some(back_up(slot, project, &is_left)?);
        } else if !precious.is_empty() {
            let is_near = |file: &Path| {
                precious
                    .iter()
                    .map(|it| path.join(it))
                    .any(|it| it.starts_with(file) || file.starts_with(it))
            };
            swap.backup = Some(back_up(slot, project, &|file| !is_near(file))?);
        }
        let action = if slot.staged.is_some() {
            "replace"
        } else {
            "remove"
        };
        swap.move_out(slot, stage).cannot(action, &path)?;
        Ok(swap)
    }

    /// Takes the installed folder out, and puts any staged one in its place.
    fn move_out(&mut self, slot: &Slot, stage: &mut Stage) -> io::Result<()> {
        let (path, place) = (slot.path(), stage.place_for(&slot.root)?);
        self.old = match &slot.staged {
            Some(staged) => {
                (!self.carries && disk::exchange(staged, &path)).then(|| staged.clone())
            }
            None => fs::rename(&path, &place).is_ok().then(|| place.clone()),
        };
        if self.old.is_some() {
            return Ok(());
        }
        // While both `kept` and `aside` exist, the next command puts the old copy back.
        let kept = stage.kept_place_for(&slot.root, slot.folder)?;
        let aside = kept.with_added_extension(OLD);
        let outcome = match &slot.staged {
            Some(staged) => {
                fs::rename(staged, &kept).and_then(|()| match disk::exchange(&kept, &path) {
                    true => Ok(kept.clone()),
                    false => (disk::move_path(&path, &aside)
                        .and_then(|()| fs::rename(&kept, &path)))
                    .map(|()| {
                        // With nothing to carry, the next command has nothing to look for in it.
                        if !self.carries && fs::rename(&aside, &place).is_ok() {
                            place
                        } else {
                            aside.clone()
                        }
                    }),
                })
            }
            None => fs::create_dir(&kept)
                .and_then(|()| disk::move_path(&path, &aside))
                .and_then(|()| fs::rename(&aside, &place))
                .inspect(|()| drop(fs::remove_dir(&kept)))
                .map(|()| place),
        };
        if outcome.is_err() && (!aside.exists() || disk::move_missing(&aside, &path).is_ok()) {
            [&aside, &kept]
                .into_iter()
                .for_each(|copy| drop(disk::remove_all(copy)));
            // Only a folder that is whole again can do without its backup.
            self.drop_backup();
        }
        let old = outcome?;
        (self.is_kept, self.old) = (old == kept || old == aside, Some(old));
        Ok(())
    }

    /// Puts the old copy back, and says whether it could.
    pub fn undo(&self, slot: &Slot, stage: &mut Stage) -> bool {
        let path = slot.path();
        let mut take_out = || {
            stage
                .place_for(&slot.root)
                .is_ok_and(|place| fs::rename(&path, place).is_ok())
        };
        let is_undone = match (&self.old, &slot.staged) {
            (Some(old), Some(_)) => {
                disk::exchange(old, &path) || (take_out() && fs::rename(old, &path).is_ok())
            }
            (Some(old), None) => fs::rename(old, &path).is_ok(),
            (None, Some(_)) => take_out(),
            (None, None) => true,
        };
        if is_undone {
            self.drop_backup();
            self.drop_kept();
        }
        is_undone
    }

    /// Makes it final.
    pub fn finish(&self, slot: &Slot) -> Result<()> {
        if let (Some(old), Some(found), true) = (&self.old, &slot.found, self.carries) {
            let is_merged = matches!(slot.action, Action::SwapMerged(_));
            carry::move_across(
                &found.again(old, None)?.unwrap_or_default(),
                &slot.path(),
                is_merged,
            )?;
        }
        self.drop_kept();
        Ok(())
    }

    fn drop_backup(&self) {
        self.backup
            .iter()
            .for_each(|backup| drop(disk::remove_all(backup)));
    }

    /// Leaves the old copy for the stage to delete. The rename is one step, which a deletion is not.
    fn drop_kept(&self) {
        if let Some(old) = self.old.as_ref().filter(|_| self.is_kept)
            && let Some(place) = old.ancestors().nth(2)
        {
            let _ = fs::rename(place, place.with_extension(""));
        }
    }
}

/// A new place in the project's backups.
pub fn backup_place(project: &Project, name: &str) -> Result<PathBuf> {
    let folder = project.create_state()?.join("backups");
    if folder.is_symlink() {
        let message = format!("`{}` is a link", folder.display());
        return Err(Reason::UnsafeLink.error(message, "Delete the link."));
    }
    let mut names = (1..).map(|number| folder.join(format!("{name}-{number}")));
    Ok((names.find(|name| name.symlink_metadata().is_err())).expect("numbers do not run out"))
}

fn back_up(slot: &Slot, project: &Project, is_left_out: &dyn Fn(&Path) -> bool) -> Result<PathBuf> {
    let backup = backup_place(project, slot.folder.as_str())?;
    disk::copy_except(&slot.path(), &backup, is_left_out)
        .inspect_err(|_| drop(disk::remove_all(&backup)))
        .cannot("back up", slot.path())?;
    Ok(backup)
}
