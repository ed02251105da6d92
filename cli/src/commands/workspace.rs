//! `--workspace`: one command in every project of a repository.

use std::sync::Arc;

use clap::CommandFactory;
use serde_json::json;
use skillpkg_formats::{Error, IoContext, Reason, Result};

use super::{Cli, Command, parse_arguments};
use crate::base::{Context, Flags, Tone, words};
use crate::project;

pub fn run(context: &Context, command: &Command) -> Result<()> {
    let has_results = match command {
        Command::Install(request) if request.specs.is_empty() => false,
        Command::Update(request) => request.format.is_some(),
        Command::Verify(_) | Command::Audit(_) | Command::Prune(_) => false,
        Command::Outdated(_) | Command::List(_) => true,
        _ => {
            return Err(Reason::Usage.error(
                "`--workspace` goes with `update`, `outdated`, `list`, `verify`, `audit`, `prune`, and `install` with no SPEC",
                "Name one project with `--project DIR`.",
            ));
        }
    };
    let (ui, here) = (context.ui, std::fs::canonicalize(".").cannot("open", ".")?);
    let (mut reports, mut failures) = (Vec::new(), Vec::new());
    for folder in project::workspace(context)? {
        let name = words::relative(&folder, &here);
        let heading = format!(
            "{}Project {name}",
            if reports.is_empty() { "" } else { "\n" }
        );
        match has_results {
            true => ui.result_in(&[(Tone::Strong, &heading), (Tone::Plain, &"\n")]),
            false => ui.status_in(&[(Tone::Strong, &heading)]),
        }
        let flags = Arc::new(Flags {
            project: Some(folder),
            ..Flags::clone(&context.flags)
        });
        let Cli { command, .. } = parse_arguments(Cli::command()).expect("they were parsed before");
        let outcome = super::run(
            &Context {
                flags,
                ..context.clone()
            },
            command,
        );
        let mut report = ui.take_report(&outcome);
        report["project"] = json!(name);
        reports.push(report);
        failures.extend(
            outcome
                .err()
                .map(|error| error.about(format!("in `{name}`"))),
        );
    }
    // A skill that is named need not be in every project.
    if failures
        .iter()
        .filter(|error| error.reason == Reason::NotInstalled)
        .count()
        < reports.len()
    {
        failures.retain(|error| error.reason != Reason::NotInstalled);
    }
    ui.report(json!({ "projects": reports }));
    Error::unless_empty(failures)
}
