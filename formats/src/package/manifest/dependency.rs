//! Where a dependency comes from, as the manifest and the lock write it.

use std::fmt;

use serde::de::{self, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::package::{
    Address, ArchiveSource, FolderSource, GitRef, GitSource, SiteSource, Source, TreeSource,
};
use crate::{FolderName, Range, Remote, path};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Dependency {
    pub source: Source,
    /// `as`: the folder to install into, in place of the skill's own name.
    pub rename: Option<FolderName>,
}

impl<S: Into<Source>> From<S> for Dependency {
    fn from(source: S) -> Self {
        Self {
            source: source.into(),
            rename: None,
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
        ];
        match unused.iter().find(|(_, is_set)| *is_set) {
            Some((key, _)) => Err(format!(
                "`{key}` does not go with this dependency's other keys"
            )),
            None => Ok(Dependency {
                source,
                rename: self.rename,
            }),
        }
    }
}

impl Serialize for Dependency {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut table = Table {
            rename: self.rename.clone(),
            ..Table::default()
        };
        let unless_root = |path: String| Some(path).filter(|path| !path.is_empty());
        match self.source.clone() {
            Source::Registry(range) if self.rename.is_none() => {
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
