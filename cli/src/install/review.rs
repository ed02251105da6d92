//! Works out what an install changes and what the skills can do, and applies policy, before anything is written.

use std::collections::BTreeMap;

use rayon::prelude::*;
use serde::Serialize;
use skillpkg_formats::capabilities::Capabilities;
use skillpkg_formats::files::SkillFiles;
use skillpkg_formats::lock::{Delivery, Lock, LockedSkill, LockedSource};
use skillpkg_formats::manifest::{Location, Source};
use skillpkg_formats::{Digest, Result, SkillId, TreeDigest, Version};

use super::Kind;
use super::slot::{Action, Slot};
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
    /// The lock says that it is signed, and this machine has not verified that.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub unverified: bool,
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
            unverified: false,
        }
    }

    /// Leaves out a signer that is only claimed.
    pub fn unless_verified(mut self, is_verified: bool) -> Self {
        self.unverified = !is_verified && self.signer.take().is_some();
        self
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
    pub notice: Notice,
}

/// How much attention a skill's capabilities get.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Notice {
    Listed,
    MarkedNew,
    /// Without a terminal, the install goes on.
    Asked,
    NeedsConsent,
}

pub struct Review<'a> {
    pub sources: &'a Sources<'a>,
    pub project: &'a Project,
    pub previous: &'a Lock,
    pub lock: &'a Lock,
    pub kind: Kind,
}

/// Policy holds for every locked skill, however it got into the lock.
pub fn check_origin(
    sources: &Sources,
    project: &Project,
    id: &SkillId,
    skill: &LockedSkill,
) -> Result<()> {
    let index = &sources.index;
    index.gate.check_signer(id, skill.signer.as_deref())?;
    match &skill.source {
        LockedSource::Local if index.local.contains(&id.package()?) => {
            index.registries.embedded().check_policy()
        }
        LockedSource::Registry | LockedSource::Local => index
            .registries
            .of(&id.package()?.namespace())
            .check_policy(),
        LockedSource::Direct(
            Source::Git { url, .. }
            | Source::Site { url, .. }
            | Source::Archive {
                location: Location::Url(url),
                ..
            },
        ) => index.gate.check_source(url.as_str()),
        LockedSource::Direct(
            Source::Archive {
                location: Location::File(path),
                ..
            }
            | Source::Path { path, .. },
        ) => {
            let path = project.root.join(sources.context.home.expand(path));
            index
                .gate
                .check_source(&crate::disk::real_path(&path).to_string_lossy())
        }
        LockedSource::Direct(Source::Registry { .. }) => Ok(()),
    }
}

impl Review<'_> {
    pub fn outcomes(&self, slots: &[Slot]) -> Result<Vec<Outcome>> {
        if self.sources.index.gate.has_rules() {
            self.check_rules(slots)?;
        }
        let by_skill = by_skill(slots);
        self.check_ages(&by_skill)?;
        let outcomes = by_skill
            .par_iter()
            .map(|(id, slots)| self.outcome(id, slots));
        let mut outcomes = outcomes.collect::<Result<Vec<_>>>()?;
        let has_installs = slots.iter().any(|slot| slot.proven().is_some());
        self.compare(&mut outcomes, &by_skill, has_installs);
        Ok(outcomes)
    }

    /// Resolution passes over young releases, but a lock may have been made without this policy.
    fn check_ages(&self, by_skill: &BySkill) -> Result<()> {
        let (index, mut wanted) = (&self.sources.index, Vec::new());
        for (id, slots) in by_skill
            .iter()
            .filter(|_| !index.gate.minimum_release_age().is_zero())
        {
            if let Some((_, skill)) = slots
                .iter()
                .find_map(|slot| slot.wanted.filter(|_| slot.obstacle().is_none()))
                && let Some(version) = skill.version.as_ref().filter(|_| skill.is_from_registry())
                && (slots.iter().filter_map(|slot| slot.proven()))
                    .all(|entry| entry.skill.tree != skill.tree)
            {
                wanted.push((id.package()?, version.clone()));
            }
        }
        (index.releases(&wanted)?.iter())
            .try_for_each(|listed| index.gate.check_age(&listed.listing.name, listed.hints()))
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
        let mut earlier = slots.iter().filter_map(|slot| Some(slot.current()?.1));
        let before = earlier.find(|before| !before.is_same_content(skill));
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
        Ok(Outcome {
            skill: Described::of(id, skill).unless_verified(is_verified),
            action,
            paths: shown
                .map(|slot| self.project.show(self.sources.context, &slot.path()))
                .collect(),
            from: before.map(|before| before.revisions_to(skill).0),
            capabilities: staged
                .or_else(pulled)
                .map(|files| {
                    self.capabilities(id, skill, &files)
                        .map_err(|error| error.about(format!("`{id}`")))
                })
                .transpose()?,
            revision: before
                .map_or_else(|| skill.revision(), |before| before.revisions_to(skill).1),
            notice: Notice::Listed,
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

    /// Narrows a changed skill's capabilities to those that it adds, and decides which need consent.
    fn compare(&self, outcomes: &mut [Outcome], slots: &BySkill, has_installs: bool) {
        let is_moved = |id: &SkillId| {
            let (old, new) = (self.previous.skills.get(id), self.lock.skills.get(id));
            old.zip(new).is_some_and(|(old, new)| old.tree != new.tree)
        };
        let has_update = self.lock.skills.keys().any(is_moved);
        let mut changed = Vec::new();
        for (outcome, (id, slots)) in outcomes.iter_mut().zip(slots) {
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
                None if locked.is_none()
                    && has_update
                    && !self.project.manifest.dependencies.contains_key(*id) =>
                {
                    outcome.notice = Notice::NeedsConsent;
                }
                None => {}
            }
        }
        // If the old versions cannot be had, everything counts as added.
        let old = Vec::from_iter(changed.iter().map(|(_, old)| *old));
        let mut old = self.sources.files_of(&old).unwrap_or_default().into_iter();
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

/// The skills that the user is to be asked about.
pub fn in_question<'o>(ui: &Ui, outcomes: &'o [Outcome]) -> Vec<&'o Outcome> {
    let least = if ui.is_interactive() {
        Notice::Asked
    } else {
        Notice::NeedsConsent
    };
    outcomes
        .iter()
        .filter(|outcome| outcome.notice >= least)
        .collect()
}

pub fn ask_consent(ui: &Ui, outcomes: &[&Outcome]) -> Result<()> {
    if outcomes.is_empty() {
        return Ok(());
    }
    let names = outcomes
        .iter()
        .map(|outcome| format!("`{}`", outcome.skill.name));
    ui.consent(&format!(
        "this update adds to what {} can do",
        words::list(names, 10)
    ))
}
