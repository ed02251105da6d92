//! Commands for using skills in a project.

mod install;
mod remove;
mod update;
mod verify;

use clap::Subcommand;
use skillpkg_formats::Result;

use crate::context::Context;

#[derive(Subcommand)]
pub enum Command {
    /// Add skills from a registry, git, a folder, an archive or a site; alone, restore the lock's
    #[command(visible_alias = "add", alias = "i")]
    Install(install::Arguments),
    /// Remove skills, and what only they needed
    #[command(aliases = ["rm", "uninstall"])]
    Remove(remove::Arguments),
    /// Move skills to the newest revisions that their ranges allow
    #[command(alias = "upgrade")]
    Update(update::Arguments),
    /// Check every installed file, and every signature, against the lock
    Verify(verify::Arguments),
}

#[derive(clap::Args, Clone, Copy)]
struct Scope {
    /// Work on your own skills, which agents see in every project
    #[arg(short, long)]
    global: bool,
}

impl Command {
    pub fn run(self, context: &Context) -> Result<()> {
        match self {
            Self::Install(arguments) => install::run(context, &arguments),
            Self::Remove(arguments) => remove::run(context, arguments),
            Self::Update(arguments) => update::run(context, arguments),
            Self::Verify(arguments) => verify::run(context, &arguments),
        }
    }
}
