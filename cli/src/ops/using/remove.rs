//! `remove`.

use std::collections::BTreeSet;

use skillpkg_formats::package::{Dependency, Places};
use skillpkg_formats::{Reason, Result, SkillId};

use crate::base::{Context, words};
use crate::executor::catalog;
use crate::install;
use crate::install::{Intent, Kind, Options, Report};
use crate::install::{Outcome, Verb};
use crate::ops::WhichProject;
use crate::project::agents;
use crate::project::{Layout, Project, Record, roots};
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
    /// Remove them only for this agent; without NAME, stop installing for it
    #[arg(short, long = "agent", value_name = "ID", value_delimiter = ',')]
    agents: Vec<String>,
    /// Remove them only from this folder; without NAME, stop installing into it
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
        let id = match copy {
            Some((id, _)) => id.clone(),
            None if arguments.dev => {
                return Err(Reason::NotInstalled.error(
                    format!("`{name}` is not installed with `--dev`"),
                    "`skillpkg list` shows the working copies.",
                ));
            }
            None if let (None, [first, more @ ..]) =
                (project.find(name), &project.entries_of_source(name)[..]) =>
            {
                removed.extend(more.iter().copied().cloned());
                (*first).clone()
            }
            None => direct_dependency(&project, &record, name)?,
        };
        removed.push(id);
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
    let mut notes = Vec::new();
    if !places.is_empty() && !arguments.dev {
        let (mut gone, is_named) = (Vec::new(), !arguments.names.is_empty());
        for id in removed {
            match narrow(&mut project, &record, &id, &places, &mut notes) {
                Ok(true) => {}
                Ok(false) => gone.push(id),
                Err(error) if is_named || error.reason != Reason::NotInstalled => {
                    return Err(error);
                }
                Err(_) => {}
            }
        }
        removed = gone;
    }
    let drops_working_copy = removed
        .iter()
        .any(|id| project.working_copies.contains_key(id));
    project.working_copies.retain(|id, _| !removed.contains(id));
    project.working_places.retain(|id, _| !removed.contains(id));
    project.is_read_only = arguments.dev;
    if !arguments.dev {
        drop_entries(&mut project, &removed);
    }
    let named = removed.iter().cloned().collect();
    let intent = Intent {
        options,
        named,
        ..Intent::default()
    };
    let mut report = install::synchronize(&sources, &mut project, intent)?;
    report.notes.extend(notes);
    let has_failed = |it: &Outcome| it.action == Verb::Skipped && removed.contains(&it.skill.name);
    if arguments.dry_run || report.skills.iter().any(has_failed) {
        return Ok(Some(report));
    }
    if drops_working_copy {
        (project.grants).update(|choices| {
            choices.dev.retain(|id, _| !removed.contains(id));
            choices.dev_places.clone_from(&project.working_places);
        })?;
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

/// A followed repository goes with its last skill.
fn drop_entries(project: &mut Project, removed: &[SkillId]) {
    let lock = project.lock.clone().unwrap_or_default();
    for id in removed {
        project.exclude(id);
        project.set_dependency(id, None);
    }
    for key in BTreeSet::from_iter(removed.iter().filter_map(|id| lock.followed.get(id))) {
        if lock.skills_of(key).all(|id| removed.contains(id)) {
            project.set_dependency(key, None);
        }
    }
}

/// Takes an entry away from some agents or folders, and says whether any still gets it.
fn narrow(
    project: &mut Project,
    record: &Record,
    id: &SkillId,
    typed: &Places,
    notes: &mut Vec<String>,
) -> Result<bool> {
    let Some(entry) = project.entry_for(id) else {
        return Ok(false);
    };
    let mut before = entry.places.clone();
    if before.is_empty() {
        before = roots::for_every_skill(project);
        let covered = roots::choose_for(project, &before)?;
        let kept = Layout::kept_folders(record).filter(|root| !covered.contains(root));
        before.dirs.extend(kept.map(|root| project.stored(&root)));
    }
    let places = roots::without(project, before.clone(), typed)?;
    let mut shared = Vec::new();
    for root in roots::choose_for(project, &places)? {
        let readers = typed
            .agents
            .iter()
            .flat_map(|id| agents::find(id))
            .filter(|agent| agent.reads(&root, project.scope()));
        shared.extend(readers.map(|agent| {
            format!(
                "{} still finds `{id}` in `{}`, which another agent needs",
                agent.name,
                project.show(&root)
            )
        }));
    }
    if places == before {
        let (asked, own) = (
            words::list(typed.agents.iter().chain(&typed.dirs), 10),
            words::list(before.agents.iter().chain(&before.dirs), 10),
        );
        shared.insert(
            0,
            format!("`{id}` is installed for {own}, and not for {asked}"),
        );
        return Err(Reason::NotInstalled.error(
            shared.join("\n"),
            "Name one of those, or leave out `-a` and `--dir` to remove it for all.",
        ));
    }
    notes.extend(shared);
    if !places.is_empty() {
        project.set_dependency(
            id,
            Some(Dependency {
                places: places.clone(),
                ..entry
            }),
        );
    }
    Ok(!places.is_empty())
}

fn give_up(
    sources: &Sources,
    project: &mut Project,
    places: &Places,
    options: Options,
) -> Result<Report> {
    let mut gone = Vec::new();
    for (id, entry) in project.manifest.dependencies.clone() {
        let staying = roots::without(project, entry.places.clone(), places)?;
        match staying.is_empty() {
            true => gone.extend((!entry.places.is_empty()).then_some(id)),
            false => project.set_dependency(
                &id,
                Some(Dependency {
                    places: staying,
                    ..entry
                }),
            ),
        }
    }
    drop_entries(project, &gone);
    roots::forget(project, places)?;
    let entries = &project.manifest.dependencies;
    if project.manifest.install.places().is_empty()
        && (entries.is_empty() || entries.values().any(|entry| entry.places.is_empty()))
    {
        return Err(Reason::Usage.error(
            "no other agent or folder would be left to install for",
            "Remove the skills themselves with `skillpkg remove --all`.",
        ));
    }
    let intent = Intent {
        options,
        kind: Kind::Prune,
        has_places: true,
        ..Intent::default()
    };
    let report = install::synchronize(sources, project, intent)?;
    if !project.is_dry_run {
        project.save_given_up_agents()?;
    }
    Ok(report)
}

fn direct_dependency(project: &Project, record: &Record, name: &str) -> Result<SkillId> {
    let listed = |id: &SkillId| project.entry_for(id).is_some();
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
