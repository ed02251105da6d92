//! Keeps a cloned project from reading or writing outside itself without consent.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard};

use serde::{Deserialize, Serialize};
use skillpkg_formats::{Result, SkillId};

use super::check_unprotected;
use crate::context::Context;
use crate::home::Stored;
use crate::project::Project;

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
}

impl Stored for ProjectChoices {
    const FILE: &'static str = "projects.json";
    const FORMAT: u32 = 1;
}

pub struct Reach<'a> {
    context: &'a Context<'a>,
    root: PathBuf,
    /// The user's own manifest, under `-g`, was not cloned from anywhere.
    unlimited: bool,
    pub choices: Choices,
    /// Each with whether it may be written.
    granted_now: Mutex<BTreeSet<(PathBuf, bool)>>,
}

impl<'a> Reach<'a> {
    pub fn new(context: &'a Context<'a>, project: &Project) -> Result<Self> {
        let choices = context
            .home
            .load::<ProjectChoices>()?
            .projects
            .remove(&project.root)
            .unwrap_or_default();
        Ok(Self {
            context,
            root: project.root.clone(),
            unlimited: project.global,
            choices,
            granted_now: Mutex::default(),
        })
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
        let (Choices { reach, read, dev }, now) = (&self.choices, self.granted_now());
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

    pub fn may_write(&self, path: &Path) -> bool {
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

    /// Decides for every skills folder whether it may be written.
    pub fn require_writing(&self, path: &Path) -> Result<()> {
        if !self.may_write(path) {
            check_unprotected(path, &self.root, &self.context.home)?;
            self.ask("write skills into", path)?;
            self.grant_writing(path);
        }
        Ok(())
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
