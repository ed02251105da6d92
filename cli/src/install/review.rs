//! Works out what an install changes and what the skills can do, and applies policy, before anything is written.

use std::collections::BTreeMap;

use rayon::prelude::*;
use serde::Serialize;
use skillpkg_formats::capabilities::Capabilities;
use skillpkg_formats::files::SkillFiles;
use skillpkg_formats::lock::{Delivery, Lock, LockedSkill, LockedSource};
use skillpkg_formats::manifest::{Location, Source};
use skillpkg_formats::{Digest, Result, SkillId, TreeDigest, Version};

use super::slot::Slot;
use crate::project::Project;
use crate::source::Sources;
use crate::ui::{Ui, words};

/// What `--json` says of a locked skill.
#[derive(Serialize)]
pub struct Described {
    pub name: SkillId,
    pub version: Option<Version>,
    pub source: String,
    pub commit: Option<String>,
    pub tree: TreeDigest,
    pub digest: Option<Digest>,
    pub signer: Option<String>,
    pub delivery: Delivery,
}

impl Described {
    pub fn of(id: &SkillId, skill: &LockedSkill) -> Self {
        Self {
            name: id.clone(),
            version: skill.version.clone(),
            source: skill.source.to_string(),
            commit: skill.commit.clone(),
            tree: skill.tree,
            digest: skill.blob,
            signer: skill.signer.clone(),
            delivery: skill.delivery,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verb {
    Installed,
    Updated,
    Removed,
    Unchanged,
    Skipped,
}

/// What happens to one skill, across its skills folders.
#[derive(Serialize)]
pub struct Outcome {
    #[serde(flatten)]
    pub skill: Described,
    pub action: Verb,
    pub paths: Vec<String>,
    /// The revision that an update replaces.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from: Option<String>,
    /// All that a new skill can do, or what an update adds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub capabilities: Option<Capabilities>,
    #[serde(skip)]
    pub revision: String,
    #[serde(skip)]
    pub needs_consent: bool,
}

pub struct Review<'a> {
    pub sources: &'a Sources<'a>,
    pub project: &'a Project,
    pub previous: &'a Lock,
    pub lock: &'a Lock,
}

/// Policy holds for every locked skill, however it got into the lock.
pub fn check_origins(sources: &Sources, project: &Project, lock: &Lock) -> Result<()> {
    let index = &sources.index;
    for (id, skill) in &lock.skills {
        index.gate.check_signer(id, skill.signer.as_deref())?;
        match &skill.source {
            LockedSource::Local if index.local.contains(&id.package()?) => {
                index.gate.check_source(index.registries.embedded().key())
            }
            LockedSource::Registry | LockedSource::Local => index
                .gate
                .check_source(index.registries.of(&id.package()?.namespace()).key()),
            LockedSource::Direct(
                Source::Git { url, .. }
                | Source::Site { url, .. }
                | Source::Archive {
                    location: Location::Url(url),
                    ..
                },
            ) => index.gate.check_source(url.as_str()),
            LockedSource::Direct(Source::Archive {
                location: Location::File(file),
                ..
            }) => index
                .gate
                .check_source(&crate::disk::real_path(&project.root.join(file)).to_string_lossy()),
            // A folder was checked when it was read.
            LockedSource::Direct(_) => Ok(()),
        }?;
    }
    Ok(())
}

impl Review<'_> {
    pub fn outcomes(&self, slots: &[Slot]) -> Result<Vec<Outcome>> {
        if self.sources.index.gate.has_rules() {
            self.check_rules(slots)?;
        }
        let mut by_skill: BTreeMap<&SkillId, Vec<&Slot>> = BTreeMap::new();
        for slot in slots {
            by_skill.entry(slot.id()).or_default().push(slot);
        }
        let mut outcomes = by_skill
            .par_iter()
            .map(|(id, slots)| self.outcome(id, slots))
            .collect::<Result<Vec<_>>>()?;
        self.compare_updates(&mut outcomes);
        Ok(outcomes)
    }

    fn check_rules(&self, slots: &[Slot]) -> Result<()> {
        let open = slots.iter().filter(|slot| slot.obstacle().is_none());
        let mut wanted = BTreeMap::new();
        for (slot, (id, skill)) in open.filter_map(|slot| Some((slot, slot.wanted?))) {
            let (_, files) = wanted.entry(id).or_insert((skill, None));
            *files = files.take().or_else(|| slot.pristine_files());
        }
        let absent = wanted.iter().filter(|(_, (_, files))| files.is_none());
        let absent = Vec::from_iter(absent.map(|(id, (skill, _))| (*id, *skill)));
        let mut unpacked = self.sources.files_of(&absent)?.into_iter();
        wanted.into_iter().try_for_each(|(id, (skill, files))| {
            let files = files.or_else(|| unpacked.next()).expect("it was unpacked");
            self.sources.index.gate.check_rules(id, skill.tree, &files)
        })
    }

    fn outcome(&self, id: &SkillId, slots: &[&Slot]) -> Result<Outcome> {
        let wanted = slots.iter().find_map(|slot| slot.wanted);
        let (_, skill) = wanted.or(slots[0].current()).expect("a slot has a skill");
        let before = slots
            .iter()
            .find_map(|slot| slot.current())
            .map(|(_, before)| before)
            .filter(|before| !before.is_same_content(skill));
        let staged = slots
            .iter()
            .filter(|slot| slot.swaps())
            .find_map(|slot| Some(SkillFiles::unpacked(slot.staged.as_ref()?, &slot.tree)));
        let action = match (wanted, &staged, before) {
            _ if slots.iter().any(|slot| slot.obstacle().is_some()) => Verb::Skipped,
            (None, ..) => Verb::Removed,
            (_, None, _) => Verb::Unchanged,
            (_, _, Some(_)) => Verb::Updated,
            (_, _, None) => Verb::Installed,
        };
        let shown = slots
            .iter()
            .filter(|slot| slot.wanted.is_some() == wanted.is_some());
        Ok(Outcome {
            skill: Described::of(id, skill),
            action,
            paths: shown
                .map(|slot| self.project.show(self.sources.context, &slot.path()))
                .collect(),
            from: before.map(|before| before.revisions_to(skill).0),
            capabilities: staged
                .map(|files| {
                    self.capabilities(id, skill, &files)
                        .map_err(|error| error.about(format!("`{id}`")))
                })
                .transpose()?,
            revision: before
                .map_or_else(|| skill.revision(), |before| before.revisions_to(skill).1),
            needs_consent: false,
        })
    }

    /// A sealed skill's stub says nothing of what the skill does, so its real files are read.
    fn capabilities(
        &self,
        id: &SkillId,
        skill: &LockedSkill,
        staged: &SkillFiles,
    ) -> Result<Capabilities> {
        match skill.delivery {
            Delivery::Sealed => Capabilities::of(&self.sources.files_of(&[(id, skill)])?[0]),
            _ => Capabilities::of(staged),
        }
    }

    /// Narrows an update's capabilities to those it adds. Those, and its new dependencies', need consent.
    fn compare_updates(&self, outcomes: &mut [Outcome]) {
        let is_replaced = |id: &SkillId| {
            self.previous
                .skills
                .get(id)
                .zip(self.lock.skills.get(id))
                .is_some_and(|(old, new)| old.tree != new.tree)
        };
        let has_update = self.lock.skills.keys().any(is_replaced);
        let can_act = |outcome: &&mut Outcome| {
            outcome
                .capabilities
                .as_ref()
                .is_some_and(|capabilities| !capabilities.is_empty())
        };
        let (mut updates, others): (Vec<&mut Outcome>, Vec<_>) = outcomes
            .iter_mut()
            .filter(can_act)
            .partition(|outcome| is_replaced(&outcome.skill.name));
        for outcome in others {
            let id = &outcome.skill.name;
            outcome.needs_consent = has_update
                && !self.previous.skills.contains_key(id)
                && !self.project.manifest.dependencies.contains_key(id);
        }
        let old: Vec<_> = updates
            .iter()
            .filter_map(|outcome| self.previous.skills.get_key_value(&outcome.skill.name))
            .collect();
        // If the old versions cannot be had, everything counts as added.
        let old = self.sources.files_of(&old).unwrap_or_default();
        for (index, outcome) in updates.iter_mut().enumerate() {
            let before = old
                .get(index)
                .and_then(|files| Capabilities::of(files).ok())
                .unwrap_or_default();
            outcome.capabilities = outcome
                .capabilities
                .as_ref()
                .map(|now| now.added_since(&before));
            outcome.needs_consent = outcome
                .capabilities
                .as_ref()
                .is_some_and(|added| !added.is_empty());
        }
    }
}

pub fn ask_consent(ui: &Ui, outcomes: &[Outcome]) -> Result<()> {
    let names: Vec<String> = outcomes
        .iter()
        .filter(|outcome| outcome.needs_consent)
        .map(|outcome| format!("`{}`", outcome.skill.name))
        .collect();
    if names.is_empty() {
        Ok(())
    } else {
        ui.consent(&format!(
            "this update adds to what {} can do",
            words::list(names, 10)
        ))
    }
}
