//! Carries out a plan. Each skill changes in one rename, so a kill leaves it whole, old or new.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rayon::prelude::*;
use skillpkg_formats::project::Lock;
use skillpkg_formats::{Error, IoContext, Reason, Result};

use super::slot::{Action, Slot};
use super::stage::Stage;
use super::{Record, carry};
use crate::base::disk;
use crate::base::disk::Stamp;
use crate::project::{Installed, Project, RecordedFile, RecordedFiles};

/// The swaps that were made, which can be undone for as long as the stage lasts.
pub struct Applied {
    swaps: Vec<Swap>,
    /// For each slot, what the record says of it if it went well.
    entries: Vec<Option<Arc<Installed>>>,
}

struct Swap {
    slot: usize,
    /// Where the copy that was installed now is.
    old: Option<PathBuf>,
    backup: Option<PathBuf>,
}

/// Fails early, before the lock is written, if a skills folder cannot be written.
pub fn prepare(slots: &[Slot]) -> Result<()> {
    let roots: BTreeSet<&Path> = slots
        .iter()
        .filter(|slot| slot.swaps() && (slot.staged.is_some() || slot.found.is_some()))
        .map(|slot| &*slot.root)
        .collect();
    roots.into_iter().try_for_each(|root| {
        // A file with no name, which a kill cannot leave behind.
        fs::create_dir_all(root)
            .and_then(|()| tempfile::tempfile_in(root))
            .map(drop)
            .cannot("write in", root)
    })
}

/// Makes every swap that it can. A slot whose swap fails becomes blocked.
pub fn apply(slots: &mut [Slot], project: &Project, lock: &Lock, stage: &mut Stage) -> Applied {
    slots.par_iter_mut().for_each(|slot| {
        if let (Action::Swap | Action::SwapMerged(_), Some(found), Some(staged)) =
            (&slot.action, &slot.found, &slot.staged)
            && found.folder.is_dir()
            && !found.is_link
            && let Err(error) =
                carry::copy_shape(&found.folder, staged).cannot("read", &found.folder)
        {
            slot.action = Action::Blocked(error);
        }
    });
    // Staged files cannot be edited yet, so their stamps are taken now, on all cores.
    let entries = slots.par_iter().map(|slot| entry(slot, lock)).collect();
    let mut swaps = Vec::new();
    for (index, slot) in slots
        .iter_mut()
        .enumerate()
        .filter(|(_, slot)| slot.swaps())
    {
        match swap(index, slot, project, stage) {
            Ok(swap) => swaps.push(swap),
            Err(error) => slot.action = Action::Blocked(error),
        }
    }
    Applied { swaps, entries }
}

impl Applied {
    /// Puts the old copies back, as far as it can, and says whether it did for all.
    pub fn undo(&mut self, slots: &mut [Slot], stage: &mut Stage, why: &Error) -> bool {
        while let Some(swap) = self.swaps.last() {
            let slot = &mut slots[swap.slot];
            let path = slot.path();
            let is_undone = match (&swap.old, &slot.staged) {
                (Some(old), Some(_)) => disk::exchange(old, &path).is_ok(),
                (Some(old), None) => fs::rename(old, &path).is_ok(),
                (None, Some(_)) => (stage.place_for(&slot.root))
                    .is_ok_and(|place| fs::rename(&path, place).is_ok()),
                (None, None) => true,
            };
            if !is_undone {
                return false;
            }
            swap.backup
                .as_ref()
                .inspect(|backup| drop(fs::remove_dir_all(backup)));
            slot.action = Action::Blocked(why.clone());
            self.swaps.pop();
        }
        true
    }

    pub fn backups(&self) -> Vec<PathBuf> {
        self.swaps
            .iter()
            .filter_map(|swap| swap.backup.clone())
            .collect()
    }

    /// Makes the swaps final. Gives the new record, and what could not be carried over.
    pub fn finish(self, slots: &[Slot]) -> (Record, Vec<Error>) {
        let merged = self
            .swaps
            .iter()
            .filter(|swap| has_others(&slots[swap.slot]));
        let move_others =
            |swap: &Swap| carry::move_others(swap.old.as_ref()?, &slots[swap.slot].path()).err();
        let failures = merged.filter_map(move_others).collect();
        let mut record = Record::of(BTreeMap::new());
        for (slot, entry) in slots.iter().zip(self.entries) {
            if let Some(installed) = slot.obstacle().map_or(entry, |_| slot.recorded.cloned()) {
                let skills = record.roots.entry(slot.root.clone()).or_default();
                skills.insert(slot.folder.clone(), installed);
            }
        }
        (record, failures)
    }
}

fn has_others(slot: &Slot) -> bool {
    matches!(slot.action, Action::SwapMerged(_))
        && (slot.found.as_ref()).is_some_and(|found| !found.is_link && !found.others.is_empty())
}

/// What the record will say of a slot once it is done.
fn entry(slot: &Slot, lock: &Lock) -> Option<Arc<Installed>> {
    let (id, skill) = slot.wanted?;
    let chain = lock.chain_of(id, skill);
    if slot.is_as_recorded(chain) {
        return slot.recorded.cloned();
    }
    Some(Arc::new(Installed {
        id: id.clone(),
        skill: skill.clone(),
        files: stamp(slot),
        verified: slot.is_verified,
        chain,
        dev: slot.is_dev,
        in_place: slot.is_in_place,
        unproven: false,
    }))
}

fn stamp(slot: &Slot) -> RecordedFiles {
    if let (Action::Keep(_), Some(found)) = (&slot.action, &slot.found) {
        return found.stamped(&slot.tree);
    }
    let pristine = slot
        .staged
        .as_ref()
        .filter(|_| !matches!(slot.action, Action::SwapMerged(_)));
    let files = slot.tree.files.iter().map(|(path, file)| {
        let stamp = pristine
            .and_then(|staged| staged.join(path).metadata().ok())
            .map(|metadata| Stamp::of(&metadata));
        (path.clone(), RecordedFile::new(file, stamp))
    });
    files.collect()
}

fn swap(index: usize, slot: &Slot, project: &Project, stage: &mut Stage) -> Result<Swap> {
    let (path, mut swap) = (
        slot.path(),
        Swap {
            slot: index,
            old: None,
            backup: None,
        },
    );
    let Some(found) = &slot.found else {
        if let Some(staged) = &slot.staged {
            fs::rename(staged, &path).cannot("install", &path)?;
        }
        return Ok(swap);
    };
    // What a link leads to is not lost with it, and may just have been swapped itself.
    if !found.is_link && !found.is_current()? {
        let message = format!("`{}` was edited while this command ran", path.display());
        return Err(Reason::LocalEdits.error(message, "It was left alone. Run the command again."));
    }
    if matches!(slot.action, Action::SwapWithBackup) {
        swap.backup = Some(back_up(slot, project)?);
    }
    swap.old = Some(match &slot.staged {
        Some(staged) if has_others(slot) => {
            let kept = stage.kept_place_for(&slot.root, slot.folder)?;
            (fs::rename(staged, &kept).and_then(|()| disk::exchange(&kept, &path)))
                .cannot("replace", &path)?
        }
        Some(staged) => disk::exchange(staged, &path).cannot("replace", &path)?,
        None => {
            let place = stage.place_for(&slot.root)?;
            fs::rename(&path, &place).cannot("remove", &path)?;
            place
        }
    });
    Ok(swap)
}

fn back_up(slot: &Slot, project: &Project) -> Result<PathBuf> {
    let folder = project.create_state()?.join("backups");
    if folder.is_symlink() {
        let message = format!("`{}` is a link", folder.display());
        return Err(Reason::UnsafeLink.error(message, "Delete the link."));
    }
    let mut names = (1..).map(|number| folder.join(format!("{}-{number}", slot.folder)));
    let backup =
        (names.find(|name| name.symlink_metadata().is_err())).expect("numbers do not run out");
    disk::copy_durably(&slot.path(), &backup)
        .inspect_err(|_| drop(fs::remove_dir_all(&backup)))
        .cannot("back up", slot.path())?;
    Ok(backup)
}
