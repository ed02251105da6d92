//! Decides what happens to each installed folder, and stages what that needs. No skill is touched.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use rayon::prelude::*;
use skillpkg_formats::package::{FileSource, Folder, SkillFiles, Tree};
use skillpkg_formats::project::{Lock, LockedSkill, Named};
use skillpkg_formats::{Error, FolderName, Reason, Result, SkillId};

use super::claims::Claims;
use super::decision::{Comparison, Decision, Facts};
use super::slot::{Action, Slot};
use super::stage::Stage;
use super::{Intent, Record, adopt, decision, merge, unlicensed, words};
use crate::project::Installed;
use crate::project::{Change, Edit, Project, SkillsFolder, Snapshot};
use crate::project::{Layout, git};
use crate::source::each_on_its_own;
use crate::source::{Sources, as_installed, fill};

pub struct Planner<'a, 's> {
    pub sources: &'a Sources,
    pub project: &'a Project,
    pub intent: &'a Intent,
    pub record: &'s Record,
    /// Every skills folder that is involved.
    pub roots: &'s BTreeSet<SkillsFolder>,
    pub layout: &'s Layout,
    /// That of the manifest and the lock as this command found them.
    pub previous_layout: &'s Layout,
    pub lock: &'s Lock,
}

impl<'s> Planner<'_, 's> {
    pub fn plan(
        &self,
        wanted: &'s BTreeMap<SkillId, LockedSkill>,
        previous: &'s BTreeMap<SkillId, LockedSkill>,
        stage: &mut Stage,
    ) -> Result<Vec<Slot<'s>>> {
        let mut slots = self.slots(wanted, previous);
        let settled = slots
            .par_iter_mut()
            .map(|slot| {
                self.survey(slot).unwrap_or_else(|error| {
                    slot.action = Action::Blocked(error);
                    true
                })
            })
            .collect::<Vec<bool>>();
        let mut open: Vec<&mut Slot> = slots
            .iter_mut()
            .zip(settled)
            .filter(|(_, settled)| !settled)
            .map(|(slot, _)| slot)
            .collect();
        unlicensed::hold_back(self.sources, self.project, self.lock, &mut open, wanted)?;
        self.stage(&mut open, stage)?;
        open.retain(|slot| slot.obstacle().is_none());
        for slot in &mut open {
            if let Some(closer) = slot
                .found
                .as_ref()
                .map(|found| found.including(&slot.tree))
                .transpose()?
                .flatten()
            {
                slot.found = Some(closer);
                self.doubt_run_time_files(slot)?;
            }
            if let Some(found) = &mut slot.found {
                // The new version has a file where the skill has made a folder.
                found.count_as_edits(|path| {
                    path.ancestors()
                        .any(|it| slot.tree.files.contains_key(&words::slashed(it)))
                });
            }
            slot.was_pulled = self.was_pulled(slot)?;
            slot.action = self.decide(slot)?;
        }
        let claims = Claims {
            project: self.project,
            roots: self.roots,
            force: self.intent.options.force,
        };
        let recorded = self
            .record
            .copies()
            .map(|(_, copy)| (&copy.id, &copy.skill));
        let earlier = previous.iter().chain(recorded).map(|named| (named, false));
        claims.protect(
            &mut open,
            wanted.iter().map(|named| (named, true)).chain(earlier),
        )?;
        adopt::verify(self.sources, self.lock, &mut slots)?;
        Ok(slots)
    }

    fn slots(
        &self,
        wanted: &'s BTreeMap<SkillId, LockedSkill>,
        previous: &'s BTreeMap<SkillId, LockedSkill>,
    ) -> Vec<Slot<'s>> {
        let by_folder = |skills: &'s BTreeMap<SkillId, LockedSkill>| {
            skills
                .iter()
                .map(|named| (&named.1.folder, named))
                .collect::<BTreeMap<_, _>>()
        };
        let (wanted, previous) = (by_folder(wanted), by_folder(previous));
        let placed = |skills: &BTreeMap<&'s FolderName, Named<'s>>, layout: &'s Layout| {
            let each = skills
                .iter()
                .map(|(folder, (id, _))| layout.folders_of(id).iter().map(|root| (root, *folder)));
            Vec::from_iter(each.flatten())
        };
        let current = [
            placed(&wanted, self.layout),
            placed(&previous, self.previous_layout),
        ]
        .concat();
        let recorded = self
            .record
            .roots
            .iter()
            .flat_map(|(root, skills)| skills.keys().map(move |folder| (root, folder)));
        let mut places = BTreeSet::from_iter(current.into_iter().chain(recorded));
        let entries = self.record.roots.values().flatten();
        let disabled = BTreeSet::from_iter(
            entries
                .filter(|(_, entry)| entry.disabled)
                .map(|(folder, _)| folder),
        );
        let disabled_ids = self.record.disabled();
        places.retain(|(_, folder)| {
            !disabled.contains(folder)
                && wanted
                    .get(folder)
                    .is_none_or(|(id, _)| !disabled_ids.contains(*id))
        });
        let slots = places.into_iter().map(|(root, folder)| Slot {
            root: root.clone(),
            folder,
            wanted: wanted
                .get(folder)
                .copied()
                .filter(|(id, _)| self.layout.folders_of(id).contains(root)),
            previous: previous.get(folder).copied(),
            recorded: self
                .record
                .roots
                .get(root)
                .and_then(|skills| skills.get(folder)),
            found: None,
            staged: None,
            tree: Tree::default(),
            action: Action::Swap,
            is_dev: (wanted.get(folder))
                .is_some_and(|(id, _)| self.project.working_copies.contains_key(id)),
            is_in_place: false,
            is_restricted: !self.layout.shared.contains(root),
            is_verified: false,
            was_pulled: false,
        });
        slots.collect()
    }

    /// Looks at the folder, and returns whether that settles it with nothing fetched.
    fn survey(&self, slot: &mut Slot) -> Result<bool> {
        let source = slot
            .wanted
            .and_then(|(_, skill)| self.project.source_path(skill));
        if source == Some(slot.path()) {
            let found = Snapshot::of_source(&slot.path())?;
            (slot.tree, slot.action) = (found.tree.clone(), Action::Keep(Vec::new()));
            (slot.found, slot.is_in_place) = (Some(found), true);
            return Ok(true);
        }
        slot.found = Snapshot::take(
            &slot.path(),
            slot.recorded
                .map(|installed| (&installed.files, self.record.written)),
        )?;
        self.doubt_run_time_files(slot)?;
        let (Some(found), Some((id, wanted))) = (
            slot.found
                .as_ref()
                .filter(|found| !found.is_empty() && slot.may_adopt(found)),
            slot.wanted,
        ) else {
            return Ok(false);
        };
        if wanted.delivery().is_plain()
            && found.is_exactly(wanted.tree)
            && found.tree.files.contains_key("SKILL.md")
        {
            (slot.tree, slot.action) = (found.tree.clone(), Action::Keep(Vec::new()));
            return Ok(true);
        }
        let Some(recorded) = slot
            .recorded
            .filter(|installed| installed.skill.is_same_content(wanted))
        else {
            return Ok(false);
        };
        let tree = recorded.tree();
        let is_proven =
            !recorded.unproven || (wanted.delivery().is_plain() && tree.digest() == wanted.tree);
        let edits = found.edits(&tree);
        if !is_proven
            || (!edits.is_empty() && (self.intent.resets(id) || !self.has_own_edits(slot)?))
        {
            return Ok(false);
        }
        (slot.tree, slot.action) = (tree, Action::Keep(edits));
        Ok(true)
    }

    fn doubt_run_time_files(&self, slot: &mut Slot) -> Result<()> {
        let has_some = slot
            .found
            .as_ref()
            .is_some_and(|found| !found.run_time.is_empty());
        if let Some(named) = slot
            .wanted
            .filter(|_| has_some && !slot.was_installed_here())
            && adopt::must_be_verified(self.sources, named)?
            && let Some(found) = &mut slot.found
        {
            found.doubt_run_time_files();
        }
        Ok(())
    }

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

    /// Unpacks each wanted skill once, into a place for each of its slots.
    fn stage(&self, slots: &mut [&mut Slot], stage: &mut Stage) -> Result<()> {
        let mut places: BTreeMap<&SkillId, (Named, Vec<PathBuf>)> = BTreeMap::new();
        for slot in slots.iter_mut() {
            if let Some(named) = slot.wanted {
                let place = stage.place_for(&slot.root)?;
                places
                    .entry(named.0)
                    .or_insert((named, Vec::new()))
                    .1
                    .push(place.clone());
                slot.staged = Some(place);
            }
        }
        let (ids, places): (Vec<_>, Vec<_>) = places.into_iter().unzip();
        let filled = each_on_its_own(
            self.sources,
            &places,
            |(named, _)| *named,
            |some| fill(self.sources, some),
        )?;
        let trees = BTreeMap::from_iter(ids.into_iter().zip(filled));
        for slot in slots.iter_mut() {
            match slot.wanted.map(|(id, _)| trees[id].clone()) {
                Some(Ok(tree)) => slot.tree = tree,
                Some(Err(error)) => (slot.staged, slot.action) = (None, Action::Blocked(error)),
                None => {}
            }
        }
        Ok(())
    }

    /// Whether the folder's edits count as the user's. Under a policy or a pin, a copied record is no proof.
    fn has_own_edits(&self, slot: &Slot) -> Result<bool> {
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
    fn was_pulled(&self, slot: &Slot) -> Result<bool> {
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

    fn decide(&self, slot: &Slot) -> Result<Action> {
        let Some(found) = slot.found.as_ref().filter(|found| !found.is_empty()) else {
            return Ok(Action::Swap);
        };
        let (options, mut from_wanted) = (&self.intent.options, found.edits(&slot.tree));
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
            force: options.force || self.intent.mixed.contains(slot.id()),
            resets: self.intent.resets(slot.id()),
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
    fn compare(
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

    fn merge(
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

    fn obstacle(&self, slot: &Slot, edits: &[Edit]) -> Error {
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
