//! `skillpkg login` and `logout`.

use std::io::{self, BufRead, IsTerminal};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use axum::http::Method;
use clap::Args;
use serde_json::json;
use skillpkg_formats::hosting::{LoginReply, LoginRequest, SignIn, check_code};
use skillpkg_formats::wire::WhoAmI;
use skillpkg_formats::{Digest, Error, IoContext, Result};

use crate::context::{Context, variable};
use crate::home::{Config, Credentials};
use crate::net::Body;
use crate::source::registry::{Registry, base_url};
use crate::ui::Tone;

const APPROVAL_WAIT: Duration = Duration::from_secs(600);

#[derive(Args)]
pub struct Login {
    /// The registry; by default, the one in use
    url: Option<String>,
    /// The token to store. Piping it in keeps it out of the shell's history
    #[arg(long)]
    token: Option<String>,
    /// Approve the login in a browser, which is the default in a terminal if it has single sign-on
    #[arg(long, conflicts_with = "token")]
    browser: bool,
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
        let visitor = Registry::served(context, url.clone(), None);
        let is_interactive = context.ui.is_interactive();
        let in_browser = self.browser
            || (self.token.is_none() && is_interactive && visitor.get::<SignIn>("/v1/login")?.oidc);
        let token = match self.token {
            Some(token) => token,
            None if in_browser => through_browser(context, &visitor)?,
            None if is_interactive => context.ui.ask_secret("Token")?,
            None => piped_token()?,
        };
        let token = token.trim_start_matches('\u{feff}').trim().to_owned();
        if token.is_empty() {
            return Err(Error::usage(
                "no token was given",
                "Pipe one in, or pass `--token TOKEN` or `--browser`.",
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
        context.home.update(|stored: &mut Credentials| {
            stored.exclusive.remove(&url);
            stored.exclusive.extend(in_browser.then(|| url.clone()));
            Ok(stored.tokens.insert(url.clone(), token))
        })?;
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

/// Waits for the user to approve, in a browser on any machine, the digest of a secret that stays here.
fn through_browser(context: &Context, registry: &Registry) -> Result<String> {
    let mut random = [0; 32];
    getrandom::fill(&mut random).expect("the system provides random bytes");
    let request = LoginRequest {
        secret: Digest::of(random).hex(),
    };
    let collect = || registry.call::<LoginReply>(Method::POST, "/v1/login", &request);
    collect()?;

    let code = Digest::of(&request.secret);
    let page = format!("{}/login/terminal?code={code}", registry.key());
    let instructions = format!("Approve the code {} at\n  {page}", check_code(code));
    context.ui.message(&[(Tone::Plain, &instructions)]);
    if context.ui.is_interactive() {
        let opener = cfg_select! { target_os = "macos" => { "open" } windows => { "explorer" } _ => { "xdg-open" } };
        let mut browser = Command::new(variable("BROWSER").unwrap_or_else(|| opener.to_owned()));
        let _link_is_shown = browser
            .arg(&page)
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn();
    }
    let started = Instant::now();
    while started.elapsed() < APPROVAL_WAIT {
        std::thread::sleep(Duration::from_secs(1));
        if let Some(token) = collect()?.token {
            return Ok(token);
        }
    }
    Err(Error::new(
        "timeout",
        "the login was not approved within 10 minutes",
        "Run the command again.",
    ))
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
        let (removed, is_exclusive) = context.home.update(|stored: &mut Credentials| {
            Ok((stored.tokens.remove(&url), stored.exclusive.remove(&url)))
        })?;
        // A token that was pasted in may be in use elsewhere.
        if is_exclusive
            && let Err(error) = Registry::served(context, url.clone(), removed.clone()).send(
                Method::DELETE,
                "/v1/tokens/current",
                Body::Empty,
            )
            && error.reason != "unauthorized"
        {
            context.ui.warn(format!(
                "the token was not revoked; end it at {url}/tokens: {}",
                error.message
            ));
        }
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
