//! Says which version of a skill a folder holds, and with which edits, with no request.
//!
//! Git moves committed folders along with the lock and leaves the record behind, so the lock comes first.

use std::fs::File;
use std::path::Path;

use skillpkg_formats::SkillId;
use skillpkg_formats::package::{SKILL_MD, Tree, archive};
use skillpkg_formats::project::{LockedSkill, Named};

use crate::project::{Change, Edit, Installed, Project, Snapshot, git};

pub struct Managed {
    pub id: SkillId,
    pub skill: LockedSkill,
    /// A lone `.` if the folder differs from the lock, and the locked files are not at hand to say where.
    pub edits: Vec<Edit>,
    /// It is licensed and came with the project, so only an install can check it.
    pub is_unchecked: bool,
    pub found: Snapshot,
}

impl Managed {
    /// `recorded` comes with the time at which the record was written.
    pub fn judge(
        project: &Project,
        folder: &Path,
        recorded: Option<(&Installed, i64)>,
        locked: Option<Named>,
    ) -> Option<Self> {
        let of = |(id, skill): Named, edits, found| Self {
            id: id.clone(),
            skill: skill.clone(),
            edits,
            is_unchecked: false,
            found,
        };
        let is_source = |skill| project.source_path(skill).as_deref() == Some(folder);
        let take = |known| match recorded.is_some_and(|(entry, _)| entry.in_place)
            || locked.is_some_and(|(_, skill)| is_source(skill))
        {
            true => Snapshot::of_source(folder).unwrap_or_default(),
            false => Snapshot::take(folder, known)
                .ok()
                .flatten()
                .unwrap_or_default(),
        };
        if let Some((entry, written)) = recorded {
            let (found, tree) = (take(Some((&entry.files, written))), entry.tree());
            let (edits, own) = (found.edits(&tree), (&entry.id, &entry.skill));
            let is_committed = || {
                folder
                    .parent()
                    .is_some_and(|root| git::is_committed(root, entry.skill.folder.as_str()))
            };
            let is_rewritten = edits.iter().any(|edit| edit.change != Change::Added);
            let is_true = !entry.unproven
                || !entry.skill.delivery().is_plain()
                || tree.digest() == entry.skill.tree;
            match locked.filter(|_| !entry.dev) {
                None => return Some(of(own, edits, found)),
                Some(locked) if is_true && locked.1.is_same_content(&entry.skill) => {
                    return Some(of(locked, edits, found));
                }
                Some((_, skill))
                    if is_true
                        && (edits.is_empty()
                            || !((is_rewritten && is_committed())
                                || take(None).is_exactly(skill.tree))) =>
                {
                    return Some(of(own, edits, found));
                }
                Some(_) => {}
            }
        }
        let (locked @ (_, skill), found) = (locked?, take(None));
        if !skill.delivery().is_plain() {
            return Some(Self {
                is_unchecked: true,
                ..of(locked, Vec::new(), found)
            });
        }
        let cached = || {
            let file = File::open(project.context.cache.archive_of(skill)).ok()?;
            archive::verify_tree(file, skill.tree, &[]).ok()
        };
        let edits = match found.is_exactly(skill.tree) {
            true => Vec::new(),
            false if let Some(tree) = cached() => {
                let is_generated =
                    |edit: &Edit| edit.path == SKILL_MD && edit.change == Change::Added;
                Vec::from_iter(
                    found
                        .edits(&tree)
                        .into_iter()
                        .filter(|edit| !is_generated(edit)),
                )
            }
            false
                if found.others.is_empty()
                    && variants(&found).any(|tree| tree.digest() == skill.tree) =>
            {
                Vec::new()
            }
            false => vec![Edit {
                path: ".".to_owned(),
                change: Change::Modified,
            }],
        };
        Some(of(locked, edits, found))
    }
}

/// The tree as it may have been before git changed its line ends, and before we gave a card its `SKILL.md`.
fn variants(found: &Snapshot) -> impl Iterator<Item = Tree> {
    [found.tree.clone(), found.with_unix_line_ends()]
        .into_iter()
        .flat_map(|tree| {
            let mut card = tree.clone();
            card.files.remove(SKILL_MD);
            [tree, card]
        })
}
