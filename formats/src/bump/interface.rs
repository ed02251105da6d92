//! What callers and reviewers rely on, and how it differs between two releases.

use std::collections::BTreeSet;

use super::Level;
use crate::Result;
use crate::capabilities::{Kind, mechanisms};
use crate::files::SkillFiles;
use crate::policy::Declared;
use crate::skill::Skill;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Interface {
    /// Each as a phrase, such as "the host `api.example.org`".
    permissions: BTreeSet<String>,
}

impl Interface {
    pub fn of(files: &SkillFiles) -> Result<Self> {
        let skill = Skill::load(files)?;
        let declared = Declared::by(&skill);
        let effects = declared
            .side_effects
            .iter()
            .map(|effect| format!("the side effect `{effect}`"));
        let hosts = declared
            .hosts
            .iter()
            .map(|host| format!("the host `{host}`"));
        let granted = mechanisms(&skill, files)
            .into_iter()
            .filter_map(|found| match found.kind {
                Kind::PreApprovedTools => Some(format!("the pre-approved tool `{}`", found.detail)),
                // Mostly code samples, which only Clacky acts on.
                Kind::RubyTemplates | Kind::SecretVariables => None,
                kind => Some(kind.label().to_owned()),
            });
        Ok(Self {
            permissions: effects.chain(hosts).chain(granted).collect(),
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    pub level: Level,
    /// Why it is that level; empty for a patch.
    pub reasons: Vec<String>,
}

impl Change {
    pub fn between(old: &Interface, new: &Interface) -> Self {
        let wider = new.permissions.difference(&old.permissions);
        let reasons: Vec<String> = wider
            .map(|permission| format!("it adds {permission}"))
            .collect();
        let level = if reasons.is_empty() {
            Level::Patch
        } else {
            Level::Major
        };
        Self { level, reasons }
    }
}
