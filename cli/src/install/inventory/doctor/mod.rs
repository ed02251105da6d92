//! Checks the machine layer by layer, and gives the fix for each failure.

mod needs;

use std::collections::BTreeSet;
use std::process::Command;

use axum::http::Method;
use serde::Serialize;
use skillpkg_formats::lock::LockedSource;
use skillpkg_formats::manifest::Source;
use skillpkg_formats::remote::Remote;
use skillpkg_formats::wire::WhoAmI;
use skillpkg_formats::{Error, IoContext, Result, Version, version};

use crate::context::{Context, variable};
use crate::disk::{self, Worth};
use crate::home::{Config, Credentials, Stored};
use crate::install::inventory::Inventory;
use crate::install::roots;
use crate::net::Body;
use crate::project::Project;
use crate::source::Sources;
use crate::source::git::Repository;
use crate::source::registry::Registry;
use crate::trust::{TrustStore, signing_key};
use crate::ui::words;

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
    pub context: &'a Context<'a>,
    /// Called with each check as soon as it is made.
    pub report: &'a mut dyn FnMut(Check),
}

impl Doctor<'_> {
    pub fn examine(&mut self, global: bool) {
        let (context, home) = (self.context, &self.context.home);
        self.check(
            "config",
            Config::load(home).map(|_| {
                format!(
                    "`{}` {}",
                    home.config_file.display(),
                    if home.config_file.exists() {
                        "is valid"
                    } else {
                        "is not needed yet"
                    }
                )
            }),
        );
        self.check(
            "config",
            home.load::<TrustStore>()
                .map(|_| "the trust store is readable".to_owned()),
        );
        let opened = Project::open(context, global)
            .and_then(|project| Ok((Sources::new(context, &project)?, project)));
        self.check(
            "config",
            opened
                .as_ref()
                .map(|(_, project)| format!("the project is `{}`", project.root.display()))
                .map_err(Error::clone),
        );
        self.proxy();
        if let Ok((sources, _)) = &opened {
            sources
                .index
                .registries
                .all()
                .for_each(|registry| self.registry(registry));
        }
        self.check("git", git_version());
        self.check("cache", writable(&home.cache));
        self.check("permissions", writable(&home.data));
        for secret in [
            signing_key::default_path(context),
            home.data.join(Credentials::FILE),
        ]
        .iter()
        .filter(|path| path.exists())
        {
            let shown = secret.display();
            self.check(
                "permissions",
                match disk::is_private(secret) {
                    true => Ok(format!("only you can read `{shown}`")),
                    false => Err(Error::new(
                        "exposed_secret",
                        format!("others can read `{shown}`"),
                        format!("Run `chmod 600 {shown}`."),
                    )),
                },
            );
        }
        if let Ok((sources, project)) = &opened {
            self.repositories(sources, project);
            if let Err(error) = self.skills(sources, project) {
                self.check("agents", Err(error));
            }
        }
    }

    fn check(&mut self, layer: &'static str, outcome: Result<String>) {
        (self.report)(match outcome {
            Ok(message) => Check {
                layer,
                verdict: Verdict::Ok,
                message,
                fix: None,
            },
            Err(error) => Check {
                layer,
                verdict: Verdict::Failed,
                message: error.message,
                fix: Some(error.suggestion),
            },
        });
    }

    fn warn(&mut self, layer: &'static str, message: String, fix: &str) {
        (self.report)(Check {
            layer,
            verdict: Verdict::Warning,
            message,
            fix: Some(fix.to_owned()),
        });
    }

    fn proxy(&mut self) {
        let set = |name: &'static str| {
            variable(name)
                .or_else(|| variable(&name.to_lowercase()))
                .map(|value| (name, value))
        };
        let proxies: Vec<_> = ["HTTPS_PROXY", "HTTP_PROXY", "ALL_PROXY"]
            .into_iter()
            .filter_map(set)
            .collect();
        if proxies.is_empty() {
            self.check("network", Ok("no proxy is set".to_owned()));
        }
        for (name, value) in proxies {
            let url = if value.contains("://") {
                value
            } else {
                format!("http://{value}")
            };
            let except = set("NO_PROXY")
                .map(|(_, hosts)| format!(", except for {hosts}"))
                .unwrap_or_default();
            let shown = url
                .parse::<Remote>()
                .map(|url| format!("`{name}` sends requests through {url}{except}"));
            self.check(
                "network",
                shown.map_err(|error| {
                    error
                        .about(format!("`{name}`"))
                        .suggest("Set it to an http or https proxy's URL.")
                }),
            );
        }
        if let Some(file) = variable("SSL_CERT_FILE") {
            let read = std::fs::File::open(&file).cannot("read `SSL_CERT_FILE`,", &file);
            self.check(
                "network",
                read.map(|_| format!("certificates are checked against `{file}`")),
            );
        }
    }

    fn registry(&mut self, registry: &Registry) {
        if registry.url().is_none() {
            return self.check(
                "registry",
                Ok("none is configured, so releases stay on this machine".to_owned()),
            );
        }
        if self.context.flags.offline {
            return self.warn(
                "registry",
                format!("{registry} was not asked"),
                "Leave out `--offline`.",
            );
        }
        match registry.send(Method::GET, "/healthz", Body::Empty) {
            Err(error) if matches!(&*error.reason, "network" | "timeout" | "tls") => {
                return self.check("network", Err(error));
            }
            Err(error) => return self.check("registry", Err(error)),
            Ok(_) => self.check("registry", Ok(format!("{registry} answers"))),
        }
        match registry.get::<WhoAmI>("/v1/whoami") {
            Ok(WhoAmI { user }) => self.check("token", Ok(format!("you are `{user}` there"))),
            Err(error) => {
                let reading = registry.send(
                    Method::POST,
                    "/v1/resolve",
                    Body::json(&skillpkg_formats::wire::ResolveRequest::default()),
                );
                match reading {
                    Ok(_) => self.warn(
                        "token",
                        "you are not signed in, and can only read public packages".to_owned(),
                        &error.suggestion,
                    ),
                    Err(_) => self.check("token", Err(error)),
                }
            }
        }
    }

    fn repositories(&mut self, sources: &Sources, project: &Project) {
        let mut seen = BTreeSet::new();
        for skill in project
            .lock
            .iter()
            .flat_map(|lock| lock.skills.values())
            .filter(|_| !self.context.flags.offline)
        {
            if let LockedSource::Direct(Source::Git { url, .. }) = &skill.source
                && seen.insert(url.as_str())
            {
                let listed = sources
                    .index
                    .gate
                    .check_source(url.as_str())
                    .and_then(|()| {
                        Repository::new(self.context, url).refs(self.context, &["--heads"])
                    });
                self.check("git", listed.map(|_| format!("{url} answers")));
            }
        }
    }

    fn skills(&mut self, sources: &Sources, project: &Project) -> Result<()> {
        let context = self.context;
        let inventory = Inventory::take(context, project, &sources.reach)?;
        let in_use = words::list(inventory.agents.iter().map(|agent| agent.name), 20);
        self.check(
            "agents",
            Ok(if in_use.is_empty() {
                "none was detected".to_owned()
            } else {
                format!("in use: {in_use}")
            }),
        );
        for root in roots::choose(context, project, &sources.reach, true)? {
            self.check("agents", writable(&root));
            let locked = project.lock.iter().flat_map(|lock| &lock.skills);
            let missing = words::list(
                locked
                    .filter(|(_, skill)| !root.join(skill.folder.as_str()).exists())
                    .map(|(id, _)| id),
                10,
            );
            if !missing.is_empty() {
                let fix = format!(
                    "Run `skillpkg install{}`.",
                    if project.global { " -g" } else { "" }
                );
                self.check(
                    "skills",
                    Err(Error::new(
                        "not_installed",
                        format!("`{}` lacks {missing}", project.show(context, &root)),
                        fix,
                    )),
                );
            }
        }
        for skill in inventory.skills() {
            let path = project.show(context, &skill.folder);
            match (&skill.loaded, &skill.edits) {
                (Err(_), _) if !skill.folder.exists() => self.check(
                    "skills",
                    Err(Error::new(
                        "broken_link",
                        format!("`{path}` is a link to nothing"),
                        "Delete the link.",
                    )),
                ),
                (Err(error), _) => self.check(
                    "skills",
                    Err(error.clone().about(format!("agents cannot load `{path}`"))),
                ),
                (_, Some(edits)) if !edits.is_empty() => self.warn(
                    "skills",
                    format!("`{path}` has local edits: {}", words::list(edits, 10)),
                    "`skillpkg diff` shows them, and `skillpkg update --merge` keeps them.",
                ),
                _ => {}
            }
        }
        let loading: Vec<_> = inventory
            .skills()
            .filter(|skill| skill.loaded.is_ok())
            .collect();
        self.check(
            "skills",
            Ok(format!(
                "{} can be loaded",
                words::count(loading.len(), "skill folder")
            )),
        );
        for shadow in inventory.shadows() {
            self.warn(
                "skills",
                shadow.describe(|path| project.show(context, path)),
                "Remove one of the two, or rename it.",
            );
        }
        let mut seen = BTreeSet::new();
        let distinct = loading
            .into_iter()
            .filter(|skill| seen.insert(skill.folder.file_name()));
        let missing = needs::missing(distinct.map(|skill| &*skill.folder), &context.home.user);
        if missing.is_empty() {
            self.check(
                "runtimes",
                Ok(
                    "this machine has the interpreters and packages that the skills declare"
                        .to_owned(),
                ),
            );
        }
        missing
            .into_iter()
            .for_each(|error| self.check("runtimes", Err(error)));
        Ok(())
    }
}

fn git_version() -> Result<String> {
    let missing = |why: String| {
        Error::new(
            "git_missing",
            why,
            "Install git 2.31 or later; only git sources need it.",
        )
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
fn writable(folder: &std::path::Path) -> Result<String> {
    let existing = folder
        .ancestors()
        .find(|folder| folder.exists())
        .unwrap_or(folder);
    disk::temporary_in(existing, Worth::Disposable).cannot("write in", existing)?;
    Ok(format!("`{}` can be written", folder.display()))
}
