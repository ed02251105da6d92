//! Turns a manifest's dependencies into a lock, changing as little of the old lock as it can.

mod explain;
mod follow;
mod held;
mod latest;
mod preference;
mod solver;

use std::collections::{BTreeMap, BTreeSet};

pub use latest::{after_update, latest_versions, widen_to_latest};
use skillpkg_formats::package::{Dependency, GitRef, Source, TreeSource};
use skillpkg_formats::project::{Lock, LockedSkill, Origin};
use skillpkg_formats::protocol::ReleaseClaims;
use skillpkg_formats::{Error, FolderName, PackageName, Range, Reason, Result, SkillId, digest};

use crate::base::words;
use crate::project::Project;
use crate::source::Offers;
use crate::source::{Obtained, Signed, Sources, signature_gone};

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

    /// Pins every git, path, archive and site skill, level by level, and gathers their ranges.
    fn pin_direct(&mut self) -> Result<()> {
        let direct = self.direct_dependencies()?.into_iter();
        let mut level = Vec::from_iter(direct.map(|(id, entry)| (None, id, entry)));
        while !level.is_empty() {
            let mut wanted: Vec<(SkillId, TreeSource)> = Vec::new();
            let mut pinned: Vec<(SkillId, LockedSkill)> = Vec::new();
            for (by, id, dependency) in level.drain(..) {
                match dependency.source {
                    Source::Registry(range) => {
                        let name = id.package()?;
                        self.requirements.push(Requirement { by, name, range });
                    }
                    Source::Tree(source) if self.is_pinned_from(&id, &source) => {}
                    Source::Tree(source) => match self.reusable(&id, &source) {
                        Some(locked) => pinned.push((id, locked.clone())),
                        None => wanted.push((id, source)),
                    },
                }
            }
            let obtained = self.sources.trees.obtain_all(
                &wanted
                    .iter()
                    .map(|(id, source)| (id, source, None))
                    .collect::<Vec<_>>(),
            );
            for ((id, source), obtained) in wanted.into_iter().zip(obtained) {
                let locked = match obtained {
                    Ok(obtained) => self.accept(&id, obtained)?,
                    Err(error) if self.has_arrived(&id) && error.is_of_one_source() => {
                        self.failures.push(not_added([&id].into_iter(), error));
                        self.lock.followed.remove(&id);
                        continue;
                    }
                    Err(error) => self.hold(&id, &source, error)?,
                };
                pinned.push((id, locked));
            }
            for (id, locked) in pinned {
                if let Some(taken) = self.lock.skills.get(&id) {
                    if taken.tree == locked.tree {
                        continue;
                    }
                    return Err(folder_conflict(
                        &locked.folder,
                        (&id, taken),
                        (&id, &locked),
                    ));
                }
                level.extend(
                    locked
                        .dependencies
                        .iter()
                        .map(|(name, d)| (Some(id.clone()), name.clone(), d.clone())),
                );
                self.keep_pin(&id, &locked);
                self.lock.skills.insert(id, locked);
            }
        }
        Ok(())
    }

    fn is_pinned_from(&self, id: &SkillId, source: &TreeSource) -> bool {
        let pinned = self.lock.skills.get(id).and_then(LockedSkill::source);
        pinned.is_some_and(|pinned| pinned.is_same_place(source))
    }

    /// A folder is read again each time; anything else stays as locked while it is asked for alike.
    fn reusable(&self, id: &SkillId, source: &TreeSource) -> Option<&LockedSkill> {
        let locked = self.request.previous.skills.get(id)?;
        (locked.source() == Some(source)
            && source.folder().is_none()
            && !self.request.unlocked.contains(id)
            && self.keeps_folder(id, locked))
        .then_some(locked)
    }

    /// A signed skill whose `as` was dropped needs its own folder's name from its signature again.
    fn keeps_folder(&self, id: &SkillId, locked: &LockedSkill) -> bool {
        !locked.renamed
            || self
                .request
                .dependencies
                .get(id)
                .is_some_and(|dependency| dependency.rename.is_some())
    }

    fn accept(&mut self, id: &SkillId, obtained: Obtained) -> Result<LockedSkill> {
        let Obtained {
            mut locked, signed, ..
        } = obtained;
        let previous = self.request.previous.skills.get(id);
        let previous = previous.filter(|previous| previous.source() == locked.source());
        if let Some(Signed { release, chain }) = signed.as_deref() {
            self.lock
                .namespaces
                .insert(chain.namespace().clone(), chain.pin());
            self.signed.push(release.claims().clone());
        } else if let Some(previous) = previous {
            if previous.signer().is_some() {
                return Err(signature_gone().about(format!("`{id}`")));
            }
            let follows_tags =
                (locked.git()).is_some_and(|git| matches!(git.reference, GitRef::Tags(_)));
            // A commit elsewhere in the repository is no change, and a deleted tag is no update.
            let is_same = (previous.tree, previous.version()) == (locked.tree, locked.version());
            if (is_same && self.commit_lasts(previous, &locked))
                || (follows_tags && self.request.is_update && locked.version() < previous.version())
            {
                locked = LockedSkill {
                    folder: locked.folder,
                    renamed: false,
                    ..previous.clone()
                };
            }
        }
        Ok(locked)
    }

    /// A commit that a force-push has dropped may be pruned, and then no clone could fetch it.
    fn commit_lasts(&self, previous: &LockedSkill, now: &LockedSkill) -> bool {
        match (now.git(), previous.commit(), now.commit()) {
            (Some(git), Some(old), Some(new)) if old != new => {
                self.sources.trees.is_ancestor(git, old, new)
            }
            _ => true,
        }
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

    /// Whether a skill from elsewhere stands in for the package that `by` needs.
    fn is_supplied(&self, by: Option<&SkillId>, name: &PackageName, range: &Range) -> Result<bool> {
        let Some(direct) = self
            .lock
            .skills
            .get(&name.into())
            .filter(|skill| !skill.is_from_registry())
        else {
            return Ok(false);
        };
        let is_by_release = by.is_some_and(|by| {
            self.lock
                .skills
                .get(by)
                .is_none_or(|skill| skill.signer().is_some())
        });
        let is_deliberate = direct.signer().is_some()
            || direct.source().and_then(TreeSource::folder).is_some()
            || !is_by_release;
        if by.is_some()
            && is_deliberate
            && direct
                .version()
                .is_none_or(|version| range.matches(version))
        {
            return Ok(true);
        }
        let by = by.map_or("the project".to_owned(), |by| format!("`{by}`"));
        Err(Reason::FolderConflict.error(
            format!(
                "two skills want the name `{name}`: the package {range}, for {by}, and {} from {}",
                direct.revision(),
                direct.origin
            ),
            "Remove the second, or install it under another name with `--as NAME`.",
        ))
    }

    /// Takes the locked releases if they satisfy every range, which needs no request.
    fn keep_locked_releases(&mut self) -> bool {
        let previous = self.request.previous;
        let mut kept = BTreeMap::new();
        let mut pending: Vec<_> = self
            .requirements
            .iter()
            .map(|r| (r.by.clone(), r.name.clone(), &r.range))
            .collect();
        while let Some((by, name, range)) = pending.pop() {
            let id = SkillId::from(&name);
            match self.is_supplied(by.as_ref(), &name, range) {
                Ok(true) => continue,
                Ok(false) => {}
                Err(_) => return false,
            }
            let satisfies = |locked: &&LockedSkill| {
                locked
                    .registry_version()
                    .is_some_and(|version| range.matches(version))
                    && previous.namespaces.contains_key(&name.namespace())
                    && self.keeps_folder(&id, locked)
            };
            let Some(locked) = previous
                .skills
                .get(&id)
                .filter(satisfies)
                .filter(|_| !self.request.unlocked.contains(&id))
            else {
                return false;
            };
            if kept.insert(id.clone(), locked).is_none() {
                for (dependency, details) in &locked.dependencies {
                    let (Ok(name), Some(range)) = (dependency.package(), details.source.range())
                    else {
                        return false;
                    };
                    pending.push((Some(id.clone()), name, range));
                }
            }
        }
        for (id, locked) in kept {
            self.keep_pin(&id, locked);
            self.lock.skills.insert(id, locked.clone());
        }
        true
    }

    fn solve(&mut self) -> Result<()> {
        for listed in solver::solve(self)? {
            let (id, mut locked) = (SkillId::from(&listed.listing.name), listed.locked()?);
            let previous = self
                .request
                .previous
                .skills
                .get(&id)
                .filter(|p| p.is_from_registry() && p.version() == locked.version());
            if let Some(previous) = previous {
                if previous.tree != locked.tree {
                    let suggestion = format!(
                        "A release never changes. Ask the publisher; `skillpkg remove {id}` forgets the locked one."
                    );
                    return Err(digest::mismatch("locked tree", previous.tree, locked.tree)
                        .about(format!("`{id}` {}", locked.revision()))
                        .suggest(suggestion));
                }
                // It stays with the kind of registry that it was locked from.
                if !self.request.unlocked.contains(&id)
                    && let Some(release) = locked.release().cloned()
                {
                    let was_local = matches!(previous.origin, Origin::Local(_));
                    locked.origin = if was_local {
                        Origin::Local(release)
                    } else {
                        Origin::Registry(release)
                    };
                }
            }
            let chain = &listed.listing.chain;
            self.lock
                .namespaces
                .insert(chain.namespace().clone(), chain.pin());
            self.sources.releases.accept(&listed);
            self.signed.push(listed.verified()?.claims().clone());
            self.lock.skills.insert(id, locked);
        }
        Ok(())
    }

    /// A dependency must come from the owners that its dependent's publisher meant.
    fn check_dependency_chains(&self) -> Result<()> {
        for claims in &self.signed {
            for (name, dependency) in &claims.dependencies {
                let namespace = name.namespace();
                let Some(pin) = self
                    .lock
                    .namespaces
                    .get(&namespace)
                    .filter(|pin| pin.chain != dependency.chain)
                else {
                    continue;
                };
                if !self
                    .sources
                    .pins
                    .confirmed(&namespace)?
                    .contains(&pin.chain)
                {
                    return Err(Reason::ChainReplaced.error(format!(
                            "`{}` {} depends on a `{name}` with another owner chain\n  expected: {}\n  found:    {}",
                            claims.name, claims.version, dependency.chain, pin.chain
                        ),
                        format!(
                            "Check which registry `{namespace}` maps to. If its owners confirm the new chain id, run `skillpkg trust add {namespace} CHAIN_ID`."
                        ),
                    ));
                }
            }
        }
        Ok(())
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
