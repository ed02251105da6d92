//! Finds a licensed release's signed, public listing, which takes neither a licence nor a seat.

use skillpkg_formats::lock::LockedSkill;
use skillpkg_formats::spec::Target;
use skillpkg_formats::{Result, SkillId};

use crate::project::Project;
use crate::resolve;
use crate::source::registry::Listed;
use crate::source::{Sources, check_lock, parse_spec};

/// The release that an installed skill's name or a spec means, if it is a registry's and licensed.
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
    let listed = resolve::best_release(&sources.index, &name, range.as_ref())?;
    let is_licensed = listed.verified()?.claims().licensed.is_some();
    Ok(is_licensed.then_some(listed))
}

/// The same for a locked skill.
pub fn locked_release(
    sources: &Sources,
    id: &SkillId,
    locked: &LockedSkill,
) -> Result<Option<Listed>> {
    match &locked.version {
        Some(version) if locked.is_from_registry() && !locked.delivery.is_plain() => {
            let wanted = [(id.package()?, version.clone())];
            let listed = sources.index.releases(&wanted)?.remove(0);
            check_lock(id, locked, listed.verified()?)?;
            Ok(Some(listed))
        }
        _ => Ok(None),
    }
}
