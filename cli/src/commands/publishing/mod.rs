//! Commands that make releases.

mod pack;
mod publish;
mod report;

use clap::Subcommand;
use skillpkg_formats::Result;

use crate::context::Context;

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Lint, version, pack and sign skills, and upload them to the registry
    Publish(publish::Arguments),
    /// Write a skill's signed archive and its `.sig`, for machines with no registry
    Pack(pack::Arguments),
}

impl Command {
    pub fn run(self, context: &Context) -> Result<()> {
        match self {
            Self::Publish(arguments) => publish::run(context, arguments),
            Self::Pack(arguments) => pack::run(context, arguments),
        }
    }
}
