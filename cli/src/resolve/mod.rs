//! Turns a manifest's dependencies into a lock, changing as little of the old lock as it can.

mod explain;
mod follow;
mod held;
mod latest;
mod preference;
mod releases;
mod solver;
mod trees;

use std::collections::{BTreeMap, BTreeSet};

pub use latest::{after_update, latest_versions, widen_to_latest};
use skillpkg_formats::package::Dependency;
use skillpkg_formats::project::{Lock, LockedSkill};
use skillpkg_formats::protocol::ReleaseClaims;
use skillpkg_formats::{Error, FolderName, PackageName, Range, Reason, Result, SkillId};

use crate::base::words;
use crate::project::Project;
use crate::source::Offers;
use crate::source::Sources;

#[derive(Clone)]
pub struct Request<'a> {
    pub dependencies: &'a BTreeMap<SkillId, Dependency>,
    pub previous: &'a Lock,
    /// The skills that take the newest revision allowed, rather than the locked one.
    pub unlocked: &'a BTreeSet<SkillId>,
    /// An update never lowers a version that the project still allows.
    pub is_update: bool,
    /// New skills of followed repositories that cannot be installed.
    pub held_back: &'a BTreeSet<SkillId>,
    /// What a command in a hint needs to mean this project.
    pub scope_flag: String,
}

impl<'a> Request<'a> {
    /// One that moves nothing unless the manifest calls for it.
    pub fn of(project: &'a Project, previous: &'a Lock) -> Self {
        const NONE: &BTreeSet<SkillId> = &BTreeSet::new();
        Self {
            dependencies: &project.manifest.dependencies,
            previous,
            unlocked: NONE,
            is_update: false,

            held_back: NONE,
            scope_flag: project.scope_flag(),
        }
    }
}

pub struct Resolution {
    pub lock: Lock,
    /// The skills that stay as locked, since their sources no longer give them.
    pub held: BTreeSet<SkillId>,
    /// Each holds up only its own skill.
    pub failures: Vec<Error>,
    pub warnings: Vec<String>,
}

/// A range that the project, or a skill that is not from a registry, asks of a package.
struct Requirement {
    /// `None` is the project.
    by: Option<SkillId>,
    name: PackageName,
    range: Range,
}

pub fn resolve(sources: &Sources, request: &Request) -> Result<Resolution> {
    let mut resolver = Resolver::new(sources, request);
    let error = match resolver.run() {
        Ok(()) => return Ok(resolver.finish()),
        Err(error) => error,
    };
    // A followed repository's new skill may need what cannot be had, which must not hold up the update.
    let needs_more = |id: &&SkillId| {
        resolver.has_arrived(id)
            && resolver
                .lock
                .skills
                .get(*id)
                .is_some_and(|it| !it.dependencies.is_empty())
    };
    let suspects = BTreeSet::from_iter(resolver.lock.followed.keys().filter(needs_more).cloned());
    if suspects.is_empty() || !error.is_of_one_source() {
        return Err(error);
    }
    let held_back = &(request.held_back | &suspects);
    let mut resolution = resolve(
        sources,
        &Request {
            held_back,
            ..request.clone()
        },
    )?;
    resolution.failures.push(not_added(suspects.iter(), error));
    Ok(resolution)
}

fn not_added<'i>(ids: impl Iterator<Item = &'i SkillId>, mut error: Error) -> Error {
    error.suggestion +=
        " To go without a new skill, add it to its source's `exclude` in the manifest.";
    error.about(format!(
        "cannot add {}",
        words::list(ids.map(|id| format!("`{id}`")), 10)
    ))
}

struct Resolver<'a> {
    sources: &'a Sources,
    request: &'a Request<'a>,
    lock: Lock,
    requirements: Vec<Requirement>,
    /// The releases that were newly verified.
    signed: Vec<ReleaseClaims>,
    held: BTreeSet<SkillId>,
    failures: Vec<Error>,
    warnings: Vec<String>,
    /// The skills that only `remove` can mend, each with the position of its failure.
    gone: Vec<(usize, SkillId)>,
    /// For repositories that have lost a skill: what each has now, and what has moved since a commit.
    offers: BTreeMap<String, Option<Offers>>,
    moves: BTreeMap<String, BTreeMap<String, String>>,
}

impl<'a> Resolver<'a> {
    fn new(sources: &'a Sources, request: &'a Request<'a>) -> Self {
        Self {
            sources,
            request,
            lock: Lock::default(),
            requirements: Vec::new(),
            signed: Vec::new(),
            held: BTreeSet::new(),
            failures: Vec::new(),
            warnings: Vec::new(),
            gone: Vec::new(),
            offers: BTreeMap::new(),
            moves: BTreeMap::new(),
        }
    }

    fn run(&mut self) -> Result<()> {
        self.pin_direct()?;
        if !self.keep_locked_releases() {
            self.hold_unlisted()?;
            self.solve()?;
            self.lock_held();
        }
        for (namespace, pin) in &self.lock.namespaces {
            self.sources.pins.check_id(namespace, pin.chain)?;
        }
        self.check_dependency_chains()?;
        self.name_folders()
    }

    fn finish(mut self) -> Resolution {
        let names = String::from_iter(self.gone.iter().map(|(_, id)| format!(" {id}")));
        for (at, _) in &self.gone {
            self.failures[*at].suggestion = format!(
                "When you no longer need what stays, run `skillpkg remove{}{names}`.",
                self.request.scope_flag
            );
        }
        let following = self
            .request
            .dependencies
            .iter()
            .filter(|(_, entry)| entry.follows.is_some());
        let is_idle = |key: &&SkillId| self.lock.followed.values().all(|of| of != *key);
        self.lock.idle = following
            .map(|(key, _)| key)
            .filter(is_idle)
            .cloned()
            .collect();
        let Self {
            lock,
            held,
            failures,
            warnings,
            ..
        } = self;
        Resolution {
            lock,
            held,
            failures,
            warnings,
        }
    }

    /// Whether this update finds it new in a followed repository.
    fn has_arrived(&self, id: &SkillId) -> bool {
        self.request.is_update
            && self.lock.followed.contains_key(id)
            && !self.request.previous.skills.contains_key(id)
    }

    fn keep_pin(&mut self, id: &SkillId, locked: &LockedSkill) {
        let namespace = id
            .package()
            .ok()
            .filter(|_| locked.signer().is_some())
            .map(|name| name.namespace());
        if let Some((namespace, pin)) = namespace
            .and_then(|namespace| self.request.previous.namespaces.get_key_value(&namespace))
        {
            self.lock
                .namespaces
                .entry(namespace.clone())
                .or_insert(*pin);
        }
    }

    fn name_folders(&mut self) -> Result<()> {
        for (id, skill) in &mut self.lock.skills {
            if let Some(folder) = self
                .request
                .dependencies
                .get(id)
                .and_then(|dependency| dependency.rename.clone())
            {
                (skill.folder, skill.renamed) = (folder, true);
            }
        }
        let mut taken = BTreeMap::new();
        for (id, skill) in &self.lock.skills {
            if let Some(other) = taken.insert(&skill.folder, (id, skill)) {
                return Err(folder_conflict(&skill.folder, other, (id, skill)));
            }
        }
        Ok(())
    }
}

fn folder_conflict(
    folder: &FolderName,
    first: (&SkillId, &LockedSkill),
    second: (&SkillId, &LockedSkill),
) -> Error {
    let describe = |(id, skill): (&SkillId, &LockedSkill)| format!("`{id}` from {}", skill.origin);
    Reason::FolderConflict.error(
        format!(
            "two skills want the folder `{folder}`: {} and {}",
            describe(first),
            describe(second)
        ),
        "Install one of them into another folder with `--as NAME`.",
    )
}
