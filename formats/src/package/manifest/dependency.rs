//! Where a dependency comes from, as the manifest and the lock write it.

use std::collections::BTreeSet;
use std::fmt;

use serde::de::{self, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::SkillId;
use crate::package::{
    Address, ArchiveSource, FolderSource, GitRef, GitSource, SiteSource, Source, TreeSource,
};
use crate::{FolderName, Range, Remote, path};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Dependency {
    pub source: Source,
    /// `as`: the folder to install into, in place of the skill's own name.
    pub rename: Option<FolderName>,
    /// The only agents and folders that get it. If empty, all do.
    pub places: Places,
    /// It stands for every skill of a repository.
    pub follows: Option<Follows>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Places {
    pub agents: Vec<String>,
    pub dirs: Vec<String>,
}

impl Places {
    pub fn is_empty(&self) -> bool {
        self.agents.is_empty() && self.dirs.is_empty()
    }

    /// Adds those of `other` that it lacks.
    pub fn extend(&mut self, other: Self) {
        for (list, more) in [
            (&mut self.agents, other.agents),
            (&mut self.dirs, other.dirs),
        ] {
            for item in more {
                if !list.contains(&item) {
                    list.push(item);
                }
            }
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Follows {
    pub skills: Wildcard,
    pub exclude: BTreeSet<SkillId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Wildcard {
    #[serde(rename = "*")]
    Listed,
    /// Also the skills inside other skills.
    #[serde(rename = "**")]
    Nested,
}

impl Wildcard {
    pub fn parse(text: &str) -> Option<Self> {
        match text {
            "*" => Some(Self::Listed),
            "**" => Some(Self::Nested),
            _ => None,
        }
    }
}

impl Dependency {
    pub fn excludes(&self, id: &SkillId) -> bool {
        self.follows
            .as_ref()
            .is_some_and(|follows| follows.exclude.contains(id))
    }
}

impl<S: Into<Source>> From<S> for Dependency {
    fn from(source: S) -> Self {
        Self {
            source: source.into(),
            rename: None,
            places: Places::default(),
            follows: None,
        }
    }
}

/// The table form, in which every key is optional.
#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Table {
    #[serde(skip_serializing_if = "Option::is_none")]
    git: Option<Remote>,
    #[serde(skip_serializing_if = "Option::is_none")]
    archive: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    site: Option<Remote>,
    #[serde(skip_serializing_if = "Option::is_none")]
    path: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    skill: Option<String>,
    #[serde(rename = "ref", alias = "tag", alias = "branch", alias = "rev")]
    #[serde(skip_serializing_if = "Option::is_none")]
    reference: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    version: Option<Range>,
    #[serde(rename = "as")]
    #[serde(skip_serializing_if = "Option::is_none")]
    rename: Option<FolderName>,
    #[serde(skip_serializing_if = "Option::is_none")]
    skills: Option<Wildcard>,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    exclude: BTreeSet<SkillId>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    agents: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    dirs: Vec<String>,
}

impl Table {
    fn into_dependency(mut self) -> Result<Dependency, String> {
        let inner_path = |path: Option<String>| {
            let path = path.unwrap_or_default().replace('\\', "/");
            path::resolve("", &path).ok_or(format!("the path `{path}` leaves its source"))
        };
        let source = if let Some(url) = self.git.take() {
            let reference = match self.reference.take() {
                Some(name) => GitRef::Named(name),
                None => self.version.take().map_or(GitRef::Head, GitRef::Tags),
            };
            let path = inner_path(self.path.take())?;
            TreeSource::Git(GitSource {
                url,
                path,
                reference,
            })
            .into()
        } else if let Some(address) = self.archive.take() {
            let address = match address.contains("://") {
                true => Address::Url(address.parse().map_err(|e: crate::Error| e.message)?),
                false => Address::File(address),
            };
            let path = inner_path(self.path.take())?;
            TreeSource::Archive(ArchiveSource { address, path }).into()
        } else if let Some(url) = self.site.take() {
            let skill = self.skill.take().ok_or("`site` needs `skill`")?;
            TreeSource::Site(SiteSource { url, skill }).into()
        } else if let Some(path) = self.path.take() {
            let (path, published) = (path.replace('\\', "/"), self.version.take());
            TreeSource::Folder(FolderSource { path, published }).into()
        } else {
            let needed = "a dependency needs `version`, `git`, `path`, `archive` or `site`";
            Source::Registry(self.version.take().ok_or(needed)?)
        };
        let unused = [
            ("archive", self.archive.is_some()),
            ("site", self.site.is_some()),
            ("path", self.path.is_some()),
            ("skill", self.skill.is_some()),
            ("ref", self.reference.is_some()),
            ("version", self.version.is_some()),
            ("skills", self.skills.is_some() && source.git().is_none()),
            ("as", self.skills.is_some() && self.rename.is_some()),
            ("exclude", self.skills.is_none() && !self.exclude.is_empty()),
        ];
        match unused.iter().find(|(_, is_set)| *is_set) {
            Some((key, _)) => Err(format!(
                "`{key}` does not go with this dependency's other keys"
            )),
            None => Ok(Dependency {
                source,
                rename: self.rename,
                places: Places {
                    agents: self.agents,
                    dirs: self.dirs,
                },
                follows: self.skills.map(|skills| Follows {
                    skills,
                    exclude: self.exclude,
                }),
            }),
        }
    }
}

impl Serialize for Dependency {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut table = Table {
            rename: self.rename.clone(),
            agents: self.places.agents.clone(),
            dirs: self.places.dirs.clone(),
            ..Table::default()
        };
        if let Some(follows) = self.follows.clone() {
            (table.skills, table.exclude) = (Some(follows.skills), follows.exclude);
        }
        let unless_root = |path: String| Some(path).filter(|path| !path.is_empty());
        match self.source.clone() {
            Source::Registry(range) if self.rename.is_none() && self.places.is_empty() => {
                return range.serialize(serializer);
            }
            Source::Registry(range) => table.version = Some(range),
            Source::Tree(TreeSource::Git(GitSource {
                url,
                path,
                reference,
            })) => {
                (table.git, table.path) = (Some(url), unless_root(path));
                match reference {
                    GitRef::Head => {}
                    GitRef::Named(name) => table.reference = Some(name),
                    GitRef::Tags(range) => table.version = Some(range),
                }
            }
            Source::Tree(TreeSource::Folder(FolderSource { path, published })) => {
                (table.path, table.version) = (Some(path), published)
            }
            Source::Tree(TreeSource::Archive(ArchiveSource { address, path })) => {
                (table.archive, table.path) = (Some(address.to_string()), unless_root(path));
            }
            Source::Tree(TreeSource::Site(SiteSource { url, skill })) => {
                (table.site, table.skill) = (Some(url), Some(skill))
            }
        }
        table.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Dependency {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(DependencyVisitor)
    }
}

struct DependencyVisitor;

impl<'de> Visitor<'de> for DependencyVisitor {
    type Value = Dependency;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a quoted range such as \"^1\", or a table such as { git = \"…\" }")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Dependency, E> {
        if text.contains('/') {
            return Err(E::custom(
                "write a git or path source as { git = \"…\" } or { path = \"…\" }",
            ));
        }
        Ok(Source::Registry(text.parse().map_err(E::custom)?).into())
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Dependency, A::Error> {
        let table = Table::deserialize(de::value::MapAccessDeserializer::new(map))?;
        table.into_dependency().map_err(de::Error::custom)
    }
}
