//! Applies policy to a skill on this machine before it is run, read or served.

use std::path::Path;
use std::sync::Arc;

use skillpkg_formats::package::{Folder, SkillFiles};
use skillpkg_formats::{FolderName, Result, SkillId};

use super::Runnable;
use crate::base::{Context, real_path};
use crate::project::{Project, Snapshot};
use crate::source::{self, Overrides, Sources, check_origin, trees_as_installed};
use crate::trust::Policies;

/// `path` is where the skills were loaded from. A folder counts as a locked skill only while it has
/// that skill's verified files; anything else is unsigned, and its source is its path.
pub fn permit(context: &Context, path: &Path, skills: &[Runnable]) -> Result<()> {
    let policies = Policies::new(context, &Project::manifest_here(context)?)?;
    if policies.is_empty() {
        return Ok(());
    }
    let path = real_path(path);
    let folder = path.parent().filter(|_| !path.is_dir()).unwrap_or(&path);
    for global in [false, true] {
        let project = Project::open(context, global)?;
        let name = folder.file_name().unwrap_or_default().to_string_lossy();
        let mut locked = project.locked();
        if let Some((id, skill)) = locked.find(|(_, skill)| skill.folder.as_str() == name) {
            let overrides = Overrides {
                policies: Some(policies.clone()),
                ..Overrides::default()
            };
            let sources = Sources::with(&project, overrides)?;
            check_origin(&sources, &project, (id, skill))?;
            let tree = trees_as_installed(&sources, &[(id, skill)])?.remove(0);
            if Snapshot::take(folder, None)?.is_some_and(|found| found.edits(&tree).is_empty()) {
                if policies.has_rules() {
                    let files = source::files_of(&sources, &[(id, skill)])?;
                    policies.check_rules(id, skill.tree, &files[0])?;
                }
                return Ok(());
            }
        }
    }
    skills.iter().try_for_each(|skill| {
        let id = FolderName::from_skill_name(&skill.name)
            .map_or_else(|| "skill".parse(), |name| Ok(SkillId::from(&name)))?;
        policies.check_source(&path.to_string_lossy())?;
        policies.check_signer(&id, None)?;
        if !policies.has_rules() {
            return Ok(());
        }
        // Each of several cards in a folder declares its own side effects.
        let is_lone_card = skills.len() > 1 || !skill.owns_folder || path.is_file();
        let card = skill.card_file.as_ref().filter(|_| is_lone_card);
        let place = card.map_or(skill.folder.clone(), |card| skill.folder.join(card));
        let (source, inside) = Folder::around(&place)?;
        let files = SkillFiles::select(Arc::new(source), &inside)?;
        policies.check_rules(&id, files.tree()?.digest(), &files)
    })
}
