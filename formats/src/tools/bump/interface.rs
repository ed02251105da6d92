//! What callers and reviewers rely on, and how it differs between two releases.

use std::collections::{BTreeMap, BTreeSet};

use super::Level;
use crate::package::capabilities::{Capability, mechanisms};
use crate::package::card::Type;
use crate::package::{Skill, SkillFiles};
use crate::project::policy::Declared;
use crate::{FolderName, Result};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Interface {
    /// What agents and other skills call it.
    folder: Option<FolderName>,
    /// Each as a phrase, such as "the host `api.example.org`".
    permissions: BTreeSet<String>,
    /// By a phrase such as "the input `text`": its type, and whether a caller must give it.
    fields: BTreeMap<String, (Type, bool)>,
}

impl Interface {
    pub fn of(files: &SkillFiles) -> Result<Self> {
        let skill = Skill::load(files)?;
        let card = || skill.card.iter().map(|(_, card)| card);
        let declared = Declared::by(&skill);
        let effects = declared
            .side_effects
            .iter()
            .map(|effect| format!("the side effect `{effect}`"));
        let hosts = declared
            .hosts
            .iter()
            .map(|host| format!("the host `{host}`"));
        let variables = card()
            .flat_map(|card| &card.env)
            .map(|name| format!("the variable `{name}`"));
        let granted = mechanisms(&skill, files)
            .into_iter()
            .filter_map(|found| match found.kind {
                Capability::PreApprovedTools => {
                    Some(format!("the pre-approved tool `{}`", found.detail))
                }
                // Mostly code samples, which only Clacky acts on.
                Capability::RubyTemplates | Capability::SecretVariables => None,
                kind => Some(kind.label().to_owned()),
            });
        let inputs = card().flat_map(|card| &card.inputs).map(|input| {
            (
                format!("the input `{}`", input.name),
                (input.kind, input.required && input.default.is_none()),
            )
        });
        let outputs = card().flat_map(|card| &card.outputs).map(|output| {
            (
                format!("the output `{}`", output.name),
                (output.kind, false),
            )
        });
        Ok(Self {
            folder: skill.folder().ok(),
            permissions: effects
                .chain(hosts)
                .chain(variables)
                .chain(granted)
                .collect(),
            fields: inputs.chain(outputs).collect(),
        })
    }

    /// Whether `permission` is one of these, or narrows one as `Bash(git *)` does `Bash`.
    fn permits(&self, permission: &str) -> bool {
        let whole_tool = permission
            .split_once('(')
            .map(|(tool, _)| format!("{tool}`"));
        self.permissions.contains(permission)
            || whole_tool.is_some_and(|tool| self.permissions.contains(&tool))
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InterfaceChange {
    pub level: Level,
    /// Why it is that level; empty for a patch.
    pub reasons: Vec<String>,
}

impl InterfaceChange {
    pub fn between(old: &Interface, new: &Interface) -> Self {
        let wider = new
            .permissions
            .iter()
            .filter(|permission| !old.permits(permission));
        let removed = old
            .fields
            .keys()
            .filter(|field| !new.fields.contains_key(*field));
        let mut found =
            Vec::from_iter(wider.map(|permission| (Level::Major, format!("it adds {permission}"))));
        found.extend(removed.map(|field| (Level::Major, format!("it removes {field}"))));
        if let Some((old, new)) =
            (old.folder.as_ref().zip(new.folder.as_ref())).filter(|(old, new)| old != new)
        {
            found.push((
                Level::Major,
                format!("it changes its name, and so its folder, from `{old}` to `{new}`"),
            ));
        }
        for (field, (kind, is_required)) in &new.fields {
            found.push(match old.fields.get(field) {
                Some((old_kind, _)) if old_kind != kind => (
                    Level::Major,
                    format!(
                        "it changes {field} from {} to {}",
                        old_kind.name(),
                        kind.name()
                    ),
                ),
                None | Some((_, false)) if *is_required => {
                    (Level::Major, format!("it now requires {field}"))
                }
                None => (Level::Minor, format!("it adds {field}")),
                Some(_) => continue,
            });
        }
        let level = found
            .iter()
            .map(|(level, _)| *level)
            .max()
            .unwrap_or(Level::Patch);
        let deciding = found.into_iter().filter(|(found, _)| *found == level);
        Self {
            level,
            reasons: deciding.map(|(_, reason)| reason).collect(),
        }
    }
}
