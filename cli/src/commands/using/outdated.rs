//! `skillpkg outdated`.

use serde_json::json;
use skillpkg_formats::lock::LockedSource;
use skillpkg_formats::manifest::Source;
use skillpkg_formats::{Range, Result};

use super::Scope;
use crate::context::Context;
use crate::project::Project;
use crate::resolve;
use crate::source::Sources;
use crate::ui::words;

#[derive(clap::Args)]
pub struct Arguments {
    /// The skills to check [default: all]
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    #[command(flatten)]
    scope: Scope,
}

pub fn run(context: &Context, arguments: &Arguments) -> Result<()> {
    let project = Project::open(context, arguments.scope.global)?;
    let sources = Sources::new(context, &project)?;
    let unlocked = project.chosen(&arguments.names)?;
    let updated = resolve::after_update(&sources, &project, &unlocked)?;
    let locked = project.lock.iter().flat_map(|lock| &lock.skills);
    let chosen = locked.filter(|(id, _)| unlocked.contains(*id));
    let registry = Source::Registry {
        range: Range::any(),
    };
    let origins = chosen.clone().map(|(id, skill)| match &skill.source {
        LockedSource::Direct(source) => (id, source),
        _ => (
            id,
            project
                .manifest
                .dependencies
                .get(id)
                .map_or(&registry, |listed| &listed.source),
        ),
    });
    let latest = resolve::latest_versions(&sources, origins)?;

    let mut rows = vec![words::heading([
        "Name", "Current", "Wanted", "Latest", "Source",
    ])];
    let mut skills = Vec::new();
    for (id, current) in chosen {
        let wanted = updated.skills.get(id).unwrap_or(current);
        let beyond = latest
            .get(id)
            .map(|(_, version)| version)
            .filter(|version| Some(*version) > wanted.version.as_ref());
        if (wanted.tree, &wanted.version) == (current.tree, &current.version) && beyond.is_none() {
            continue;
        }
        let (from, to) = current.revisions_to(wanted);
        let latest = beyond.map_or(to.clone(), ToString::to_string);
        let source = current.source.to_string();
        skills.push(json!({
            "name": id, "current": from, "wanted": to, "latest": latest, "source": source,
        }));
        rows.push(vec![id.to_string(), from, to, latest, source]);
    }
    if unlocked.is_empty() {
        context.ui.status(nothing_installed(&project));
    } else if skills.is_empty() {
        context.ui.status("Every skill is up to date");
    } else {
        context.ui.table(&rows);
        context.ui.note(
            "`skillpkg update` moves to WANTED, which `skillpkg diff --update` shows;\n\
             `skillpkg update --latest` moves to LATEST.",
        );
    }
    context.ui.report(json!({ "skills": skills }));
    Ok(())
}

/// So that "up to date" is not said of skills that were never looked at.
pub fn nothing_installed(project: &Project) -> &'static str {
    match project.global {
        true => "No skills are installed for this user. Leave out `-g` for a project's.",
        false => "No skills are installed in this project. Add `-g` for your own.",
    }
}
