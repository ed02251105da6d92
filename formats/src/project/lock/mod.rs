//! `skillpkg.lock`: exactly what a project installs. It is sorted and has no times or machine paths.

use std::collections::BTreeMap;
use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::package::{Dependency, GitSource, TreeSource};
use crate::{Digest, FolderName, Namespace, SkillId, TreeDigest, Version};

mod stored;

pub use crate::package::manifest::LOCK_FILE as FILE;

/// A locked skill with its key.
pub type Named<'a> = (&'a SkillId, &'a LockedSkill);

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Lock {
    pub skills: BTreeMap<SkillId, LockedSkill>,
    pub namespaces: BTreeMap<Namespace, Pin>,
    /// The skills that a followed repository brought, each with that entry's key in the manifest.
    pub followed: BTreeMap<SkillId, SkillId>,
    /// The followed repositories that brought none, so that they are not taken for new entries.
    pub idle: BTreeSet<SkillId>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "stored::StoredSkill", into = "stored::StoredSkill")]
pub struct LockedSkill {
    pub origin: Origin,
    pub folder: FolderName,
    /// The folder is the manifest's `as`, not the skill's own name.
    pub renamed: bool,
    pub tree: TreeDigest,
    pub dependencies: BTreeMap<SkillId, Dependency>,
}

/// Where a locked skill comes from, with what pins it there.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Origin {
    /// No URL is kept: any registry that serves the pinned chain and digest will do.
    Registry(LockedRelease),
    /// The registry embedded in its publisher's home.
    Local(LockedRelease),
    /// An archive with its `.sig` beside it.
    Signed(TreeSource, LockedRelease),
    Unsigned {
        source: TreeSource,
        version: Option<Version>,
        commit: Option<String>,
    },
}

/// What the lock claims of a signed release. It is a claim until the signature has been checked.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LockedRelease {
    pub version: Version,
    /// The archive's digest.
    pub blob: Digest,
    /// The fingerprint of the key that signed it.
    pub signer: String,
    pub delivery: Delivery,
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

impl Lock {
    /// The key of the manifest's entry that would ask for this skill.
    pub fn entry_of<'l>(&'l self, id: &'l SkillId) -> &'l SkillId {
        self.followed.get(id).unwrap_or(id)
    }

    /// The skills that this entry of the manifest asks for.
    pub fn skills_of<'l>(&'l self, entry: &'l SkillId) -> impl Iterator<Item = &'l SkillId> {
        let members = self.followed.iter().filter(move |(_, of)| *of == entry);
        let own = Some(entry)
            .filter(|id| self.skills.contains_key(*id) && !self.followed.contains_key(*id));
        members.map(|(id, _)| id).chain(own)
    }

    /// The id of the owner chain that a signed skill is pinned to.
    pub fn chain_of(&self, id: &SkillId, skill: &LockedSkill) -> Option<Digest> {
        let name = id.package().ok().filter(|_| skill.release().is_some())?;
        Some(self.namespaces.get(&name.namespace())?.chain)
    }
}

impl LockedSkill {
    /// `None` for an unsigned skill.
    pub fn release(&self) -> Option<&LockedRelease> {
        match &self.origin {
            Origin::Registry(release) | Origin::Local(release) | Origin::Signed(_, release) => {
                Some(release)
            }
            Origin::Unsigned { .. } => None,
        }
    }

    /// `None` for a registry's release.
    pub fn source(&self) -> Option<&TreeSource> {
        match &self.origin {
            Origin::Registry(_) | Origin::Local(_) => None,
            Origin::Signed(source, _) | Origin::Unsigned { source, .. } => Some(source),
        }
    }

    pub fn git(&self) -> Option<&GitSource> {
        self.source()?.git()
    }

    pub fn is_from_registry(&self) -> bool {
        self.source().is_none()
    }

    /// Its version, if it is a registry's release.
    pub fn registry_version(&self) -> Option<&Version> {
        self.version().filter(|_| self.is_from_registry())
    }

    pub fn version(&self) -> Option<&Version> {
        match &self.origin {
            Origin::Unsigned { version, .. } => version.as_ref(),
            _ => Some(&self.release()?.version),
        }
    }

    pub fn commit(&self) -> Option<&str> {
        let Origin::Unsigned { commit, .. } = &self.origin else {
            return None;
        };
        commit.as_deref()
    }

    pub fn signer(&self) -> Option<&str> {
        Some(&self.release()?.signer)
    }

    pub fn delivery(&self) -> Delivery {
        self.release()
            .map_or(Delivery::Plain, |release| release.delivery)
    }

    /// Whether both install the same files.
    pub fn is_same_content(&self, other: &Self) -> bool {
        (self.tree, self.delivery()) == (other.tree, other.delivery())
    }

    /// Both revisions, told apart by more than the version where that stays the same.
    pub fn revisions_to(&self, other: &Self) -> (String, String) {
        let is_ambiguous = self.version().is_some()
            && self.version() == other.version()
            && (self.tree, self.commit()) != (other.tree, other.commit());
        let describe = |skill: &Self| match is_ambiguous {
            true => format!("{} at {}", skill.revision(), skill.short_id()),
            false => skill.revision(),
        };
        (describe(self), describe(other))
    }

    /// The version, else the start of the commit, else the start of the tree digest.
    pub fn revision(&self) -> String {
        self.version()
            .map_or_else(|| self.short_id(), Version::to_string)
    }

    fn short_id(&self) -> String {
        self.commit()
            .unwrap_or(&self.tree.hex())
            .chars()
            .take(8)
            .collect()
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Registry(_) => f.write_str("registry"),
            Self::Local(_) => f.write_str("local"),
            Self::Signed(source, _) | Self::Unsigned { source, .. } => source.fmt(f),
        }
    }
}
