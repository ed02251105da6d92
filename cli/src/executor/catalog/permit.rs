//! Applies policy to a skill on this machine before it is run, read or served.

use std::path::Path;
use std::sync::Arc;

use skillpkg_formats::files::{Folder, SkillFiles};
use skillpkg_formats::lock::LockedSkill;
use skillpkg_formats::{FolderName, Result, SkillId};

use super::Runnable;
use crate::context::Context;
use crate::disk::real_path;
use crate::install::{self, Snapshot};
use crate::policy::Gate;
use crate::project::Project;
use crate::source::Sources;

/// `path` is where the skills were loaded from. A folder counts as a locked skill only while it has
/// that skill's verified files; anything else is unsigned, and its source is its path.
pub fn permit(context: &Context, path: &Path, skills: &[Runnable]) -> Result<()> {
    let gate = Gate::new(context, &Project::manifest_here(context)?)?;
    if gate.is_empty() {
        return Ok(());
    }
    let path = real_path(path);
    let folder = if path.is_dir() {
        &path
    } else {
        path.parent().unwrap_or(&path)
    };
    for global in [false, true] {
        let project = Project::open(context, global)?;
        let name = folder.file_name().unwrap_or_default().to_string_lossy();
        let mut locked = project.lock.iter().flat_map(|lock| &lock.skills);
        if let Some((id, skill)) = locked.find(|(_, skill)| skill.folder.as_str() == name) {
            let sources = Sources::under(context, &project, gate.clone())?;
            install::check_origin(&sources, &project, id, skill)?;
            if has_locked_files(&sources, folder, (id, skill))? {
                let files = gate.has_rules().then(|| sources.files_of(&[(id, skill)]));
                return (files.transpose()?)
                    .map_or(Ok(()), |files| gate.check_rules(id, skill.tree, &files[0]));
            }
        }
    }
    skills.iter().try_for_each(|skill| {
        let id = FolderName::from_skill_name(&skill.name)
            .map_or_else(|| "skill".parse(), |name| Ok(SkillId::from(&name)))?;
        gate.check_source(&path.to_string_lossy())?;
        gate.check_signer(&id, None)?;
        if !gate.has_rules() {
            return Ok(());
        }
        // Each of several cards in a folder declares its own side effects.
        let card = skill
            .card_file
            .as_ref()
            .filter(|_| skills.len() > 1 || !skill.owns_folder || path.is_file());
        let (source, inside) =
            Folder::around(&card.map_or(skill.folder.clone(), |card| skill.folder.join(card)))?;
        let files = SkillFiles::select(Arc::new(source), &inside)?;
        gate.check_rules(&id, files.tree()?.digest(), &files)
    })
}

fn has_locked_files(
    sources: &Sources,
    folder: &Path,
    named: (&SkillId, &LockedSkill),
) -> Result<bool> {
    let tree = install::trees_as_installed(sources, &[named])?.remove(0);
    Ok(Snapshot::take(folder, None)?.is_some_and(|found| found.edits(&tree).is_empty()))
}
