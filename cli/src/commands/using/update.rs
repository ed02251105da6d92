use std::collections::BTreeSet;

use skillpkg_formats::{Result, SkillId};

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
    let unlocked = chosen(&project, &arguments.names)?;
    if arguments.latest {
        for (id, dependency) in resolve::widen_to_latest(&sources, &project, &unlocked)? {
            project.set_dependency(&id, Some(dependency));
        }
    }
    install::synchronize(
        &sources,
        &mut project,
        Intent {
            options: arguments.options,
            kind: Kind::Update,
            unlocked,
            ..Intent::default()
        },
    )
}

/// The named skills, or all.
pub fn chosen(project: &Project, names: &[String]) -> Result<BTreeSet<SkillId>> {
    match names {
        [] => Ok(project
            .lock
            .iter()
            .flat_map(|lock| lock.skills.keys().cloned())
            .collect()),
        _ => names
            .iter()
            .map(|name| Ok(project.require(name)?.0.clone()))
            .collect(),
    }
}
