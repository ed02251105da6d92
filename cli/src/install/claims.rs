//! Who else needs a folder that an install would replace or remove: a skill whose source it is, or another project.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use skillpkg_formats::package::files::is_installed_skills_folder;
use skillpkg_formats::package::{Folder, SkillFiles};
use skillpkg_formats::project::Named;
use skillpkg_formats::{Reason, Result, SkillId};

use super::Record;
use super::slot::{Action, Slot};
use crate::project::{self, Project, ProjectChoices, SkillsFolder};

pub struct Claims<'a> {
    pub project: &'a Project,
    pub roots: &'a BTreeSet<SkillsFolder>,
    pub force: bool,
}

impl Claims<'_> {
    /// Overrules each planned swap that would take what someone else needs.
    pub fn protect<'s>(
        &self,
        slots: &mut [&mut Slot],
        known: impl Iterator<Item = (Named<'s>, bool)>,
    ) -> Result<()> {
        let holders = LazyCell::new(|| self.holders_of_sources(known));
        let mut records = BTreeMap::new();
        for slot in slots {
            let (path, is_real) = (
                slot.path(),
                slot.found.as_ref().is_some_and(|found| !found.is_link),
            );
            let shown = self.project.show(&path);
            if let Some(source) = self.enclosing_source(slot) {
                slot.action = Action::Blocked(Reason::FolderConflict.error(
                    format!(
                        "`{shown}` would be inside the skill's own source, `{}`",
                        source.display()
                    ),
                    "Install it for another agent, or into a folder outside it.",
                ));
            } else if !is_real || matches!(slot.action, Action::Keep(_) | Action::Leave(_)) {
            } else if (self
                .roots
                .iter()
                .map(|root| &**root)
                .chain([&*self.project.root]))
            .any(|root| root.starts_with(&path))
            {
                overrule(
                    slot,
                    format!("`{shown}` holds the project or a skills folder"),
                    "Choose another folder with `--as NAME`.",
                );
            } else if let Some((id, is_wanted)) = holders.get(&path) {
                if *is_wanted || slot.wanted.is_none() || !self.force {
                    let advice = "It was left alone. Choose another folder with `--as NAME`, or move your files elsewhere.";
                    overrule(
                        slot,
                        format!("`{shown}` holds the source of `{id}`"),
                        advice,
                    );
                } else {
                    slot.action = Action::SwapWithBackup;
                }
            } else if slot.wanted.is_none() || (slot.swaps() && !self.force) {
                if !records.contains_key(&slot.root) {
                    records.insert(slot.root.clone(), self.other_records(&slot.root)?);
                }
                let needs_it = |(_, record): &&(String, Record<PathBuf>)| {
                    let entry = record
                        .roots
                        .get(&*slot.root)
                        .and_then(|skills| skills.get(slot.folder));
                    entry.is_some_and(|entry| {
                        slot.wanted
                            .is_none_or(|(_, wanted)| wanted.tree != entry.skill.tree)
                    })
                };
                if let Some((who, _)) = records[&slot.root].iter().find(needs_it) {
                    let advice = "Pass `--force` to replace it for both, or choose another folder with `--as NAME`.";
                    overrule(
                        slot,
                        format!("`{shown}` is also installed by {who}"),
                        advice,
                    );
                }
            }
        }
        Ok(())
    }

    /// A copy inside its own source would be part of the next copy.
    fn enclosing_source(&self, slot: &Slot) -> Option<PathBuf> {
        let source = self.project.source_path(slot.wanted?.1)?;
        let inside = slot
            .root
            .strip_prefix(&source)
            .ok()?
            .to_string_lossy()
            .replace('\\', "/");
        (!is_installed_skills_folder(&inside)).then_some(source)
    }

    /// Each folder that holds a skill's source or a file that the source links to, with that skill and
    /// whether it is still wanted.
    fn holders_of_sources<'s>(
        &self,
        known: impl Iterator<Item = (Named<'s>, bool)>,
    ) -> BTreeMap<PathBuf, (&'s SkillId, bool)> {
        let (mut holders, mut seen) = (BTreeMap::new(), BTreeSet::new());
        for ((id, skill), is_wanted) in known {
            let source = self.project.source_path(skill);
            let Some(source) = source.filter(|source| seen.insert(source.clone())) else {
                continue;
            };
            let linked = self
                .project
                .grants
                .may_read(&source)
                .then(|| linked_files(&source));
            for file in linked.flatten().unwrap_or_default().iter().chain([&source]) {
                for folder in file.ancestors() {
                    holders.entry(folder.to_owned()).or_insert((id, is_wanted));
                }
            }
        }
        holders
    }

    /// The records of the other projects that can write `root`: the user's own, those around it, and those with consent.
    fn other_records(&self, root: &Path) -> Result<Vec<(String, Record<PathBuf>)>> {
        let context = &self.project.context;
        let global = project::locate(context, true)?;
        let projects = context.home.load::<ProjectChoices>()?.projects.into_iter();
        let granted = projects
            .filter(|(_, choices)| choices.reach.iter().any(|folder| root.starts_with(folder)));
        let mut others: BTreeSet<PathBuf> = granted.map(|(project, _)| project).collect();
        others.extend(root.ancestors().chain([&*global]).map(Path::to_owned));
        others.remove(&self.project.root);
        let read = |project: PathBuf| {
            let who = match project == global {
                true => "`-g`".to_owned(),
                false => format!("the project `{}`", project.display()),
            };
            Ok((who, Record::read(&project)?))
        };
        others.into_iter().map(read).collect()
    }
}

fn overrule(slot: &mut Slot, why: String, advice: &str) {
    slot.action = match slot.wanted {
        Some((id, _)) => Action::Blocked(
            Reason::FolderConflict.error(format!("`{id}` cannot be installed: {why}"), advice),
        ),
        None => Action::Leave(why),
    };
}

/// The files of the skill at `source` that lie outside it.
fn linked_files(source: &Path) -> Option<Vec<PathBuf>> {
    let (folder, inside) = Folder::around(source).ok()?;
    let root = folder.root().to_owned();
    let files = SkillFiles::select(Arc::new(folder), &inside)
        .ok()?
        .files
        .into_iter();
    Some(
        files
            .map(|file| root.join(file.origin))
            .filter(|file| !file.starts_with(source))
            .collect(),
    )
}
