//! Moves a skill's copies out of the agents' sight and back, edits and all.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::sync::Arc;

use skillpkg_formats::{IoContext, Reason, Result, SkillId};

use super::swap::backup_place;
use crate::base::disk;
use crate::project::{Project, Record, Snapshot, git};

/// The record is written first, so that the next command knows where to look after a kill.
pub fn disable(project: &Project, record: &mut Record, ids: &BTreeSet<SkillId>) -> Result<()> {
    if let Some((path, entry)) = record
        .copies()
        .find(|(_, entry)| ids.contains(&entry.id) && entry.in_place)
    {
        let message = format!(
            "`{}` is the source of `{}`, and not a copy",
            project.show(&path),
            entry.id
        );
        return Err(Reason::FolderConflict.error(
            message,
            "Move it out of the skills folder, and install it from there.",
        ));
    }
    mark(record, ids, true);
    record.save(project)?;
    for (root, skills) in &record.roots {
        for (folder, _) in skills.iter().filter(|(_, entry)| ids.contains(&entry.id)) {
            let (path, aside) = (
                root.join(folder.as_str()),
                project.disabled_place(root, folder),
            );
            if path.symlink_metadata().is_ok() {
                if !git::tracked(root, &[folder.to_string()]).is_empty() {
                    let path = project.show(&path);
                    project.context.ui.warn(format!(
                        "`{path}` is committed, so git shows it as deleted; do not commit that"
                    ));
                }
                move_over(project, &path, &aside, &aside)?;
            }
        }
    }
    Ok(())
}

pub fn enable(project: &Project, record: &mut Record, ids: &BTreeSet<SkillId>) -> Result<()> {
    for (root, skills) in &record.roots {
        for (folder, _) in skills
            .iter()
            .filter(|(_, entry)| entry.disabled && ids.contains(&entry.id))
        {
            let (path, aside) = (
                root.join(folder.as_str()),
                project.disabled_place(root, folder),
            );
            if aside.symlink_metadata().is_ok() && !project.is_dry_run {
                move_over(project, &aside, &path, &aside)?;
            }
        }
    }
    mark(record, ids, false);
    if project.is_dry_run {
        Ok(())
    } else {
        record.save(project)
    }
}

fn mark(record: &mut Record, ids: &BTreeSet<SkillId>, disabled: bool) {
    let entries = record
        .roots
        .values_mut()
        .flat_map(|skills| skills.values_mut());
    for entry in entries.filter(|entry| ids.contains(&entry.id)) {
        Arc::make_mut(entry).disabled = disabled;
    }
}

/// Both places have a copy if git has brought the folder back, or a move was cut short. The one `aside`
/// is then whole and has the user's edits, and the other is backed up unless it adds nothing.
fn move_over(project: &Project, from: &Path, to: &Path, aside: &Path) -> Result<()> {
    let above = aside.parent().unwrap_or(aside);
    if disk::real_path(above)
        != disk::real_path(&project.state())
            .join(above.strip_prefix(project.state()).unwrap_or(above))
    {
        return Err(Reason::UnsafeLink.error(
            format!("`{}` is behind a link", above.display()),
            "Delete the link.",
        ));
    }
    let other = if from == aside { to } else { from };
    if let Some((kept, found)) = Snapshot::take(aside, None)?.zip(Snapshot::take(other, None)?) {
        let adds_nothing = found
            .tree
            .files
            .iter()
            .all(|(path, file)| kept.tree.files.get(path) == Some(file));
        if adds_nothing && found.others.is_empty() && found.run_time.is_empty() {
            disk::remove_all(other).cannot("remove", other)?;
        } else {
            let backup = backup_place(
                project,
                &other.file_name().unwrap_or_default().to_string_lossy(),
            )?;
            (fs::create_dir_all(backup.parent().unwrap_or(&backup))
                .and_then(|()| disk::move_path(other, &backup)))
            .cannot("back up", other)?;
            project.context.ui.warn(format!(
                "`{}` had come back, and was backed up to `{}`",
                project.show(other),
                project.show(&backup)
            ));
        }
        if other == from {
            return Ok(());
        }
    }
    (fs::create_dir_all(to.parent().unwrap_or(to)).and_then(|()| disk::move_path(from, to)))
        .cannot("move", from)
}
