//! What a skill can do, computed from its files rather than taken from its author's word.
//!
//! This is a review aid: prose alone can ask an agent to run any command.

mod bounds;
mod hosts;
mod mechanisms;
mod scripts;
mod side_files;
mod tokens;

use std::collections::{BTreeMap, BTreeSet};

pub use mechanisms::{Mechanism, Place, mechanisms};
pub use scripts::Language;
use serde::{Deserialize, Serialize};
pub use tokens::TokenCost;

use super::card::Execution;
use super::{Skill, SkillFiles};
use crate::Result;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Capability {
    Scripts,
    InlineCommands,
    Hooks,
    PreApprovedTools,
    PluginParts,
    McpServers,
    Installers,
    ToolDispatch,
    RubyTemplates,
    SecretVariables,
    RequestedVariables,
    Hosts,
    /// A kind that a newer skillpkg has signed for a licensed release.
    #[serde(other)]
    Unknown,
}

impl Capability {
    /// The id of the only agent that acts on it.
    pub fn agent(self) -> Option<&'static str> {
        match self {
            Self::Installers | Self::ToolDispatch => Some("openclaw"),
            Self::RubyTemplates | Self::SecretVariables => Some("clacky"),
            _ => None,
        }
    }

    pub fn label(self) -> &'static str {
        match self {
            Self::Scripts => "scripts",
            Self::InlineCommands => "inline commands",
            Self::Hooks => "hooks",
            Self::PreApprovedTools => "pre-approved tools",
            Self::PluginParts => "Claude plugin parts",
            Self::McpServers => "MCP servers",
            Self::Installers => "OpenClaw installers",
            Self::ToolDispatch => "OpenClaw tool dispatch",
            Self::RubyTemplates => "Ruby that Clacky evaluates",
            Self::SecretVariables => "secrets that Clacky expands",
            Self::RequestedVariables => "variables that it asks for",
            Self::Hosts => "hosts",
            Self::Unknown => "what only a newer skillpkg can name",
        }
    }
}

/// No kind has an empty set.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Capabilities(BTreeMap<Capability, BTreeSet<String>>);

impl Capabilities {
    pub fn of(files: &SkillFiles) -> Result<Self> {
        Self::of_loaded(&Skill::load(files)?, files)
    }

    pub fn of_loaded(skill: &Skill, files: &SkillFiles) -> Result<Self> {
        let mut found = Self::default();
        let (mut hosts, mut overflow) = (BTreeSet::new(), bounds::Overflow::default());
        let mut add_hosts = |more: &mut dyn Iterator<Item = String>| {
            for host in more {
                if !hosts.contains(&host) && overflow.has_room(Capability::Hosts, &host) {
                    hosts.insert(bounds::abridge(&host));
                }
            }
        };
        for Mechanism { kind, detail, .. } in mechanisms(skill, files) {
            add_hosts(&mut hosts::in_code(&detail));
            found.add(kind, [detail]);
        }
        add_hosts(&mut hosts::in_instructions(skill.body()));
        if let Some((file, card)) = &skill.card {
            add_hosts(&mut card.hosts.iter().cloned());
            found.add(Capability::RequestedVariables, card.env.iter().cloned());
            if let Execution::Script(code) = &card.execution {
                add_hosts(&mut hosts::in_code(code));
                found.add(Capability::Scripts, [file.clone()]);
            }
            found.add(Capability::Scripts, card.script_path());
        }
        for file in &files.files {
            if let Some(code) = scripts::read(files, file)? {
                found.add(Capability::Scripts, [file.path.clone()]);
                add_hosts(&mut hosts::in_code(&code));
            }
        }
        found.add(Capability::Hosts, hosts);
        found.add(
            Capability::Hosts,
            overflow.summaries().map(|(_, summary)| summary),
        );
        Ok(found)
    }

    /// Roughly its size in memory.
    pub fn bytes(&self) -> usize {
        self.0.values().flatten().map(|item| item.len() + 48).sum()
    }

    fn add(&mut self, kind: Capability, items: impl IntoIterator<Item = String>) {
        for item in items {
            self.0.entry(kind).or_default().insert(item);
        }
    }

    pub fn kinds(&self) -> impl Iterator<Item = Capability> {
        self.0.keys().copied()
    }

    pub fn items(&self, kind: Capability) -> impl Iterator<Item = &str> {
        self.0.get(&kind).into_iter().flatten().map(String::as_str)
    }

    pub fn added_since(&self, old: &Self) -> Self {
        let mut added = Self::default();
        for (kind, items) in &self.0 {
            let is_new = |item: &&String| old.0.get(kind).is_none_or(|old| !old.contains(*item));
            added.add(*kind, items.iter().filter(is_new).cloned());
        }
        added
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// One line per kind, such as "scripts: a.py, b.sh". Only the list of scripts is abridged.
    pub fn lines(&self) -> Vec<String> {
        let line = |(kind, items): (&Capability, &BTreeSet<String>)| {
            let most = if *kind == Capability::Scripts {
                8
            } else {
                usize::MAX
            };
            let shown: Vec<&str> = items.iter().take(most).map(String::as_str).collect();
            let line = format!(
                "{}: {}",
                kind.label(),
                shown.join(", ").replace('\n', "\\n")
            );
            match items.len() - shown.len() {
                0 => line,
                more => format!("{line} and {more} more"),
            }
        };
        self.0.iter().map(line).collect()
    }
}
