//! `skillpkg login` and `logout`.

use std::io::{self, BufRead, IsTerminal};

use clap::Args;
use serde_json::json;
use skillpkg_formats::wire::WhoAmI;
use skillpkg_formats::{Error, IoContext, Result};

use crate::context::Context;
use crate::home::{Config, Credentials};
use crate::source::registry::{Registry, base_url};

#[derive(Args)]
pub struct Login {
    /// The registry; by default, the one in use
    url: Option<String>,
    /// The token to store. Piping it in keeps it out of the shell's history
    #[arg(long)]
    token: Option<String>,
}

#[derive(Args)]
pub struct Logout {
    /// The registry; by default, the one in use
    url: Option<String>,
}

fn chosen_url(context: &Context, given: Option<&str>) -> Result<String> {
    match given {
        Some(url) => base_url(url),
        None => super::registries(context)?
            .default()
            .url()
            .map(str::to_owned)
            .ok_or_else(|| {
                Error::usage(
                    "no registry is named or configured",
                    "Pass its URL, as in `https://skills.example.com`.",
                )
            }),
    }
}

impl Login {
    pub fn run(self, context: &Context) -> Result<()> {
        let url = chosen_url(context, self.url.as_deref())?;
        let token = match self.token {
            Some(token) => token,
            None if context.ui.is_interactive() => context.ui.ask_secret("Token")?,
            None => piped_token()?,
        };
        let token = token.trim_start_matches('\u{feff}').trim().to_owned();
        if token.is_empty() {
            return Err(Error::usage(
                "no token was given",
                "Pipe one in, or pass `--token TOKEN`.",
            ));
        }
        let registry = Registry::served(context, url.clone(), Some(token.clone()));
        let WhoAmI { user } = registry
            .get("/v1/whoami")
            .map_err(|error| match &*error.reason {
                "unauthorized" => error
                    .suggest("Copy the token again, or ask the registry's operator for a new one."),
                _ => error,
            })?;
        context
            .home
            .update(|stored: &mut Credentials| Ok(stored.tokens.insert(url.clone(), token)))?;
        context.ui.status(format!("Logged in to {url} as {user}"));

        let default = context.config.registries.get("default");
        let is_default =
            default.is_none_or(|default| base_url(default.as_str()).as_ref() == Ok(&url));
        if default.is_none() {
            Config::save_registry(&context.home, "default", &url)?;
            context.ui.status("It is now your default registry");
        }
        context
            .ui
            .report(json!({ "registry": url, "user": user, "default": is_default }));
        Ok(())
    }
}

/// The first line that is not blank.
fn piped_token() -> Result<String> {
    let input = io::stdin().lock();
    if input.is_terminal() {
        return Ok(String::new());
    }
    let mut lines = input.lines();
    let line = lines.find(|line| !line.as_ref().is_ok_and(|line| line.trim().is_empty()));
    line.unwrap_or(Ok(String::new()))
        .cannot("read", "standard input")
}

impl Logout {
    pub fn run(self, context: &Context) -> Result<()> {
        let url = chosen_url(context, self.url.as_deref())?;
        let removed = context
            .home
            .update(|stored: &mut Credentials| Ok(stored.tokens.remove(&url)))?;
        context.ui.status(match removed {
            Some(_) => format!("Logged out of {url}"),
            None => format!("No token was stored for {url}"),
        });
        context
            .ui
            .report(json!({ "registry": url, "removed": removed.is_some() }));
        Ok(())
    }
}
