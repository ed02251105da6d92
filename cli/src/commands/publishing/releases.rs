//! `publish` and `pack`.

use std::collections::BTreeMap;
use std::time::Instant;

use skillpkg_formats::project::Delivery;
use skillpkg_formats::{Error, Result};

use super::publishing::{PackRequest, Package, Place, PublishRequest, Status};
use crate::base::{Context, Tone, Ui, words};
use crate::ops::publishing;

pub fn publish(context: &Context, request: PublishRequest) -> Result<()> {
    let (ui, started) = (context.ui, Instant::now());
    let report = publishing::publish(context, request)?;
    ui.report(&report);
    let mut counts = BTreeMap::new();
    for package in &report.packages {
        show(ui, package);
        if let (Status::Published, Place::Registry { registry }) = (package.action, &package.place)
        {
            counts.entry(registry.key()).or_insert((registry, 0)).1 += 1;
        }
    }
    if report.dry_run == Some(true) {
        ui.status("Dry run: nothing was uploaded");
    }
    for (registry, count) in counts.into_values() {
        let (count, time) = (words::count(count, "skill"), words::elapsed(started));
        ui.status(format!("Published {count} to {registry} in {time}"));
        if registry.is_embedded() {
            ui.note(
                "Only this machine sees it. To share it, send the archive from `skillpkg pack`,\n\
                 push the folder to git, or start a registry with `skillpkg serve`.",
            );
        }
    }
    Error::unless_empty(report.failures)
}

pub fn pack(context: &Context, request: PackRequest) -> Result<()> {
    let (ui, report) = (context.ui, publishing::pack(context, request)?);
    ui.report(&report);
    for package in &report.packages {
        show(ui, package);
        if let Place::Files { archive, .. } = &package.place {
            ui.result(archive);
        }
    }
    Error::unless_empty(report.failures)
}

fn show(ui: &Ui, package: &Package) {
    let (name, status, files) = (&package.name, package.action, &package.files.files);
    let encrypted = match package.delivery {
        Delivery::Plain => "",
        Delivery::Licensed => ", licensed",
        Delivery::Sealed => ", licensed and sealed",
    };
    let (tone, mark, summary) = match status {
        Status::Unchanged => (Tone::Dim, " = ", "unchanged".to_owned()),
        _ => (
            Tone::Good,
            " + ",
            format!(
                "{}, {}{encrypted}",
                words::count(files.len(), "file"),
                words::size(package.size)
            ),
        ),
    };
    let line = [
        (tone, &mark as _),
        (Tone::Strong, name as _),
        (
            Tone::Plain,
            &format!(" {} ({summary})", package.version) as _,
        ),
    ];
    let omissions = package
        .left_out
        .iter()
        .map(|omitted| format!("     left out: {} ({})", omitted.path, omitted.reason));
    if status == Status::Planned {
        ui.result_in(&line);
        for (path, file) in files {
            ui.result(format!(
                "     {}",
                words::file(path, file.size, file.executable)
            ));
        }
        omissions.for_each(|line| ui.result(line));
        ui.result(format!(
            "     tree:   {}\n     digest: {}",
            package.tree, package.digest
        ));
        ui.result(format!(
            "     signer: {}",
            package
                .signer
                .as_deref()
                .unwrap_or("a new key, which the first publish creates")
        ));
    } else {
        ui.status_in(&line);
        omissions
            .filter(|_| status != Status::Unchanged)
            .for_each(|line| ui.status_in(&[(Tone::Dim, &line)]));
    }
    // `new` writes that licence unless it is told otherwise.
    let is_mit = (package.license.iter()).any(|id| id.eq_ignore_ascii_case("MIT"));
    if is_mit && !package.delivery.is_plain() && status != Status::Unchanged {
        ui.warn(format!(
            "`{name}` names the MIT licence, which lets its buyers pass it on"
        ));
    }
}
