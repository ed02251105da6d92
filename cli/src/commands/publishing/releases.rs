//! `publish` and `pack`.

use std::collections::BTreeMap;
use std::time::Instant;

use skillpkg_formats::project::Delivery;
use skillpkg_formats::{Error, Result};

use crate::base::{Context, Tone, Ui, words};
use crate::ops::publishing::{self, PackRequest, Package, Place, PublishRequest, Status};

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
    let (count, size) = (words::count(files.len(), "file"), words::size(package.size));
    let (tone, mark, summary) = match status {
        Status::Unchanged => (Tone::Dim, " = ", "unchanged".to_owned()),
        _ => (Tone::Good, " + ", format!("{count}, {size}{encrypted}")),
    };
    let details = format!(" {} ({summary})", package.version);
    let line = [
        (tone, &mark as _),
        (Tone::Strong, name as _),
        (Tone::Plain, &details as _),
    ];
    let left_out = package.left_out.iter();
    let omissions = left_out.map(|it| format!("     left out: {} ({})", it.path, it.reason));
    if status == Status::Planned {
        ui.result_in(&line);
        for (path, file) in files {
            let file = words::file(path, file.size, file.executable);
            ui.result(format!("     {file}"));
        }
        omissions.for_each(|line| ui.result(line));
        let signer = package.signer.as_deref();
        let signer = signer.unwrap_or("a new key, which the first publish creates");
        ui.result(format!("     tree:   {}", package.tree));
        ui.result(format!("     digest: {}", package.digest));
        ui.result(format!("     signer: {signer}"));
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
