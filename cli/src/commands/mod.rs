//! The command line. A command parses its arguments, calls one operation and reports.

mod accounts;
mod admin;
mod arguments;
mod authoring;
mod help;
mod publishing;
mod running;
mod using;
mod workspace;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use skillpkg_formats::Result;

use self::arguments::parse_arguments;
use crate::base::{Config, Context, Flags, Home, Ui, report_usage};
use crate::ops;

const FIRST_STEPS: &str = "\
First steps:
  skillpkg install owner/repo   Use skills from git
  skillpkg publish ./my-skill   Release your own
  skillpkg serve --data ./data  Run a registry for your team";

/// The package manager for AI-agent skills
#[derive(Parser)]
#[command(name = "skillpkg", version, max_term_width = 100, after_help = FIRST_STEPS)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    flags: Flags,
}

// In the order of `--help`, whose headings are in `help::GROUPS`.
#[derive(Subcommand)]
#[command(defer = true)]
enum Command {
    /// Add skills from a registry, git, a folder, an archive or a site; alone, restore the lock's
    #[command(visible_alias = "add", alias = "i")]
    Install(ops::using::InstallRequest),
    /// Remove skills, and what only they needed
    #[command(aliases = ["rm", "uninstall"])]
    Remove(ops::using::RemoveRequest),
    /// Move skills to the newest revisions that their ranges allow
    #[command(alias = "upgrade")]
    Update(ops::using::UpdateRequest),
    /// Show which skills have a newer revision
    Outdated(using::checks::OutdatedArguments),
    /// Hide skills from your agents on this machine, keeping your edits
    Disable(using::changes::Disable),
    /// Bring disabled skills back
    Enable(using::changes::Enable),
    /// Show the installed skills, their edits, what shadows what, and what they cost
    #[command(alias = "ls")]
    List(using::list::List),
    /// Find skills by name, description or tag
    Search(ops::using::SearchRequest),
    /// Show what a skill is and what it can do, without installing it
    Info(using::info::Arguments),
    /// Show a skill's local edits, or the changes between two of its versions
    Diff(ops::using::DiffRequest),
    /// Check every installed file and signature against the lock, and the lock against the manifest and policy
    Verify(using::checks::VerifyArguments),
    /// Check the locked skills against their registries' advisories
    Audit(using::checks::Audit),
    /// List, set or drop the owner chains that this machine has pinned, or approve a skill
    Trust {
        #[command(subcommand)]
        command: Option<using::trust::Command>,
    },
    /// Take over the skills that the `skills` CLI or `apm` installed
    Migrate(using::changes::Migrate),
    /// Remove the skills and skills folders that nothing needs any more, and unused cache
    Prune(using::changes::Prune),
    /// Check the set-up layer by layer, and give the fix for each failure
    Doctor(ops::WhichProject),

    /// Run a flash card, or one of a skill's scripts, in the sandbox
    Run(ops::running::Run),
    /// Print a skill's instructions, or another of its files, without installing it
    Read(running::Read),
    /// Make a local card runnable by its name
    Register(ops::running::Register),
    /// Serve your skills to an MCP client over standard input and output
    Mcp(crate::executor::job::Options),

    /// Start a skill, or a flash card, in a new folder
    #[command(alias = "init")]
    New(ops::authoring::NewRequest),
    /// Check skills for faults in loading, quality and safety
    Lint(authoring::lint::Arguments),
    /// Run the cases of a skill's cards
    Test(running::Test),
    /// Set a skill's version, or work out the next one
    Version(ops::authoring::VersionRequest),
    /// Wrap a SKILL.md as a Huoban Adapter, or promote a reviewed Adapter
    Import(ops::authoring::ImportRequest),
    /// Write a skill as a zip for claude.ai, or the project's skills as an SBOM
    Export(authoring::export::Arguments),

    /// Lint, version, pack and sign skills, and upload them to the registry
    Publish(ops::publishing::PublishRequest),
    /// Write a skill's signed archive and its `.sig`, for machines with no registry
    Pack(ops::publishing::PackRequest),
    /// Hide a release from new resolutions; lockfiles still install it
    Yank(publishing::changes::Yank),
    /// Warn those who install a package, or some of its versions
    Deprecate(publishing::changes::Deprecate),
    /// Make a package public or private
    Access(publishing::changes::SetAccess),
    /// Show, make or import your signing key
    Key {
        #[command(subcommand)]
        command: Option<publishing::Key>,
    },
    /// List or change the keys that may sign for a name or scope
    #[command(subcommand)]
    Owner(ops::publishing::OwnerRequest),
    /// Issue, list, renew or revoke the licences of an encrypted package
    #[command(subcommand, alias = "licence")]
    License(publishing::license::Command),

    /// Sign in to a registry, and store the token
    Login(ops::accounts::Login),
    /// Forget a registry's token
    Logout(ops::accounts::Logout),
    /// Make, list and revoke your tokens
    #[command(subcommand)]
    Token(accounts::tokens::Token),
    /// Limit a scope to its members
    #[command(subcommand)]
    Member(accounts::members::Member),
    /// Show a registry's audit log
    Log(accounts::members::Log),

    /// Run a registry
    Serve(Box<ops::hosting::Serve>),
    /// Administer a registry
    Admin(Box<admin::Admin>),

    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
    /// Print the man page
    Man {
        /// Print the command reference as Markdown instead
        #[arg(long)]
        markdown: bool,
    },
}

/// Runs the command that the process was started with.
pub fn main() -> ExitCode {
    // Laying out the help takes time, so it is done only if the arguments call for help or are wrong.
    let parsed = parse_arguments(Cli::command()).or_else(|_| parse_arguments(help::grouped()));
    let Cli { command, flags } = match parsed {
        Ok(cli) => cli,
        Err(error) => return report_usage(&error),
    };
    let ui: &Ui = Box::leak(Box::new(Ui::new(&flags)));
    ui.finish(Home::locate().and_then(|home| {
        let config = match (Config::load(&home), &command) {
            // It reports a bad config as one of its checks, and goes on.
            (Err(_), Command::Doctor(_)) => Config::default(),
            (config, _) => config?,
        };
        let context = Context::new(flags.into(), ui, home.into(), config);
        match context.flags.workspace {
            true => workspace::run(&context, &command),
            false => run(&context, command),
        }
    }))
}

fn run(context: &Context, command: Command) -> Result<()> {
    use Command::*;
    match command {
        Install(request) => using::changes::install(context, &request.with_trailing_agents()),
        Remove(request) => using::changes::remove(context, request),
        Update(request) => using::changes::update(context, request),
        Outdated(request) => using::checks::outdated(context, request),
        Disable(request) => using::changes::disable(context, request),
        Enable(request) => using::changes::enable(context, request),
        List(request) => using::list::run(context, request),
        Search(request) => using::search::run(context, &request),
        Info(request) => using::info::run(context, request),
        Diff(request) => using::diff::run(context, &request),
        Verify(request) => using::checks::verify(context, request),
        Audit(request) => using::checks::audit(context, request),
        Trust { command } => {
            using::trust::run(context, command.unwrap_or(using::trust::Command::List))
        }
        Migrate(request) => using::changes::migrate(context, request),
        Prune(request) => using::changes::prune(context, request),
        Doctor(scope) => using::checks::doctor(context, scope),
        Run(request) => running::run(context, &request),
        Read(request) => running::read(context, request),
        Register(request) => running::register(context, request),
        Mcp(options) => running::mcp(context, &options),
        New(request) => authoring::new(context, &request),
        Lint(request) => authoring::lint::run(context, &request),
        Test(request) => running::test(context, request),
        Version(request) => authoring::version(context, &request),
        Import(request) => authoring::import(context, request),
        Export(request) => authoring::export::run(context, request),
        Publish(request) => publishing::releases::publish(context, request),
        Pack(request) => publishing::releases::pack(context, request),
        Yank(request) => publishing::changes::yank(context, request),
        Deprecate(request) => publishing::changes::deprecate(context, request),
        Access(request) => publishing::changes::access(context, request),
        Key { command } => publishing::key(context, command.unwrap_or(publishing::Key::Show)),
        Owner(request) => publishing::owner(context, request),
        License(command) => publishing::license::run(context, command),
        Login(request) => (request.log_in(context)).map(|report| context.ui.report(report)),
        Logout(request) => accounts::logout(context, request),
        Token(command) => command.run(context),
        Member(command) => command.run(context),
        Log(command) => command.run(context),
        Serve(command) => command.run(context),
        Admin(command) => command.run(context),
        Completions { shell } => help::completions(context, shell),
        Man { markdown: false } => help::man(context),
        Man { markdown: true } => help::markdown(context),
    }
}
