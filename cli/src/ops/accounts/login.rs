//! `login` and `logout`.

use std::io::{self, BufRead, IsTerminal};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use serde::Serialize;
use skillpkg_formats::protocol::wire::WhoAmI;
use skillpkg_formats::protocol::{LoginRequest, check_code};
use skillpkg_formats::{Digest, Error, IoContext, Reason, Remote, Result};

use crate::base::{Config, Context, Credentials, Tone, variable};
use crate::client::{Client, Registries, base_url};

const APPROVAL_WAIT: Duration = Duration::from_secs(600);

#[derive(clap::Args)]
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

#[derive(clap::Args)]
pub struct Logout {
    /// The registry; by default, the one in use
    url: Option<String>,
}

#[derive(Serialize)]
pub struct LoggedIn {
    registry: String,
    user: String,
    /// Whether it is the user's default registry.
    default: bool,
}

#[derive(Serialize)]
pub struct LoggedOut {
    pub registry: String,
    pub removed: bool,
}

fn no_registry() -> Error {
    Reason::Usage.error(
        "no registry is named or configured",
        "Pass its URL, as in `https://skills.example.com`.",
    )
}

/// A cloned project must not decide who gets the token.
fn users_default(registries: &Registries) -> Result<String> {
    match (&registries.users_default, registries.default().url()) {
        (Some(own), Some(in_use)) if own == in_use => Ok(own.clone()),
        (_, Some(url)) => Err(Reason::Usage.error(
            format!("the registry in use here, {url}, is named by this project and not by you"),
            format!(
                "Pass the URL of the registry that the token is for, as in `skillpkg login {url}`."
            ),
        )),
        (_, None) => Err(no_registry()),
    }
}

/// Ends a token from a browser login, which nobody else has.
fn revoke(context: &Context, registries: &Registries, url: &str, token: String) {
    let registry = registries.at(url, Some(token));
    if let Err(error) = registry.connect().and_then(|client| client.log_out())
        && error.reason != Reason::Unauthorized
    {
        let warning = format!("the token was not revoked; end it at {url}/tokens: {error}");
        context.ui.warn(warning);
    }
}

impl Login {
    pub fn log_in(self, context: &Context) -> Result<LoggedIn> {
        let url = match &self.url {
            Some(url) => base_url(url)?,
            None => users_default(&Registries::here(context)?)?,
        };
        let remote: Remote = url.parse()?;
        if !self.allow_http || context.config.allow_http.contains(&remote) {
            return self.sign_in(context, &remote);
        }
        let mut config = Config::clone(&context.config);
        config.allow_http.push(remote.clone());
        let (flags, home) = (context.flags.clone(), context.home.clone());
        let allowing = Context::new(flags, context.ui, home, config);
        let report = self.sign_in(&allowing, &remote)?;
        let allowed = &allowing.config.allow_http;
        Config::edit(&context.home, |file| file.set_at_top("allow_http", allowed)).map(|()| report)
    }

    fn sign_in(self, context: &Context, remote: &Remote) -> Result<LoggedIn> {
        let (url, registries) = (base_url(remote.as_str())?, Registries::here(context)?);
        // Both are checked before the user is asked for a token that could not be sent.
        let visitor = registries.at(&url, None).connect()?;
        context.net.plain_http().check(&remote.web_address()?)?;
        let is_interactive = context.ui.is_interactive();
        let in_browser = self.browser
            || (self.token.is_none() && is_interactive && visitor.has_single_sign_on()?);
        let token = match self.token {
            Some(token) => token,
            None if in_browser => through_browser(context, &visitor, &url)?,
            None if is_interactive => context.ui.ask_secret(&format!("Token for {url}"))?,
            None => piped_token()?,
        };
        let token = token.trim_start_matches('\u{feff}').trim().to_owned();
        if token.is_empty() {
            return Err(Reason::Usage.error(
                "no token was given",
                "Pipe one in, or pass `--token TOKEN` or `--browser`.",
            ));
        }
        let client = registries.at(&url, Some(token.clone())).connect()?;
        let hint = "Copy the token again, or ask the registry's operator for a new one.";
        let WhoAmI { user } = client.who_am_i().map_err(|error| match error.reason {
            Reason::Unauthorized => error.suggest(hint),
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
            let home = &context.home;
            Config::edit(home, |file| file.set("registries", "default", &url))?;
            context.ui.status("It is now your default registry");
        }
        Ok(LoggedIn {
            registry: url,
            user,
            default: is_default,
        })
    }
}

/// Waits for the user to approve, in a browser on any machine, the digest of a secret that stays here.
fn through_browser(context: &Context, client: &Client, url: &str) -> Result<String> {
    let mut random = [0; 32];
    getrandom::fill(&mut random).expect("the system provides random bytes");
    let secret = Digest::of(random).hex();
    let request = LoginRequest { secret };
    let collect = || client.collect_login(&request);
    collect()?;

    let code = Digest::of(&request.secret);
    let page = format!("{url}/login/terminal?code={code}");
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
        if let Some(token) = collect()? {
            return Ok(token);
        }
    }
    let message = "the login was not approved within 10 minutes";
    Err(Reason::Timeout.error(message, "Run the command again."))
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
    pub fn log_out(self, context: &Context) -> Result<LoggedOut> {
        let registries = Registries::here(context)?;
        let url = self.url.as_deref().or(registries.default().url());
        let url = base_url(url.ok_or_else(no_registry)?)?;
        let (removed, is_exclusive) = context.home.update(|stored: &mut Credentials| {
            Ok((stored.tokens.remove(&url), stored.exclusive.remove(&url)))
        })?;
        // A token that was pasted in may be in use elsewhere.
        if let Some(token) = removed.clone().filter(|_| is_exclusive) {
            revoke(context, &registries, &url, token);
        }
        Ok(LoggedOut {
            registry: url,
            removed: removed.is_some(),
        })
    }
}
