//! The newest revisions, within the manifest's ranges and beyond them.

use std::collections::{BTreeMap, BTreeSet};

use skillpkg_formats::lock::Lock;
use skillpkg_formats::manifest::{Dependency, GitRef, Source};
use skillpkg_formats::{Error, Range, Result, SkillId, Version, version};

use super::{Request, best_release, resolve};
use crate::project::Project;
use crate::source::Sources;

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
        .filter(|(_, source)| matches!(source, Source::Registry { .. }));
    sources.index.load(
        &packages
            .map(|(id, _)| id.package())
            .collect::<Result<Vec<_>>>()?,
        true,
    )?;
    let (mut latest, mut tags) = (BTreeMap::new(), BTreeMap::new());
    for (id, source) in skills {
        let highest = match source {
            Source::Registry { range } => {
                let best = |range| match best_release(&sources.index, &id.package()?, range) {
                    Err(error) if error.reason == "no_matching_version" => Ok(None),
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
            Source::Git { url, reference, .. } if is_versioned(reference) => {
                if !tags.contains_key(url.as_str()) {
                    tags.insert(url.as_str(), sources.repository(url)?.versions()?);
                }
                tags[url.as_str()]
                    .iter()
                    .rfind(|(_, version)| version.pre.is_empty())
                    .cloned()
            }
            _ => None,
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
            .and_then(|(_, skill)| skill.version.as_ref());
        let mut widened = dependency.clone();
        match &mut widened.source {
            Source::Registry { range }
            | Source::Git {
                reference: GitRef::Tags(range),
                ..
            } if !range.matches(latest) && Some(latest) > locked => {
                *range = Range::compatible_with(latest);
            }
            Source::Git {
                reference: GitRef::Named(name),
                ..
            } if version::parse_lenient(name).is_ok_and(|named| named < *latest) => {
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
