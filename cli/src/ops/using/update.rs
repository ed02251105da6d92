//! `update` and `outdated`.

use std::collections::BTreeSet;

use serde::Serialize;
use skillpkg_formats::Error;
use skillpkg_formats::package::Source;
use skillpkg_formats::project::LockedSkill;
use skillpkg_formats::{Range, Result, SkillId};

use crate::base::Context;
use crate::base::words;
use crate::install::Verb;
use crate::install::{Intent, Kind, Options, Report};
use crate::ops::WhichProject;
use crate::project::Project;
use crate::project::Record;
use crate::resolve::Resolution;
use crate::source::Sources;
use crate::{install, resolve};

#[derive(clap::Args)]
pub struct UpdateRequest {
    /// The skills or followed repositories to update [default: all]
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    /// Go beyond the manifest's ranges, and rewrite them
    #[arg(long)]
    latest: bool,
    /// Also print the changes in this format, as for a pull request's body
    #[arg(long, value_parser = ["markdown"], conflicts_with = "json")]
    pub format: Option<String>,
    #[command(flatten)]
    scope: WhichProject,
    #[command(flatten)]
    options: Options,
}

pub fn update(context: &Context, request: UpdateRequest) -> Result<Report> {
    let UpdateRequest {
        names,
        latest,
        format,
        scope: WhichProject { global },
        options,
    } = request;
    let mut project = Project::open_exclusively(context, global, options.dry_run)?;
    let (sources, unlocked) = (Sources::new(&project)?, movable(&project, &names)?);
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
    let mut report = install::synchronize(&sources, &mut project, intent)?;
    for outcome in report
        .skills
        .iter_mut()
        .filter(|it| it.action == Verb::Updated && format.is_some())
    {
        let [old, new] = [project.lock.as_ref(), Some(&report.lock)]
            .map(|lock| lock?.skills.get(&outcome.skill.name));
        if let (Some(git), Some(old), Some(new)) = (
            new.and_then(LockedSkill::git),
            old.and_then(LockedSkill::commit),
            new.and_then(LockedSkill::commit),
        ) {
            outcome.commits = sources.trees.commits_between(git, old, new);
        }
    }
    Ok(report)
}

/// The chosen skills, but for those whose committed folders could not follow the lock: a clone would find the two at odds.
fn movable(project: &Project, names: &[String]) -> Result<BTreeSet<SkillId>> {
    let (mut chosen, mut away) = (project.chosen(names)?, Record::load(project)?.disabled());
    away.extend(project.working_copies.keys().cloned());
    away.retain(|id| chosen.remove(id));
    if !away.is_empty() {
        let names = words::list(away, 10);
        (project.context.ui).warn(format!(
            "not updated while disabled, or replaced by a working copy: {names}"
        ));
    }
    Ok(chosen)
}

#[derive(Serialize)]
pub struct Outdated {
    pub name: SkillId,
    pub current: String,
    pub wanted: String,
    pub latest: String,
    pub source: String,
}

/// `None` if there is no skill to check. Also gives why any skill could not be checked.
pub fn outdated(
    context: &Context,
    names: &[String],
    global: bool,
) -> Result<(Option<Vec<Outdated>>, Vec<Error>)> {
    let project = Project::open(context, global)?;
    let (sources, unlocked) = (Sources::new(&project)?, movable(&project, names)?);
    let Resolution {
        lock: updated,
        held,
        failures,
        warnings,
    } = resolve::after_update(&sources, &project, &unlocked)?;
    warnings.iter().for_each(|warning| context.ui.warn(warning));
    let chosen = project
        .locked()
        .filter(|(id, _)| unlocked.contains(*id) && !held.contains(*id));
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
        let is_same = (wanted.tree, wanted.version(), wanted.commit())
            == (current.tree, current.version(), current.commit());
        let (from, to) = current.revisions_to(wanted);
        (!is_same || beyond.is_some()).then(|| Outdated {
            name: id.clone(),
            current: from,
            latest: beyond.map_or(to.clone(), |(_, version)| version.to_string()),
            wanted: to,
            source: current.origin.to_string(),
        })
    });
    let arrivals = updated
        .followed
        .keys()
        .filter(|id| project.find(id.as_str()).is_none());
    let arrival = |id: &SkillId| {
        let skill = &updated.skills[id];
        Outdated {
            name: id.clone(),
            current: "-".to_owned(),
            wanted: skill.revision(),
            latest: skill.revision(),
            source: skill.origin.to_string(),
        }
    };
    let skills = skills.chain(arrivals.map(arrival));
    Ok((project.locked().next().map(|_| skills.collect()), failures))
}

/// Said in place of "up to date", when no skill was looked at.
pub fn nothing_installed(global: bool) -> &'static str {
    match global {
        true => "No skills are installed for this user. Leave out `-g` for a project's.",
        false => {
            "No skills are installed in this project. Add `-g` for your own, or `--workspace` for nested projects."
        }
    }
}
