//! Works out what an install changes and what the skills can do, and applies policy, before anything is written.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::OnceLock;

use rayon::prelude::*;
use skillpkg_formats::package::Skill;
use skillpkg_formats::package::capabilities::Capability;
use skillpkg_formats::package::{Capabilities, SkillFiles};
use skillpkg_formats::project::{Delivery, Lock, LockedSkill};
use skillpkg_formats::text;
use skillpkg_formats::{Result, SkillId, TreeDigest};

use super::report::Notice;
use super::slot::{Action, Slot};
use super::{Described, Kind, Outcome, Verb, show_changes, words};
use crate::base::Ui;
use crate::project::Project;
use crate::project::agents::Agent;
use crate::project::roots;
use crate::source;
use crate::source::Sources;

pub struct Review<'a> {
    pub sources: &'a Sources,
    pub project: &'a Project,
    pub previous: &'a Lock,
    pub lock: &'a Lock,
    pub kind: Kind,
    pub disabled: &'a BTreeSet<SkillId>,
}

impl Review<'_> {
    pub fn outcomes(&self, slots: &[Slot]) -> Result<Vec<Outcome>> {
        if self.sources.policies.has_rules() {
            self.check_rules(slots)?;
        }
        let by_skill = by_skill(slots);
        self.check_ages(&by_skill)?;
        let agents = OnceLock::new();
        let outcomes = by_skill.par_iter().map(|(id, slots)| {
            let mut outcome = self.outcome(id, slots)?;
            let is_unused = |kind: &Capability| {
                kind.agent().is_some_and(|agent| {
                    let in_use = agents
                        .get_or_init(|| roots::agents_in_use(self.project).unwrap_or_default());
                    let reads = |agent: &&Agent| {
                        slots
                            .iter()
                            .any(|slot| agent.reads(&slot.root, self.project.scope()))
                    };
                    !in_use.get(agent).is_some_and(reads)
                })
            };
            outcome.unused = (outcome.capabilities.iter().flat_map(Capabilities::kinds))
                .filter(is_unused)
                .collect();
            Ok(outcome)
        });
        let mut outcomes = outcomes.collect::<Result<Vec<_>>>()?;
        let has_installs = slots.iter().any(|slot| slot.proven().is_some());
        self.compare(&mut outcomes, &by_skill, has_installs);
        for id in self.disabled {
            outcomes.extend(self.outcome_while_disabled(id)?);
        }
        outcomes.sort_by(|a, b| a.skill.name.cmp(&b.skill.name));
        Ok(outcomes)
    }

    /// Resolution passes over young releases, but a lock may have been made without this policy.
    fn check_ages(&self, by_skill: &BySkill) -> Result<()> {
        let (policies, mut wanted) = (&self.sources.policies, Vec::new());
        for (id, slots) in by_skill
            .iter()
            .filter(|_| !policies.minimum_release_age().is_zero())
        {
            if let Some((_, skill)) = slots
                .iter()
                .find_map(|slot| slot.wanted.filter(|_| slot.obstacle().is_none()))
                && let Some(version) = skill.registry_version()
                && (slots.iter().filter_map(|slot| slot.proven()))
                    .all(|entry| entry.skill.tree != skill.tree)
            {
                wanted.push((id.package()?, version.clone()));
            }
        }
        (self.sources.releases.releases(&wanted)?.iter())
            .try_for_each(|listed| policies.check_age(&listed.listing.name, listed.hints()))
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
        let mut unpacked = source::files_of(self.sources, &absent)?.into_iter();
        wanted.into_iter().try_for_each(|(id, (skill, files))| {
            let files = files.or_else(|| unpacked.next()).expect("it was unpacked");
            self.sources.policies.check_rules(id, skill.tree, &files)
        })
    }

    fn outcome(&self, id: &SkillId, slots: &[&Slot]) -> Result<Outcome> {
        let wanted = slots.iter().find_map(|slot| slot.wanted);
        let (_, skill) = wanted.or(slots[0].current()).expect("a slot has a skill");
        let mut earlier = slots.iter().filter_map(|slot| Some(slot.current()?.1));
        let before = earlier.find(|before| !before.is_same_content(skill));
        // The same files may have a new version, commit or place.
        let is_relabelled = |old: &&LockedSkill| {
            wanted.is_some()
                && self.lock.skills.get(id) == Some(skill)
                && old.is_same_content(skill)
                && (old.version(), old.commit()) != (skill.version(), skill.commit())
        };
        let relabelled = self.previous.skills.get(id).filter(is_relabelled);
        let staged = slots
            .iter()
            .filter(|slot| slot.swaps())
            .find_map(|slot| Some(SkillFiles::unpacked(slot.staged.as_ref()?, &slot.tree)));
        let action = match (
            wanted,
            slots
                .iter()
                .any(|slot| slot.swaps() && slot.wanted.is_some()),
            before,
        ) {
            _ if slots.iter().any(|slot| slot.obstacle().is_some()) => Verb::Skipped,
            (None, ..) => Verb::Removed,
            _ if relabelled.is_some() => Verb::Updated,
            (_, false, _) => Verb::Unchanged,
            (_, _, Some(_)) => Verb::Updated,
            (_, _, None) => Verb::Installed,
        };
        // A pull can bring a committed folder's new content along with the lock.
        let pulled = || {
            slots
                .iter()
                .filter(|slot| slot.proven().is_some())
                .find_map(|slot| slot.pristine_files().filter(|_| before.is_some()))
        };
        let is_verified = slots.iter().any(|slot| match wanted {
            Some(_) => slot.is_verified,
            None => slot.proven().is_some_and(|entry| entry.verified),
        });
        let shown = slots
            .iter()
            .filter(|slot| slot.wanted.is_some() == wanted.is_some());
        let loaded = staged
            .or_else(pulled)
            .map(|files| self.load(id, skill, &files))
            .transpose();
        let (capabilities, tokens) = loaded
            .map_err(|error| error.about(format!("`{id}`")))?
            .unzip();
        let before = before.or(relabelled.filter(|_| action == Verb::Updated));
        Ok(Outcome {
            paths: shown
                .map(|slot| self.project.stored(&slot.path()))
                .collect(),
            from: before.map(|before| before.revisions_to(skill).0),
            capabilities: capabilities
                .filter(|_| relabelled.is_none() || self.kind != Kind::Update),
            revision: before
                .map_or_else(|| skill.revision(), |before| before.revisions_to(skill).1),

            tokens: tokens
                .filter(|_| slots.iter().all(|slot| slot.found.is_none()))
                .unwrap_or_default(),
            has_same_files: relabelled.is_some(),
            was_locked: self.previous.skills.contains_key(id),
            has_arrived: self.kind == Kind::Update
                && self.lock.followed.contains_key(id)
                && !self.previous.skills.contains_key(id),
            ..Outcome::new(
                Described::of(id, skill).unless_verified(is_verified),
                action,
            )
        })
    }

    /// A disabled skill's folder waits, but the lock moves for the whole team, so that is reviewed as usual.
    fn outcome_while_disabled(&self, id: &SkillId) -> Result<Option<Outcome>> {
        let both = self.previous.skills.get(id).zip(self.lock.skills.get(id));
        let Some((old, new)) = both.filter(|(old, new)| old.tree != new.tree) else {
            return Ok(None);
        };
        let files =
            |skill| source::files_of(self.sources, &[(id, skill)]).map(|mut all| all.remove(0));
        let (now, before) = (
            files(new)?,
            files(old).and_then(|files| Capabilities::of(&files)),
        );
        self.sources.policies.check_rules(id, new.tree, &now)?;
        let added = Capabilities::of(&now)?.added_since(&before.unwrap_or_default());
        let (from, revision) = old.revisions_to(new);
        Ok(Some(Outcome {
            from: Some(from),
            revision,
            notice: if added.is_empty() {
                Notice::Listed
            } else {
                Notice::NeedsConsent
            },
            capabilities: Some(added),
            ..Outcome::new(Described::of(id, new), Verb::Updated)
        }))
    }

    /// What it can do, and what its description costs. A sealed skill's stub says nothing of the first, so its real files are read.
    fn load(
        &self,
        id: &SkillId,
        skill: &LockedSkill,
        staged: &SkillFiles,
    ) -> Result<(Capabilities, usize)> {
        let unsealed = (skill.delivery() == Delivery::Sealed)
            .then(|| source::files_of(self.sources, &[(id, skill)]))
            .transpose()?;
        let files = unsealed.as_ref().map_or(staged, |files| &files[0]);
        let loaded = Skill::load(files)?;
        let tokens =
            text::estimated_tokens(&loaded.name) + text::estimated_tokens(&loaded.description);
        Ok((Capabilities::of_loaded(&loaded, files)?, tokens))
    }

    /// Narrows a changed skill's capabilities to those that it adds, and decides which need consent.
    fn compare(&self, outcomes: &mut [Outcome], slots: &BySkill, has_installs: bool) {
        let is_moved = |id: &SkillId| {
            let (old, new) = (self.previous.skills.get(id), self.lock.skills.get(id));
            old.zip(new).is_some_and(|(old, new)| old.tree != new.tree)
        };
        let has_update = self.lock.skills.keys().any(is_moved);
        let mut changed = Vec::new();
        for (outcome, (id, slots)) in outcomes.iter_mut().zip(slots) {
            if outcome.has_arrived && outcome.action == Verb::Installed {
                outcome.notice = Notice::NeedsConsent;
                continue;
            }
            if outcome
                .capabilities
                .as_ref()
                .is_none_or(Capabilities::is_empty)
                || slots[0].is_dev
            {
                continue;
            }
            let entries = Vec::from_iter(slots.iter().filter_map(|slot| slot.proven()));
            let installed = entries
                .iter()
                .filter(|entry| !entry.dev)
                .map(|entry| (&entry.id, &entry.skill));
            let locked = self.previous.skills.get_key_value(*id);
            match installed
                .chain(locked)
                .find(|(_, old)| old.tree != outcome.skill.tree)
            {
                Some(old) => {
                    outcome.notice = match (is_moved(id), outcome.action, self.kind) {
                        (false, Verb::Unchanged, _) => Notice::MarkedNew,
                        (false, _, Kind::Locked) => Notice::Asked,
                        _ => Notice::NeedsConsent,
                    };
                    changed.push((outcome, old));
                }
                // A pull has added it to the lock.
                None if locked.is_some() && has_installs && entries.is_empty() => {
                    outcome.notice = Notice::Asked
                }
                None if locked.is_none() && has_update && !self.project.asks_for(self.lock, id) => {
                    outcome.notice = Notice::NeedsConsent;
                }
                None => {}
            }
        }
        // If the old versions cannot be had, everything counts as added.
        let old = Vec::from_iter(changed.iter().map(|(_, old)| *old));
        let mut old = source::files_of(self.sources, &old)
            .unwrap_or_default()
            .into_iter();
        for (outcome, _) in changed {
            let before = old.next().and_then(|files| Capabilities::of(&files).ok());
            let added = (outcome.capabilities.as_ref())
                .map(|now| now.added_since(&before.unwrap_or_default()));
            if added.as_ref().is_none_or(Capabilities::is_empty) {
                outcome.notice = Notice::Listed;
            }
            outcome.capabilities = added;
        }
    }
}

pub type BySkill<'s> = BTreeMap<&'s SkillId, Vec<&'s Slot<'s>>>;

/// Leaves out a folder that only an unproven record spoke of.
pub fn by_skill<'s>(slots: &'s [Slot<'s>]) -> BySkill<'s> {
    let is_hearsay = |slot: &Slot| {
        matches!(slot.action, Action::Leave(_))
            && slot.previous.is_none()
            && slot.proven().is_none()
    };
    let mut by_skill = BySkill::new();
    for slot in slots.iter().filter(|slot| !is_hearsay(slot)) {
        by_skill.entry(slot.id()).or_default().push(slot);
    }
    by_skill
}

/// Shows the changes and asks for consent, if any skill needs it that is not among those `consented` to. Says whether it asked.
pub fn ask_consent(
    ui: &Ui,
    outcomes: &[Outcome],
    consented: &mut BTreeSet<TreeDigest>,
) -> Result<bool> {
    let least = if ui.is_interactive() {
        Notice::Asked
    } else {
        Notice::NeedsConsent
    };
    let asked = outcomes
        .iter()
        .filter(|it| it.notice >= least && consented.insert(it.skill.tree));
    let (new, grown): (Vec<_>, Vec<_>) = asked.partition(|outcome| outcome.has_arrived);
    let names =
        |some: &[&Outcome]| words::list(some.iter().map(|it| format!("`{}`", it.skill.name)), 10);
    let parts = [
        (!new.is_empty()).then(|| format!("brings the new {}", names(&new))),
        (!grown.is_empty()).then(|| format!("adds to what {} can do", names(&grown))),
    ];
    let parts = Vec::from_iter(parts.into_iter().flatten());
    if !parts.is_empty() {
        show_changes(ui, outcomes);
        ui.consent(&format!("this update {}", parts.join(", and "))).map_err(|mut error| {
            if !new.is_empty() {
                error.suggestion += " To go without a new skill, add it to its source's `exclude` in the manifest.";
            }
            error
        })?;
    }
    Ok(!parts.is_empty())
}
