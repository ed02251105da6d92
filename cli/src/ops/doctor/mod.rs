//! Checks the machine layer by layer, and gives the fix for each failure.

mod needs;
mod network;
mod skills;

use std::path::Path;
use std::process::Command;

use serde::Serialize;
use skillpkg_formats::{Error, IoContext, Reason, Result, Version, version};

use crate::base::{Config, Context, Credentials, Stored, WriteMode, disk};
use crate::project::Project;
use crate::source::Sources;
use crate::trust::{TrustStore, signing_key};

/// The first with `--config-env`.
const OLDEST_GIT: Version = Version::new(2, 31, 0);

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Ok,
    Warning,
    Failed,
}

#[derive(Serialize)]
pub struct Check {
    pub layer: &'static str,
    #[serde(rename = "result")]
    pub verdict: Verdict,
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fix: Option<String>,
}

pub struct Doctor<'a> {
    pub context: &'a Context,
    /// Called with each check as soon as it is made.
    pub report: &'a mut dyn FnMut(Check),
}

impl Doctor<'_> {
    pub fn examine(&mut self, global: bool) {
        let (context, home) = (self.context, &self.context.home);
        self.settings();
        let opened = Project::open(context, global)
            .and_then(|project| Ok((Sources::new(&project)?, project)));
        match &opened {
            Ok((_, project)) => self.pass(
                "config",
                format!("the project is `{}`", project.root.display()),
            ),
            Err(error) => self.fail("config", error.clone()),
        }
        self.proxy();
        if let Ok((sources, _)) = &opened {
            self.registries(sources);
        }
        self.check("git", git_version());
        self.check("cache", writable(&home.cache));
        self.check("permissions", writable(&home.data));
        let secrets = [
            signing_key::default_path(context),
            home.data.join(Credentials::FILE),
        ];
        for secret in secrets.iter().filter(|path| path.exists()) {
            self.check("permissions", private(secret));
        }
        if let Ok((sources, project)) = &opened {
            self.repositories(sources, project);
            if let Err(error) = self.skills(project) {
                self.fail("agents", error);
            }
        }
    }

    fn settings(&mut self) {
        let home = &self.context.home;
        let file = &home.config_file;
        let state = if file.exists() {
            "is valid"
        } else {
            "is not needed yet"
        };
        self.check(
            "config",
            Config::load(home).map(|_| format!("`{}` {state}", file.display())),
        );
        let pins = home.load::<TrustStore>();
        self.check(
            "config",
            pins.map(|_| "the trust store is readable".to_owned()),
        );
    }

    fn check(&mut self, layer: &'static str, outcome: Result<String>) {
        match outcome {
            Ok(message) => self.pass(layer, message),
            Err(error) => self.fail(layer, error),
        }
    }

    fn pass(&mut self, layer: &'static str, message: impl Into<String>) {
        self.add(layer, Verdict::Ok, message.into(), None);
    }

    fn warn(&mut self, layer: &'static str, message: impl Into<String>, fix: &str) {
        self.add(
            layer,
            Verdict::Warning,
            message.into(),
            Some(fix.to_owned()),
        );
    }

    fn fail(&mut self, layer: &'static str, error: Error) {
        self.add(
            layer,
            Verdict::Failed,
            error.message,
            Some(error.suggestion),
        );
    }

    fn add(&mut self, layer: &'static str, verdict: Verdict, message: String, fix: Option<String>) {
        (self.report)(Check {
            layer,
            verdict,
            message,
            fix,
        });
    }
}

fn private(secret: &Path) -> Result<String> {
    let shown = secret.display();
    match disk::is_private(secret) {
        true => Ok(format!("only you can read `{shown}`")),
        false => Err(Reason::ExposedSecret.error(
            format!("others can read `{shown}`"),
            format!("Run `chmod 600 {shown}`."),
        )),
    }
}

fn git_version() -> Result<String> {
    let missing = |why: String| {
        Reason::GitMissing.error(why, "Install git 2.31 or later; only git sources need it.")
    };
    let output = Command::new("git")
        .arg("--version")
        .output()
        .map_err(|cause| missing(format!("cannot run `git`: {cause}")))?;
    let said = String::from_utf8_lossy(&output.stdout).trim().to_owned();
    let numbers = said
        .split(' ')
        .nth(2)
        .unwrap_or_default()
        .split('.')
        .take(2)
        .collect::<Vec<_>>()
        .join(".");
    match version::parse_lenient(&numbers) {
        Ok(version) if version >= OLDEST_GIT => Ok(said),
        _ => Err(missing(format!("`{said}` is too old"))),
    }
}

/// Tries the folder, or the nearest one above it that exists, without creating any.
fn writable(folder: &Path) -> Result<String> {
    let existing = folder
        .ancestors()
        .find(|folder| folder.exists())
        .unwrap_or(folder);
    disk::temporary_in(existing, WriteMode::NoSync).cannot("write in", existing)?;
    Ok(format!("`{}` can be written", folder.display()))
}
