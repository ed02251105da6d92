//! `skillpkg audit`.

use std::collections::BTreeMap;

use axum::http::Method;
use clap::Args;
use serde::Serialize;
use serde_json::json;
use skillpkg_formats::lock::{Lock, LockedSource};
use skillpkg_formats::wire::{BATCH_ITEMS, ResolveReply, ResolveRequest, Wanted};
use skillpkg_formats::{Error, PackageName, Result, Version};

use crate::context::Context;
use crate::project::Project;
use crate::source::Sources;
use crate::source::registry::{Index, Registry};
use crate::ui::words::count;

#[derive(Args)]
pub struct Audit {
    /// Check the user's own skills
    #[arg(short, long)]
    global: bool,
    /// Also fail on yanked and deprecated releases
    #[arg(long)]
    strict: bool,
}

#[derive(Serialize)]
struct Finding {
    name: PackageName,
    version: Option<Version>,
    kind: &'static str,
    message: String,
}

impl Audit {
    pub fn run(self, context: &Context) -> Result<()> {
        let project = Project::open(context, self.global)?;
        let lock = project.lock.as_ref().ok_or_else(|| {
            Error::new(
                "no_lock",
                "there is no `skillpkg.lock` to audit",
                "Run this in a project, after `skillpkg install`.",
            )
        })?;
        let (checked, findings) = examine(&Sources::new(context, &project)?.index, lock)?;
        let unchecked = lock
            .skills
            .iter()
            .filter(|(_, skill)| !skill.is_from_registry());
        let unchecked = Vec::from_iter(unchecked.map(|(id, _)| id));
        context
            .ui
            .report(json!({ "checked": checked, "findings": findings, "unchecked": unchecked }));
        context
            .ui
            .status(format!("Audited {}", count(checked, "skill")));
        if !unchecked.is_empty() {
            context.ui.note(format!(
                "no registry has advisories for {} from elsewhere",
                count(unchecked.len(), "skill")
            ));
        }
        let mut failures = Vec::new();
        for Finding {
            name,
            version,
            kind,
            message,
        } in findings
        {
            let line = format!(
                "`{name}` {}: {kind}: {message}",
                version.map(|v| v.to_string()).unwrap_or_default()
            );
            match kind {
                "yanked" | "deprecated" if !self.strict => context.ui.warn(line),
                _ => failures.push(Error::new(
                    "audit_failed",
                    line,
                    format!("Run `skillpkg update {name}`, or remove it."),
                )),
            }
        }
        Error::combine(failures).map_or(Ok(()), Err)
    }
}

/// Always asks the registries, since a cached answer says nothing of a new advisory.
fn examine(index: &Index, lock: &Lock) -> Result<(usize, Vec<Finding>)> {
    let registries = &index.registries;
    let mut by_registry: BTreeMap<&str, (&Registry, Vec<Wanted>)> = BTreeMap::new();
    for (id, skill) in lock
        .skills
        .iter()
        .filter(|(_, skill)| skill.is_from_registry())
    {
        let name = id.package()?;
        let registry = match skill.source {
            LockedSource::Local => registries.embedded(),
            _ => registries.reader(registries.of(&name.namespace())),
        };
        let (_, wanted) = by_registry
            .entry(registry.key())
            .or_insert((registry, Vec::new()));
        wanted.push(Wanted {
            name,
            version: skill.version.clone(),
        });
    }
    let (mut checked, mut findings) = (0, Vec::new());
    for (registry, wanted) in by_registry.into_values() {
        checked += wanted.len();
        let names = Vec::from_iter(wanted.iter().map(|one| &one.name));
        index.wallet.sign_in(registry, Some(&names))?;
        for wanted in wanted.chunks(BATCH_ITEMS) {
            let request = ResolveRequest {
                packages: wanted.to_vec(),
                dependencies: false,
            };
            let mut reply: ResolveReply = registry.call(Method::POST, "/v1/resolve", &request)?;
            for Wanted { name, version } in request.packages {
                let hints = match reply.packages.remove(&name).unwrap_or_default().pop() {
                    None => vec![(
                        "missing",
                        Some(format!(
                            "{registry} does not list it, so it cannot be checked"
                        )),
                    )],
                    Some(release) => vec![
                        ("advisory", release.advisory),
                        (
                            "yanked",
                            release
                                .yanked
                                .then(|| "new installs do not choose it".to_owned()),
                        ),
                        ("deprecated", release.deprecated),
                    ],
                };
                findings.extend(hints.into_iter().filter_map(|(kind, message)| {
                    Some(Finding {
                        name: name.clone(),
                        version: version.clone(),
                        kind,
                        message: message?,
                    })
                }));
            }
        }
    }
    Ok((checked, findings))
}
