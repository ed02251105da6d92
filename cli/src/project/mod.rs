//! The project that a command works on, or the user's own under `-g`.

pub mod agents;
mod grants;
mod inventory;
mod protected;
mod record;
pub mod roots;
mod snapshot;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use grants::{PathGrants, ProjectChoices, SkillsFolder};
pub use inventory::{Inventory, Present, Shadow};
pub use record::{Installed, Record, RecordedFile, RecordedFiles};
pub use roots::Places;
use skillpkg_formats::package::manifest::InstallTable;
use skillpkg_formats::package::{Dependency, Manifest, Source, manifest};
use skillpkg_formats::project::{Lock, LockedSkill, ManifestEditor, Named, lock};
use skillpkg_formats::{IoContext, Range, Reason, Result, SkillId};
pub use snapshot::{Change, Edit, Snapshot};

use self::agents::Scope;
use self::protected::{STATE, check_unprotected};
use crate::base::{Context, WriteMode, disk, words};

const IGNORE_ALL: &str = "*\n";

pub struct Project {
    pub context: Context,
    pub grants: Arc<PathGrants>,
    /// The folders of `install --dev`.
    pub working_copies: BTreeMap<SkillId, PathBuf>,
    /// The folder of the manifest and the lock.
    pub root: PathBuf,
    pub global: bool,
    pub manifest: Manifest,
    pub editor: ManifestEditor,
    pub has_manifest: bool,
    /// The manifest's places before this command changed them.
    pub install_as_saved: InstallTable,
    /// Neither the manifest nor the lock is to be written.
    pub is_read_only: bool,
    /// Nothing is to be changed, and no licence's seat taken.
    pub is_dry_run: bool,
    /// `None` if there is no lockfile.
    pub lock: Option<Lock>,
    /// The packages that were added with no range. Each is saved with `^` and its locked version.
    pub unranged: BTreeSet<SkillId>,
    /// What each changed dependency was in the file.
    replaced: BTreeMap<SkillId, Option<Dependency>>,
    /// Keeps other commands out while this one makes changes.
    _guard: Option<std::fs::File>,
}

/// The files that a save wrote, each with what it held before.
#[derive(Default)]
pub struct Saved(Vec<(&'static str, Option<Vec<u8>>)>);

impl Saved {
    pub fn names(&self) -> Vec<&'static str> {
        self.0.iter().map(|(name, _)| *name).collect()
    }
}

impl Project {
    /// For reading only.
    pub fn open(context: &Context, global: bool) -> Result<Self> {
        Self::load(context, locate(context, global)?, global, None)
    }

    /// Waits until no other command is changing the project.
    pub fn open_exclusively(context: &Context, global: bool, is_dry_run: bool) -> Result<Self> {
        let root = locate(context, global)?;
        let guard = disk::lock_folder(&root, || {
            context
                .ui
                .status("Waiting for another skillpkg command in this project")
        })?;
        Ok(Self {
            is_dry_run,
            ..Self::load(context, root, global, Some(guard))?
        })
    }

    /// The project that has `name` installed: this one, else the user's own. Without either, this one.
    pub fn with_installed(context: &Context, name: &str) -> Result<Self> {
        let here = Self::open(context, false)?;
        if here.find(name).is_some() {
            return Ok(here);
        }
        let own = Some(Self::open(context, true)?);
        Ok(own.filter(|own| own.find(name).is_some()).unwrap_or(here))
    }

    /// The surrounding project's manifest alone, for its registries and policy.
    pub fn manifest_here(context: &Context) -> Result<Manifest> {
        let bytes = disk::read_if_present(&locate(context, false)?.join(manifest::FILE))?;
        Ok(ManifestEditor::open(&bytes.unwrap_or_default())?.0)
    }

    fn load(
        context: &Context,
        root: PathBuf,
        global: bool,
        guard: Option<std::fs::File>,
    ) -> Result<Self> {
        for name in [manifest::FILE, lock::FILE, STATE] {
            let path = root.join(name);
            let stays_inside = || {
                name != STATE
                    && path.canonicalize().is_ok_and(|target| {
                        target.starts_with(&root)
                            && check_unprotected(&target, &root, &context.home).is_ok()
                    })
            };
            if !global && path.is_symlink() && !stays_inside() {
                let message =
                    format!("`{name}` is a link that may lead outside the project, or into `.git`");
                return Err(Reason::UnsafeLink.error(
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
        let grants = PathGrants::load(context, &root, global)?;
        Ok(Self {
            context: context.clone(),
            working_copies: grants.saved.dev.clone(),
            grants: grants.into(),
            is_dry_run: false,
            root,
            global,
            install_as_saved: manifest.install.clone(),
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
    pub fn find(&self, name: &str) -> Option<Named<'_>> {
        let name = name.to_lowercase();
        let by_id = self.locked().find(|(id, _)| id.as_str() == name);
        by_id.or_else(|| {
            self.locked()
                .find(|(_, skill)| skill.folder.as_str() == name)
        })
    }

    pub fn locked(&self) -> impl Iterator<Item = Named<'_>> + Clone {
        self.lock.iter().flat_map(|lock| &lock.skills)
    }

    /// The lock, for a command that has nothing to do without one.
    pub fn require_lock(&self) -> Result<&Lock> {
        self.lock.as_ref().ok_or_else(|| {
            Reason::NoLock.error(
                format!("there is no `{}` here", lock::FILE),
                "Run `skillpkg install` first, or add `-g` for your own skills.",
            )
        })
    }

    pub fn scope(&self) -> Scope<'_> {
        Scope {
            home: &self.context.home.user,
            project: (!self.global).then_some(&self.root),
        }
    }

    /// The folder or card that a skill is read from, with links resolved.
    pub fn source_path(&self, skill: &LockedSkill) -> Option<PathBuf> {
        Some(self.grants.resolve(&skill.source()?.folder()?.path))
    }

    /// Like [`Self::find`], but an error if there is none.
    pub fn require(&self, name: &str) -> Result<Named<'_>> {
        self.find(name).ok_or_else(|| {
            let (place, other) = if self.global {
                ("for this user", "leave out `-g` for a project's")
            } else {
                ("in this project", "add `-g` for your own")
            };
            Reason::NotInstalled.error(
                format!("`{name}` is not installed {place}"),
                format!("See what is with `skillpkg list`; {other}."),
            )
        })
    }

    /// The locked skills that `names` means, or all of them if it is empty.
    pub fn chosen(&self, names: &[String]) -> Result<BTreeSet<SkillId>> {
        match names {
            [] => Ok(self.locked().map(|(id, _)| id.clone()).collect()),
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
        // A clone may bring one that would let backups be committed.
        if ignore.is_symlink()
            || std::fs::read(&ignore).ok().as_deref() != Some(IGNORE_ALL.as_bytes())
        {
            disk::replace(&ignore, IGNORE_ALL, WriteMode::NoSync)?;
        }
        Ok(self.state())
    }

    /// Whether this command has taken `id` out of the manifest.
    pub fn drops(&self, id: &SkillId) -> bool {
        matches!(self.replaced.get(id), Some(Some(_)))
            && !self.manifest.dependencies.contains_key(id)
    }

    /// The dependencies that this command has changed.
    pub fn changed_dependencies(&self) -> impl Iterator<Item = &SkillId> {
        let changed = self
            .replaced
            .iter()
            .filter(|(id, original)| self.manifest.dependencies.get(*id) != original.as_ref());
        changed.map(|(id, _)| id)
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

    /// Writes whichever of the manifest and the lock differ from what was read.
    pub fn save(&self, lock: &Lock) -> Result<Saved> {
        if self.is_read_only {
            return Ok(Saved::default());
        }
        disk::sweep(&self.root);
        let manifest_text = self.manifest_text(lock).map(|text| (manifest::FILE, text));
        let is_new = self.has_manifest || manifest_text.is_some();
        let lock_text = (self.lock.as_ref().map_or(is_new, |old| old != lock))
            .then(|| (lock::FILE, lock.to_text()));
        // After a crash between the two, the next `install` brings the lock up to the manifest.
        let files: Vec<_> = manifest_text.into_iter().chain(lock_text).collect();
        let before = files
            .iter()
            .map(|(name, _)| Ok((*name, disk::read_if_present(&self.root.join(name))?)));
        let saved = Saved(before.collect::<Result<_>>()?);
        if !files.is_empty() {
            disk::write_in_order(&self.root, &files)?;
        }
        Ok(saved)
    }

    fn manifest_text(&self, lock: &Lock) -> Option<String> {
        let mut editor = self.editor.clone();
        for (id, original) in &self.replaced {
            let mut now = self.manifest.dependencies.get(id).cloned();
            let version = lock.skills.get(id).and_then(LockedSkill::version);
            if let Some((dependency, version)) = now
                .as_mut()
                .zip(version)
                .filter(|_| self.unranged.contains(id))
            {
                dependency.source = Source::Registry(Range::compatible_with(version));
            }
            match now {
                _ if now == *original => {}
                Some(dependency) => editor.set("dependencies", id.as_str(), dependency),
                None => editor.remove("dependencies", id.as_str()),
            }
        }
        editor.changed_text()
    }

    /// Puts back what [`Self::save`] replaced.
    pub fn restore(&self, saved: &Saved) -> Result<()> {
        saved.0.iter().try_for_each(|(name, bytes)| {
            let path = self.root.join(name);
            match bytes {
                Some(bytes) => disk::write(&path, bytes, WriteMode::Durable),
                None => std::fs::remove_file(&path).cannot("remove", &path),
            }
        })
    }

    /// A path as messages show it: from the project, or from `~`.
    pub fn show(&self, path: &Path) -> String {
        let shown = match (
            path.strip_prefix(&self.root),
            path.strip_prefix(&self.context.home.user),
        ) {
            (Ok(inside), _) if !self.global => inside.to_owned(),
            (_, Ok(in_home)) => Path::new("~").join(in_home),
            _ => path.to_owned(),
        };
        words::slashed(shown)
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
