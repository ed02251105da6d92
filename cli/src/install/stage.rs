//! Where skills are assembled: outside every folder that an agent scans, and a rename away from it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use skillpkg_formats::{Digest, FolderName, IoContext, Reason, Result};

use super::carry;
use crate::base::{Ui, disk};
use crate::project::{SkillsFolder, Snapshot};

const KEPT: &str = "kept";
/// Added to a kept place's name for the copy that was installed, where the two cannot be exchanged.
pub const OLD: &str = "old";

/// Deleted on drop, with the old copies that were swapped into it.
pub struct Stage<'a> {
    ui: &'a Ui,
    state: PathBuf,
    /// By skills folder.
    areas: BTreeMap<PathBuf, PathBuf>,
    /// The folders that had to be made above the areas, which go too if they end up empty.
    created: BTreeSet<PathBuf>,
    /// Sets this command's places apart from what an earlier one could not delete.
    name: String,
    used: usize,
}

impl<'a> Stage<'a> {
    pub fn new(
        ui: &'a Ui,
        state: PathBuf,
        roots: &BTreeSet<SkillsFolder>,
        is_dry_run: bool,
    ) -> Self {
        // A killed command may have left any of them.
        let areas = roots.iter().flat_map(|root| areas_for(root, &state));
        for area in BTreeSet::from_iter(areas)
            .iter()
            .filter(|area| !is_dry_run && area.exists())
        {
            for copy in kept_copies(area) {
                if let Err(error) = finish_swap(area, &copy, roots) {
                    let copy = copy.display();
                    ui.warn(format!("an interrupted update left files of yours in `{copy}` ({error}); move out what you need, and delete it"));
                }
            }
            let _ = clear(area);
        }
        Self {
            ui,
            state,
            areas: BTreeMap::new(),
            created: BTreeSet::new(),
            name: format!("{:x}", jiff::Timestamp::now().as_microsecond()),
            used: 0,
        }
    }

    /// A path that does not exist yet, on the file system of the skills folder `root`.
    pub fn place_for(&mut self, root: &SkillsFolder) -> Result<PathBuf> {
        if !self.areas.contains_key(&**root) {
            self.open_area(root)?;
        }
        self.used += 1;

        Ok(self.areas[&**root].join(format!("{}-{}", self.name, self.used)))
    }

    /// Like [`Self::place_for`], for a folder that will hold the user's files. Its user deletes it.
    pub fn kept_place_for(&mut self, root: &SkillsFolder, folder: &FolderName) -> Result<PathBuf> {
        let place = self.place_for(root)?.with_added_extension(KEPT);
        let place = place.join(sealed_name(&self.areas[&**root], root));
        fs::create_dir_all(&place).cannot("create", &place)?;
        Ok(place.join(folder.as_str()))
    }

    fn open_area(&mut self, root: &Path) -> Result<()> {
        let [in_state, beside, inside] = areas_for(root, &self.state);
        let is_near = |area: &PathBuf| disk::same_file_system(area, root);
        let can_be_made = |area: &PathBuf| {
            !root.exists()
                || area
                    .parent()
                    .is_some_and(|above| tempfile::tempfile_in(above).is_ok())
        };
        let area = (Some(in_state).filter(is_near))
            .or_else(|| Some(beside).filter(is_near).filter(can_be_made))
            .unwrap_or(inside);
        let is_new = self.areas.values().all(|other| *other != area);
        self.areas.insert(root.to_owned(), area.clone());
        if is_new {
            if area.is_symlink() {
                fs::remove_file(&area).cannot("remove", &area)?;
            }
            self.created.extend(
                area.ancestors()
                    .skip(1)
                    .take_while(|folder| !folder.exists())
                    .map(Path::to_owned),
            );
            // Licensed text is unpacked here, where neither git nor another user may find it.
            fs::create_dir_all(&area)
                .and_then(|()| disk::make_private(&area))
                .cannot("create", &area)?;
            let rules = area.join(".gitignore");
            if rules.is_symlink() || fs::read(&rules).ok().as_deref() != Some(b"*\n") {
                disk::replace(&rules, "*\n", disk::WriteMode::NoSync)?;
            }
        }
        Ok(())
    }
}

/// Where to stage for a skills folder, best first. The last is for one that is a mount of its own.
/// Projects that share a skills folder do not share a lock, so each has its own area.
fn areas_for(root: &Path, state: &Path) -> [PathBuf; 3] {
    let name = format!(".skillpkg-{}", short_hash(state));
    [
        state.join("stage"),
        root.with_file_name(&name),
        root.join(&name),
    ]
}

/// Names a skills folder in an area. A clone cannot know the stamp of a file that was made here, so it cannot plant a copy to be moved back.
fn sealed_name(area: &Path, root: &Path) -> String {
    let stamp = area
        .join(".gitignore")
        .symlink_metadata()
        .map(|file| disk::Stamp::of(&file).stored());
    let stamp = stamp.map_or_else(
        |_| jiff::Timestamp::now().to_string(),
        |stamp| format!("{stamp:?}"),
    );
    Digest::of(format!("{stamp} {}", root.display())).hex()[..16].to_owned()
}

fn short_hash(path: &Path) -> String {
    Digest::of(path.as_os_str().as_encoded_bytes()).hex()[..8].to_owned()
}

fn folders_in(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let folders = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
    folders
        .map(|entry| entry.path())
        .filter(|_| !folder.is_symlink())
        .collect()
}

/// The copies in an area that may hold something of the user's, as `N.kept/ROOT/FOLDER`, an old one first.
fn kept_copies(area: &Path) -> Vec<PathBuf> {
    let kept = folders_in(area)
        .into_iter()
        .filter(|place| place.extension() == Some(KEPT.as_ref()));
    let mut copies = Vec::from_iter(
        kept.flat_map(|place| folders_in(&place))
            .flat_map(|root| folders_in(&root)),
    );
    copies.sort_by_key(|copy| copy.extension() != Some(OLD.as_ref()));
    copies
}

/// Gives a skill back what a killed command had taken out of its folder, and deletes the rest of the copy.
fn finish_swap(area: &Path, copy: &Path, roots: &BTreeSet<SkillsFolder>) -> Result<()> {
    let is_its_root = |root: &&SkillsFolder| {
        copy.parent()
            .is_some_and(|above| above.ends_with(sealed_name(area, root)))
    };
    let folder = copy
        .file_stem()
        .and_then(|name| name.to_str()?.parse::<FolderName>().ok());
    let place = roots
        .iter()
        .find(is_its_root)
        .zip(folder)
        .map(|(root, folder)| root.join(folder.as_str()));
    let (is_old, new) = (
        copy.extension() == Some(OLD.as_ref()),
        copy.with_extension(""),
    );
    let found = Snapshot::take(copy, None)?.unwrap_or_default();
    match place.filter(|place| !place.is_symlink()) {
        // The old copy was being moved out, and the new one is still beside it.
        Some(place) if is_old && new.exists() => {
            disk::move_missing(copy, &place).cannot("move back", copy)?
        }
        // A copy that was cut short, whose original is whole.
        _ if !is_old && copy.extension().is_some() => {}
        Some(place) => carry::move_across(&found, &place, true)?,
        None if found.others.is_empty() && found.run_time.is_empty() && !is_old => {}
        None => return Err(Reason::LocalEdits.error("nothing shows where they belong", "")),
    }
    let _ = disk::remove_all(copy);
    Ok(())
}

/// Deletes an area, but for the copies that may hold something of the user's.
fn clear(area: &Path) -> io::Result<()> {
    let kept = kept_copies(area);
    let is_ours = |path: &PathBuf| !kept.iter().any(|copy| copy.starts_with(path));
    // Deleting mostly waits on the disk. The ignore file goes last, with the area itself.
    let folders = Vec::from_iter(folders_in(area).into_iter().filter(is_ours));
    let removed: Vec<_> = folders
        .par_iter()
        .map(|folder| disk::remove_all(folder))
        .collect();
    removed.into_iter().collect::<io::Result<()>>()?;
    if kept.is_empty() {
        disk::remove_all(area)
    } else {
        Ok(())
    }
}

impl Drop for Stage<'_> {
    fn drop(&mut self) {
        for area in BTreeSet::from_iter(self.areas.values()) {
            if let Err(cause) = clear(area)
                && area.exists()
            {
                self.ui.warn(format!(
                    "cannot delete the old copies in `{}`: {cause}",
                    area.display()
                ));
            }
        }
        for folder in self.created.iter().rev() {
            let _ = fs::remove_dir(folder);
        }
    }
}
