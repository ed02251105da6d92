//! `disable` and `enable`: one person's choice on one machine, which changes neither manifest nor lock.

use std::collections::BTreeSet;

use skillpkg_formats::{Reason, Result, SkillId};

use crate::base::Context;
use crate::install::{self, Intent, Kind, Options, Report, disable};
use crate::project::{Project, Record};
use crate::source::Sources;

pub fn disable(context: &Context, names: &[String], global: bool) -> Result<BTreeSet<SkillId>> {
    let mut project = Project::open_exclusively(context, global, false)?;
    let (mut record, ids) = chosen(&project, names)?;
    // In a fresh clone the folders are adopted first, so that there is a record of them.
    if !record.is_sealed || ids.iter().any(|id| !is_recorded(&record, id)) {
        restore(&mut project, Options::default())?;
        record = Record::load(&project)?;
    }
    if let Some(id) = ids.iter().find(|id| !is_recorded(&record, id)) {
        let suggestion = format!("Run `skillpkg install{}` first.", project.scope_flag());
        return Err(
            Reason::NotInstalled.error(format!("`{id}` is locked, and not installed"), suggestion)
        );
    }
    disable::disable(&project, &mut record, &ids).map(|()| ids)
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
    let enabled = &record.disabled() & &ids;
    disable::enable(&project, &mut record, &enabled)?;
    match restore(&mut project, options) {
        Ok(report) => Ok((enabled, report)),
        // A skill that policy now forbids, or that needs consent, must not be left in front of agents.
        Err(error) if !project.is_dry_run => {
            disable::disable(&project, &mut record, &enabled).and(Err(error))
        }
        Err(error) => Err(error),
    }
}

fn restore(project: &mut Project, options: Options) -> Result<Report> {
    project.is_read_only = true;
    let intent = Intent {
        options,
        kind: Kind::Change,
        ..Intent::default()
    };
    install::synchronize(&Sources::new(project)?, project, intent)
}

fn is_recorded(record: &Record, id: &SkillId) -> bool {
    record.copies().any(|(_, entry)| entry.id == *id)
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
