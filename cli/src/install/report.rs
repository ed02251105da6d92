//! What an install tells the user.

use std::collections::BTreeSet;

use serde::Serialize;
use serde_json::json;
use skillpkg_formats::package::Capabilities;
use skillpkg_formats::package::capabilities::Capability;
use skillpkg_formats::project::{Delivery, Lock, LockedSkill};
use skillpkg_formats::{Digest, Error, Reason, SkillId, TreeDigest, Version};

use super::slot::{Action, Slot};
use super::{Intent, Kind, words};
use crate::project::Project;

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
            version: skill.version().cloned(),
            source: skill.origin.to_string(),
            commit: skill.commit().map(str::to_owned),
            tree: skill.tree,
            digest: skill.release().map(|release| release.blob),
            signer: skill.signer().map(str::to_owned),
            delivery: skill.delivery(),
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
    /// The skills folders that were changed.
    #[serde(skip)]
    pub roots: BTreeSet<String>,
    /// Those that it left, while it stays in others.
    #[serde(skip)]
    pub left: BTreeSet<String>,
    /// The kinds of capability that only an agent which does not get it would act on.
    #[serde(skip)]
    pub unused: Vec<Capability>,
    /// What its description adds to each conversation, if it is new.
    #[serde(skip)]
    pub tokens: usize,
    /// The id and subject of each upstream commit that changed it, if they were asked for and can be had.
    #[serde(skip)]
    pub commits: Option<Vec<(String, String)>>,
    /// Only its version, commit or place changes.
    #[serde(skip)]
    pub has_same_files: bool,
    /// The lock had it before this command.
    #[serde(skip)]
    pub was_locked: bool,
    /// A followed repository has gained it.
    #[serde(skip)]
    pub has_arrived: bool,
}

impl Outcome {
    pub(super) fn new(skill: Described, action: Verb) -> Self {
        Self {
            skill,
            action,
            paths: Vec::new(),
            from: None,
            capabilities: None,
            revision: String::new(),
            notice: Notice::Listed,
            roots: BTreeSet::new(),
            left: BTreeSet::new(),
            unused: Vec::new(),
            tokens: 0,
            commits: None,
            has_same_files: false,
            was_locked: false,
            has_arrived: false,
        }
    }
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

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub dry_run: bool,
    pub skills: Vec<Outcome>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub backups: Option<Vec<String>>,
    /// The lock that now holds.
    #[serde(skip)]
    pub lock: Lock,
    /// Which of the manifest and the lock were written.
    #[serde(skip)]
    pub saved: Vec<String>,
    /// The user saw the changes when they were asked for consent.
    #[serde(skip)]
    pub was_shown: bool,
    #[serde(skip)]
    pub elapsed: String,
    #[serde(skip)]
    pub notes: Vec<String>,
    #[serde(skip)]
    pub warnings: Vec<String>,
    /// Each held up only its own skill.
    #[serde(skip)]
    pub failures: Vec<Error>,
}

impl Report {
    /// Has `--json` show beside `error` that every planned change was skipped.
    pub(super) fn abandon(&mut self, error: Error) -> Error {
        for outcome in (self.skills.iter_mut()).filter(|outcome| outcome.action != Verb::Unchanged)
        {
            outcome.action = Verb::Skipped;
        }
        error.with_details(json!({ "dryRun": false, "skills": self.skills }))
    }

    /// Corrects the planned outcomes by what became of their slots.
    pub(super) fn add_results(&mut self, project: &Project, slots: &[Slot]) {
        for slot in slots {
            let Ok(at) =
                (self.skills).binary_search_by(|outcome| outcome.skill.name.cmp(slot.id()))
            else {
                continue;
            };
            if slot.obstacle().is_some() {
                self.skills[at].action = Verb::Skipped;
            } else if slot.swaps()
                && slot.wanted.is_none()
                && self.skills[at].action != Verb::Removed
            {
                self.skills[at]
                    .left
                    .extend(slot.found.as_ref().map(|_| project.show(&slot.root)));
            } else if slot.swaps() {
                self.skills[at].roots.insert(project.show(&slot.root));
            }
        }
    }

    /// What is blocked is a failure. Edits that stay are a warning, except under `--locked`, which promises the locked bytes.
    pub(super) fn add_problems(
        &mut self,
        project: &Project,
        slots: &[Slot],
        held_back: &BTreeSet<SkillId>,
        intent: &Intent,
    ) {
        (self.failures).extend(slots.iter().filter_map(Slot::obstacle).cloned());
        for slot in slots.iter().filter(|slot| !held_back.contains(slot.id())) {
            match &slot.action {
                Action::Leave(why) => self.warnings.push(format!("{why}, so it was left alone")),
                Action::Keep(edits) if let Some(error) = slot.conflict_markers(project, edits) => {
                    self.failures.push(error)
                }
                Action::Keep(edits) | Action::SwapMerged(edits) if !edits.is_empty() => {
                    let (id, path, edits) = (
                        slot.id(),
                        project.show(&slot.path()),
                        words::list(edits, 20),
                    );
                    let message =
                        format!("`{id}` has local edits in `{path}`, which were kept: {edits}");
                    if intent.kind == Kind::Locked && !intent.options.merge {
                        let remedy = "Pass `--force` to back them up and restore the locked files, or `--merge` to accept them.";
                        self.failures
                            .push(Reason::LocalEdits.error(message, remedy));
                    } else {
                        self.warnings.push(message);
                    }
                }
                _ => {}
            }
        }
    }
}
