//! `disable` and `enable`: one person's choice on one machine, which changes neither manifest nor lock.

use std::collections::BTreeSet;

use skillpkg_formats::{Reason, Result, SkillId};

use crate::base::Context;
use crate::install::{self, Intent, Options, Report, disable};
use crate::project::git;
use crate::project::{Project, Record};
use crate::source::Sources;

pub fn disable(context: &Context, names: &[String], global: bool) -> Result<BTreeSet<SkillId>> {
    let project = Project::open_exclusively(context, global, false)?;
    let (mut record, ids) = chosen(&project, names)?;
    if let Some(id) = ids.iter().find(|id| !is_recorded(&record, id)) {
        let suggestion = format!("Run `skillpkg install{}` first.", project.scope_flag());
        return Err(Reason::NotInstalled.error(
            format!("`{id}` has not been installed on this machine"),
            suggestion,
        ));
    }
    disable::disable(&project, &mut record, &ids)?;
    let roots = record.roots.iter().filter(|(root, skills)| {
        let mut folders = skills.iter().filter(|(_, entry)| ids.contains(&entry.id));
        folders.any(|(folder, _)| git::is_committed(root, folder.as_str()))
    });
    for (root, _) in roots {
        let root = project.show(root);
        (context.ui).warn(format!(
            "`{root}` is committed, so git shows this as a deletion; do not commit that"
        ));
    }
    Ok(ids)
}

/// Also brings them up to the lock, which may have moved meanwhile.
pub fn enable(
    context: &Context,
    names: &[String],
    global: bool,
    options: Options,
) -> Result<(BTreeSet<SkillId>, Report)> {
    let mut project = Project::open_exclusively(context, global, options.dry_run)?;
    let (mut record, ids) = chosen(&project, names)?;
    let (sources, enabled) = (Sources::new(&project)?, &record.disabled() & &ids);
    if project.lock.is_some() {
        install::check_lock(&sources, &project)?;
    }
    disable::enable(&project, &mut record, &enabled)?;
    project.is_read_only = true;
    let intent = Intent {
        options,
        named: enabled.clone(),
        ..Intent::default()
    };
    match install::synchronize(&sources, &mut project, intent) {
        Ok(report) => Ok((enabled, report)),
        // A skill that policy now forbids, or that needs consent, must not be left in front of agents.
        Err(error) if !project.is_dry_run => {
            disable::disable(&project, &mut record, &enabled).and(Err(error))
        }
        Err(error) => Err(error),
    }
}

fn is_recorded(record: &Record, id: &SkillId) -> bool {
    record
        .copies()
        .any(|(_, entry)| entry.id == *id && !entry.unproven)
}

/// The skills that `names` means, working copies among them.
fn chosen(project: &Project, names: &[String]) -> Result<(Record, BTreeSet<SkillId>)> {
    let mut ids = BTreeSet::new();
    for name in names {
        match project.working_copies.keys().find(|id| id.as_str() == name) {
            Some(id) => ids.extend([id.clone()]),
            None => ids.extend(
                project
                    .chosen(std::slice::from_ref(name))?
                    .into_iter()
                    .filter(|id| project.find(id.as_str()).is_some()),
            ),
        }
    }
    Ok((Record::load(project)?, ids))
}
