//! Looks at skills without installing them.

use skillpkg_formats::package::SkillFiles;
use skillpkg_formats::project::{LockedSkill, Target};
use skillpkg_formats::text::did_you_mean;
use skillpkg_formats::{Reason, Result, SkillId};

use super::local::only;
use super::origin::check_lock;
use super::{Listed, Local, Obtained, Offer, Sources, best_release, files_of, parse_spec};
use crate::base::Context;
use crate::project::Project;

/// A skill that has been fetched and verified as for an install.
pub struct Browsed {
    pub id: SkillId,
    /// Its version, source, commit, digests, signer and dependencies.
    pub locked: LockedSkill,
    /// They stay readable for as long as this value, or a clone of it, lives.
    pub files: SkillFiles,
    /// What follows `skillpkg install` to install it.
    pub spec: String,
}

impl Browsed {
    fn new(
        sources: &Sources,
        id: &SkillId,
        locked: LockedSkill,
        files: Option<SkillFiles>,
    ) -> Result<Self> {
        let files = match files {
            Some(files) => files,
            None => files_of(sources, &[(id, &locked)])?.remove(0),
        };
        let spec = (locked.source()).map_or_else(
            || format!("{id}@{}", locked.revision()),
            |source| source.spec(id),
        );
        Ok(Self {
            id: id.clone(),
            locked,
            files,
            spec,
        })
    }
}

/// The skills that `spec` names, narrowed by `names` as by `-s`; with none, all of them.
/// A bare name that the project has locked is that locked skill.
pub fn browse(
    sources: &Sources,
    project: &Project,
    spec: &str,
    names: &[String],
) -> Result<Vec<Browsed>> {
    let only_one = |id: &SkillId, locked| Ok(vec![Browsed::new(sources, id, locked, None)?]);
    if let Some((id, locked)) = project.find(spec) {
        return only_one(id, locked.clone());
    }
    let spec = parse_spec(spec)?;
    if let Target::Registry { name, range } = &spec.target {
        let listed = best_release(sources, name, range.as_ref()).map_err(|mut error| {
            let installed = project
                .locked()
                .map(|(id, _)| id.as_str())
                .filter(|id| *id != name.as_str());
            error
                .suggestion
                .insert_str(0, &did_you_mean(name.as_str(), installed));
            error
        })?;
        return only_one(&name.into(), listed.locked()?);
    }
    let names = Vec::from_iter(names.iter().cloned().chain(spec.skill));
    let (offers, skipped) = sources.trees.offers(&spec.target)?.select_or_all(&names)?;
    skipped
        .iter()
        .for_each(|error| sources.context.ui.warn(error));
    let wanted: Vec<_> = offers
        .iter()
        .map(|offer| (&offer.id, &offer.source, None))
        .collect();
    let browsed = |(obtained, offer): (Result<Obtained>, &Offer)| {
        obtained.and_then(|Obtained { locked, files, .. }| {
            Browsed::new(sources, &offer.id, locked, files)
        })
    };
    let obtained = sources.trees.obtain_all(&wanted);
    obtained.into_iter().zip(&offers).map(browsed).collect()
}

/// One skill, by a path that exists, else an installed skill's name, else anything that `install` takes.
pub fn find_one(context: &Context, target: &str) -> Result<SkillFiles> {
    let path = context.home.expand(target);
    match path.exists().then(|| Local::only(&path)) {
        // An archive.
        Some(Err(error)) if error.reason == Reason::NoSkill && !path.is_dir() => {}
        Some(found) => return found.map(|(_, files)| files),
        None => {}
    }
    fetch_one(context, target)
}

/// One skill, by an installed skill's name or anything that `install` takes.
pub fn fetch_one(context: &Context, target: &str) -> Result<SkillFiles> {
    let project = Project::with_installed(context, target)?;
    let browsed = browse(&Sources::new(&project)?, &project, target, &[])?;
    only(
        browsed.into_iter().map(|browsed| browsed.files).collect(),
        target,
    )
}

/// The release that an installed skill's name or a spec means, if it is a registry's and licensed.
/// Its signed listing is public, so this takes neither a licence nor a seat.
pub fn licensed_release(
    sources: &Sources,
    project: &Project,
    spec: &str,
) -> Result<Option<Listed>> {
    if let Some((id, locked)) = project.find(spec) {
        return locked_release(sources, id, locked);
    }
    let Target::Registry { name, range } = parse_spec(spec)?.target else {
        return Ok(None);
    };
    let listed = best_release(sources, &name, range.as_ref())?;
    let is_licensed = listed.verified()?.claims().licensed.is_some();
    Ok(is_licensed.then_some(listed))
}

/// The same for a locked skill.
pub fn locked_release(
    sources: &Sources,
    id: &SkillId,
    locked: &LockedSkill,
) -> Result<Option<Listed>> {
    match locked.registry_version() {
        Some(version) if !locked.delivery().is_plain() => {
            let listed = sources.releases.release(id, version)?;
            check_lock(id, locked, listed.verified()?)?;
            Ok(Some(listed))
        }
        _ => Ok(None),
    }
}
