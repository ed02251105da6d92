//! The commands that change what is installed.

use std::collections::BTreeSet;
use std::time::Duration;

use serde_json::json;
use skillpkg_formats::{Error, Result};

use self::using::{InstallRequest, Offered, RemoveRequest, Unused};
use crate::base::{Context, Ui, words};
use crate::install::{Options, Report, Verb, show_changes};
use crate::ops::{WhichProject, using};

const WATCH_INTERVAL: Duration = Duration::from_millis(300);

pub fn install(context: &Context, request: &InstallRequest) -> Result<()> {
    let ui = context.ui;
    if request.dev {
        return develop(context, request);
    } else if !request.list {
        return show(ui, using::install(context, request)?);
    }
    let skills = using::offered(context, request)?;
    ui.report(json!({ "skills": skills }));
    let row = |skill: Offered| {
        let note = if skill.only_by_name {
            "(only by name) "
        } else {
            ""
        };
        let description = console::truncate_str(&skill.description, 80, "…");
        [
            skill.name.to_string(),
            skill.path,
            format!("{note}{description}"),
        ]
    };
    ui.table(
        ["Skill", "Path", "Description"],
        skills.into_iter().map(row),
    );
    Ok(())
}

fn develop(context: &Context, request: &InstallRequest) -> Result<()> {
    let (ui, mut last) = (context.ui, None::<Result<_>>);
    loop {
        let installed = using::develop(context, request, last.iter().flatten().next());
        let shown = |(report, trees)| show(ui, report).map(|()| trees);
        match installed.transpose().map(|changed| changed.and_then(shown)) {
            None => {}
            Some(outcome) if !request.watch || (outcome.is_err() && last.is_none()) => {
                return outcome.map(drop);
            }
            // A half-saved file is normal while an author works, and is reported once.
            Some(outcome) => {
                match &outcome {
                    Ok(_) => ui.status("Watching for changes; press Ctrl-C to stop"),
                    Err(error) if last.as_ref() != Some(&outcome) => ui.warn(error),
                    Err(_) => {}
                }
                last = Some(outcome);
            }
        }
        std::thread::sleep(WATCH_INTERVAL);
    }
}

pub fn remove(context: &Context, request: RemoveRequest) -> Result<()> {
    using::remove(context, request)?.map_or(Ok(()), |report| show(context.ui, report))
}

pub fn update(context: &Context, request: using::UpdateRequest) -> Result<()> {
    let (is_markdown, report) = (request.format.is_some(), using::update(context, request)?);
    if is_markdown {
        context.ui.result(super::markdown::update(&report));
    }
    show(context.ui, report)
}

#[derive(clap::Args)]
pub struct Disable {
    /// The skills, or followed repositories
    #[arg(value_name = "NAME", required = true)]
    names: Vec<String>,
    #[command(flatten)]
    scope: WhichProject,
}

pub fn disable(context: &Context, Disable { names, scope }: Disable) -> Result<()> {
    let (ui, ids) = (context.ui, using::disable(context, &names, scope.global)?);
    ui.report(json!({ "disabled": ids }));
    ui.status(format!(
        "Disabled {} on this machine",
        words::list(&ids, 10)
    ));
    Ok(())
}

#[derive(clap::Args)]
pub struct Enable {
    #[command(flatten)]
    skills: Disable,
    #[command(flatten)]
    options: Options,
}

pub fn enable(context: &Context, Enable { skills, options }: Enable) -> Result<()> {
    let (ids, report) = using::enable(context, &skills.names, skills.scope.global, options)?;
    context.ui.report(json!({ "enabled": ids }));
    context
        .ui
        .status(match (words::list(&ids, 10), report.dry_run) {
            (names, _) if names.is_empty() => "None of them was disabled".to_owned(),
            (names, true) => format!("Would enable {names}"),
            (names, false) => format!("Enabled {names}"),
        });
    show(context.ui, report)
}

#[derive(clap::Args)]
pub struct Migrate {
    #[command(flatten)]
    scope: WhichProject,
    /// Show what would be taken over, and change nothing
    #[arg(long)]
    dry_run: bool,
}

pub fn migrate(context: &Context, Migrate { scope, dry_run }: Migrate) -> Result<()> {
    let (ui, report) = (context.ui, using::migrate(context, scope.global, dry_run)?);
    ui.report(&report);
    report.install.map_or(Ok(()), |report| show(ui, report))?;
    if !dry_run {
        let (count, from) = (
            words::count(report.migrated.len(), "skill"),
            report.from.join("` and `"),
        );
        ui.status(format!(
            "Took over {count} from `{from}`, left in place for teammates who have not switched"
        ));
    }
    Error::unless_empty(report.left)
}

#[derive(clap::Args)]
pub struct Prune {
    #[command(flatten)]
    scope: WhichProject,
    /// Show what would go, and remove nothing
    #[arg(long)]
    dry_run: bool,
    /// Remove edited skills too, keeping a backup
    #[arg(long)]
    force: bool,
}

pub fn prune(
    context: &Context,
    Prune {
        scope,
        dry_run,
        force,
    }: Prune,
) -> Result<()> {
    let options = Options {
        dry_run,
        force,
        merge: false,
    };
    let (ui, report) = (context.ui, using::prune(context, scope.global, options)?);
    ui.report(&report);
    report.install.map_or(Ok(()), |report| show(ui, report))?;
    if let Some(Unused { files, bytes }) = report.cache {
        let verb = if dry_run { "Would remove" } else { "Removed" };
        let (files, size) = (words::count(files, "unused file"), words::size(bytes));
        ui.status(format!("{verb} {files} ({size}) from the cache"));
    }
    Ok(())
}

fn show(ui: &Ui, report: Report) -> Result<()> {
    ui.report(&report);
    if !report.was_shown {
        show_changes(ui, &report.skills);
    }
    report.warnings.iter().for_each(|warning| ui.warn(warning));
    match report.dry_run {
        true => ui.status("Dry run: nothing was changed"),
        false => summarize(ui, &report),
    }
    report.notes.iter().for_each(|note| ui.note(note));
    Error::unless_empty(report.failures)
}

fn summarize(
    ui: &Ui,
    Report {
        skills,
        elapsed,
        saved,
        failures,
        ..
    }: &Report,
) {
    let with = |verb| skills.iter().filter(move |outcome| outcome.action == verb);
    let placed = with(Verb::Installed).chain(with(Verb::Updated));
    if let signed @ 1.. = placed.filter(|one| one.skill.signer.is_some()).count() {
        ui.status(format!("Verified {}", words::count(signed, "signature")));
    }
    for (verb, past, preposition) in [
        (Verb::Installed, "Installed", "into"),
        (Verb::Updated, "Updated", "in"),
        (Verb::Removed, "Removed", "from"),
    ] {
        let roots = BTreeSet::from_iter(with(verb).flat_map(|outcome| &outcome.roots));
        let place = match roots.is_empty() {
            true => "the lock".to_owned(),
            false => words::list(roots.iter().map(|root| format!("`{root}`")), usize::MAX),
        };
        if let count @ 1.. = with(verb).count() {
            let count = words::count(count, "skill");
            ui.status(format!("{past} {count} {preposition} {place} in {elapsed}"));
        }
    }
    let leaving = skills.iter().filter(|outcome| !outcome.left.is_empty());
    let roots = BTreeSet::from_iter(leaving.clone().flat_map(|outcome| &outcome.left));
    if !roots.is_empty() {
        let (count, roots) = (
            words::count(leaving.count(), "skill"),
            roots.iter().map(|root| format!("`{root}`")),
        );
        ui.status(format!(
            "Removed {count} from {} only",
            words::list(roots, usize::MAX)
        ));
    }
    if let tokens @ 1.. = with(Verb::Installed)
        .map(|outcome| outcome.tokens)
        .sum::<usize>()
    {
        ui.status(format!(
            "This adds about {tokens} tokens of context to each conversation"
        ));
    }
    if failures.is_empty() && roots.is_empty() && with(Verb::Unchanged).count() == skills.len() {
        let count = words::count(skills.len(), "skill");
        ui.status(format!("Checked {count} in {elapsed}: all up to date"));
    }
    if !saved.is_empty() {
        ui.status(format!("Updated `{}`", saved.join("` and `")));
    }
}
