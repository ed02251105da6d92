//! Runs skills. [`job`] turns a skill and the user's grants into a [`Request`], and an
//! [`Executor`] carries it out: the built-in sandbox, or a program that the user's config names.

pub mod cases;
pub mod catalog;
mod external;
mod http;
pub mod job;
#[cfg(target_os = "linux")]
mod linux;
mod plain;
mod proxy;
#[cfg(any(test, not(target_os = "linux")))]
#[cfg_attr(
    target_os = "linux",
    expect(dead_code, reason = "built here to be checked")
)]
mod seatbelt;
mod watch;

use std::fmt::Display;

use skillpkg_formats::protocol::execution::{Action, Outcome, Request};
use skillpkg_formats::{Error, Reason, Result};

#[cfg(target_os = "linux")]
use self::linux as platform;
#[cfg(not(target_os = "linux"))]
use self::seatbelt as platform;
use crate::base::Context;
use crate::base::interrupt::Cancel;

enum Executor {
    BuiltIn,
    /// A program and its arguments.
    External(Vec<String>),
}

impl Executor {
    /// Only the user's own config chooses; a project cannot.
    fn configured(context: &Context) -> Result<Self> {
        let words = match &context.config.executor {
            None => return Ok(Self::BuiltIn),
            Some(toml::Value::String(program)) => Some(vec![program.clone()]),
            Some(other) => other.clone().try_into::<Vec<String>>().ok(),
        };
        let invalid = || {
            let file = context.home.config_file.display();
            Reason::InvalidConfig.error(
                format!("`executor` in `{file}` does not name a program"),
                "Give a name on PATH or an absolute path, alone or first in a list of arguments.",
            )
        };
        let mut words = words.filter(|w| !w.is_empty()).ok_or_else(invalid)?;
        let program = context.home.expand(&words[0]);
        // A relative path would be looked up in whichever project the user is in.
        if program.is_relative() && program.components().count() != 1 {
            return Err(invalid());
        }
        words[0] = program.to_string_lossy().into_owned();
        Ok(Self::External(words))
    }

    fn execute(&self, request: &Request, cancel: &Cancel) -> Result<Outcome> {
        match (self, &request.action) {
            (Self::External(command), _) => external::execute(command, request, cancel),
            (_, Action::Http(call)) => http::execute(request, call, cancel),
            (_, Action::Process(process)) => platform::execute(request, process, cancel),
        }
    }
}

fn cannot_confine(why: impl Display) -> Error {
    Reason::SandboxUnavailable.error(
        format!("cannot confine the skill, so it was not run: {why}"),
        "Name another `executor` in `config.toml` or, if you trust the skill with all your files \
         and the network, pass `--no-sandbox`.",
    )
}

fn cannot_start(program: &str, cause: impl Display) -> Error {
    Reason::CannotStart.error(
        format!("cannot start `{program}`: {cause}"),
        "Check that it is installed. If it is outside the system's folders, pass `--allow-read` \
         with its folder.",
    )
}
