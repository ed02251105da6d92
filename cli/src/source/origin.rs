//! Checks what a lock says of a skill's origin, against policy and against its signature.

use std::collections::BTreeSet;

use skillpkg_formats::package::{Address, TreeSource};
use skillpkg_formats::project::{LockedSkill, Named, Origin, lock};
use skillpkg_formats::{PackageName, Reason, Result, SkillId, Version};
use skillpkg_keys::VerifiedRelease;

use super::unpack::{Unpack, unpack};
use super::{Listed, Sources};
use crate::project::Project;

/// Policy holds for every locked skill, however it got into the lock.
pub fn check_origin(sources: &Sources, project: &Project, (id, skill): Named) -> Result<()> {
    sources.policies.check_signer(id, skill.signer())?;
    let origin = match skill.source().map(TreeSource::address) {
        None => {
            return sources
                .releases
                .registry_of(&id.package()?)
                .connect()
                .map(drop);
        }
        Some(Address::Url(url)) => url.as_str().to_owned(),
        Some(Address::File(path)) => project.grants.resolve(&path).to_string_lossy().into_owned(),
    };
    sources.policies.check_source(&origin)
}

/// The lock may say nothing about a release that its signature does not.
pub fn check_lock(id: &SkillId, skill: &LockedSkill, release: &VerifiedRelease) -> Result<()> {
    let mut signed = release.locked(|release| match &skill.origin {
        Origin::Registry(_) => Origin::Registry(release),
        Origin::Local(_) => Origin::Local(release),
        Origin::Signed(source, _) | Origin::Unsigned { source, .. } => {
            Origin::Signed(source.clone(), release)
        }
    });
    if skill.renamed {
        (signed.folder, signed.renamed) = (skill.folder.clone(), true);
    }
    let what = if signed == *skill {
        return Ok(());
    } else if signed.tree != skill.tree {
        format!(
            "content\n  locked: {}\n  signed: {}",
            skill.tree, signed.tree
        )
    } else if signed.dependencies != skill.dependencies {
        "dependencies".to_owned()
    } else {
        "archive, signer or folder".to_owned()
    };
    let message = format!(
        "`{id}` {}: `{}` and the release's signature disagree on its {what}",
        skill.revision(),
        lock::FILE
    );
    Err(Reason::LockMismatch.error(message,
        "The lock was altered, or the release was replaced. Compare the lock with version control, and ask the publisher.",
    ))
}

/// Checks what the lock says of skills whose files are at hand. A release needs only its signature for that.
pub fn confirm(sources: &Sources, skills: &[Named]) -> Result<()> {
    let (released, others): (Vec<Named>, Vec<Named>) = skills
        .iter()
        .partition(|(_, skill)| skill.is_from_registry());
    sources
        .releases
        .cache(&signatures_of(sources, &released)?)?;
    unpack(sources, others.into_iter().map(Unpack::nowhere).collect()).map(drop)
}

/// The releases of registries' skills, each verified and in agreement with the lock.
pub fn signatures_of(sources: &Sources, skills: &[Named]) -> Result<Vec<Listed>> {
    let wanted = skills.iter().copied().map(release_of);
    let listed = (sources.releases).releases(&wanted.collect::<Result<Vec<_>>>()?)?;
    for ((id, skill), listed) in skills.iter().zip(&listed) {
        check_lock(id, skill, listed.verified()?)?;
        sources.releases.accept(listed);
    }
    Ok(listed)
}

/// Those of `skills` whose signatures are in the cache, and agree with the lock. It makes no request.
pub fn confirmed_offline<'s>(sources: &Sources, skills: &[Named<'s>]) -> BTreeSet<&'s SkillId> {
    let with_release = |named: &Named<'s>| Some((*named, release_of(*named).ok()?));
    let (skills, wanted): (Vec<_>, Vec<_>) = skills.iter().filter_map(with_release).unzip();
    let agrees = |((id, skill), listed): (Named<'s>, Option<Listed>)| {
        check_lock(id, skill, listed?.verified().ok()?)
            .ok()
            .map(|()| id)
    };
    let listed = sources.releases.releases_at_hand(&wanted);
    skills.into_iter().zip(listed).filter_map(agrees).collect()
}

fn release_of((id, skill): Named) -> Result<(PackageName, Version)> {
    let version = skill.registry_version().ok_or_else(|| {
        Reason::LockMismatch.error(
            format!("`{id}` is not a registry's release"),
            "Restore the lock from version control.",
        )
    })?;
    Ok((id.package()?, version.clone()))
}
