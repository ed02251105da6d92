//! Keeps a cloned project from reading or writing outside itself without consent.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use serde::{Deserialize, Serialize};
use skillpkg_formats::{Result, SkillId};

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
    /// Paths outside the project that it may use.
    pub reach: BTreeSet<PathBuf>,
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
    granted_now: Mutex<BTreeSet<PathBuf>>,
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

    /// Typing a path is consent to use it. `path` has its links resolved.
    pub fn grant(&self, path: &Path) {
        if !self.allows(path) {
            self.granted_now
                .lock()
                .expect("no thread panics")
                .insert(path.to_owned());
        }
    }

    pub fn allows(&self, path: &Path) -> bool {
        let granted_now = self.granted_now.lock().expect("no thread panics");
        let mut granted = self
            .choices
            .reach
            .iter()
            .chain(self.choices.dev.values())
            .chain(&*granted_now);
        self.unlimited
            || path.starts_with(&self.root)
            || granted.any(|folder| path.starts_with(folder))
    }

    /// `action` reads "the project wants to {action} {path}".
    pub fn require(&self, action: &str, path: &Path) -> Result<()> {
        if !self.allows(path) {
            self.context.ui.consent(&format!(
                "the project wants to {action} `{}`, outside the project",
                path.display()
            ))?;
            self.grant(path);
        }
        Ok(())
    }

    pub fn save(&self) -> Result<()> {
        let granted = std::mem::take(&mut *self.granted_now.lock().expect("no thread panics"));
        if granted.is_empty() {
            return Ok(());
        }
        self.update(|choices| choices.reach.extend(granted))
    }

    pub fn update(&self, change: impl FnOnce(&mut Choices)) -> Result<()> {
        self.context.home.update(|all: &mut ProjectChoices| {
            change(all.projects.entry(self.root.clone()).or_default());
            Ok(())
        })
    }
}
