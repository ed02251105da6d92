//! `skillpkg update`.

use skillpkg_formats::Result;

use super::Scope;
use crate::context::Context;
use crate::install::{self, Intent, Kind, Options};
use crate::project::Project;
use crate::resolve;
use crate::source::Sources;

#[derive(clap::Args)]
pub struct Arguments {
    /// The skills to update [default: all]
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    /// Go beyond the manifest's ranges, and rewrite them
    #[arg(long)]
    latest: bool,
    #[command(flatten)]
    scope: Scope,
    #[command(flatten)]
    options: Options,
}

pub fn run(context: &Context, arguments: Arguments) -> Result<()> {
    let mut project = Project::open_exclusively(context, arguments.scope.global)?;
    let sources = Sources::new(context, &project)?;
    let unlocked = project.chosen(&arguments.names)?;
    if arguments.latest {
        resolve::widen_to_latest(&sources, &mut project, &unlocked)?;
    }
    if !project.has_manifest {
        context
            .ui
            .note(super::outdated::nothing_installed(&project));
    }
    let intent = Intent {
        options: arguments.options,
        kind: Kind::Update,
        unlocked,
        ..Intent::default()
    };
    install::synchronize(&sources, &mut project, intent).map(drop)
}
