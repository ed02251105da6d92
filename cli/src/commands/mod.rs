//! The command line. A command parses its arguments, calls one operation and reports.

mod authoring;
mod hosting;
mod identity;
mod publishing;
mod running;
mod using;

use clap::{Args, Parser, Subcommand};
pub use running::parse_arguments;
use skillpkg_formats::Result;

use crate::context::Context;
use crate::home::{Config, Home};
use crate::ui::Ui;

const FIRST_STEPS: &str = "\
First steps:
  skillpkg install owner/repo   Use skills from git
  skillpkg publish ./my-skill   Release your own
  skillpkg serve --data ./data  Run a registry for your team";

/// The package manager for AI-agent skills
#[derive(Parser)]
#[command(name = "skillpkg", version, max_term_width = 100, after_help = FIRST_STEPS)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub flags: Flags,
}

#[derive(Args, Clone, Default)]
#[command(next_help_heading = "Global options")]
pub struct Flags {
    /// Print the result, or the error, as JSON
    #[arg(long, global = true)]
    pub json: bool,
    /// Consent to what would otherwise be asked; never overrides a signature, pin or policy
    #[arg(short, long, global = true)]
    pub yes: bool,
    /// Print only results, warnings and errors
    #[arg(short, long, global = true)]
    pub quiet: bool,
    /// Use only the cache, and make no request
    #[arg(long, global = true)]
    pub offline: bool,
    /// The registry for names that no scope maps elsewhere [env: SKILLPKG_REGISTRY]
    #[arg(long, global = true, value_name = "URL")]
    pub registry: Option<String>,
}

#[derive(Subcommand)]
pub enum Command {
    #[command(flatten)]
    Using(using::Command),
    #[command(flatten)]
    Authoring(authoring::Command),
    #[command(flatten)]
    Publishing(publishing::Command),
    #[command(flatten)]
    Identity(identity::Command),
    #[command(flatten)]
    Running(running::Command),
    #[command(flatten)]
    Hosting(hosting::Command),
}

impl Cli {
    pub fn run(self, ui: &Ui) -> Result<()> {
        let home = Home::locate()?;
        let config = match (Config::load(&home), &self.command) {
            // It reports a bad config as one of its checks, and goes on.
            (Err(_), Command::Using(using::Command::Doctor(_))) => Config::default(),
            (config, _) => config?,
        };
        self.command
            .run(&Context::new(self.flags, ui, home, config))
    }
}

impl Command {
    fn run(self, context: &Context) -> Result<()> {
        match self {
            Self::Using(command) => command.run(context),
            Self::Authoring(command) => command.run(context),
            Self::Publishing(command) => command.run(context),
            Self::Identity(command) => command.run(context),
            Self::Running(command) => command.run(context),
            Self::Hosting(command) => command.run(context),
        }
    }
}
