//! The project that a command works on, or the user's own under `-g`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use skillpkg_formats::lock::{self, Lock, LockedSkill};
use skillpkg_formats::manifest::{self, Dependency, Manifest, ManifestEditor, Source};
use skillpkg_formats::{Error, IoContext, Range, Result, SkillId};

use crate::context::Context;
use crate::disk::{self, Worth};

/// Holds the install record and backups, and keeps itself out of git.
const STATE: &str = ".skillpkg";

pub struct Project {
    /// The folder of the manifest and the lock.
    pub root: PathBuf,
    pub global: bool,
    pub manifest: Manifest,
    pub editor: ManifestEditor,
    pub has_manifest: bool,
    /// Neither the manifest nor the lock is to be written.
    pub is_read_only: bool,
    /// `None` if there is no lockfile.
    pub lock: Option<Lock>,
    /// The packages that were added with no range. Each is saved with `^` and its locked version.
    pub unranged: BTreeSet<SkillId>,
    /// What each changed dependency was in the file.
    replaced: BTreeMap<SkillId, Option<Dependency>>,
    /// Keeps other commands out while this one makes changes.
    _guard: Option<std::fs::File>,
}

impl Project {
    /// For reading only.
    pub fn open(context: &Context, global: bool) -> Result<Self> {
        Self::load(locate(context, global)?, global, None)
    }

    /// Waits until no other command is changing the project.
    pub fn open_exclusively(context: &Context, global: bool) -> Result<Self> {
        let root = locate(context, global)?;
        let guard = disk::lock_folder(&root, || {
            context
                .ui
                .status("Waiting for another skillpkg command in this project")
        })?;
        Self::load(root, global, Some(guard))
    }

    /// The surrounding project's manifest alone, for its registries and policy.
    pub fn manifest_here(context: &Context) -> Result<Manifest> {
        let bytes = disk::read_if_present(&locate(context, false)?.join(manifest::FILE))?;
        Ok(ManifestEditor::open(&bytes.unwrap_or_default())?.0)
    }

    fn load(root: PathBuf, global: bool, guard: Option<std::fs::File>) -> Result<Self> {
        for name in [manifest::FILE, lock::FILE, STATE] {
            let path = root.join(name);
            let stays_inside = || {
                name != STATE
                    && path
                        .canonicalize()
                        .is_ok_and(|target| target.starts_with(&root))
            };
            if !global && path.is_symlink() && !stays_inside() {
                let message = format!("`{name}` is a link that may lead outside the project");
                return Err(Error::new(
                    "unsafe_link",
                    message,
                    "Replace the link with the real thing, or delete it.",
                ));
            }
        }
        let bytes = disk::read_if_present(&root.join(manifest::FILE))?;
        let (manifest, editor) = ManifestEditor::open(bytes.as_deref().unwrap_or_default())?;
        let lock = disk::read_if_present(&root.join(lock::FILE))?
            .map(|bytes| Lock::parse(&bytes))
            .transpose()?;
        Ok(Self {
            root,
            global,
            manifest,
            editor,
            has_manifest: bytes.is_some(),
            lock,
            is_read_only: false,
            unranged: BTreeSet::new(),
            replaced: BTreeMap::new(),
            _guard: guard,
        })
    }

    /// The locked skill that the user means by `name`: its id, or the folder that it is installed as.
    pub fn find(&self, name: &str) -> Option<(&SkillId, &LockedSkill)> {
        let (skills, name) = (&self.lock.as_ref()?.skills, name.to_lowercase());
        let by_id = skills.iter().find(|(id, _)| id.as_str() == name);
        by_id.or_else(|| {
            skills
                .iter()
                .find(|(_, skill)| skill.folder.as_str() == name)
        })
    }

    /// Like [`Self::find`], but an error if there is none.
    pub fn require(&self, name: &str) -> Result<(&SkillId, &LockedSkill)> {
        self.find(name).ok_or_else(|| {
            let (place, other) = if self.global {
                ("for this user", "leave out `-g` for a project's")
            } else {
                ("in this project", "add `-g` for your own")
            };
            Error::new(
                "not_installed",
                format!("`{name}` is not installed {place}"),
                format!("See what is with `skillpkg list`; {other}."),
            )
        })
    }

    /// The locked skills that `names` means, or all of them if it is empty.
    pub fn chosen(&self, names: &[String]) -> Result<BTreeSet<SkillId>> {
        match names {
            [] => Ok(self
                .lock
                .iter()
                .flat_map(|lock| lock.skills.keys().cloned())
                .collect()),
            _ => names
                .iter()
                .map(|name| Ok(self.require(name)?.0.clone()))
                .collect(),
        }
    }

    pub fn state(&self) -> PathBuf {
        self.root.join(STATE)
    }

    pub fn create_state(&self) -> Result<PathBuf> {
        let ignore = self.state().join(".gitignore");
        if !ignore.is_file() {
            disk::replace(&ignore, "*\n", Worth::Disposable)?;
        }
        Ok(self.state())
    }

    /// Changes the manifest in memory; `None` removes the entry.
    pub fn set_dependency(&mut self, id: &SkillId, dependency: Option<Dependency>) {
        let before = match dependency.clone() {
            Some(dependency) => self.manifest.dependencies.insert(id.clone(), dependency),
            None => self.manifest.dependencies.remove(id),
        };
        self.replaced.entry(id.clone()).or_insert(before);
    }

    /// Maps `default`, a scope or a name to a registry, in memory.
    pub fn map_registry(&mut self, key: &str, url: &str) {
        self.editor.set("registries", key, url);
        self.manifest
            .registries
            .extend(url.parse().map(|url| (key.to_owned(), url)));
    }

    pub fn revert_dependency(&mut self, id: &SkillId) {
        if let Some(original) = self.replaced.get(id).cloned() {
            self.set_dependency(id, original);
        }
    }

    /// Writes whichever of the manifest and the lock changed, and returns their names.
    pub fn save(&mut self, lock: &Lock) -> Result<Vec<&'static str>> {
        if self.is_read_only {
            return Ok(Vec::new());
        }
        disk::sweep(&self.root);
        for id in &self.unranged {
            if let Some((dependency, skill)) = self
                .manifest
                .dependencies
                .get_mut(id)
                .zip(lock.skills.get(id))
                && let Some(version) = &skill.version
            {
                dependency.source = Source::Registry {
                    range: Range::compatible_with(version),
                };
            }
        }
        for (id, original) in std::mem::take(&mut self.replaced) {
            match self.manifest.dependencies.get(&id) {
                now if now == original.as_ref() => {}
                Some(dependency) => self.editor.set("dependencies", id.as_str(), dependency),
                None => self.editor.remove("dependencies", id.as_str()),
            }
        }
        let manifest_text = self
            .editor
            .changed_text()
            .map(|text| (manifest::FILE, text));
        let lock_text = self
            .lock
            .as_ref()
            .map_or(self.has_manifest || manifest_text.is_some(), |old| {
                old != lock
            })
            .then(|| (lock::FILE, lock.to_text()));
        // After a crash between the two, the next `install` brings the lock up to the manifest.
        let files: Vec<_> = manifest_text.into_iter().chain(lock_text).collect();
        if !files.is_empty() {
            disk::write_in_order(&self.root, &files)?;
        }
        if self.lock.as_ref() != Some(lock) {
            self.lock = Some(lock.clone());
        }
        Ok(files.into_iter().map(|(name, _)| name).collect())
    }

    /// A path as messages show it: from the project, or from `~`.
    pub fn show(&self, context: &Context, path: &Path) -> String {
        let shown = match (
            path.strip_prefix(&self.root),
            path.strip_prefix(&context.home.user),
        ) {
            (Ok(inside), _) if !self.global => inside.to_owned(),
            (_, Ok(in_home)) => Path::new("~").join(in_home),
            _ => path.to_owned(),
        };
        shown
            .to_string_lossy()
            .replace(std::path::MAIN_SEPARATOR, "/")
    }
}

/// The nearest folder with a manifest, up to the git repository's root; else that root; else here.
pub fn locate(context: &Context, global: bool) -> Result<PathBuf> {
    if global {
        return Ok(context.home.data.join("global"));
    }
    let here = std::env::current_dir()
        .and_then(|here| here.canonicalize())
        .cannot("open", ".")?;
    // An installed skill, as in `.agents/skills/x`, may bring a manifest of its own, but never a lock.
    let is_installed_skill = |folder: &Path| {
        let mut above = folder
            .iter()
            .rev()
            .skip(1)
            .map(|name| name.to_string_lossy());
        let (parent, grandparent) = (
            above.next().unwrap_or_default(),
            above.next().unwrap_or_default(),
        );
        let in_agent_folder =
            parent == ".skills" || (parent == "skills" && grandparent.starts_with('.'));
        in_agent_folder && !folder.join(lock::FILE).exists()
    };
    let is_root = |folder: &&Path| {
        let has_manifest = folder.join(manifest::FILE).exists() && !is_installed_skill(folder);
        // A repository of dotfiles does not make the whole home folder one project.
        has_manifest || (folder.join(".git").exists() && *folder != context.home.user)
    };
    Ok(here.ancestors().find(is_root).unwrap_or(&here).to_owned())
}
