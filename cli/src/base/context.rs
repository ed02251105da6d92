//! What every command starts with.

use std::path::PathBuf;
use std::sync::Arc;

use skillpkg_formats::Result;

use super::net::Net;
use super::{Cache, Config, Home, Ui};

#[derive(clap::Args, Clone, Default)]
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
    /// Work on the project in this folder, or start one there
    #[arg(long, global = true, value_name = "DIR")]
    pub project: Option<PathBuf>,
    /// Run install, update, outdated, list, verify, audit or prune in every project of the repository
    #[arg(long, global = true, conflicts_with = "project")]
    pub workspace: bool,
}

/// Clones share everything, and may move to other threads.
#[derive(Clone)]
pub struct Context {
    pub flags: Arc<Flags>,
    pub ui: &'static Ui,
    pub home: Arc<Home>,
    pub config: Arc<Config>,
    pub cache: Arc<Cache>,
    pub net: Arc<Net>,
}

impl Context {
    pub fn new(flags: Arc<Flags>, ui: &'static Ui, home: Arc<Home>, config: Config) -> Self {
        Self {
            net: Net::new(flags.offline, &config, &home).into(),
            cache: Cache::new(&home).into(),
            config: config.into(),
            flags,
            ui,
            home,
        }
    }

    /// With the config as it is now, for a command that runs for long.
    pub fn reloaded(&self) -> Result<Self> {
        let config = Config::load(&self.home)?;
        Ok(Self::new(
            self.flags.clone(),
            self.ui,
            self.home.clone(),
            config,
        ))
    }
}

/// In Unix seconds.
pub fn now() -> i64 {
    jiff::Timestamp::now().as_second()
}

/// An environment variable's value, unless it is blank.
pub fn variable(name: &str) -> Option<String> {
    let value = std::env::var(name).ok()?;
    Some(value.trim().to_owned()).filter(|value| !value.is_empty())
}

/// Whether this is a CI job, by the `CI` variable that CI systems set.
pub fn is_ci() -> bool {
    variable("CI").is_some_and(|value| !matches!(&*value.to_lowercase(), "0" | "false"))
}
