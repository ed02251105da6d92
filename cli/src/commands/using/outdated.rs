use serde_json::json;
use skillpkg_formats::lock::LockedSource;
use skillpkg_formats::manifest::Source;
use skillpkg_formats::{Range, Result};

use super::Scope;
use crate::context::Context;
use crate::project::Project;
use crate::resolve::{self, Request};
use crate::source::Sources;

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
    let (previous, unlocked) = (
        project.lock.clone().unwrap_or_default(),
        project.chosen(&arguments.names)?,
    );
    let request = Request {
        dependencies: &project.manifest.dependencies,
        previous: &previous,
        unlocked: &unlocked,
        is_update: true,
    };
    let updated = resolve::resolve(&sources, &request)?;
    let registry = Source::Registry {
        range: Range::any(),
    };
    let chosen = previous
        .skills
        .iter()
        .filter(|(id, _)| unlocked.contains(*id));
    let origins = chosen.clone().map(|(id, skill)| {
        (
            id,
            if let LockedSource::Direct(source) = &skill.source {
                source
            } else {
                &registry
            },
        )
    });
    let latest = resolve::latest_versions(&sources, origins)?;

    let (mut rows, mut skills) = (
        vec![
            ["NAME", "CURRENT", "WANTED", "LATEST", "SOURCE"]
                .map(str::to_owned)
                .to_vec(),
        ],
        Vec::new(),
    );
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
        skills.push(json!({ "name": id, "current": from, "wanted": to, "latest": latest, "source": current.source.to_string() }));
        rows.push(vec![
            id.to_string(),
            from,
            to,
            latest,
            current.source.to_string(),
        ]);
    }
    if skills.is_empty() {
        context.ui.status("Every skill is up to date");
    } else {
        context.ui.table(&rows);
        context
            .ui
            .note("`skillpkg update` moves to WANTED, and `skillpkg update --latest` to LATEST.");
    }
    context.ui.report(json!({ "skills": skills }));
    Ok(())
}
