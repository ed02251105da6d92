//! Looks at skills without installing them.

use skillpkg_formats::files::SkillFiles;
use skillpkg_formats::lock::{LockedSkill, LockedSource};
use skillpkg_formats::manifest::{GitRef, Source};
use skillpkg_formats::spec::Target;
use skillpkg_formats::{PackageName, Range, Result, SkillId};

use super::{Obtained, Offer, Sources, parse_spec};
use crate::project::Project;
use crate::resolve;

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
    fn new(id: &SkillId, locked: LockedSkill, files: SkillFiles) -> Self {
        Self {
            id: id.clone(),
            spec: spec_of(id, &locked),
            locked,
            files,
        }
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
    if let Some((id, locked)) = project.find(spec) {
        return Ok(vec![sources.browse_locked(id, locked.clone())?]);
    }
    let spec = parse_spec(spec)?;
    if let Target::Registry { name, range } = &spec.target {
        return Ok(vec![sources.browse_release(name, range.as_ref())?]);
    }
    let mut names: Vec<String> = names.iter().cloned().chain(spec.skill).collect();
    names.extend(names.is_empty().then(|| "*".to_owned()));
    let (offers, skipped) = sources.offers(&spec.target)?.select(&names)?;
    skipped
        .iter()
        .for_each(|error| sources.context.ui.warn(error));
    let wanted: Vec<_> = offers
        .iter()
        .map(|offer| (&offer.id, &offer.source, None))
        .collect();
    let browsed = |(obtained, offer): (Result<Obtained>, &Offer)| {
        obtained.map(|Obtained { locked, files, .. }| Browsed::new(&offer.id, locked, files))
    };
    let obtained = sources.obtain_all(&wanted);
    obtained.into_iter().zip(&offers).map(browsed).collect()
}

impl Sources<'_> {
    /// The release that a new install of `name` within `range` would take.
    pub fn browse_release(&self, name: &PackageName, range: Option<&Range>) -> Result<Browsed> {
        let listed = resolve::best_release(&self.index, name, range)?;
        self.browse_locked(&name.into(), listed.locked()?)
    }

    pub fn browse_locked(&self, id: &SkillId, locked: LockedSkill) -> Result<Browsed> {
        let files = self.files_of(&[(id, &locked)])?.remove(0);
        Ok(Browsed::new(id, locked, files))
    }
}

fn spec_of(id: &SkillId, locked: &LockedSkill) -> String {
    match &locked.source {
        LockedSource::Registry | LockedSource::Local => format!("{id}@{}", locked.revision()),
        LockedSource::Direct(Source::Path { path, .. }) if path.starts_with(['.', '/']) => {
            path.clone()
        }
        LockedSource::Direct(Source::Path { path, .. }) => format!("./{path}"),
        LockedSource::Direct(Source::Git {
            url,
            reference: GitRef::Named(name),
            ..
        }) => format!("{url}#{name}@{id}"),
        LockedSource::Direct(Source::Git {
            url,
            reference: GitRef::Tags(range),
            ..
        }) => format!("{url}@{range} -s {id}"),
        LockedSource::Direct(Source::Git { url, .. } | Source::Site { url, .. }) => {
            format!("{url} -s {id}")
        }
        LockedSource::Direct(Source::Archive { location, .. }) => format!("{location} -s {id}"),
        LockedSource::Direct(Source::Registry { range }) => format!("{id}@{range}"),
    }
}
