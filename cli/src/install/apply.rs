//! Carries out a plan. Each skill changes in one rename, so a kill leaves it whole, old or new.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rayon::prelude::*;
use skillpkg_formats::project::Lock;
use skillpkg_formats::{Error, IoContext, Result};

use super::slot::{Action, Slot};
use super::stage::Stage;
use super::swap::Swap;
use super::{Record, carry};
use crate::base::disk::Stamp;
use crate::project::{Installed, Project, RecordedFile, RecordedFiles};

/// The swaps that were made, which can be undone for as long as the stage lasts.
pub struct Applied {
    /// Each with its slot's index.
    swaps: Vec<(usize, Swap)>,
    /// For each slot, what the record says of it if it went well.
    entries: Vec<Option<Arc<Installed>>>,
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
            && let Err(error) = carry::copy_shape(found, staged).cannot("read", &found.folder)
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
        match Swap::make(slot, project, stage) {
            Ok(swap) => swaps.push((index, swap)),
            Err(error) => slot.action = Action::Blocked(error),
        }
    }
    Applied { swaps, entries }
}

impl Applied {
    /// Puts the old copies back, as far as it can, and says whether it did for all.
    pub fn undo(&mut self, slots: &mut [Slot], stage: &mut Stage, why: &Error) -> bool {
        while let Some((index, swap)) = self.swaps.last() {
            let slot = &mut slots[*index];
            if !swap.undo(slot, stage) {
                return false;
            }
            slot.action = Action::Blocked(why.clone());
            self.swaps.pop();
        }
        true
    }

    pub fn backups(&self) -> Vec<PathBuf> {
        self.swaps
            .iter()
            .filter_map(|(_, swap)| swap.backup.clone())
            .collect()
    }

    /// Makes the swaps final. Gives the new record, and what could not be carried over.
    pub fn finish(self, slots: &[Slot]) -> (Record, Vec<Error>) {
        let finish = |(index, swap): &(usize, Swap)| swap.finish(&slots[*index]).err();
        let failures = self.swaps.iter().filter_map(finish).collect();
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
        restricted: slot.is_restricted,
        disabled: false,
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
