//! `skillpkg migrate`.

use serde_json::json;
use skillpkg_formats::{Error, Result};

use super::Scope;
use crate::context::Context;
use crate::install::{self, Intent, Migration, Options};
use crate::project::Project;
use crate::source::Sources;
use crate::ui::words;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    scope: Scope,
    /// Show what would be taken over, and change nothing
    #[arg(long)]
    dry_run: bool,
}

pub fn run(context: &Context, arguments: &Arguments) -> Result<()> {
    let mut project = Project::open_exclusively(context, arguments.scope.global)?;
    let sources = Sources::new(context, &project)?;
    let Migration {
        lockfiles,
        skills,
        left,
    } = install::migrate(&sources, &mut project)?;
    if lockfiles.is_empty() {
        let (files, suggestion) = match project.global {
            true => (
                "`~/.agents/.skill-lock.json`",
                "Leave out `-g` to migrate a project's skills.",
            ),
            false => (
                "`skills-lock.json` or `apm.lock.yaml` here",
                "Run it in the project's folder, or add `-g` for `~/.agents/.skill-lock.json`.",
            ),
        };
        return Err(Error::new(
            "nothing_to_migrate",
            format!("there is no {files}"),
            suggestion,
        ));
    }
    let from: Vec<String> = lockfiles
        .iter()
        .map(|file| project.show(context, file))
        .collect();
    context
        .ui
        .report(json!({ "from": from, "migrated": skills.keys().collect::<Vec<_>>() }));
    let count = words::count(skills.len(), "skill");
    if !skills.is_empty() {
        let options = Options {
            dry_run: arguments.dry_run,
            ..Options::default()
        };
        let intent = Intent {
            options,
            has_places: true,
            inherited: skills,
            ..Intent::default()
        };
        install::synchronize(&sources, &mut project, intent)?;
    }
    if !arguments.dry_run {
        context.ui.status(format!(
            "Took over {count} from `{}`, left in place for teammates who have not switched",
            from.join("` and `")
        ));
    }
    Error::combine(left).map_or(Ok(()), Err)
}
