//! Moves a skill's copies out of the agents' sight and back, edits and all.

use std::collections::BTreeMap;
use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::path::PathBuf;
use std::sync::Arc;

use skillpkg_formats::FolderName;
use skillpkg_formats::{IoContext, Reason, Result, SkillId};

use super::Report;
use super::swap::backup_place;
use crate::base::disk;
use crate::base::words;
use crate::project::{Installed, SkillsFolder};
use crate::project::{Project, Record, Snapshot};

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
    // A copy that this machine did not put aside must not come back as the user's.
    for (root, skills) in &record.roots {
        for (folder, _) in skills
            .iter()
            .filter(|(_, entry)| ids.contains(&entry.id) && !entry.disabled)
        {
            let aside = checked_place(project, root, folder)?;
            if aside.symlink_metadata().is_ok() {
                back_up(project, &aside)?;
            }
        }
    }
    mark(record, ids, true);
    record.save(project)?;
    for (root, skills) in &record.roots {
        for (folder, _) in skills.iter().filter(|(_, entry)| ids.contains(&entry.id)) {
            let (path, aside) = (
                root.join(folder.as_str()),
                checked_place(project, root, folder)?,
            );
            if path.symlink_metadata().is_ok() {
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
                checked_place(project, root, folder)?,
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
            back_up(project, other)?;
        }
        if other == from {
            return Ok(());
        }
    }
    (fs::create_dir_all(to.parent().unwrap_or(to)).and_then(|()| disk::move_path(from, to)))
        .cannot("move", from)
}

fn checked_place(project: &Project, root: &Path, folder: &FolderName) -> Result<PathBuf> {
    let place = project.disabled_place(root, folder);
    match place
        .ancestors()
        .skip(1)
        .take(2)
        .find(|above| above.is_symlink())
    {
        Some(link) => Err(Reason::UnsafeLink.error(
            format!("`{}` is a link", link.display()),
            "Delete the link.",
        )),
        None => Ok(place),
    }
}

fn back_up(project: &Project, copy: &Path) -> Result<()> {
    let backup = backup_place(
        project,
        &copy.file_name().unwrap_or_default().to_string_lossy(),
    )?;
    (fs::create_dir_all(backup.parent().unwrap_or(&backup))
        .and_then(|()| disk::move_path(copy, &backup)))
    .cannot("back up", copy)?;
    let (copy, backup) = (project.show(copy), project.show(&backup));
    (project.context.ui).warn(format!(
        "a second copy, in `{copy}`, was backed up to `{backup}`"
    ));
    Ok(())
}

/// Says which skills are disabled. One that git has brought back is in front of agents, unchecked.
pub(super) fn explain(project: &Project, record: &Record, is_locked: bool, report: &mut Report) {
    let flag = project.scope_flag();
    for (path, entry) in record
        .copies()
        .filter(|(path, entry)| entry.disabled && path.exists())
    {
        let message = format!(
            "`{}` is disabled, and `{}` has come back unchecked",
            entry.id,
            project.show(&path)
        );
        let remedy = format!(
            "Run `skillpkg disable{flag} {0}` again, or `skillpkg enable{flag} {0}`.",
            entry.id
        );
        match is_locked {
            true => report
                .failures
                .push(Reason::LocalEdits.error(message, remedy)),
            false => report.warnings.push(format!("{message}. {remedy}")),
        }
    }
    let roots = fs::read_dir(project.state().join("disabled"))
        .into_iter()
        .flatten()
        .flatten();
    for copy in roots
        .flat_map(|root| root.path().read_dir())
        .flatten()
        .flatten()
        .map(|entry| entry.path())
    {
        let is_known = |(root, skills): (&SkillsFolder, &BTreeMap<FolderName, Arc<Installed>>)| {
            skills.iter().any(|(folder, entry)| {
                entry.disabled && project.disabled_place(root, folder) == copy
            })
        };
        if !record.roots.iter().any(is_known) {
            report.warnings.push(format!("`{}` was disabled in another copy of this project; take what you need from it, and delete it", project.show(&copy)));
        }
    }
    let names = words::list(record.disabled(), 10);
    report.notes.extend(
        (!names.is_empty())
            .then(|| format!("disabled here, until `skillpkg enable{flag} NAME`: {names}")),
    );
}
