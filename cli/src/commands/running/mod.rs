//! Commands that run skills.

mod arguments;
mod inputs;
mod mcp;
mod read;
mod register;
mod run;
mod test;

pub use arguments::parse_arguments;
use clap::Subcommand;
use skillpkg_formats::Result;

use crate::context::Context;

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Run a flash card, or one of a skill's scripts, in the sandbox
    Run(run::Run),
    /// Make a local card runnable by its name
    Register(register::Register),
    /// Run the cases of a skill's cards
    Test(test::Test),
    /// Print an installed skill's instructions, or another of its files
    Read(read::Read),
    /// Serve your skills to an MCP client over standard input and output
    Mcp(mcp::Mcp),
}

impl Command {
    pub fn run(self, context: &Context) -> Result<()> {
        match self {
            Self::Run(command) => command.run(context),
            Self::Register(command) => command.run(context),
            Self::Test(command) => command.run(context),
            Self::Read(command) => command.run(context),
            Self::Mcp(command) => command.run(context),
        }
    }
}
