//! Commands that run a registry or speak to one about its users and releases.

mod admin;
mod allocator;
mod audit;
mod changes;
mod login;
mod members;
mod search;
mod serve;
mod storage;
mod tokens;

use clap::Subcommand;
use skillpkg_formats::Result;

use crate::context::Context;
use crate::policy::Gate;
use crate::project::Project;
use crate::source::registry::Registries;

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Find skills by name, description or tag
    Search(search::Search),
    /// Check the locked skills against their registries' advisories
    Audit(audit::Audit),
    /// Hide a release from new resolutions; lockfiles still install it
    Yank(changes::Yank),
    /// Warn those who install a package, or some of its versions
    Deprecate(changes::Deprecate),
    /// Make a package public or private
    Access(changes::SetAccess),
    /// Sign in to a registry, and store the token
    Login(login::Login),
    /// Forget a registry's token
    Logout(login::Logout),
    /// Make, list and revoke your tokens
    #[command(subcommand)]
    Token(tokens::Token),
    /// Limit a scope to its members
    #[command(subcommand)]
    Member(members::Member),
    /// Show a registry's audit log
    Log(members::Log),
    /// Run a registry
    Serve(Box<serve::Serve>),
    /// Administer a registry
    Admin(Box<admin::Admin>),
}

impl Command {
    pub fn run(self, context: &Context) -> Result<()> {
        match self {
            Self::Search(command) => command.run(context),
            Self::Audit(command) => command.run(context),
            Self::Yank(command) => command.run(context),
            Self::Deprecate(command) => command.run(context),
            Self::Access(command) => command.run(context),
            Self::Login(command) => command.run(context),
            Self::Logout(command) => command.run(context),
            Self::Token(command) => command.run(context),
            Self::Member(command) => command.run(context),
            Self::Log(command) => command.run(context),
            Self::Serve(command) => command.run(context),
            Self::Admin(command) => command.run(context),
        }
    }
}

fn registries<'a>(context: &'a Context<'a>) -> Result<Registries<'a>> {
    let manifest = Project::manifest_here(context)?;
    Registries::new(context, &manifest, &Gate::new(context, &manifest)?)
}

/// Unix seconds, in UTC.
fn time(seconds: i64) -> String {
    let time = jiff::Timestamp::from_second(seconds).unwrap_or_default();
    time.strftime("%F %RZ").to_string()
}

/// Rows under a heading.
fn table(context: &Context, heading: &[&str], rows: impl IntoIterator<Item = Vec<String>>) {
    let heading = heading.iter().map(ToString::to_string).collect();
    context
        .ui
        .table(&Vec::from_iter([heading].into_iter().chain(rows)));
}
