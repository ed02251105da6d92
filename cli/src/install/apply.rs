//! Carries out a plan. Each skill changes in one rename, so a kill leaves it whole, old or new.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use rayon::prelude::*;
use skillpkg_formats::{Error, IoContext, Result};

use super::record::{Installed, Record, RecordedFiles};
use super::slot::{Action, Slot};
use super::stage::Stage;
use crate::disk;
use crate::project::Project;

#[derive(Default)]
pub struct Applied {
    pub record: Record,
    pub backups: Vec<PathBuf>,
    pub failures: Vec<Error>,
}

/// Fails early, before the lock is written, if a skills folder cannot be written.
pub fn prepare(slots: &[Slot]) -> Result<()> {
    let roots: BTreeSet<&PathBuf> = slots
        .iter()
        .filter(|slot| slot.swaps() && (slot.staged.is_some() || slot.found.is_some()))
        .map(|slot| &slot.root)
        .collect();
    roots.into_iter().try_for_each(|root| {
        // A file with no name, which a kill cannot leave behind.
        fs::create_dir_all(root)
            .and_then(|()| tempfile::tempfile_in(root))
            .map(drop)
            .cannot("write in", root)
    })
}

pub fn apply(slots: &[Slot], project: &Project, stage: &mut Stage) -> Applied {
    // Staged files cannot be edited yet, so their stamps are taken now, on all cores.
    let entries: Vec<_> = slots.par_iter().map(entry).collect();
    let mut applied = Applied::default();
    for (slot, entry) in slots.iter().zip(entries) {
        let outcome = match &slot.action {
            Action::Blocked(error) => Err(error.clone()),
            Action::Keep(_) => Ok(()),
            _ => swap(slot, project, stage, &mut applied.backups),
        };
        let installed = match outcome {
            Ok(()) => entry,
            Err(error) => {
                applied.failures.push(error);
                slot.recorded.cloned()
            }
        };
        if let Some(installed) = installed {
            applied
                .record
                .roots
                .entry(slot.root.clone())
                .or_default()
                .insert(slot.folder.clone(), installed);
        }
    }
    applied
}

/// What the record will say of a slot once it is done.
fn entry(slot: &Slot) -> Option<Arc<Installed>> {
    if slot.is_as_recorded() {
        return slot.recorded.cloned();
    }
    let (id, skill) = slot.wanted?;
    Some(Arc::new(Installed {
        id: id.clone(),
        skill: skill.clone(),
        files: stamp(slot),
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
            .map(|metadata| disk::stamp(&metadata));
        (
            path.clone(),
            (file.executable, file.size, file.digest, stamp),
        )
    });
    files.collect()
}

fn swap(
    slot: &Slot,
    project: &Project,
    stage: &mut Stage,
    backups: &mut Vec<PathBuf>,
) -> Result<()> {
    let path = slot.path();
    let Some(found) = &slot.found else {
        return slot.staged.as_ref().map_or(Ok(()), |staged| {
            fs::rename(staged, &path).cannot("install", &path)
        });
    };
    // What a link leads to is not lost with it, and may just have been swapped itself.
    if !found.is_link && !found.is_current()? {
        let message = format!("`{}` was edited while this command ran", path.display());
        return Err(Error::new(
            "local_edits",
            message,
            "It was left alone. Run the command again.",
        ));
    }
    if matches!(slot.action, Action::SwapWithBackup) {
        let folder = project.create_state()?.join("backups");
        let names = (1..).map(|number| folder.join(format!("{}-{number}", slot.folder)));
        let backup = names
            .into_iter()
            .find(|name| name.symlink_metadata().is_err())
            .expect("numbers do not run out");
        if folder.is_symlink() {
            return Err(Error::new(
                "unsafe_link",
                format!("`{}` is a link", folder.display()),
                "Delete the link.",
            ));
        }
        disk::copy_durably(&path, &backup).cannot("back up", &path)?;
        backups.push(backup);
    }
    match &slot.staged {
        Some(staged) => disk::exchange(staged, &path).cannot("replace", &path),
        None => fs::rename(&path, stage.place_for(&slot.root)?).cannot("remove", &path),
    }
}
