//! Which skills folders get each skill.

use std::collections::{BTreeMap, BTreeSet};

use skillpkg_formats::package::{Dependency, Places};
use skillpkg_formats::project::{Lock, LockedSkill};
use skillpkg_formats::{Result, SkillId};

use super::{Project, Record, SkillsFolder, roots};

pub struct Layout {
    /// Those that get every skill which names no place of its own.
    pub shared: BTreeSet<SkillsFolder>,
    /// Empty unless some skill is only for some agents.
    by_skill: BTreeMap<SkillId, BTreeSet<SkillsFolder>>,
}

impl Layout {
    /// An agent that one shell does not detect may still be in use, so a folder that got every skill goes on getting them.
    pub fn kept_folders(record: &Record) -> impl Iterator<Item = SkillsFolder> {
        let kept = record.roots.iter().filter(|(root, skills)| {
            root.exists() && skills.values().any(|entry| !entry.restricted)
        });
        kept.map(|(root, _)| root.clone())
    }

    /// The project as it is locked, on this machine.
    pub fn current(project: &Project, record: &Record, detect: bool) -> Result<Self> {
        let mut shared = roots::choose(project, detect)?;
        shared.extend(Self::kept_folders(record));
        let lock = project.lock.clone().unwrap_or_default();
        Self::of(
            project,
            shared,
            &project.manifest.dependencies,
            &lock,
            &lock.skills,
        )
    }

    /// A dependency goes wherever a skill that needs it goes. `skills` are the lock's, with any working copies.
    pub fn of(
        project: &Project,
        shared: BTreeSet<SkillsFolder>,
        entries: &BTreeMap<SkillId, Dependency>,
        lock: &Lock,
        skills: &BTreeMap<SkillId, LockedSkill>,
    ) -> Result<Self> {
        let mut by_skill: BTreeMap<SkillId, BTreeSet<SkillsFolder>> = BTreeMap::new();
        if project.working_places.is_empty()
            && entries.values().all(|entry| entry.places.is_empty())
        {
            return Ok(Self { shared, by_skill });
        }
        let everywhere = Places::default();
        let listed = entries
            .iter()
            .map(|(key, entry)| (Vec::from_iter(lock.skills_of(key)), &entry.places));
        let working = project.working_copies.keys().filter_map(|id| {
            let places = project.working_places.get(id);
            Some((
                vec![id],
                places.or((!lock.skills.contains_key(id)).then_some(&everywhere))?,
            ))
        });
        for (mut pending, places) in listed.chain(working) {
            let folders = match places.is_empty() {
                true => shared.clone(),
                false => roots::choose_for(project, places)?,
            };
            while let Some(id) = pending.pop() {
                let own = by_skill.entry(id.clone()).or_default();
                if !own.is_superset(&folders) {
                    own.extend(folders.iter().cloned());
                    pending.extend(
                        skills
                            .get(id)
                            .iter()
                            .flat_map(|skill| skill.dependencies.keys()),
                    );
                }
            }
        }
        Ok(Self { shared, by_skill })
    }

    pub fn folders_of(&self, id: &SkillId) -> &BTreeSet<SkillsFolder> {
        self.by_skill.get(id).unwrap_or(&self.shared)
    }
}
