//! `migrate` and `prune`.

use std::path::PathBuf;

use serde::Serialize;
use skillpkg_formats::project::{Lock, lock};
use skillpkg_formats::{Error, Reason, Result, SkillId};

use crate::base::Context;
use crate::install;
use crate::install::{Intent, Kind, Migration, Options, Report};
use crate::project::Project;
use crate::source::Sources;

#[derive(Serialize)]
pub struct Migrated {
    /// The other tools' lockfiles.
    pub from: Vec<String>,
    pub migrated: Vec<SkillId>,
    #[serde(flatten)]
    pub install: Option<Report>,
    /// Why each other skill stays with its old tool.
    #[serde(skip)]
    pub left: Vec<Error>,
}

pub fn migrate(context: &Context, global: bool, dry_run: bool) -> Result<Migrated> {
    let mut project = Project::open_exclusively(context, global, dry_run)?;
    let sources = Sources::new(&project)?;
    let Migration {
        lockfiles,
        skills,
        left,
    } = install::migrate(&sources, &mut project)?;
    if lockfiles.is_empty() {
        let (files, suggestion) = match project.global {
            true => (
                "`~/.agents/.skill-lock.json`",
                "Leave out `-g` to migrate a project's skills.",
            ),
            false => (
                "`skills-lock.json` or `apm.lock.yaml` here",
                "Run it in the project's folder, or add `-g` for `~/.agents/.skill-lock.json`.",
            ),
        };
        return Err(Reason::NothingToMigrate.error(format!("there is no {files}"), suggestion));
    }

    let from = Vec::from_iter(lockfiles.iter().map(|file| project.show(file)));
    let migrated = Vec::from_iter(skills.keys().cloned());
    let intent = Intent {
        has_places: true,
        inherited: skills,
        ..Intent::default()
    };
    let install =
        (!migrated.is_empty()).then(|| install::synchronize(&sources, &mut project, intent));
    Ok(Migrated {
        from,
        migrated,
        install: install.transpose()?,
        left,
    })
}

#[derive(Serialize)]
pub struct Pruned {
    #[serde(flatten)]
    pub install: Option<Report>,
    /// `None` if a skill failed, whose archive may still be needed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache: Option<Unused>,
}

#[derive(Serialize)]
pub struct Unused {
    pub files: usize,
    pub bytes: u64,
}

pub fn prune(context: &Context, global: bool, options: Options) -> Result<Pruned> {
    let mut project = Project::open_exclusively(context, global, options.dry_run)?;
    let sources = Sources::new(&project)?;
    let intent = Intent {
        options,
        kind: Kind::Prune,
        ..Intent::default()
    };
    let install = (project.has_manifest)
        .then(|| install::synchronize(&sources, &mut project, intent))
        .transpose()?;
    if (install.iter()).any(|report| !report.failures.is_empty()) {
        return Ok(Pruned {
            install,
            cache: None,
        });
    }
    let lock_in = |root: PathBuf| Lock::parse(&std::fs::read(root.join(lock::FILE)).ok()?).ok();
    let mut locks = Vec::from_iter(context.cache.projects().into_iter().filter_map(lock_in));
    locks.extend((install.as_ref().map(|report| report.lock.clone())).or(project.lock));
    let (files, bytes) = context.cache.prune(&locks, project.is_dry_run)?;
    let cache = Some(Unused { files, bytes });
    Ok(Pruned { install, cache })
}
