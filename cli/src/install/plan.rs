//! Decides what happens to each installed folder, and stages what that needs. No skill is touched.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::OnceLock;

use rayon::prelude::*;
use skillpkg_formats::package::Tree;
use skillpkg_formats::project::{Lock, LockedSkill, Named};
use skillpkg_formats::{FolderName, Result, SkillId};

use super::claims::Claims;
use super::slot::{Action, Slot};
use super::stage::Stage;
use super::{Intent, Record, adopt, unlicensed, words};
use crate::project::Layout;
use crate::project::{Project, SkillsFolder, Snapshot};
use crate::source::each_on_its_own;
use crate::source::{Sources, fill};

pub struct Planner<'a, 's> {
    pub sources: &'a Sources,
    pub project: &'a Project,
    pub intent: &'a Intent,
    pub record: &'s Record,
    /// Every skills folder that is involved.
    pub roots: &'s BTreeSet<SkillsFolder>,
    pub layout: &'s Layout,
    /// Found out only if a folder has edits.
    pub mixed: OnceLock<BTreeSet<SkillId>>,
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
            || (!edits.is_empty()
                && (self.intent.resets(id) || self.is_mixed(slot) || !self.has_own_edits(slot)?))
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
}
