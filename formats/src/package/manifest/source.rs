//! Where a dependency comes from. Other code asks these methods, and does not match on the kinds.

use std::fmt;
use std::path::{Component, Path, PathBuf};

use crate::{Range, Remote, SkillId, path};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Source {
    /// A signed release within the range, from the registry that its name maps to.
    Registry(Range),
    Tree(TreeSource),
}

/// A place that holds a skill's files.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TreeSource {
    Git(GitSource),
    Folder(FolderSource),
    Archive(ArchiveSource),
    Site(SiteSource),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GitSource {
    pub url: Remote,
    /// The skill's place in the repository.
    pub path: String,
    pub reference: GitRef,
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
pub struct FolderSource {
    /// Relative to the manifest.
    pub path: String,
    /// The range that a release records in place of the path.
    pub published: Option<Range>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ArchiveSource {
    pub address: Address,
    /// The skill's place in the archive.
    pub path: String,
}

/// An entry of a site's well-known index.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SiteSource {
    pub url: Remote,
    pub skill: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Address {
    File(String),
    Url(Remote),
}

impl GitSource {
    /// Its URL, in one spelling.
    pub fn repository(&self) -> &str {
        self.url
            .as_str()
            .trim_end_matches('/')
            .trim_end_matches(".git")
    }

    /// Whether `other` lies at or below this, at whichever revision.
    pub fn holds(&self, other: &Self) -> bool {
        self.repository() == other.repository() && Path::new(&other.path).starts_with(&self.path)
    }

    pub fn at(&self, path: &str) -> TreeSource {
        TreeSource::Git(Self {
            path: path.to_owned(),
            ..self.clone()
        })
    }
}

impl From<TreeSource> for Source {
    fn from(source: TreeSource) -> Self {
        Self::Tree(source)
    }
}

impl Source {
    pub fn range(&self) -> Option<&Range> {
        let Self::Registry(range) = self else {
            return None;
        };
        Some(range)
    }

    pub fn tree(&self) -> Option<&TreeSource> {
        let Self::Tree(source) = self else {
            return None;
        };
        Some(source)
    }

    pub fn git(&self) -> Option<&GitSource> {
        self.tree()?.git()
    }

    /// Whether both name one skill, at whichever revisions.
    pub fn is_same_place(&self, other: &Self) -> bool {
        match (self.tree(), other.tree()) {
            (Some(a), Some(b)) => a.is_same_place(b),
            (a, b) => a == b,
        }
    }
}

impl TreeSource {
    pub fn of_folder(path: String) -> Self {
        let published = None;
        Self::Folder(FolderSource { path, published })
    }

    pub fn of_archive(address: Address) -> Self {
        let path = String::new();
        Self::Archive(ArchiveSource { address, path })
    }

    pub fn git(&self) -> Option<&GitSource> {
        let Self::Git(git) = self else { return None };
        Some(git)
    }

    pub fn folder(&self) -> Option<&FolderSource> {
        let Self::Folder(folder) = self else {
            return None;
        };
        Some(folder)
    }

    /// What is contacted or read, and so what policy judges.
    pub fn address(&self) -> Address {
        match self {
            Self::Git(GitSource { url, .. }) | Self::Site(SiteSource { url, .. }) => {
                Address::Url(url.clone())
            }
            Self::Folder(folder) => Address::File(folder.path.clone()),
            Self::Archive(archive) => archive.address.clone(),
        }
    }

    pub fn is_on_this_machine(&self) -> bool {
        match self.address() {
            Address::File(_) => true,
            Address::Url(url) => url.is_file(),
        }
    }

    /// Whether both name one skill, at whichever revisions.
    pub fn is_same_place(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Folder(a), Self::Folder(b)) => {
                a.path.trim_start_matches("./") == b.path.trim_start_matches("./")
            }
            (Self::Git(a), Self::Git(b)) => a.path == b.path && a.repository() == b.repository(),
            _ => self == other,
        }
    }

    /// The source of what lies at `relative` from this skill, if that is in the same source.
    pub fn join(&self, relative: &str) -> Option<Self> {
        let mut joined = self.clone();
        match &mut joined {
            Self::Folder(folder) => {
                return Some(Self::of_folder(join_paths(&folder.path, relative)));
            }
            Self::Git(GitSource { path, .. }) | Self::Archive(ArchiveSource { path, .. }) => {
                *path = path::resolve(path, relative)?
            }
            Self::Site(_) => return None,
        }
        Some(joined)
    }

    /// This skill's `dependency` as the project sees it. Its paths are relative to the skill, and
    /// only a skill on this machine may name this machine's files.
    pub fn locate(&self, dependency: &Self) -> Option<Self> {
        match (dependency, self.folder()) {
            (Self::Folder(folder), _) => self.join(&folder.path),
            (
                Self::Archive(ArchiveSource {
                    address: Address::File(file),
                    path,
                }),
                Some(base),
            ) => {
                let (address, path) = (Address::File(join_paths(&base.path, file)), path.clone());
                Some(Self::Archive(ArchiveSource { address, path }))
            }
            _ => (self.is_on_this_machine() || !dependency.is_on_this_machine())
                .then(|| dependency.clone()),
        }
    }

    /// What follows `skillpkg install` to install the skill `id` from here.
    pub fn spec(&self, id: &SkillId) -> String {
        let (address, names_it) = match self {
            Self::Folder(folder) if folder.path.starts_with(['.', '/']) => {
                (folder.path.clone(), true)
            }
            Self::Folder(folder) => (format!("./{}", folder.path), true),
            Self::Git(GitSource { url, reference, .. }) => match reference {
                GitRef::Head => (url.to_string(), false),
                GitRef::Named(name) => (format!("{url}#{name}@{id}"), true),
                GitRef::Tags(range) => (format!("{url}@{range}"), false),
            },
            Self::Archive(_) | Self::Site(_) => (self.address().to_string(), false),
        };
        let address = crate::text::quoted(&address);
        if names_it {
            address
        } else {
            format!("{address} -s {id}")
        }
    }
}

/// Joins local paths without touching the disk, so that one place has one spelling.
pub fn join_paths(base: &str, relative: &str) -> String {
    let mut joined = PathBuf::new();
    for component in Path::new(base).join(relative).components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir if joined.file_name().is_some() => drop(joined.pop()),
            other => joined.push(other),
        }
    }
    match joined.to_string_lossy() {
        text if text.is_empty() => ".".to_owned(),
        text => text.replace(std::path::MAIN_SEPARATOR, "/"),
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path) => f.write_str(path),
            Self::Url(url) => f.write_str(url.as_str()),
        }
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Registry(range) => range.fmt(f),
            Self::Tree(source) => source.fmt(f),
        }
    }
}

impl fmt::Display for TreeSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.address())?;
        let inside = match self {
            Self::Folder(_) | Self::Site(_) => "",
            Self::Archive(archive) => &archive.path,
            Self::Git(git) => {
                match &git.reference {
                    GitRef::Head => {}
                    GitRef::Named(name) => write!(f, "#{name}")?,
                    GitRef::Tags(range) => write!(f, "@{range}")?,
                }
                &git.path
            }
        };
        match inside {
            "" => Ok(()),
            _ => write!(f, " ({inside})"),
        }
    }
}
