//! `remove`.

use skillpkg_formats::{Reason, Result, SkillId};

use crate::base::{Context, words};
use crate::executor::catalog;
use crate::install;
use crate::install::{Intent, Kind, Options, Report};
use crate::ops::WhichProject;
use crate::project::{Places, Project, Record, roots};
use crate::source::Sources;
#[derive(clap::Args)]
pub struct RemoveRequest {
    #[arg(value_name = "NAME", required_unless_present_any = ["all", "dev", "agents", "dirs"])]
    names: Vec<String>,
    /// Remove every skill
    #[arg(long, conflicts_with = "names")]
    all: bool,
    /// Drop working copies from `install --dev`, and bring the locked versions back
    #[arg(long)]
    dev: bool,
    #[command(flatten)]
    scope: WhichProject,
    /// Without NAME, stop installing for this agent
    #[arg(short, long = "agent", value_name = "ID", value_delimiter = ',')]
    agents: Vec<String>,
    /// Without NAME, stop installing into this folder
    #[arg(long = "dir", value_name = "PATH")]
    dirs: Vec<String>,
    /// Show what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Remove edited skills too, keeping a backup
    #[arg(long)]
    force: bool,
}

/// `None` if it only unregistered cards.
pub fn remove(context: &Context, arguments: RemoveRequest) -> Result<Option<Report>> {
    let mut project =
        Project::open_exclusively(context, arguments.scope.global, arguments.dry_run)?;
    let sources = Sources::new(&project)?;
    let options = Options {
        dry_run: arguments.dry_run,
        force: arguments.force,
        merge: false,
    };
    let places = Places {
        agents: arguments.agents.clone(),
        dirs: arguments.dirs.clone(),
    };
    if !places.is_empty() && arguments.names.is_empty() && !arguments.all && !arguments.dev {
        return give_up(&sources, &mut project, &places, options).map(Some);
    }
    if !places.is_empty() {
        require_every_copy(&project, &places)?;
    }
    let record = Record::load(&project)?;
    let working = &project.working_copies;
    let mut removed: Vec<SkillId> = Vec::new();
    for name in &arguments.names {
        if project.find(name).is_none()
            && !arguments.dev
            && !arguments.dry_run
            && catalog::unregister(context, name)?
        {
            context.ui.status(format!(
                "Unregistered the card `{name}`; its file was left alone"
            ));
            continue;
        }
        let copy = working.iter().find(|(id, path)| {
            id.as_str() == name
                || id.folder().as_str() == name
                || std::fs::canonicalize(name).is_ok_and(|typed| typed == **path)
        });
        removed.push(match copy {
            Some((id, _)) => id.clone(),
            None if arguments.dev => {
                return Err(Reason::NotInstalled.error(
                    format!("`{name}` is not installed with `--dev`"),
                    "`skillpkg list` shows the working copies.",
                ));
            }
            None => direct_dependency(&project, &record, name)?,
        });
    }
    if arguments.names.is_empty() {
        removed.extend(
            working
                .keys()
                .chain(project.manifest.dependencies.keys())
                .cloned(),
        );
    }
    if removed.is_empty() && !arguments.names.is_empty() {
        return Ok(None);
    }
    let drops_working_copy = removed.iter().any(|id| working.contains_key(id));
    project.working_copies.retain(|id, _| !removed.contains(id));
    project.is_read_only = arguments.dev;
    for id in removed.iter().filter(|_| !arguments.dev) {
        project.set_dependency(id, None);
    }

    let intent = Intent {
        options,
        ..Intent::default()
    };
    let mut report = install::synchronize(&sources, &mut project, intent)?;
    if arguments.dry_run || !report.failures.is_empty() {
        return Ok(Some(report));
    }
    if drops_working_copy {
        (project.grants).update(|choices| choices.dev.retain(|id, _| !removed.contains(id)))?;
    }
    project.lock = Some(report.lock.clone());
    let staying =
        (removed.iter()).filter(|id| !arguments.dev && project.find(id.as_str()).is_some());
    let note = |id| {
        format!(
            "`{id}` stays, because {} needs it",
            dependents(&project, id)
        )
    };
    report.notes.extend(staying.map(note));
    Ok(Some(report))
}

fn give_up(
    sources: &Sources,
    project: &mut Project,
    places: &Places,
    options: Options,
) -> Result<Report> {
    roots::forget(project, places)?;
    if project.manifest.install.agents.is_empty() && project.manifest.install.dirs.is_empty() {
        return Err(Reason::Usage.error(
            "no other agent or folder would be left to install for",
            "Remove the skills themselves with `skillpkg remove --all`.",
        ));
    }
    install::synchronize(
        sources,
        project,
        Intent {
            options,
            kind: Kind::Prune,
            has_places: true,
            ..Intent::default()
        },
    )
}

/// Every agent of a project gets every skill, so a skill cannot leave only some of them.
fn require_every_copy(project: &Project, places: &Places) -> Result<()> {
    let named = roots::named(project, places)?;
    match Record::load(project)?
        .roots
        .keys()
        .find(|root| !named.contains(&***root))
    {
        None => Ok(()),
        Some(other) => Err(Reason::Usage.error(
            format!(
                "skills are also installed in `{}`, and every agent gets the same ones",
                project.show(other)
            ),
            "Leave out `-a` and `--dir` to remove the skill for all, or leave out NAME to stop installing for that agent.",
        )),
    }
}

fn direct_dependency(project: &Project, record: &Record, name: &str) -> Result<SkillId> {
    let listed = |id: &SkillId| project.manifest.dependencies.contains_key(id);
    if let Some(id) = name.parse().ok().filter(listed) {
        return Ok(id);
    }
    // An interrupted `remove` can leave a copy of a skill that the lock has already dropped.
    let left = record
        .copies()
        .find(|(folder, copy)| copy.id.as_str() == name || folder.ends_with(name));
    let id = match (project.find(name), left) {
        (None, Some((_, copy))) => &copy.id,
        _ => project.require(name)?.0,
    };
    let needed_by = dependents(project, id);
    if !listed(id) && !needed_by.is_empty() {
        return Err(Reason::StillNeeded.error(
            format!("`{id}` is installed because {needed_by} needs it"),
            format!("Remove {needed_by}, and it goes too."),
        ));
    }
    Ok(id.clone())
}

fn dependents(project: &Project, id: &SkillId) -> String {
    let skills = project.locked();
    words::list(
        skills
            .filter(|(_, skill)| skill.dependencies.contains_key(id))
            .map(|(id, _)| format!("`{id}`")),
        10,
    )
}
