//! The project that a command works on, or the user's own under `-g`.

pub mod agents;
mod changes;
pub mod conflicts;
pub mod git;
mod grants;
mod inventory;
mod layout;
mod names;
mod protected;
mod record;
pub mod roots;
mod run_time;
mod snapshot;
mod workspace;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use grants::{PathGrants, ProjectChoices, SkillsFolder};
pub use inventory::{Inventory, Managed, Present, Shadow};
pub use layout::Layout;
pub use record::{Installed, Record, RecordedFile, RecordedFiles};
pub use run_time::{LICENSED_RULES, can_be_regenerated};
use skillpkg_formats::FolderName;
use skillpkg_formats::package::Places;
use skillpkg_formats::package::manifest::InstallTable;
use skillpkg_formats::package::{Dependency, Manifest, manifest};
use skillpkg_formats::project::{Lock, LockedSkill, ManifestEditor, Named, lock};
use skillpkg_formats::{Reason, Result, SkillId};
pub use snapshot::{Change, Edit, Snapshot};
pub use workspace::{locate, workspace};

use self::agents::Scope;
use self::protected::{STATE, check_unprotected};
use crate::base::short_hash;
use crate::base::{Context, WriteMode, disk, words};

const IGNORE_ALL: &str = "*\n";

pub struct Project {
    pub context: Context,
    pub grants: Arc<PathGrants>,
    /// The folders of `install --dev`.
    pub working_copies: BTreeMap<SkillId, PathBuf>,
    /// The only agents that get some of them.
    pub working_places: BTreeMap<SkillId, Places>,
    /// The agents that are not to be detected.
    pub without_agents: BTreeSet<String>,
    /// Where the user stands.
    here: PathBuf,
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
        if global && context.flags.project.is_some() {
            let suggestion = "Leave out `-g`, or `--project` and `--workspace`.";
            return Err(
                Reason::Usage.error("`-g` means your own skills, and no project's", suggestion)
            );
        }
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
        let root = locate(context, false)?;
        let bytes = disk::read_if_present(&root.join(manifest::FILE))?;
        let mut manifest = ManifestEditor::open(&bytes.unwrap_or_default())?.0;
        manifest.outer_policies = workspace::policies_above(context, &root)?;
        Ok(manifest)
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
        let (mut manifest, editor) = ManifestEditor::open(bytes.as_deref().unwrap_or_default())?;
        if !global {
            manifest.outer_policies = workspace::policies_above(context, &root)?;
        }
        let lock = disk::read_if_present(&root.join(lock::FILE))?
            .map(|bytes| Lock::parse(&bytes))
            .transpose()?;
        let grants = PathGrants::load(context, &root, global)?;
        Ok(Self {
            context: context.clone(),
            working_copies: grants.saved.dev.clone(),
            working_places: grants.saved.dev_places.clone(),
            without_agents: grants.saved.without.clone(),
            here: std::env::current_dir()
                .and_then(|here| here.canonicalize())
                .unwrap_or_default(),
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

    /// What a command in a hint needs to mean this project.
    pub fn scope_flag(&self) -> String {
        match (self.global, &self.context.flags.project) {
            (true, _) => " -g".to_owned(),
            (false, Some(_)) => format!(" --project {}", words::quoted(&self.show(&self.root))),
            (false, None) => String::new(),
        }
    }

    /// Where a disabled skill's copy waits, out of every agent's sight.
    pub fn disabled_place(&self, root: &Path, folder: &FolderName) -> PathBuf {
        let root = &short_hash(&self.stored(root))[..8];
        self.state()
            .join("disabled")
            .join(root)
            .join(folder.as_str())
    }

    /// Remembers for this machine which agents are not to be detected.
    pub fn save_given_up_agents(&self) -> Result<()> {
        if self.without_agents == self.grants.saved.without {
            return Ok(());
        }
        (self.grants).update(|choices| choices.without.clone_from(&self.without_agents))
    }

    /// The folders of the working copies that this command found.
    pub fn working_folders_as_saved(&self) -> impl Iterator<Item = FolderName> {
        let folder = |id: &SkillId| {
            self.find(id.as_str())
                .map_or(id.folder(), |(_, skill)| skill.folder.clone())
        };
        self.grants.saved.dev.keys().map(folder)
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

    /// A path as messages show it: one in the project from where the user stands, and any other from `~`.
    pub fn show(&self, path: &Path) -> String {
        let is_near = self.here.starts_with(&self.root) || self.context.flags.project.is_some();
        match !self.global && is_near && path.starts_with(&self.root) {
            true => words::relative(path, &self.here),
            false => self.stored(path),
        }
    }

    /// A path as the manifest and `--json` have it: from the project, or from `~`.
    pub fn stored(&self, path: &Path) -> String {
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
