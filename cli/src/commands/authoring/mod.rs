//! The commands of a skill's author.

pub mod export;
pub mod lint;

use std::path::Path;

use serde_json::json;
use skillpkg_formats::Result;

use crate::base::{Context, Ui};
use crate::ops::authoring::{self, ImportRequest, NewRequest, NewVersion, VersionRequest};

pub fn new(context: &Context, request: &NewRequest) -> Result<()> {
    let (ui, created) = (context.ui, authoring::new_skill(context, request)?);
    let (path, files) = (created.path.display(), &created.files);
    ui.report(&created);
    ui.status(format!("Created `{path}` with {}", files.join(", ")));
    let check = if request.card { "test" } else { "lint" };
    ui.note(format!(
        "edit `{}`, then run `skillpkg {check} {path}` and `skillpkg publish {path}`",
        files[0]
    ));
    Ok(())
}

pub fn import(context: &Context, request: ImportRequest) -> Result<()> {
    let (ui, imported) = (context.ui, authoring::import(context, request)?);
    ui.report(&imported);
    if imported.path.is_none() && !ui.is_json() {
        ui.raw(imported.text.as_bytes());
    }
    Ok(())
}

pub fn version(context: &Context, request: &VersionRequest) -> Result<()> {
    let (ui, skills) = (context.ui, authoring::set_version(context, request)?);
    for outcome in &skills {
        explain(ui, outcome, request.dry_run);
        ui.result(match skills.len() {
            1 => outcome.version.to_string(),
            _ => format!("{} {}", outcome.name, outcome.version),
        });
    }
    ui.report(json!({ "skills": skills }));
    Ok(())
}

fn explain(ui: &Ui, outcome: &NewVersion, dry_run: bool) {
    let (name, version) = (&outcome.name, &outcome.version);
    match &outcome.file {
        Some(file) => {
            let here = Path::new(".").canonicalize().unwrap_or_default();
            let file = file.strip_prefix(here).unwrap_or(file).display();
            let verb = if dry_run { "Would set" } else { "Set" };
            let was = String::from_iter(outcome.from.iter().map(|from| format!(" from {from}")));
            ui.status(format!("{verb} `{name}`{was} to {version} in `{file}`"));
        }
        None => ui.status(format!("Kept `{name}` at {version}")),
    }
    match (&outcome.since, outcome.level) {
        (Some(since), Some(level)) => ui.status(format!("  a {level} change since {since}")),
        (Some(since), None) => ui.status(format!("  unchanged since {since}")),
        (None, _) => {}
    }
    for reason in &outcome.reasons {
        ui.status(format!("  - {reason}"));
    }
}
