//! Where skills are assembled: outside every folder that an agent scans, and a rename away from it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use skillpkg_formats::{Digest, FolderName, IoContext, Reason, Result};

use super::carry;
use crate::base::{Ui, disk};
use crate::project::{SkillsFolder, Snapshot};

const KEPT: &str = "kept";

/// Deleted on drop, with the old copies that were swapped into it.
pub struct Stage<'a> {
    ui: &'a Ui,
    state: PathBuf,
    /// By skills folder.
    areas: BTreeMap<PathBuf, PathBuf>,
    /// The folders that had to be made above the areas, which go too if they end up empty.
    created: BTreeSet<PathBuf>,
    used: usize,
}

impl<'a> Stage<'a> {
    pub fn new(ui: &'a Ui, state: PathBuf, roots: &BTreeSet<SkillsFolder>) -> Result<Self> {
        // A killed command may have left any of them.
        let beside_roots = roots.iter().map(|root| area_beside(root, &state));
        for area in beside_roots.chain([state.join("stage")]) {
            finish_moves(&area, roots)?;
            let _ = fs::remove_dir_all(area);
        }
        Ok(Self {
            ui,
            state,
            areas: BTreeMap::new(),
            created: BTreeSet::new(),
            used: 0,
        })
    }

    /// A path that does not exist yet, on the file system of the skills folder `root`.
    pub fn place_for(&mut self, root: &SkillsFolder) -> Result<PathBuf> {
        if !self.areas.contains_key(&**root) {
            self.open_area(root)?;
        }
        self.used += 1;
        Ok(self.areas[&**root].join(self.used.to_string()))
    }

    /// Like [`Self::place_for`], for a folder that will hold the user's files. It is never simply deleted.
    pub fn kept_place_for(&mut self, root: &SkillsFolder, folder: &FolderName) -> Result<PathBuf> {
        let place = self.place_for(root)?.with_added_extension(KEPT);
        let place = place.join(short_hash(root));
        fs::create_dir_all(&place).cannot("create", &place)?;
        Ok(place.join(folder.as_str()))
    }

    fn open_area(&mut self, root: &Path) -> Result<()> {
        let area = match disk::same_file_system(&self.state, root) {
            true => self.state.join("stage"),
            false => area_beside(root, &self.state),
        };
        let is_new = self.areas.values().all(|other| *other != area);
        self.areas.insert(root.to_owned(), area.clone());
        if is_new {
            let _ = fs::remove_dir_all(&area);
            self.created.extend(
                area.ancestors()
                    .skip(1)
                    .take_while(|folder| !folder.exists())
                    .map(Path::to_owned),
            );
            // Licensed text is unpacked here, where neither git nor another user may find it.
            fs::create_dir_all(&area)
                .and_then(|()| disk::make_private(&area))
                .and_then(|()| fs::write(area.join(".gitignore"), "*\n"))
                .cannot("create", &area)?;
        }
        Ok(())
    }
}

/// Projects that share a skills folder do not share a lock, so each has its own area.
fn area_beside(root: &Path, state: &Path) -> PathBuf {
    root.with_file_name(format!(".skillpkg-{}", short_hash(state)))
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

/// The copies in an area that still hold something of the user's, as `N.kept/ROOT/FOLDER`.
fn unfinished(area: &Path) -> impl Iterator<Item = PathBuf> {
    let kept = folders_in(area)
        .into_iter()
        .filter(|place| place.extension() == Some(KEPT.as_ref()));
    let copies = kept
        .flat_map(|place| folders_in(&place))
        .flat_map(|root| folders_in(&root));
    copies.filter(|copy| {
        !Snapshot::take(copy, None).is_ok_and(|found| found.unwrap_or_default().others.is_empty())
    })
}

/// Gives a skill back what a killed command had not yet moved into its new copy.
fn finish_moves(area: &Path, roots: &BTreeSet<SkillsFolder>) -> Result<()> {
    for copy in unfinished(area) {
        let root = roots.iter().find(|root| {
            copy.parent()
                .is_some_and(|above| above.ends_with(short_hash(root)))
        });
        let folder = copy.file_name().and_then(|name| {
            name.to_str()?
                .trim_end_matches(".old")
                .parse::<FolderName>()
                .ok()
        });
        let moved = root
            .zip(folder)
            .map(|(root, folder)| carry::move_others(&copy, &root.join(folder.as_str())));
        if !matches!(moved, Some(Ok(()))) {
            return Err(Reason::LocalEdits.error(
                format!(
                    "an interrupted update left files of yours in `{}`",
                    copy.display()
                ),
                "Move what you need out of that folder, and delete it.",
            ));
        }
    }
    Ok(())
}

impl Drop for Stage<'_> {
    fn drop(&mut self) {
        for area in (self.areas.values()).filter(|area| unfinished(area).next().is_none()) {
            // Deleting mostly waits on the disk. The ignore file goes last, with the area itself.
            let left = fs::read_dir(area)
                .into_iter()
                .flatten()
                .flatten()
                .map(|entry| entry.path());
            let folders = Vec::from_iter(left.filter(|path| !path.ends_with(".gitignore")));
            folders
                .par_iter()
                .for_each(|folder| drop(fs::remove_dir_all(folder)));
            if let Err(cause) = fs::remove_dir_all(area)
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
