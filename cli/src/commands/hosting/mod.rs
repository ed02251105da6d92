//! Commands that run a registry or speak to one about its users and releases.

mod admin;
mod changes;
mod login;
mod serve;

use clap::Subcommand;
use skillpkg_formats::Result;

use crate::context::Context;
use crate::project::Project;
use crate::source::registry::Registries;

#[derive(Subcommand)]
pub enum Command {
    /// Hide a release from new resolutions; lockfiles still install it
    Yank(changes::Yank),
    /// Sign in to a registry, and store the token
    Login(login::Login),
    /// Forget a registry's token
    Logout(login::Logout),
    /// Run a registry
    Serve(serve::Serve),
    /// Administer a registry, on its host
    Admin(admin::Admin),
}

impl Command {
    pub fn run(self, context: &Context) -> Result<()> {
        match self {
            Self::Yank(command) => command.run(context),
            Self::Login(command) => command.run(context),
            Self::Logout(command) => command.run(context),
            Self::Serve(command) => command.run(context),
            Self::Admin(command) => command.run(context),
        }
    }
}

fn registries<'a>(context: &'a Context<'a>) -> Result<Registries<'a>> {
    Registries::new(context, &Project::manifest_here(context)?)
}
