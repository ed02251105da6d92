//! `update` and `outdated`.

use serde::Serialize;
use skillpkg_formats::package::Source;
use skillpkg_formats::{Range, Result, SkillId};

use crate::base::Context;
use crate::install::{Intent, Kind, Options, Report};
use crate::project::Project;
use crate::source::Sources;
use crate::{install, resolve};

pub fn update(
    context: &Context,
    names: &[String],
    latest: bool,
    global: bool,
    options: Options,
) -> Result<Report> {
    let mut project = Project::open_exclusively(context, global, options.dry_run)?;
    let (sources, unlocked) = (Sources::new(&project)?, project.chosen(names)?);
    if latest {
        resolve::widen_to_latest(&sources, &mut project, &unlocked)?;
    }
    if !project.has_manifest {
        context.ui.note(nothing_installed(global));
    }
    let intent = Intent {
        options,
        kind: Kind::Update,
        unlocked,
        ..Intent::default()
    };
    install::synchronize(&sources, &mut project, intent)
}

#[derive(Serialize)]
pub struct Outdated {
    pub name: SkillId,
    pub current: String,
    pub wanted: String,
    pub latest: String,
    pub source: String,
}

/// `None` if there is no skill to check.
pub fn outdated(
    context: &Context,
    names: &[String],
    global: bool,
) -> Result<Option<Vec<Outdated>>> {
    let project = Project::open(context, global)?;
    let (sources, unlocked) = (Sources::new(&project)?, project.chosen(names)?);
    let updated = resolve::after_update(&sources, &project, &unlocked)?;
    let chosen = project.locked().filter(|(id, _)| unlocked.contains(*id));
    let origins = Vec::from_iter(chosen.clone().map(|(id, skill)| {
        let listed = || Some(project.manifest.dependencies.get(id)?.source.clone());
        let source = skill.source().cloned().map(Source::Tree).or_else(listed);
        (id, source.unwrap_or(Source::Registry(Range::any())))
    }));
    let latest =
        resolve::latest_versions(&sources, origins.iter().map(|(id, source)| (*id, source)))?;
    let skills = chosen.filter_map(|(id, current)| {
        let wanted = updated.skills.get(id).unwrap_or(current);
        let beyond = (latest.get(id)).filter(|(_, version)| Some(version) > wanted.version());
        let is_same = (wanted.tree, wanted.version()) == (current.tree, current.version());
        let (from, to) = current.revisions_to(wanted);
        (!is_same || beyond.is_some()).then(|| Outdated {
            name: id.clone(),
            current: from,
            latest: beyond.map_or(to.clone(), |(_, version)| version.to_string()),
            wanted: to,
            source: current.origin.to_string(),
        })
    });
    Ok((!unlocked.is_empty()).then(|| skills.collect()))
}

/// Said in place of "up to date", when no skill was looked at.
pub fn nothing_installed(global: bool) -> &'static str {
    match global {
        true => "No skills are installed for this user. Leave out `-g` for a project's.",
        false => "No skills are installed in this project. Add `-g` for your own.",
    }
}
