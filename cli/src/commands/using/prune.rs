//! `skillpkg prune`.

use serde_json::json;
use skillpkg_formats::Result;
use skillpkg_formats::lock::{self, Lock};

use super::Scope;
use crate::context::Context;
use crate::install::{self, Intent, Kind, Options};
use crate::project::Project;
use crate::source::Sources;
use crate::ui::words;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    scope: Scope,
    /// Show what would go, and remove nothing
    #[arg(long)]
    dry_run: bool,
    /// Remove edited skills too, keeping a backup
    #[arg(long)]
    force: bool,
}

pub fn run(context: &Context, arguments: &Arguments) -> Result<()> {
    let mut project = Project::open_exclusively(context, arguments.scope.global)?;
    let sources = Sources::new(context, &project)?;
    if project.has_manifest {
        let options = Options {
            dry_run: arguments.dry_run,
            force: arguments.force,
            merge: false,
        };
        let intent = Intent {
            options,
            kind: Kind::Prune,
            ..Intent::default()
        };
        project.lock = Some(install::synchronize(&sources, &mut project, intent)?);
    }
    let other_locks = sources
        .cache
        .projects()
        .into_iter()
        .filter_map(|root| Lock::parse(&std::fs::read(root.join(lock::FILE)).ok()?).ok());
    let (files, bytes) = sources.cache.prune(
        &other_locks.chain(project.lock.clone()).collect::<Vec<_>>(),
        arguments.dry_run,
    )?;
    let verb = if arguments.dry_run {
        "Would remove"
    } else {
        "Removed"
    };
    context.ui.status(format!(
        "{verb} {} ({}) from the cache",
        words::count(files, "unused file"),
        words::size(bytes)
    ));
    context
        .ui
        .report(json!({ "cache": { "files": files, "bytes": bytes } }));
    Ok(())
}
