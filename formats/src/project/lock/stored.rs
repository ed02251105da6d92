//! The lock as it is written.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use toml_edit::Item;

use super::FILE;
use crate::package::{Dependency, Source};
use crate::project::{Delivery, Lock, LockedRelease, LockedSkill, Origin};
use crate::{
    Digest, Error, FolderName, Reason, Result, SkillId, TreeDigest, Version, check_version, text,
};

/// Version 2 adds `from` and `followed`. A lock without them stays at 1, for teammates who have not upgraded.
const FORMAT: u32 = 2;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Stored<Skills, Namespaces> {
    version: i64,
    #[serde(default)]
    skills: Skills,
    #[serde(default)]
    namespaces: Namespaces,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    followed: BTreeMap<SkillId, bool>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StoredSkill {
    version: Option<Version>,
    source: StoredSource,
    commit: Option<String>,
    folder: FolderName,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    renamed: bool,
    tree: TreeDigest,
    blob: Option<Digest>,
    signer: Option<String>,
    #[serde(default, skip_serializing_if = "Delivery::is_plain")]
    delivery: Delivery,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    dependencies: BTreeMap<SkillId, Dependency>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    from: Option<SkillId>,
}

#[derive(Serialize, Deserialize)]
#[serde(
    rename_all = "lowercase",
    expecting = "`registry`, `local` or a dependency's table"
)]
enum StoredSource {
    Registry,
    Local,
    #[serde(untagged)]
    Tree(Box<Dependency>),
}

impl From<LockedSkill> for StoredSkill {
    fn from(skill: LockedSkill) -> Self {
        Self {
            version: skill.version().cloned(),
            commit: skill.commit().map(str::to_owned),
            blob: skill.release().map(|release| release.blob),
            signer: skill.signer().map(str::to_owned),
            delivery: skill.delivery(),
            source: match skill.origin {
                Origin::Registry(_) => StoredSource::Registry,
                Origin::Local(_) => StoredSource::Local,
                Origin::Signed(source, _) | Origin::Unsigned { source, .. } => {
                    StoredSource::Tree(Box::new(source.into()))
                }
            },
            folder: skill.folder,
            renamed: skill.renamed,
            tree: skill.tree,
            dependencies: skill.dependencies,
            from: None,
        }
    }
}

impl TryFrom<StoredSkill> for LockedSkill {
    type Error = Error;

    fn try_from(stored: StoredSkill) -> Result<Self> {
        let impossible = || {
            Reason::LockMismatch.error(
                format!("its source, version, archive and signer in `{FILE}` do not go together"),
                "The lock was altered. Restore it from version control.",
            )
        };
        let StoredSkill {
            version,
            commit,
            delivery,
            ..
        } = stored;
        let release = match (version.clone(), stored.blob, stored.signer) {
            (Some(version), Some(blob), Some(signer)) if commit.is_none() => Some(LockedRelease {
                version,
                blob,
                signer,
                delivery,
            }),
            (_, None, None) if delivery.is_plain() => None,
            _ => return Err(impossible()),
        };
        let origin = match stored.source {
            StoredSource::Registry => Origin::Registry(release.ok_or_else(impossible)?),
            StoredSource::Local => Origin::Local(release.ok_or_else(impossible)?),
            StoredSource::Tree(dependency) => match (dependency.source, release) {
                (Source::Tree(source), Some(release)) => Origin::Signed(source, release),
                (Source::Tree(source), None) => Origin::Unsigned {
                    source,
                    version,
                    commit,
                },
                (Source::Registry(_), _) => return Err(impossible()),
            },
        };
        Ok(Self {
            origin,
            folder: stored.folder,
            renamed: stored.renamed,
            tree: stored.tree,
            dependencies: stored.dependencies,
        })
    }
}

impl Lock {
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let text = text::decode(bytes, FILE)?;
        let stored: Result<Stored<BTreeMap<SkillId, StoredSkill>, _>> =
            text::parse_toml(text, FILE);
        let version = match &stored {
            Ok(stored) => Some(stored.version),
            Err(_) => text
                .parse::<toml::Table>()
                .ok()
                .and_then(|t| t.get("version")?.as_integer()),
        };
        if let Some(version) = version {
            check_version(format!("`{FILE}`"), version, 1..=FORMAT)?;
        }
        let stored = stored.map_err(|error| match error.reason {
            Reason::MergeConflict => error,
            _ => error.suggest(
                "Restore it from version control, or delete it to resolve every skill again.",
            ),
        })?;
        let read = |(id, skill): (SkillId, StoredSkill)| match skill.try_into() {
            Ok(skill) => Ok((id, skill)),
            Err(error) => Err(Error::about(error, format!("`{id}`"))),
        };
        let followed = (stored.skills.iter())
            .filter_map(|(id, skill)| Some((id.clone(), skill.from.clone()?)));
        Ok(Self {
            followed: followed.collect(),
            skills: stored.skills.into_iter().map(read).collect::<Result<_>>()?,
            namespaces: stored.namespaces,
            idle: stored.followed.into_keys().collect(),
        })
    }

    pub fn to_text(&self) -> String {
        let stored = |(id, skill): (&SkillId, &LockedSkill)| {
            let from = self.followed.get(id).cloned();
            (
                id.clone(),
                StoredSkill {
                    from,
                    ..skill.clone().into()
                },
            )
        };
        let stored = Stored {
            version: if self.followed.is_empty() && self.idle.is_empty() {
                1
            } else {
                FORMAT.into()
            },
            skills: BTreeMap::from_iter(self.skills.iter().map(stored)),
            namespaces: &self.namespaces,
            followed: self.idle.iter().map(|key| (key.clone(), true)).collect(),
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
