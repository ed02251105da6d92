//! Where skills come from: registries, git, folders, archives and sites.

mod archive;
mod browse;
mod cache;
pub mod catalog;
mod direct;
pub mod git;
mod memo;
mod offer;
pub mod registry;
mod scratch;
mod site;
pub mod subject;
mod unpack;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

pub use archive::Signed;
pub use browse::{Browsed, browse};
pub use cache::Cache;
pub use direct::{Obtained, rebase};
pub use offer::{Offer, Offers, parse_spec};
use skillpkg_formats::files::FileSource;
use skillpkg_formats::lock::LockedSource;
use skillpkg_formats::{Error, Namespace, Result, Version};
use skillpkg_keys::OwnerChain;

pub use unpack::{Unpack, check_lock, signature_gone};

use self::memo::Memo;
use self::registry::{Index, Listed, Registries};
use crate::context::Context;
use crate::policy::Gate;
use crate::project::Project;
use crate::trust::{Pins, Reach};

/// Every source, as one project sees it. Each is contacted once per command.
pub struct Sources<'a> {
    pub context: &'a Context<'a>,
    pub index: Index<'a>,
    pub cache: Cache,
    pub reach: Reach<'a>,
    /// What relative paths start from.
    root: PathBuf,
    global: bool,
    opened: Memo<Opened>,
    sites: Memo<Option<Arc<site::Site>>>,
    /// The chains that were relied on, by registry, to be pinned if the command succeeds.
    relied_on: Mutex<BTreeMap<(String, Namespace), Arc<OwnerChain>>>,
    warned: Mutex<BTreeSet<String>>,
}

/// A commit, folder or unpacked archive, which may hold many skills.
#[derive(Clone)]
struct Opened {
    files: Arc<dyn FileSource>,
    commit: Option<String>,
    /// That of the git tag.
    version: Option<Version>,
    signed: Option<Signed>,
}

impl Opened {
    /// Installing from an installed licensed skill would put its plain text in the cache.
    fn refuse_licensed_copy(&self, place: &str) -> Result<()> {
        if self.signed.is_none() && crate::license::is_licensed_copy(&*self.files, place) {
            return Err(Error::new(
                "licensed_copy",
                "it is an installed copy of a licensed skill",
                "Install it from its registry, with its link or `--license`.",
            ));
        }
        Ok(())
    }

    fn of(files: impl FileSource + 'static) -> Self {
        Self {
            files: Arc::new(files),
            commit: None,
            version: None,
            signed: None,
        }
    }
}

impl<'a> Sources<'a> {
    pub fn new(context: &'a Context<'a>, project: &Project) -> Result<Self> {
        Self::under(context, project, Gate::new(context, &project.manifest)?)
    }

    /// With the policies of another project than the one whose skills are read.
    pub fn under(context: &'a Context<'a>, project: &Project, gate: Gate<'a>) -> Result<Self> {
        let registries = Registries::new(context, &project.manifest, &gate)?;
        let pins = Pins::new(&context.home, project.lock.as_ref());
        let mut index = Index::new(context, registries, pins, gate);
        let licensed = project
            .lock
            .iter()
            .flat_map(|lock| &lock.skills)
            .filter(|(_, skill)| !skill.delivery.is_plain());
        index.wallet.locked = licensed.filter_map(|(id, _)| id.package().ok()).collect();
        if context.flags.registry.is_none() {
            let locked = project.lock.iter().flat_map(|lock| &lock.skills);
            index.local = locked
                .filter(|(_, skill)| skill.source == LockedSource::Local)
                .filter_map(|(id, _)| id.package().ok())
                .collect();
        }
        Ok(Self {
            context,
            index,
            cache: Cache::new(&context.home),
            reach: Reach::new(context, project)?,
            root: project.root.clone(),
            global: project.global,
            opened: Memo::default(),
            sites: Memo::default(),
            relied_on: Mutex::default(),
            warned: Mutex::default(),
        })
    }

    /// For making releases, which go where their names map whatever the project has locked.
    pub fn for_publishing(context: &'a Context<'a>, project: &Project) -> Result<Self> {
        let mut sources = Self::new(context, project)?;
        sources.index.local.clear();
        sources.index.pins = Pins::new(&context.home, None);
        Ok(sources)
    }

    pub fn rely_on(&self, registry: &str, chain: &Arc<OwnerChain>) {
        let key = (registry.to_owned(), chain.namespace().clone());
        self.relied_on
            .lock()
            .expect("no thread panics")
            .insert(key, chain.clone());
    }

    /// Relies on a release's chain, and passes on, once, what the registry says against it.
    pub fn accept(&self, listed: &Listed) {
        let (registry, chain) = (
            self.index.registry_of(&listed.listing),
            &listed.listing.chain,
        );
        self.rely_on(registry.key(), chain);
        let pins = self
            .index
            .pins
            .everywhere(chain.namespace())
            .unwrap_or_default();
        if !registry.is_users_choice
            && pins.iter().all(|(_, pin)| pin.chain != chain.id())
            && let Some((other, _)) = pins.iter().find(|(at, _)| at.contains("://"))
        {
            let namespace = chain.namespace();
            self.warn_once(format!("this project takes `{namespace}` from {registry}, with other owners than it has on {other}"));
        }
        let hints = listed.hints();
        let notices = [
            hints.yanked.then(|| "is yanked".to_owned()),
            hints
                .deprecated
                .as_ref()
                .map(|why| format!("is deprecated: {why}")),
            hints
                .advisory
                .as_ref()
                .map(|why| format!("has an advisory: {why}")),
        ];
        for notice in notices.into_iter().flatten() {
            self.warn_once(format!(
                "`{}` {} {notice}",
                listed.listing.name, hints.version
            ));
        }
    }

    fn warn_once(&self, warning: String) {
        if self
            .warned
            .lock()
            .expect("no thread panics")
            .insert(warning.clone())
        {
            self.context.ui.warn(warning);
        }
    }

    /// Stores the pins and grants that this command established.
    pub fn commit(&self) -> Result<()> {
        let chains = std::mem::take(&mut *self.relied_on.lock().expect("no thread panics"));
        self.index.pins.remember(
            chains
                .iter()
                .map(|((registry, _), chain)| (registry.as_str(), &**chain)),
        )?;
        self.reach.save()
    }
}
