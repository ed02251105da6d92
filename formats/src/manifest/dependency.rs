//! Where a dependency comes from, as the manifest and the lock write it.

use std::fmt;

use serde::de::{self, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::remote::Remote;
use crate::{FolderName, Range, path};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Dependency {
    pub source: Source,
    /// `as`: the folder to install into, in place of the skill's own name.
    pub rename: Option<FolderName>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Source {
    Registry {
        range: Range,
    },
    /// `path` is the skill's place in the repository.
    Git {
        url: Remote,
        path: String,
        reference: GitRef,
    },
    /// `path` is relative to the manifest. `published` is the range that a release records instead.
    Path {
        path: String,
        published: Option<Range>,
    },
    /// `path` is the skill's place in the archive.
    Archive {
        location: Location,
        path: String,
    },
    /// The entry `skill` of a site's well-known index.
    Site {
        url: Remote,
        skill: String,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum GitRef {
    /// The remote's default branch.
    Head,
    /// A branch, tag or commit.
    Named(String),
    /// The highest tag in the range.
    Tags(Range),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Location {
    File(String),
    Url(Remote),
}

impl From<Source> for Dependency {
    fn from(source: Source) -> Self {
        Self {
            source,
            rename: None,
        }
    }
}

impl Source {
    /// Whether both name one skill, at whichever revisions.
    pub fn is_same_place(&self, other: &Self) -> bool {
        let repository = |url: &Remote| {
            url.as_str()
                .trim_end_matches('/')
                .trim_end_matches(".git")
                .to_owned()
        };
        match (self, other) {
            (Self::Registry { .. }, Self::Registry { .. }) => true,
            (Self::Path { path: a, .. }, Self::Path { path: b, .. }) => {
                a.trim_start_matches("./") == b.trim_start_matches("./")
            }
            (
                Self::Git {
                    url: a, path: in_a, ..
                },
                Self::Git {
                    url: b, path: in_b, ..
                },
            ) => in_a == in_b && repository(a) == repository(b),
            _ => self == other,
        }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path) => f.write_str(path),
            Self::Url(url) => f.write_str(url.as_str()),
        }
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let inner = match self {
            Self::Registry { range } => return write!(f, "{range}"),
            Self::Path { path, .. } => return f.write_str(path),
            Self::Site { url, .. } => return write!(f, "{url}"),
            Self::Archive { location, path } => write!(f, "{location}").map(|()| path),
            Self::Git {
                url,
                path,
                reference,
            } => match reference {
                GitRef::Head => write!(f, "{url}"),
                GitRef::Named(name) => write!(f, "{url}#{name}"),
                GitRef::Tags(range) => write!(f, "{url}@{range}"),
            }
            .map(|()| path),
        }?;
        if inner.is_empty() {
            Ok(())
        } else {
            write!(f, " ({inner})")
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
            Source::Git {
                url,
                path: inner_path(self.path.take())?,
                reference,
            }
        } else if let Some(location) = self.archive.take() {
            let location = match location.contains("://") {
                true => Location::Url(location.parse().map_err(|e: crate::Error| e.message)?),
                false => Location::File(location),
            };
            Source::Archive {
                location,
                path: inner_path(self.path.take())?,
            }
        } else if let Some(url) = self.site.take() {
            Source::Site {
                url,
                skill: self.skill.take().ok_or("`site` needs `skill`")?,
            }
        } else if let Some(path) = self.path.take() {
            Source::Path {
                path: path.replace('\\', "/"),
                published: self.version.take(),
            }
        } else {
            let needed = "a dependency needs `version`, `git`, `path`, `archive` or `site`";
            Source::Registry {
                range: self.version.take().ok_or(needed)?,
            }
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
            Source::Registry { range } if self.rename.is_none() => {
                return range.serialize(serializer);
            }
            Source::Registry { range } => table.version = Some(range),
            Source::Git {
                url,
                path,
                reference,
            } => {
                (table.git, table.path) = (Some(url), unless_root(path));
                match reference {
                    GitRef::Head => {}
                    GitRef::Named(name) => table.reference = Some(name),
                    GitRef::Tags(range) => table.version = Some(range),
                }
            }
            Source::Path { path, published } => {
                (table.path, table.version) = (Some(path), published)
            }
            Source::Archive { location, path } => {
                (table.archive, table.path) = (Some(location.to_string()), unless_root(path));
            }
            Source::Site { url, skill } => (table.site, table.skill) = (Some(url), Some(skill)),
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
        Ok(Source::Registry {
            range: text.parse().map_err(E::custom)?,
        }
        .into())
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Dependency, A::Error> {
        let table = Table::deserialize(de::value::MapAccessDeserializer::new(map))?;
        table.into_dependency().map_err(de::Error::custom)
    }
}
