//! Commands for using skills in a project.

mod diff;
mod doctor;
mod install;
mod list;
mod manual;
mod migrate;
mod outdated;
mod prune;
mod remove;
mod update;
mod verify;

use clap::Subcommand;
use skillpkg_formats::Result;

use crate::context::Context;

#[derive(Subcommand)]
#[command(defer = true)]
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
    /// Show which skills have a newer revision
    Outdated(outdated::Arguments),
    /// Show the installed skills, their edits, what shadows what, and what they cost
    #[command(alias = "ls")]
    List(list::Arguments),
    /// Show a skill's local edits, or the changes between two of its versions
    Diff(diff::Arguments),
    /// Check every installed file, and every signature, against the lock
    Verify(verify::Arguments),
    /// Take over the skills that the `skills` CLI or `apm` installed
    Migrate(migrate::Arguments),
    /// Remove the skills and skills folders that nothing needs any more, and unused cache
    Prune(prune::Arguments),
    /// Check the set-up layer by layer, and give the fix for each failure
    Doctor(Scope),
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
    /// Print the man page
    Man {
        /// Print the command reference as Markdown instead
        #[arg(long)]
        markdown: bool,
    },
}

#[derive(clap::Args, Clone, Copy)]
pub struct Scope {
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
            Self::Outdated(arguments) => outdated::run(context, &arguments),
            Self::List(arguments) => list::run(context, arguments),
            Self::Diff(arguments) => diff::run(context, &arguments),
            Self::Migrate(arguments) => migrate::run(context, &arguments),
            Self::Prune(arguments) => prune::run(context, &arguments),
            Self::Doctor(scope) => doctor::run(context, scope),
            Self::Completions { shell } => manual::completions(context, shell),
            Self::Man { markdown: false } => manual::man(context),
            Self::Man { markdown: true } => manual::markdown(context),
            Self::Verify(arguments) => verify::run(context, &arguments),
        }
    }
}
