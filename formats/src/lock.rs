//! `skillpkg.lock`: exactly what a project installs. It is sorted and has no times or machine paths.

use std::collections::BTreeMap;

use serde::de::{self, Deserializer};
use serde::{Deserialize, Serialize, Serializer};
use toml_edit::Item;

use crate::manifest::{Dependency, Source};
use crate::{Digest, Error, FolderName, Namespace, Result, SkillId, TreeDigest, Version, text};

pub const FILE: &str = "skillpkg.lock";
const FORMAT: u32 = 1;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Lock {
    pub skills: BTreeMap<SkillId, LockedSkill>,
    pub namespaces: BTreeMap<Namespace, Pin>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LockedSkill {
    pub version: Option<Version>,
    pub source: LockedSource,
    pub commit: Option<String>,
    pub folder: FolderName,
    /// The folder is the manifest's `as`, not the skill's own name.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub renamed: bool,
    pub tree: TreeDigest,
    /// The archive's digest, for a signed skill.
    pub blob: Option<Digest>,
    /// The fingerprint of the key that signed it.
    pub signer: Option<String>,
    #[serde(default, skip_serializing_if = "Delivery::is_plain")]
    pub delivery: Delivery,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub dependencies: BTreeMap<SkillId, Dependency>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum LockedSource {
    /// No URL is kept: any registry that serves the pinned chain and digest will do.
    Registry,
    /// The registry embedded in its publisher's home.
    Local,
    /// Anything but [`Source::Registry`].
    Direct(Source),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Delivery {
    #[default]
    Plain,
    /// Encrypted, and installed for its owner's eyes only.
    Licensed,
    /// Encrypted, and installed as a stub.
    Sealed,
}

impl Delivery {
    pub fn is_plain(&self) -> bool {
        *self == Self::Plain
    }
}

/// An owner chain's identity and how far it has been seen.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Pin {
    pub chain: Digest,
    pub head: Digest,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Stored<Skills, Namespaces> {
    version: i64,
    #[serde(default)]
    skills: Skills,
    #[serde(default)]
    namespaces: Namespaces,
}

impl Lock {
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let text = text::decode(bytes, FILE)?;
        let stored: Result<Stored<_, _>> = text::parse_toml(text, FILE);
        let version = match &stored {
            Ok(stored) => Some(stored.version),
            Err(_) => text
                .parse::<toml::Table>()
                .ok()
                .and_then(|t| t.get("version")?.as_integer()),
        };
        if let Some(version) = version.filter(|version| *version != i64::from(FORMAT)) {
            return Err(Error::newer_format(format!("`{FILE}`"), version, FORMAT));
        }
        let Stored {
            skills, namespaces, ..
        } = stored.map_err(|error| match &*error.reason {
            "merge_conflict" => error,
            _ => error.suggest(
                "Restore it from version control, or delete it to resolve every skill again.",
            ),
        })?;
        Ok(Self { skills, namespaces })
    }

    /// The id of the owner chain that a signed skill is pinned to.
    pub fn chain_of(&self, id: &SkillId, skill: &LockedSkill) -> Option<Digest> {
        let name = id.package().ok().filter(|_| skill.claims_signature())?;
        Some(self.namespaces.get(&name.namespace())?.chain)
    }

    pub fn to_text(&self) -> String {
        let stored = Stored {
            version: FORMAT.into(),
            skills: &self.skills,
            namespaces: &self.namespaces,
        };
        let mut document = toml_edit::ser::to_document(&stored).expect("a lock is TOML");
        // One section per skill and namespace, so that git merges neighbouring changes.
        for (_, group) in document.iter_mut() {
            if let Ok(mut sections) = group.clone().into_table() {
                sections.set_implicit(true);
                for (_, section) in sections.iter_mut() {
                    *section = std::mem::take(section)
                        .into_table()
                        .map_or_else(|item| item, Item::Table);
                }
                *group = Item::Table(sections);
            }
        }
        format!("# Written by skillpkg. Commit this file, and do not edit it.\n{document}")
    }
}

impl LockedSkill {
    /// Whether both install the same files.
    pub fn is_same_content(&self, other: &Self) -> bool {
        (self.tree, self.delivery) == (other.tree, other.delivery)
    }

    pub fn claims_signature(&self) -> bool {
        self.is_from_registry() || self.signer.is_some() || self.blob.is_some()
    }

    pub fn is_from_registry(&self) -> bool {
        !matches!(self.source, LockedSource::Direct(_))
    }

    /// Both revisions, told apart by more than the version where that stays the same.
    pub fn revisions_to(&self, other: &Self) -> (String, String) {
        let is_ambiguous =
            self.version.is_some() && self.version == other.version && self.tree != other.tree;
        let describe = |skill: &Self| match is_ambiguous {
            true => format!(
                "{} at {}",
                skill.revision(),
                Self {
                    version: None,
                    ..skill.clone()
                }
                .revision()
            ),
            false => skill.revision(),
        };
        (describe(self), describe(other))
    }

    /// The version, else the start of the commit, else the start of the tree digest.
    pub fn revision(&self) -> String {
        match (&self.version, &self.commit) {
            (Some(version), _) => version.to_string(),
            (None, Some(commit)) => commit.chars().take(8).collect(),
            (None, None) => self.tree.hex()[..8].to_owned(),
        }
    }
}

impl std::fmt::Display for LockedSource {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Registry => f.write_str("registry"),
            Self::Local => f.write_str("local"),
            Self::Direct(source) => source.fmt(f),
        }
    }
}

impl Serialize for LockedSource {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Direct(source) => Dependency::from(source.clone()).serialize(serializer),
            _ => serializer.collect_str(self),
        }
    }
}

impl<'de> Deserialize<'de> for LockedSource {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = toml::Value::deserialize(deserializer)?;
        match value.as_str() {
            Some("registry") => Ok(Self::Registry),
            Some("local") => Ok(Self::Local),
            _ => match Dependency::deserialize(value)
                .map_err(de::Error::custom)?
                .source
            {
                Source::Registry { .. } => Err(de::Error::custom("unknown source")),
                source => Ok(Self::Direct(source)),
            },
        }
    }
}
