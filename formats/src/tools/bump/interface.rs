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
        let declared = Declared::by(&skill);
        let (mut permissions, mut fields) = (BTreeSet::new(), BTreeMap::new());
        let phrase = |what: &str, name: &str| format!("the {what} `{name}`");
        let effects = declared.side_effects.iter();
        permissions.extend(effects.map(|effect| phrase("side effect", effect)));
        permissions.extend(declared.hosts.iter().map(|host| phrase("host", host)));
        for found in mechanisms(&skill, files) {
            permissions.insert(match found.kind {
                Capability::PreApprovedTools => phrase("pre-approved tool", &found.detail),
                // Mostly code samples, which only Clacky acts on.
                Capability::RubyTemplates | Capability::SecretVariables => continue,
                kind => kind.label().to_owned(),
            });
        }
        if let Some((_, card)) = &skill.card {
            permissions.extend(card.env.iter().map(|name| phrase("variable", name)));
            for input in &card.inputs {
                let field = (input.kind, input.must_be_given());
                fields.insert(phrase("input", &input.name), field);
            }
            for output in &card.outputs {
                fields.insert(phrase("output", &output.name), (output.kind, false));
            }
        }
        Ok(Self {
            folder: skill.folder().ok(),
            permissions,
            fields,
        })
    }

    /// Whether `permission` is one of these, or narrows one as `Bash(git *)` does `Bash`.
    fn permits(&self, permission: &str) -> bool {
        let has_whole = |(tool, _)| self.permissions.contains(&format!("{tool}`"));
        self.permissions.contains(permission) || permission.split_once('(').is_some_and(has_whole)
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
        let (mut major, mut minor) = (Vec::new(), Vec::new());
        let wider = new.permissions.iter().filter(|one| !old.permits(one));
        major.extend(wider.map(|permission| format!("it adds {permission}")));
        let removed = old.fields.keys().filter(|f| !new.fields.contains_key(*f));
        major.extend(removed.map(|field| format!("it removes {field}")));
        if let (Some(old), Some(new)) = (&old.folder, &new.folder)
            && old != new
        {
            let reason = format!("it changes its name, and so its folder, from `{old}` to `{new}`");
            major.push(reason);
        }
        for (field, (kind, is_required)) in &new.fields {
            match old.fields.get(field) {
                Some((old_kind, _)) if old_kind != kind => {
                    major.push(format!("it changes {field} from {old_kind} to {kind}"));
                }
                None | Some((_, false)) if *is_required => {
                    major.push(format!("it now requires {field}"));
                }
                None => minor.push(format!("it adds {field}")),
                Some(_) => {}
            }
        }
        let (level, reasons) = match (major.is_empty(), minor.is_empty()) {
            (false, _) => (Level::Major, major),
            (true, false) => (Level::Minor, minor),
            (true, true) => (Level::Patch, Vec::new()),
        };
        Self { level, reasons }
    }
}
