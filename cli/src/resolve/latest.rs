//! The newest revisions, within the manifest's ranges and beyond them.

use std::collections::{BTreeMap, BTreeSet};

use skillpkg_formats::PackageName;
use skillpkg_formats::package::{Dependency, GitRef, GitSource, Source, TreeSource};
use skillpkg_formats::{Error, Range, Result, SkillId, Version, version};

use super::Resolution;
use super::{Request, resolve};
use crate::client::Purpose;
use crate::project::Project;
use crate::source::{Sources, best_release};

/// The lock as `update` would leave it, with the skills in `unlocked` free to move.
pub fn after_update(
    sources: &Sources,
    project: &Project,
    unlocked: &BTreeSet<SkillId>,
) -> Result<Resolution> {
    let previous = project.lock.clone().unwrap_or_default();
    let request = Request {
        unlocked,
        is_update: true,

        ..Request::of(project, &previous)
    };
    resolve(sources, &request)
}

/// The highest version of each skill whose source has versions: a package, or git tags.
pub fn latest_versions<'s>(
    sources: &Sources,
    skills: impl Iterator<Item = (&'s SkillId, &'s Source)> + Clone,
) -> Result<BTreeMap<SkillId, (String, Version)>> {
    let packages = skills
        .clone()
        .filter(|(_, source)| source.range().is_some());
    // A source that fails here also fails the resolution, which reports it.
    let mut by_registry: BTreeMap<&str, Vec<PackageName>> = BTreeMap::new();
    for (id, _) in packages {
        let name = id.package()?;
        by_registry
            .entry(sources.releases.registry_of(&name).key())
            .or_default()
            .push(name);
    }
    let mut unreachable = BTreeSet::new();
    for names in by_registry.values() {
        if tolerate(sources.releases.load(names, Purpose::Solving))?.is_none() {
            unreachable.extend(names.iter().map(SkillId::from));
        }
    }
    let (mut latest, mut tags) = (BTreeMap::new(), BTreeMap::new());
    for (id, source) in skills.filter(|(id, _)| !unreachable.contains(*id)) {
        let highest = match source {
            Source::Registry(range) => {
                let best = |range| {
                    let listed = tolerate(best_release(sources, &id.package()?, range))?;
                    Ok::<_, Error>(listed.map(|listed| listed.hints().version.clone()))
                };
                // Whoever has chosen a prerelease hears of the ones that follow it.
                let prerelease = best(Some(range))?.filter(|version| !version.pre.is_empty());
                let following = prerelease.map(|version| Range::compatible_with(&version));
                let next = following
                    .as_ref()
                    .map(|range| best(Some(range)))
                    .transpose()?;
                best(None)?
                    .max(next.flatten())
                    .map(|version| (String::new(), version))
            }
            Source::Tree(source)
                if source
                    .git()
                    .is_some_and(|git| !is_versioned(&git.reference)) =>
            {
                None
            }
            Source::Tree(source) => {
                let address = source.address().to_string();
                if !tags.contains_key(&address) {
                    tags.insert(
                        address.clone(),
                        tolerate(sources.trees.versions(source))?.unwrap_or_default(),
                    );
                }
                (tags[&address]
                    .iter()
                    .rfind(|(_, version)| version.pre.is_empty()))
                .cloned()
            }
        };
        latest.extend(highest.map(|highest| (id.clone(), highest)));
    }
    Ok(latest)
}

fn tolerate<T>(outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(error) if error.is_of_one_source() => Ok(None),
        other => other.map(Some),
    }
}

fn is_versioned(reference: &GitRef) -> bool {
    match reference {
        GitRef::Head => false,
        GitRef::Named(name) => {
            (name.starts_with('v') || name.contains('.')) && version::parse_lenient(name).is_ok()
        }
        GitRef::Tags(_) => true,
    }
}

/// Changes the manifest, in memory, so that each skill in `chosen` may take its latest version.
pub fn widen_to_latest(
    sources: &Sources,
    project: &mut Project,
    chosen: &BTreeSet<SkillId>,
) -> Result<()> {
    let lock = project.lock.clone().unwrap_or_default();
    let keys = BTreeSet::from_iter(chosen.iter().map(|id| lock.entry_of(id)));
    let entries = (project.manifest.dependencies.iter()).filter(|(id, _)| keys.contains(id));
    let latest = latest_versions(
        sources,
        entries.clone().map(|(id, entry)| (id, &entry.source)),
    )?;
    let widen = |(id, dependency): (&SkillId, &Dependency)| {
        let (tag, latest) = latest.get(id)?;
        let locked = lock
            .skills_of(id)
            .filter_map(|id| lock.skills[id].version())
            .max();
        let mut widened = dependency.clone();
        match &mut widened.source {
            Source::Registry(range)
            | Source::Tree(TreeSource::Git(GitSource {
                reference: GitRef::Tags(range),
                ..
            })) if !range.matches(latest) && Some(latest) > locked => {
                *range = Range::compatible_with(latest);
            }
            Source::Tree(TreeSource::Git(GitSource {
                reference: GitRef::Named(name),
                ..
            })) if version::parse_lenient(name).is_ok_and(|named| named < *latest) => {
                name.clone_from(tag)
            }
            _ => return None,
        }
        Some((id.clone(), widened))
    };
    for (id, dependency) in Vec::from_iter(entries.filter_map(widen)) {
        project.set_dependency(&id, Some(dependency));
    }
    Ok(())
}
