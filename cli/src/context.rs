//! What every command starts with.

use crate::commands::Flags;
use crate::home::{Config, Home};
use crate::net::{Net, PlainHttp};
use crate::ui::Ui;

pub struct Context<'a> {
    pub flags: Flags,
    pub ui: &'a Ui,
    pub home: Home,
    pub config: Config,
    pub net: Net,
}

impl<'a> Context<'a> {
    pub fn new(flags: Flags, ui: &'a Ui, home: Home, config: Config) -> Self {
        let net = Net::new(flags.offline, PlainHttp::new(&config.allow_http));
        Self {
            flags,
            ui,
            home,
            config,
            net,
        }
    }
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
