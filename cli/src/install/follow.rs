//! Writes the entry that follows a repository.

use skillpkg_formats::package::{Dependency, Source};
use skillpkg_formats::package::{Follows, GitSource, Wildcard};
use skillpkg_formats::{FolderName, Result, SkillId};

use super::add::{Addition, places_for, taken};
use crate::project::Project;
use crate::source::Offer;

/// Adds one entry for every skill of a repository, now and later. Gives its key, and their ids.
pub(super) fn follow(
    project: &mut Project,
    addition: &Addition,
    git: &GitSource,
    skills: Wildcard,
    offers: &[&Offer],
) -> Result<Vec<SkillId>> {
    let source = Source::from(git.at(&git.path));
    let entries = &project.manifest.dependencies;
    let existing = entries
        .iter()
        .find(|(_, entry)| entry.follows.is_some() && entry.source.is_same_place(&source));
    let is_free = |key: &SkillId| {
        !entries.contains_key(key)
            && project.find(key.as_str()).is_none()
            && offers.iter().all(|offer| offer.id != *key)
    };
    let key = existing.map_or_else(
        || keys_for(git).find(is_free).expect("numbers do not run out"),
        |(key, _)| key.clone(),
    );
    let existing = existing.map(|(_, entry)| entry.clone());
    let exclude =
        (existing.iter().flat_map(|entry| &entry.follows)).flat_map(|it| it.exclude.clone());
    let entry = Dependency {
        places: places_for(project, addition, existing.as_ref())?,
        follows: Some(Follows {
            skills,
            exclude: exclude.collect(),
        }),
        ..source.into()
    };
    for Offer { id, source, .. } in offers.iter().filter(|offer| !entry.excludes(&offer.id)) {
        match project.entry_for(id) {
            Some(old) if !old.source.git().is_some_and(|own| git.holds(own)) => {
                if !addition.replaces || old.follows.is_some() {
                    return Err(taken(id, &old.source, &source.clone().into()));
                }
                project.exclude(id);
                project.set_dependency(id, None);
            }
            // An entry that says no more than the new one.
            Some(old) if old.rename.is_none() && old.places == entry.places => {
                project.set_dependency(id, None)
            }
            _ => {}
        }
    }
    project.set_dependency(&key, Some(entry));
    Ok(offers
        .iter()
        .map(|offer| offer.id.clone())
        .chain([key])
        .collect())
}

/// `owner-repo`, and then the same with numbers.
fn keys_for(git: &GitSource) -> impl Iterator<Item = SkillId> {
    let mut parts = git.repository().rsplit(['/', ':']);
    let (repository, owner) = (
        parts.next().unwrap_or_default(),
        parts.next().unwrap_or_default(),
    );
    let name = FolderName::from_skill_name(&format!("{owner}-{repository}"));
    let name: String = name
        .as_ref()
        .map_or("skills", FolderName::as_str)
        .chars()
        .take(56)
        .collect();
    let numbered = (2..).map({
        let name = name.clone();
        move |number| format!("{}-{number}", name.trim_end_matches('-'))
    });
    [name]
        .into_iter()
        .chain(numbered)
        .filter_map(|key| key.parse().ok())
}
