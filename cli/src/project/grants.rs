//! Keeps a cloned project from reading or writing outside itself without consent.

use std::borrow::Borrow;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard};

use serde::{Deserialize, Serialize};
use skillpkg_formats::package::Places;
use skillpkg_formats::package::SKILL_MD;
use skillpkg_formats::package::manifest::join_paths;
use skillpkg_formats::{IoContext, Result, SkillId};

use super::{Context, check_unprotected};
use crate::base::words;
use crate::base::{Stored, real_path};

/// What the user chose for each project. It is kept in their home, where no clone can forge it.
#[derive(Default, Serialize, Deserialize)]
pub struct ProjectChoices {
    pub projects: BTreeMap<PathBuf, Choices>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Choices {
    /// Paths outside the project that it may read and write.
    pub reach: BTreeSet<PathBuf>,
    /// Those that it may only read.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub read: BTreeSet<PathBuf>,
    /// The working copies of `install --dev`.
    pub dev: BTreeMap<SkillId, PathBuf>,
    /// The only agents that get some of them.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub dev_places: BTreeMap<SkillId, Places>,
    /// The agents that `remove -a` gave up, although this machine has them.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub without: BTreeSet<String>,
}

impl Stored for ProjectChoices {
    const FILE: &'static str = "projects.json";
    const FORMAT: u32 = 1;
}

/// A folder that skills may be written into, with links resolved. Only [`PathGrants`] makes one.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct SkillsFolder(PathBuf);

impl Deref for SkillsFolder {
    type Target = Path;

    fn deref(&self) -> &Path {
        &self.0
    }
}

impl Borrow<Path> for SkillsFolder {
    fn borrow(&self) -> &Path {
        self
    }
}

/// The paths that one project may read and write.
pub struct PathGrants {
    context: Context,
    root: PathBuf,
    /// The user's own manifest, under `-g`, was not cloned from anywhere.
    unlimited: bool,
    pub(super) saved: Choices,
    /// Each with whether it may be written.
    granted_now: Mutex<BTreeSet<(PathBuf, bool)>>,
}

impl PathGrants {
    pub(super) fn load(context: &Context, root: &Path, unlimited: bool) -> Result<Self> {
        let mut all: ProjectChoices = context.home.load()?;
        Ok(Self {
            context: context.clone(),
            root: root.to_owned(),
            unlimited,
            saved: all.projects.remove(root).unwrap_or_default(),
            granted_now: Mutex::default(),
        })
    }

    /// The project's folder or, under `-g`, where the user stands.
    pub fn project_folder(&self) -> PathBuf {
        if self.unlimited {
            ".".into()
        } else {
            self.root.clone()
        }
    }

    /// Where a path from the manifest or the lock leads.
    pub fn resolve(&self, stored: &str) -> PathBuf {
        real_path(&self.root.join(self.context.home.expand(stored)))
    }

    /// A path as the manifest stores it: relative to the project, with `/`.
    pub fn stored_path(&self, path: &Path) -> String {
        match self.unlimited {
            true => join_paths("", &path.to_string_lossy()),
            false => words::relative(path, &self.root),
        }
    }

    /// Grants a source that the user typed, and gives its stored path. A `SKILL.md` stands for its folder.
    pub fn grant_typed(&self, typed: &str) -> Result<String> {
        let mut path = self
            .context
            .home
            .expand(typed)
            .canonicalize()
            .cannot("open", typed)?;
        if path.is_file()
            && path
                .file_name()
                .is_some_and(|name| name.eq_ignore_ascii_case(SKILL_MD))
        {
            path.pop();
        }
        if !self.may_read(&path) {
            self.grant_reading(&path);
        }
        Ok(self.stored_path(&path))
    }

    /// Typing a source is consent to read it. Every path here has its links resolved.
    pub fn grant_reading(&self, path: &Path) {
        if !self.is_granted(path, false) {
            self.granted_now().insert((path.to_owned(), false));
        }
    }

    /// Typing a skills folder is consent to write it.
    pub fn grant_writing(&self, path: &Path) {
        if !self.may_write(path) {
            self.granted_now().insert((path.to_owned(), true));
        }
    }

    fn granted_now(&self) -> MutexGuard<'_, BTreeSet<(PathBuf, bool)>> {
        self.granted_now.lock().expect("no thread panics")
    }

    fn is_granted(&self, path: &Path, to_write: bool) -> bool {
        let (
            Choices {
                reach, read, dev, ..
            },
            now,
        ) = (&self.saved, self.granted_now());
        let readable = read
            .iter()
            .chain(dev.values())
            .map(|folder| (folder, false));
        let mut grants = (reach.iter().map(|folder| (folder, true)))
            .chain(readable)
            .chain(now.iter().map(|(folder, writes)| (folder, *writes)));
        self.unlimited
            || grants.any(|(folder, writes)| (writes || !to_write) && path.starts_with(folder))
    }

    pub fn may_read(&self, path: &Path) -> bool {
        path.starts_with(&self.root) || self.is_granted(path, false)
    }

    fn may_write(&self, path: &Path) -> bool {
        (path.starts_with(&self.root) || self.is_granted(path, true))
            && check_unprotected(path, &self.root, &self.context.home).is_ok()
    }

    pub fn require_reading(&self, path: &Path) -> Result<()> {
        if !self.may_read(path) {
            self.ask("read", path)?;
            self.grant_reading(path);
        }
        Ok(())
    }

    pub fn if_writable(&self, path: PathBuf) -> Option<SkillsFolder> {
        self.may_write(&path).then_some(SkillsFolder(path))
    }

    /// Asks for consent if the folder is outside the project.
    pub fn require_writing(&self, path: PathBuf) -> Result<SkillsFolder> {
        if !self.may_write(&path) {
            check_unprotected(&path, &self.root, &self.context.home)?;
            self.ask("write skills into", &path)?;
            self.grant_writing(&path);
        }
        Ok(SkillsFolder(path))
    }

    /// A bare repository can be committed, and can borrow its objects from anywhere, as can a link
    /// or a `.git` file. So only a working copy, which no clone brings, counts as inside the project.
    pub fn require_repository(&self, path: &Path) -> Result<()> {
        let is_working_copy = path
            .join(".git")
            .symlink_metadata()
            .is_ok_and(|git| git.is_dir());
        if !(self.is_granted(path, false) || (is_working_copy && path.starts_with(&self.root))) {
            self.ask("read the git repository", path)?;
            self.grant_reading(path);
        }
        Ok(())
    }

    fn ask(&self, action: &str, path: &Path) -> Result<()> {
        let place = match path.starts_with(&self.root) {
            true => "which may lead outside the project",
            false => "outside the project",
        };
        let path = path.display();
        (self.context.ui).consent(&format!("the project wants to {action} `{path}`, {place}"))
    }

    pub fn save(&self) -> Result<()> {
        let granted = self.granted_now().clone();
        if granted.is_empty() {
            return Ok(());
        }
        self.update(|choices| {
            for (path, writes) in granted {
                let paths = if writes {
                    &mut choices.reach
                } else {
                    &mut choices.read
                };
                paths.insert(path);
            }
        })
    }

    pub fn update(&self, change: impl FnOnce(&mut Choices)) -> Result<()> {
        self.context.home.update(|all: &mut ProjectChoices| {
            change(all.projects.entry(self.root.clone()).or_default());
            Ok(())
        })
    }
}
