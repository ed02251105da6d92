//! Commands for using skills in a project.

use clap::Subcommand;
use skillpkg_formats::Result;

use crate::context::Context;

#[derive(Subcommand)]
pub enum Command {}

impl Command {
    pub fn run(self, _context: &Context) -> Result<()> {
        match self {}
    }
}
