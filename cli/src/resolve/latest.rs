//! The newest revisions, within the manifest's ranges and beyond them.

use std::collections::{BTreeMap, BTreeSet};

use skillpkg_formats::package::{Dependency, GitRef, GitSource, Source, TreeSource};
use skillpkg_formats::project::Lock;
use skillpkg_formats::{Error, Range, Reason, Result, SkillId, Version, version};

use super::{Request, resolve};
use crate::client::Purpose;
use crate::project::Project;
use crate::source::{Sources, best_release};

/// The lock as `update` would leave it, with the skills in `unlocked` free to move.
pub fn after_update(
    sources: &Sources,
    project: &Project,
    unlocked: &BTreeSet<SkillId>,
) -> Result<Lock> {
    let request = Request {
        dependencies: &project.manifest.dependencies,
        previous: &project.lock.clone().unwrap_or_default(),
        unlocked,
        is_update: true,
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
    let names = packages.map(|(id, _)| id.package());
    (sources.releases).load(&names.collect::<Result<Vec<_>>>()?, Purpose::Solving)?;
    let (mut latest, mut tags) = (BTreeMap::new(), BTreeMap::new());
    for (id, source) in skills {
        let highest = match source {
            Source::Registry(range) => {
                let best = |range| match best_release(sources, &id.package()?, range) {
                    Err(error) if error.reason == Reason::NoMatchingVersion => Ok(None),
                    listed => Ok::<_, Error>(Some(listed?.hints().version.clone())),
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
                    tags.insert(address.clone(), sources.trees.versions(source)?);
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
    let entries = project
        .manifest
        .dependencies
        .iter()
        .filter(|(id, _)| chosen.contains(*id));
    let latest = latest_versions(
        sources,
        entries
            .clone()
            .map(|(id, dependency)| (id, &dependency.source)),
    )?;
    let widen = |(id, dependency): (&SkillId, &Dependency)| {
        let (tag, latest) = latest.get(id)?;
        let locked = project
            .find(id.as_str())
            .and_then(|(_, skill)| skill.version());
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
