//! Where skills are assembled: outside every folder that an agent scans, and a rename away from it.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use skillpkg_formats::files::SkillFiles;
use skillpkg_formats::skill::{SKILL_MD, Skill};
use skillpkg_formats::tree::{Tree, TreeFile};
use skillpkg_formats::{Digest, FolderName, IoContext, Result};

use crate::disk;
use crate::ui::Ui;

/// Deleted on drop, with the old copies that were swapped into it.
pub struct Stage<'a> {
    ui: &'a Ui,
    state: PathBuf,
    areas: BTreeSet<PathBuf>,
    /// The folders that had to be made above the areas, which go too if they end up empty.
    created: BTreeSet<PathBuf>,
    used: usize,
}

impl<'a> Stage<'a> {
    pub fn new(ui: &'a Ui, state: PathBuf) -> Self {
        // A killed command may have left one.
        let _ = fs::remove_dir_all(state.join("stage"));
        Self {
            ui,
            state,
            areas: BTreeSet::new(),
            created: BTreeSet::new(),
            used: 0,
        }
    }

    /// A path that does not exist yet, on the file system of the skills folder `root`.
    pub fn place_for(&mut self, root: &Path) -> Result<PathBuf> {
        let area = match disk::same_file_system(&self.state, root) {
            true => self.state.join("stage"),
            // Projects that share a skills folder do not share a lock, so each has its own area.
            false => root.with_file_name(format!(
                ".skillpkg-{}",
                &Digest::of(self.state.as_os_str().as_encoded_bytes()).hex()[..8]
            )),
        };
        if self.areas.insert(area.clone()) {
            let _ = fs::remove_dir_all(&area);
            self.created.extend(
                area.ancestors()
                    .skip(1)
                    .take_while(|folder| !folder.exists())
                    .map(Path::to_owned),
            );
            fs::create_dir_all(&area).cannot("create", &area)?;
        }
        self.used += 1;
        Ok(area.join(self.used.to_string()))
    }
}

impl Drop for Stage<'_> {
    fn drop(&mut self) {
        for area in &self.areas {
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

/// Gives a card the `SKILL.md` that tells agents how to call it, and returns the tree as installed.
pub fn complete(mut tree: Tree, folder: &FolderName, destinations: &[PathBuf]) -> Result<Tree> {
    if tree.files.contains_key(SKILL_MD) {
        return Ok(tree);
    }
    let skill = Skill::load(&SkillFiles::unpacked(&destinations[0], &tree))?;
    let text = skill
        .card
        .map(|(_, card)| card.skill_md(folder.as_str()))
        .unwrap_or_default();
    for path in destinations
        .iter()
        .map(|destination| destination.join(SKILL_MD))
    {
        fs::write(&path, &text).cannot("write", &path)?;
    }
    tree.files.insert(
        SKILL_MD.to_owned(),
        TreeFile {
            executable: false,
            size: text.len() as u64,
            digest: Digest::of(&text),
        },
    );
    Ok(tree)
}
