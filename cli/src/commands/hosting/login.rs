//! `skillpkg login` and `logout`.

use std::io::{self, BufRead, IsTerminal};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use axum::http::Method;
use clap::Args;
use serde_json::json;
use skillpkg_formats::hosting::{LoginReply, LoginRequest, SignIn, check_code};
use skillpkg_formats::remote::Remote;
use skillpkg_formats::wire::WhoAmI;
use skillpkg_formats::{Digest, Error, IoContext, Result};

use crate::context::{Context, variable};
use crate::home::{Config, Credentials};
use crate::net::Body;
use crate::source::registry::{Registries, Registry, base_url};
use crate::ui::Tone;

const APPROVAL_WAIT: Duration = Duration::from_secs(600);

#[derive(Args)]
pub struct Login {
    /// The registry; by default your own, and never one that only a project names
    url: Option<String>,
    /// The token to store. Piping it in keeps it out of the shell's history
    #[arg(long)]
    token: Option<String>,
    /// Approve the login in a browser, which is the default in a terminal if it has single sign-on
    #[arg(long, conflicts_with = "token")]
    browser: bool,
    /// Let this registry get your token over plain HTTP, now and later
    #[arg(long)]
    allow_http: bool,
}

#[derive(Args)]
pub struct Logout {
    /// The registry; by default, the one in use
    url: Option<String>,
}

fn no_registry() -> Error {
    Error::usage(
        "no registry is named or configured",
        "Pass its URL, as in `https://skills.example.com`.",
    )
}

/// A cloned project must not decide who gets the token.
fn users_default(registries: &Registries) -> Result<String> {
    match (&registries.users_default, registries.default().url()) {
        (Some(own), Some(in_use)) if own == in_use => Ok(own.clone()),
        (_, Some(projects)) => Err(Error::usage(
            format!(
                "the registry in use here, {projects}, is named by this project and not by you"
            ),
            format!(
                "Pass the URL of the registry that the token is for, as in `skillpkg login {projects}`."
            ),
        )),
        (_, None) => Err(no_registry()),
    }
}

/// Ends a token from a browser login, which nobody else has.
fn revoke(context: &Context, registries: &Registries, url: &str, token: String) {
    let registry = registries.at(url, Some(token));
    if let Err(error) = registry.send(
        Method::DELETE,
        "/v1/tokens/current?logout=true",
        Body::Empty,
    ) && error.reason != "unauthorized"
    {
        context.ui.warn(format!(
            "the token was not revoked; end it at {url}/tokens: {}",
            error.message
        ));
    }
}

impl Login {
    pub fn run(self, context: &Context) -> Result<()> {
        let url = match &self.url {
            Some(url) => base_url(url)?,
            None => users_default(&super::registries(context)?)?,
        };
        let remote: Remote = url.parse()?;
        if !self.allow_http || context.config.allow_http.contains(&remote) {
            return self.sign_in(context, &remote);
        }
        let mut config = context.config.clone();
        config.allow_http.push(remote.clone());
        let allowing = Context::new(
            context.flags.clone(),
            context.ui,
            context.home.clone(),
            config,
        );
        self.sign_in(&allowing, &remote)?;
        Config::edit(&context.home, |file| {
            file.set_at_top("allow_http", &allowing.config.allow_http)
        })
    }

    fn sign_in(self, context: &Context, remote: &Remote) -> Result<()> {
        let (url, registries) = (base_url(remote.as_str())?, super::registries(context)?);
        let visitor = registries.at(&url, None);
        // Before the user is asked for a token that could not be sent.
        visitor.check_policy()?;
        context.net.plain_http().check(&remote.web_address()?)?;
        let is_interactive = context.ui.is_interactive();
        let in_browser = self.browser
            || (self.token.is_none() && is_interactive && visitor.get::<SignIn>("/v1/login")?.oidc);
        let token = match self.token {
            Some(token) => token,
            None if in_browser => through_browser(context, &visitor)?,
            None if is_interactive => context.ui.ask_secret(&format!("Token for {url}"))?,
            None => piped_token()?,
        };
        let token = token.trim_start_matches('\u{feff}').trim().to_owned();
        if token.is_empty() {
            return Err(Error::usage(
                "no token was given",
                "Pipe one in, or pass `--token TOKEN` or `--browser`.",
            ));
        }
        let registry = registries.at(&url, Some(token.clone()));
        let WhoAmI { user } = registry
            .get("/v1/whoami")
            .map_err(|error| match &*error.reason {
                "unauthorized" => error
                    .suggest("Copy the token again, or ask the registry's operator for a new one."),
                _ => error,
            })?;
        let replaced = context.home.update(|stored: &mut Credentials| {
            let old = stored.tokens.insert(url.clone(), token.clone());
            if old.as_ref() == Some(&token) {
                return Ok(None);
            }
            let was_exclusive = stored.exclusive.remove(&url);
            stored.exclusive.extend(in_browser.then(|| url.clone()));
            Ok(old.filter(|_| was_exclusive))
        })?;
        if let Some(old) = replaced {
            revoke(context, &registries, &url, old);
        }
        context.ui.status(format!("Logged in to {url} as {user}"));

        let default = context.config.registries.get("default");
        let is_default =
            default.is_none_or(|default| base_url(default.as_str()).as_ref() == Ok(&url));
        if default.is_none() {
            Config::edit(&context.home, |file| {
                file.set("registries", "default", &url)
            })?;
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
        let registries = super::registries(context)?;
        let url = self.url.as_deref().or(registries.default().url());
        let url = base_url(url.ok_or_else(no_registry)?)?;
        let (removed, is_exclusive) = context.home.update(|stored: &mut Credentials| {
            Ok((stored.tokens.remove(&url), stored.exclusive.remove(&url)))
        })?;
        // A token that was pasted in may be in use elsewhere.
        if let Some(token) = removed.clone().filter(|_| is_exclusive) {
            revoke(context, &registries, &url, token);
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
