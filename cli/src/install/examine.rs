//! Gathers the facts about a folder that is not as wanted, and turns the decision into an action.

use skillpkg_formats::package::{FileSource, Folder, SkillFiles, Tree};
use skillpkg_formats::project::Named;
use skillpkg_formats::{Error, Reason, Result};

use super::decision::{Comparison, Decision, Facts};
use super::plan::Planner;
use super::slot::{Action, Slot};
use super::{adopt, decision, merge, words};
use crate::project::Installed;
use crate::project::conflicts;
use crate::project::git;
use crate::project::{Change, Edit, Snapshot};
use crate::source::as_installed;

impl Planner<'_, '_> {
    /// Whether a committed folder differs from the wanted skill only in what git does not carry: the files
    /// that it ignores, and exec bits.
    fn lost_in_git(&self, slot: &Slot, found: &Snapshot, edits: &[Edit]) -> bool {
        let is_same_version =
            |(entry, (_, wanted)): (&Installed, Named)| entry.skill.is_same_content(wanted);
        if slot.wanted.is_none() || slot.proven().zip(slot.wanted).is_some_and(is_same_version) {
            return false;
        }
        let digest = |tree: &Tree, path: &str| tree.files.get(path).map(|file| file.digest);
        let (old, mut lost) = (
            slot.proven().map(Installed::tree).unwrap_or_default(),
            Vec::new(),
        );
        if slot.proven().is_some() && found.edits(&old).is_empty() {
            return false;
        }
        for Edit { path, change } in edits {
            let here = digest(&found.tree, path);
            if *change != Change::Deleted && here.is_none() {
                return false;
            } else if here.is_none() || here == digest(&old, path) {
                lost.push(format!("{}/{path}", slot.folder));
            } else if here != digest(&slot.tree, path) {
                return false;
            }
        }
        let is_committed = || git::is_committed(&slot.root, slot.folder.as_str());
        is_committed() && (lost.is_empty() || git::ignored(&slot.root, &lost).len() == lost.len())
    }

    /// Whether a git merge that is under way has made this folder from two versions. It is then replaced as by `--force`.
    pub(super) fn is_mixed(&self, slot: &Slot) -> bool {
        let mixed = || {
            self.mixed
                .get_or_init(|| conflicts::mixed_skills(&self.project.root))
        };
        !self.intent.options.merge
            && !self.project.global
            && mixed().contains(slot.id())
            && git::is_committed(&slot.root, slot.folder.as_str())
    }

    /// Whether the folder's edits count as the user's. Under a policy or a pin, a copied record is no proof.
    pub(super) fn has_own_edits(&self, slot: &Slot) -> Result<bool> {
        match slot
            .wanted
            .filter(|_| slot.recorded.is_some() && !slot.was_pulled)
        {
            Some(named) => {
                Ok(slot.was_installed_here() || !adopt::must_be_verified(self.sources, named)?)
            }
            None => Ok(false),
        }
    }

    /// Whether the folder has followed the lock to another version with no help from us.
    pub(super) fn was_pulled(&self, slot: &Slot) -> Result<bool> {
        let (Some(entry), Some(locked), Some(found)) = (slot.recorded, slot.previous, &slot.found)
        else {
            return Ok(false);
        };
        let old = entry.tree();
        if entry.skill.is_same_content(locked.1)
            || found.edits(&old).is_empty()
            || found.is_exactly(locked.1.tree)
        {
            return Ok(false);
        }
        let new = match slot
            .wanted
            .filter(|(_, wanted)| wanted.is_same_content(locked.1))
        {
            Some(_) => Some(slot.tree.clone()),
            None => self.tree_if_available(locked)?,
        };
        let Some(new) = new else {
            return Ok(false);
        };
        let paths = old.files.keys().chain(new.files.keys());
        let mut changed = paths.filter(|path| old.files.get(*path) != new.files.get(*path));
        let is_committed =
            || Folder::around(&found.folder).is_ok_and(|(files, inside)| files.is_tracked(&inside));
        Ok(!changed.clone().any(|path| entry.is_untouched(path, found))
            && (changed.any(|path| found.tree.files.get(path) == new.files.get(path))
                || is_committed()))
    }

    pub(super) fn decide(&self, slot: &Slot) -> Result<Action> {
        let Some(found) = slot.found.as_ref().filter(|found| !found.is_empty()) else {
            return Ok(Action::Swap);
        };
        let (options, mut from_wanted) = (&self.intent.options, found.edits(&slot.tree));
        let is_mixed = !from_wanted.is_empty() && self.is_mixed(slot);
        let mut facts = Facts {
            is_wanted: slot.wanted.is_some(),
            is_as_wanted: slot.wanted.is_some()
                && (from_wanted.is_empty() || self.lost_in_git(slot, found, &from_wanted)),
            may_adopt: slot.may_adopt(found) && from_wanted.is_empty(),
            is_as_locked: (slot.previous).is_some_and(|(_, locked)| found.is_exactly(locked.tree)),
            is_dropped: self.project.drops(slot.id()),
            is_proven: slot.proven().is_some(),
            is_inherited: self.intent.inherited.contains_key(slot.id()) && slot.recorded.is_none(),
            is_link: found.is_link,
            is_same_version: (slot.wanted.zip(slot.base()))
                .is_some_and(|((_, wanted), (_, base))| wanted.is_same_content(base)),
            can_merge: slot.staged.is_some() && slot.base().is_some(),
            force: options.force || is_mixed,
            resets: self.intent.resets(slot.id()) || is_mixed,
            merge: options.merge,
            comparison: None,
        };
        let mut edits = Vec::new();
        loop {
            return Ok(match decision::decide(facts) {
                Decision::Compare => {
                    let comparison;
                    (comparison, edits) = self.compare(slot, found, facts)?;
                    facts.comparison = Some(comparison);
                    continue;
                }
                Decision::Keep => Action::Keep(from_wanted),
                Decision::Swap => Action::Swap,
                Decision::SwapWithBackup => Action::SwapWithBackup,
                Decision::CopyWithEdits => {
                    // The `skills` CLI does not copy this file, so its absence is not the user's doing.
                    from_wanted.retain(|edit| {
                        !facts.is_inherited
                            || (&*edit.path, edit.change) != ("metadata.json", Change::Deleted)
                    });
                    self.merge(slot, None, found, from_wanted)?
                }
                Decision::Merge => {
                    let (base, _) = self.original(slot.base().expect("it can be merged"))?;
                    self.merge(slot, Some(&base), found, edits)?
                }
                Decision::Leave => {
                    let path = self.project.show(&slot.path());
                    Action::Leave(format!("nothing shows that skillpkg wrote `{path}`"))
                }
                Decision::Refuse => Action::Blocked(self.obstacle(slot, &edits)),
            });
        }
    }

    /// Also gives the edits: those to the original or, without it, to what the record claims.
    pub(super) fn compare(
        &self,
        slot: &Slot,
        found: &Snapshot,
        facts: Facts,
    ) -> Result<(Comparison, Vec<Edit>)> {
        let base = slot.previous.filter(|_| facts.is_as_locked).or(slot.base());
        let original = match (slot.proven().filter(|_| !slot.was_pulled), base) {
            (Some(recorded), _) => Some(recorded.tree()),
            (None, Some(base)) if !facts.is_same_version => self.tree_if_available(base)?,
            (None, _) => Some(slot.tree.clone()),
        };
        let claimed = || slot.recorded.map(|entry| entry.tree()).unwrap_or_default();
        let has_original = original.is_some();
        let edits = found.edits(&original.unwrap_or_else(claimed));
        let comparison = Comparison {
            has_original,
            is_edited: !edits.is_empty(),
            is_as_claimed: slot.recorded.is_some_and(|entry| entry.unproven)
                && found.edits(&claimed()).is_empty(),
            has_own_edits: self.has_own_edits(slot)?,
        };
        Ok((comparison, edits))
    }

    pub(super) fn merge(
        &self,
        slot: &Slot,
        base: Option<&SkillFiles>,
        found: &Snapshot,
        edits: Vec<Edit>,
    ) -> Result<Action> {
        let staged = slot.staged.as_ref().expect("a wanted skill is staged");
        Ok(match merge::merge(base, found, &edits, staged)? {
            conflicts if conflicts.is_empty() => Action::SwapMerged(edits),
            conflicts => Action::Blocked(self.conflict(slot, &conflicts)),
        })
    }

    fn original(&self, skill: Named) -> Result<(SkillFiles, Tree)> {
        Ok(as_installed(self.sources, &[skill])?.remove(0))
    }

    /// `None` if the skill's source no longer gives it. A failure of this machine is still an error.
    fn tree_if_available(&self, skill: Named) -> Result<Option<Tree>> {
        match self.original(skill) {
            Err(error) if error.reason == Reason::Io && skill.1.is_from_registry() => Err(error),
            original => Ok(original.ok().map(|(_, tree)| tree)),
        }
    }

    pub(super) fn obstacle(&self, slot: &Slot, edits: &[Edit]) -> Error {
        let (path, id) = (self.project.show(&slot.path()), slot.id());
        if slot.current().is_none() {
            return Reason::UnmanagedFolder.error(format!("`{path}` is in the way of `{id}`, and skillpkg did not install it"),
                "It was left alone. Choose another folder with `--as NAME`, or pass `--force` to back it up and replace it.",
            );
        }
        if let Some(error) = slot.conflict_markers(self.project, edits) {
            return error;
        }
        let flag = self.project.scope_flag();
        let suggestion = match slot.wanted {
            Some(_)
                if slot
                    .found
                    .as_ref()
                    .is_some_and(|found| found.has_doubted_files) =>
            {
                Snapshot::doubt(&flag)
            }
            Some(_) => format!(
                "They were left alone; `skillpkg diff{flag} {id}` shows them. Pass `--merge` to keep them, or `--force` to back them up and replace them."
            ),
            None => "They were left alone. Pass `--force` to back them up and remove the skill."
                .to_owned(),
        };
        Reason::LocalEdits.error(
            format!(
                "`{id}` has local edits in `{path}`: {}",
                words::list(edits, 20)
            ),
            suggestion,
        )
    }

    fn conflict(&self, slot: &Slot, files: &[String]) -> Error {
        let (id, flag) = (slot.id(), self.project.scope_flag());
        Reason::MergeConflict.error(format!(
                "your edits to `{id}` conflict with its new version in: {}",
                words::list(files, 20)
            ),
            format!(
                "It was left as it is; `skillpkg diff{flag} {id}` shows your edits. Undo the conflicting ones, or pass `--force` to back them up and take the new version."
            ),
        )
    }
}
