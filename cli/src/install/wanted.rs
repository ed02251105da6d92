//! Which skills a command should leave installed.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use skillpkg_formats::Error;
use skillpkg_formats::package::manifest;
use skillpkg_formats::package::{Dependency, Source, TreeSource};
use skillpkg_formats::project::{Lock, LockedSkill, lock};
use skillpkg_formats::{Reason, Result, SkillId};

use super::{Intent, Kind, words};
use crate::project::Project;
use crate::resolve::Resolution;
use crate::resolve::{self, Request};
use crate::source::Sources;

/// The lock that the manifest calls for. Under `--locked`, that must be the previous one.
pub fn lock(
    sources: &Sources,
    project: &Project,
    previous: &Lock,
    intent: &Intent,
    held_back: &BTreeSet<SkillId>,
) -> Result<Resolution> {
    let request = Request {
        unlocked: &intent.unlocked,
        is_update: intent.kind == Kind::Update,
        held_back,
        ..Request::of(project, previous)
    };
    let mut resolution = resolve::resolve(sources, &request)?;
    if intent.kind == Kind::Locked {
        require_unchanged(project, previous, &resolution.lock)?;
        resolution.lock.namespaces.clone_from(&previous.namespaces);
    }
    Ok(resolution)
}

/// Fails if the manifest calls for another lock than the project has.
pub fn check_lock(sources: &Sources, project: &Project) -> Result<()> {
    let previous = project.require_lock()?;
    let disagree = format!("`{}` does not agree with `{}`", manifest::FILE, lock::FILE);
    let resolution = resolve::resolve(sources, &Request::of(project, previous))
        .map_err(|error| error.about(&disagree))?;
    match words::list(changes(project, previous, &resolution.lock), 20) {
        changed if changed.is_empty() => Error::unless_empty(resolution.failures),
        changed => Err(Reason::LockOutOfDate.error(
            format!("{disagree} on: {changed}"),
            "Run `skillpkg install`, and commit the lock.",
        )),
    }
}

/// The skills and namespaces for which the lock would change.
fn changes(project: &Project, previous: &Lock, needed: &Lock) -> BTreeSet<String> {
    let ids: BTreeSet<&SkillId> = previous.skills.keys().chain(needed.skills.keys()).collect();
    let changed = ids
        .into_iter()
        .filter(|id| {
            previous.skills.get(*id) != needed.skills.get(*id)
                || previous.entry_of(id) != needed.entry_of(id)
        })
        .map(ToString::to_string);
    let unpinned = needed
        .namespaces
        .keys()
        .filter(|namespace| !previous.namespaces.contains_key(*namespace));
    let retyped = project.changed_dependencies().map(ToString::to_string);
    changed
        .chain(retyped)
        .chain(unpinned.map(ToString::to_string))
        .collect()
}

fn require_unchanged(project: &Project, previous: &Lock, needed: &Lock) -> Result<()> {
    let changed = changes(project, previous, needed);
    if changed.is_empty() {
        return Ok(());
    }
    Err(Reason::LockOutOfDate.error(
        format!(
            "`{}` would change, which `--locked` forbids; it is out of date for: {}",
            lock::FILE,
            words::list(changed, 20)
        ),
        "Run `skillpkg install` without `--locked`, and commit the lock.",
    ))
}

/// The lock's skills, with the working copies of `install --dev`, and what they need, in front.
pub fn with_working_copies<'l>(
    sources: &Sources,
    project: &Project,
    lock: &'l Lock,
) -> Result<Cow<'l, BTreeMap<SkillId, LockedSkill>>> {
    let working = |(id, path): (&SkillId, &PathBuf)| {
        let source = TreeSource::of_folder(path.to_string_lossy().into_owned());
        (id.clone(), Source::Tree(source).into())
    };
    let dependencies: BTreeMap<SkillId, Dependency> =
        project.working_copies.iter().map(working).collect();
    if dependencies.is_empty() {
        return Ok(Cow::Borrowed(&lock.skills));
    }
    let mut wanted = lock.skills.clone();
    let request = Request {
        dependencies: &dependencies,
        ..Request::of(project, lock)
    };
    let resolved = resolve::resolve(sources, &request).map_err(|error| {
        error.about("a working copy from `install --dev`, which `skillpkg remove --dev` drops")
    })?;
    Error::unless_empty(resolved.failures)?;
    for (id, mut skill) in resolved.lock.skills {
        if dependencies.contains_key(&id) {
            skill.folder = wanted
                .get(&id)
                .map_or(skill.folder, |locked| locked.folder.clone());
            wanted.insert(id, skill);
        } else if wanted.values().all(|other| other.folder != skill.folder) {
            wanted.entry(id).or_insert(skill);
        }
    }
    Ok(Cow::Owned(wanted))
}
