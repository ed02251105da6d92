//! What an author says that a skill does.

use std::collections::BTreeSet;

use serde::Serialize;

use crate::package::Skill;

/// The side effect of a skill that declares none.
pub const UNKNOWN: &str = "unknown";

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Declared {
    /// In lower case. Empty only if the author wrote an empty list.
    pub side_effects: BTreeSet<String>,
    pub hosts: BTreeSet<String>,
}

impl Declared {
    pub fn by(skill: &Skill) -> Self {
        let package = &skill.manifest.package;
        Self::of(package.side_effects.as_deref(), &package.hosts)
    }

    pub fn of(side_effects: Option<&[String]>, hosts: &[String]) -> Self {
        let tidy = |items: &[String]| {
            items
                .iter()
                .map(|item| item.trim().to_lowercase())
                .collect()
        };
        Self {
            side_effects: tidy(side_effects.unwrap_or(&[UNKNOWN.to_owned()])),
            hosts: tidy(hosts),
        }
    }

    /// What rules are matched against: asking for a host is a `network` side effect too.
    pub fn effective(&self) -> BTreeSet<String> {
        let implied = (!self.hosts.is_empty()).then(|| "network".to_owned());
        self.side_effects.iter().cloned().chain(implied).collect()
    }
}
