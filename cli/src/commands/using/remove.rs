use skillpkg_formats::{Error, Result, SkillId};

use super::Scope;
use crate::context::Context;
use crate::executor::catalog;
use crate::install::roots::{self, Places};
use crate::install::{self, Intent, Kind, Options, Record};
use crate::project::Project;
use crate::source::Sources;
use crate::ui::words;

#[derive(clap::Args)]
pub struct Arguments {
    #[arg(value_name = "NAME", required_unless_present_any = ["all", "dev", "agents", "dirs"])]
    names: Vec<String>,
    /// Remove every skill
    #[arg(long, conflicts_with = "names")]
    all: bool,
    /// Drop working copies from `install --dev`, and bring the locked versions back
    #[arg(long)]
    dev: bool,
    #[command(flatten)]
    scope: Scope,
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

pub fn run(context: &Context, arguments: Arguments) -> Result<()> {
    let mut project = Project::open_exclusively(context, arguments.scope.global)?;
    let mut sources = Sources::new(context, &project)?;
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
        return give_up(&sources, &mut project, &places, options);
    }
    if !places.is_empty() {
        require_every_copy(&sources, &project, &places)?;
    }
    let record = Record::load(context, &project, &sources.reach)?;
    let working = &mut sources.reach.choices.dev;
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
                return Err(Error::new(
                    "not_installed",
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
        return Ok(());
    }
    let working_before = working.len();
    working.retain(|id, _| !removed.contains(id));
    let drops_working_copy = working.len() < working_before;
    project.is_read_only = arguments.dev;
    for id in removed.iter().filter(|_| !arguments.dev) {
        project.set_dependency(id, None);
    }

    let intent = Intent {
        options,
        ..Intent::default()
    };
    project.lock = Some(install::synchronize(&sources, &mut project, intent)?);
    if drops_working_copy && !arguments.dry_run {
        sources
            .reach
            .update(|choices| choices.dev.retain(|id, _| !removed.contains(id)))?;
    }
    for id in removed
        .iter()
        .filter(|id| !arguments.dev && !arguments.dry_run && project.find(id.as_str()).is_some())
    {
        context.ui.note(format!(
            "`{id}` stays, because {} needs it",
            dependents(&project, id)
        ));
    }
    Ok(())
}

fn give_up(
    sources: &Sources,
    project: &mut Project,
    places: &Places,
    options: Options,
) -> Result<()> {
    roots::forget(sources.context, project, places)?;
    if project.manifest.install.agents.is_empty() && project.manifest.install.dirs.is_empty() {
        return Err(Error::usage(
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
    .map(drop)
}

/// Every agent of a project gets every skill, so a skill cannot leave only some of them.
fn require_every_copy(sources: &Sources, project: &Project, places: &Places) -> Result<()> {
    let named = roots::named(sources.context, project, places)?;
    match Record::load(sources.context, project, &sources.reach)?
        .roots
        .keys()
        .find(|root| !named.contains(*root))
    {
        None => Ok(()),
        Some(other) => Err(Error::usage(
            format!(
                "skills are also installed in `{}`, and every agent gets the same ones",
                project.show(sources.context, other)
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
        return Err(Error::new(
            "still_needed",
            format!("`{id}` is installed because {needed_by} needs it"),
            format!("Remove {needed_by}, and it goes too."),
        ));
    }
    Ok(id.clone())
}

fn dependents(project: &Project, id: &SkillId) -> String {
    let skills = project.lock.iter().flat_map(|lock| &lock.skills);
    words::list(
        skills
            .filter(|(_, skill)| skill.dependencies.contains_key(id))
            .map(|(id, _)| format!("`{id}`")),
        10,
    )
}
