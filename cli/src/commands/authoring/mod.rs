//! Commands for writing and reviewing skills.

mod lint;
mod new;

use clap::Subcommand;
use skillpkg_formats::Result;

use crate::context::Context;

#[derive(Subcommand)]
pub enum Command {
    /// Start a skill, or a flash card, in a new folder
    New(new::Arguments),
    /// Check skills for faults in loading, quality and safety
    Lint(lint::Arguments),
}

impl Command {
    pub fn run(self, context: &Context) -> Result<()> {
        match self {
            Self::New(arguments) => new::run(context, arguments),
            Self::Lint(arguments) => lint::run(context, arguments),
        }
    }
}
