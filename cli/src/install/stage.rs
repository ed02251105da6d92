//! Where skills are assembled: outside every folder that an agent scans, and a rename away from it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use skillpkg_formats::{Digest, IoContext, Result};

use crate::disk;
use crate::ui::Ui;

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
    pub fn new(ui: &'a Ui, state: PathBuf, roots: &BTreeSet<PathBuf>) -> Self {
        // A killed command may have left any of them.
        let beside_roots = roots.iter().map(|root| area_beside(root, &state));
        for area in beside_roots.chain([state.join("stage")]) {
            let _ = fs::remove_dir_all(area);
        }
        Self {
            ui,
            state,
            areas: BTreeMap::new(),
            created: BTreeSet::new(),
            used: 0,
        }
    }

    /// A path that does not exist yet, on the file system of the skills folder `root`.
    pub fn place_for(&mut self, root: &Path) -> Result<PathBuf> {
        if !self.areas.contains_key(root) {
            self.open_area(root)?;
        }
        self.used += 1;
        Ok(self.areas[root].join(self.used.to_string()))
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
    let project = Digest::of(state.as_os_str().as_encoded_bytes()).hex();
    root.with_file_name(format!(".skillpkg-{}", &project[..8]))
}

impl Drop for Stage<'_> {
    fn drop(&mut self) {
        for area in self.areas.values() {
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
