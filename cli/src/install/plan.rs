//! Decides what happens to each installed folder, and stages what that needs. No skill is touched.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use rayon::prelude::*;
use skillpkg_formats::files::{FileSource, Folder, SkillFiles};
use skillpkg_formats::lock::{Lock, LockedSkill};
use skillpkg_formats::tree::Tree;
use skillpkg_formats::{Error, FolderName, Result, SkillId};

use super::claims::{Claims, source_path};
use super::record::Record;
use super::slot::{Action, Named, Slot};
use super::snapshot::{Change, Edit, Snapshot};
use super::stage::Stage;
use super::{Intent, adopt, contents, merge, unlicensed};
use crate::project::Project;
use crate::source::Sources;
use crate::ui::words;

pub struct Planner<'a, 's> {
    pub sources: &'a Sources<'a>,
    pub project: &'a Project,
    pub intent: &'a Intent,
    pub record: &'s Record,
    pub roots: &'s BTreeSet<PathBuf>,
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
            .map(|slot| self.survey(slot))
            .collect::<Result<Vec<bool>>>()?;
        let mut open: Vec<&mut Slot> = slots
            .iter_mut()
            .zip(settled)
            .filter(|(_, settled)| !settled)
            .map(|(slot, _)| slot)
            .collect();
        unlicensed::hold_back(self.sources, self.project, &mut open, wanted)?;
        self.stage(&mut open, stage)?;
        for slot in &mut open {
            slot.was_pulled = self.was_pulled(slot)?;
            slot.action = self.decide(slot)?;
        }
        let claims = Claims {
            sources: self.sources,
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
        let current = self.roots.iter().flat_map(|root| {
            wanted
                .keys()
                .chain(previous.keys())
                .map(move |folder| (root, *folder))
        });
        let recorded = self
            .record
            .roots
            .iter()
            .flat_map(|(root, skills)| skills.keys().map(move |folder| (root, folder)));
        let places: BTreeSet<(&PathBuf, &FolderName)> = current.chain(recorded).collect();
        let slots = places.into_iter().map(|(root, folder)| Slot {
            root: root.clone(),
            folder,
            wanted: wanted
                .get(folder)
                .copied()
                .filter(|_| self.roots.contains(root)),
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
                .is_some_and(|(id, _)| self.sources.reach.choices.dev.contains_key(id)),
            is_in_place: false,
            is_verified: false,
            was_pulled: false,
        });
        slots.collect()
    }

    /// Looks at the folder, and returns whether that settles it with nothing fetched.
    fn survey(&self, slot: &mut Slot) -> Result<bool> {
        let source = slot
            .wanted
            .and_then(|(_, skill)| source_path(self.sources, self.project, skill));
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
        let (Some(found), Some((id, wanted))) = (
            slot.found
                .as_ref()
                .filter(|found| !found.is_empty() && slot.may_adopt(found)),
            slot.wanted,
        ) else {
            return Ok(false);
        };
        if wanted.delivery.is_plain()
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
            !recorded.unproven || (wanted.delivery.is_plain() && tree.digest() == wanted.tree);
        let edits = found.edits(&tree);
        if !is_proven
            || (!edits.is_empty() && (self.intent.resets(id) || !self.has_own_edits(slot)?))
        {
            return Ok(false);
        }
        (slot.tree, slot.action) = (tree, Action::Keep(edits));
        Ok(true)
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
        let trees: BTreeMap<_, _> = ids
            .into_iter()
            .zip(contents::fill(self.sources, &places)?)
            .collect();
        for slot in slots.iter_mut() {
            slot.tree = slot
                .wanted
                .map(|(id, _)| trees[id].clone())
                .unwrap_or_default();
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
        let from_wanted = found.edits(&slot.tree);
        if slot.wanted.is_some() && from_wanted.is_empty() {
            return Ok(if slot.may_adopt(found) {
                Action::Keep(Vec::new())
            } else {
                Action::Swap
            });
        }
        let is_as_locked = slot
            .previous
            .is_some_and(|(_, previous)| found.is_exactly(previous.tree));
        let is_asked_for = slot.wanted.is_some() || self.project.drops(slot.id());
        if is_as_locked && (is_asked_for || slot.proven().is_some()) {
            return Ok(Action::Swap);
        }
        let is_unchanged = slot
            .wanted
            .zip(slot.base())
            .is_some_and(|((_, wanted), (_, base))| wanted.is_same_content(base));
        if self.intent.inherited.contains_key(slot.id()) && slot.recorded.is_none() {
            // The `skills` CLI does not copy this file, so its absence is not the user's doing.
            let edits = from_wanted
                .into_iter()
                .filter(|edit| (&*edit.path, edit.change) != ("metadata.json", Change::Deleted));
            return self.copy_with_edits(slot, found, &edits.collect::<Vec<_>>());
        }
        let written = match (
            slot.proven().filter(|_| !slot.was_pulled),
            slot.previous.filter(|_| is_as_locked).or(slot.base()),
        ) {
            (Some(recorded), _) => Some(recorded.tree()),
            (None, Some(base)) if !is_unchanged => self.tree_if_available(base)?,
            (None, _) => Some(slot.tree.clone()),
        };
        let is_as_claimed = slot
            .recorded
            .is_some_and(|entry| entry.unproven && found.edits(&entry.tree()).is_empty());
        let edits = match written.map(|written| found.edits(&written)) {
            Some(edits) if edits.is_empty() || !is_as_claimed => edits,
            // The source is gone, or does not bear the record out.
            _ if !is_asked_for => {
                let path = self.project.show(self.sources.context, &slot.path());
                return Ok(Action::Leave(format!(
                    "nothing shows that skillpkg wrote `{path}`"
                )));
            }
            _ if is_as_claimed => return Ok(Action::SwapWithBackup),
            _ => found.edits(&slot.recorded.map(|entry| entry.tree()).unwrap_or_default()),
        };
        let (options, is_ours) = (&self.intent.options, slot.current().is_some());
        let may_stay = is_unchanged && (options.merge || self.has_own_edits(slot)?);
        Ok(if edits.is_empty() {
            Action::Swap
        } else if may_stay && !self.intent.resets(slot.id()) {
            if found.is_link {
                self.copy_with_edits(slot, found, &from_wanted)?
            } else {
                Action::Keep(from_wanted)
            }
        } else if options.force && (!is_unchanged || self.intent.resets(slot.id())) {
            Action::SwapWithBackup
        } else if let (true, Some(staged), Some(current)) =
            (options.merge, &slot.staged, slot.base())
        {
            let (base, _) = self.original(current)?;
            match merge::merge(Some(&base), found, &edits, staged)? {
                conflicts if conflicts.is_empty() => Action::SwapMerged(edits),
                conflicts => Action::Blocked(self.conflict(slot, &conflicts)),
            }
        } else {
            Action::Blocked(self.obstacle(slot, &edits, is_ours))
        })
    }

    /// Replaces what another installer left, such as a link, by a real copy with the same edits.
    fn copy_with_edits(&self, slot: &Slot, found: &Snapshot, edits: &[Edit]) -> Result<Action> {
        let staged = slot.staged.as_ref().expect("a wanted skill is staged");
        Ok(match merge::merge(None, found, edits, staged)? {
            conflicts if conflicts.is_empty() => Action::SwapMerged(edits.to_vec()),
            conflicts => Action::Blocked(self.conflict(slot, &conflicts)),
        })
    }

    fn original(&self, skill: Named) -> Result<(SkillFiles, Tree)> {
        Ok(contents::as_installed(self.sources, &[skill])?.remove(0))
    }

    /// `None` if the skill's source no longer gives it. A failure of this machine is still an error.
    fn tree_if_available(&self, skill: Named) -> Result<Option<Tree>> {
        match self.original(skill) {
            Err(error) if error.reason == "io" && skill.1.is_from_registry() => Err(error),
            original => Ok(original.ok().map(|(_, tree)| tree)),
        }
    }

    fn obstacle(&self, slot: &Slot, edits: &[Edit], is_ours: bool) -> Error {
        let (path, id) = (
            self.project.show(self.sources.context, &slot.path()),
            slot.id(),
        );
        if !is_ours {
            return Error::new(
                "unmanaged_folder",
                format!("`{path}` is in the way of `{id}`, and skillpkg did not install it"),
                "It was left alone. Choose another folder with `--as NAME`, or pass `--force` to back it up and replace it.",
            );
        }
        let suggestion = match slot.wanted {
            Some(_) => format!(
                "They were left alone; `skillpkg diff {id}` shows them. Pass `--merge` to keep them, or `--force` to back them up and replace them."
            ),
            None => "They were left alone. Pass `--force` to back them up and remove the skill."
                .to_owned(),
        };
        Error::new(
            "local_edits",
            format!(
                "`{id}` has local edits in `{path}`: {}",
                words::list(edits, 20)
            ),
            suggestion,
        )
    }

    fn conflict(&self, slot: &Slot, files: &[String]) -> Error {
        let id = slot.id();
        Error::new(
            "merge_conflict",
            format!(
                "your edits to `{id}` conflict with its new version in: {}",
                words::list(files, 20)
            ),
            format!(
                "It was left as it is; `skillpkg diff {id}` shows your edits. Undo the conflicting ones, or pass `--force` to back them up and take the new version."
            ),
        )
    }
}
