//! The commands that change a release after it is published.

use serde_json::json;
use skillpkg_formats::package::Access;
use skillpkg_formats::protocol::{Change, ChangeReply};
use skillpkg_formats::{PackageName, Range, Reason, Result, Version, version};

use crate::base::{Context, words};
use crate::ops::accounts;
use crate::ops::publishing::access_parser;

#[derive(clap::Args)]
pub struct Yank {
    #[arg(value_name = "NAME@VERSION")]
    release: String,
    /// Offer the release again
    #[arg(long)]
    undo: bool,
}

pub fn yank(context: &Context, Yank { release, undo }: Yank) -> Result<()> {
    let (name, version) = exact(&release)?;
    let change = Change::Yank {
        name,
        version,
        undo,
    };
    let reply = accounts::change(context, change)?;
    report(context, if undo { "Restored" } else { "Yanked" }, &reply);
    Ok(())
}

#[derive(clap::Args)]
pub struct Deprecate {
    #[arg(value_name = "NAME[@RANGE]")]
    releases: String,
    /// Why, and what to use instead
    #[arg(required_unless_present = "undo", conflicts_with = "undo")]
    message: Option<String>,
    /// Lift the deprecation
    #[arg(long)]
    undo: bool,
}

pub fn deprecate(context: &Context, arguments: Deprecate) -> Result<()> {
    let (name, range) = ranged(&arguments.releases)?;
    let change = Change::Deprecate {
        name,
        range,
        message: arguments.message,
    };
    let verb = match arguments.undo {
        true => "Lifted the deprecation of",
        false => "Deprecated",
    };
    report(context, verb, &accounts::change(context, change)?);
    Ok(())
}

#[derive(clap::Args)]
pub struct SetAccess {
    name: PackageName,
    /// A public package needs no token on a registry that is served with `--public`
    #[arg(value_parser = access_parser())]
    access: Access,
}

pub fn access(context: &Context, SetAccess { name, access }: SetAccess) -> Result<()> {
    let done = format!("Made `{name}` {access}");
    let report = json!({ "name": name, "access": access });
    accounts::change(context, Change::Access { name, access })?;
    context.ui.status(done);
    context.ui.report(report);
    Ok(())
}

/// A package's name, and what follows its `@`.
fn split(spec: &str) -> Result<(PackageName, Option<&str>)> {
    match spec.rsplit_once('@') {
        Some((name, rest)) if !name.is_empty() => Ok((name.parse()?, Some(rest))),
        _ => Ok((spec.parse()?, None)),
    }
}

pub fn exact(spec: &str) -> Result<(PackageName, Version)> {
    let (name, version) = split(spec)?;
    match version.map(version::parse_lenient) {
        Some(Ok(version)) => Ok((name, version)),
        _ => Err(Reason::Usage.error(
            format!("`{spec}` does not name one release"),
            format!("Write it as in `{name}@1.2.0`."),
        )),
    }
}

pub fn ranged(spec: &str) -> Result<(PackageName, Option<Range>)> {
    let (name, range) = split(spec)?;
    Ok((name, range.map(str::parse).transpose()?))
}

pub fn report(context: &Context, verb: &str, reply: &ChangeReply) {
    context.ui.report(reply);
    if !reply.releases.is_empty() {
        let releases = words::list(&reply.releases, 10);
        context.ui.status(format!("{verb} {releases}"));
    }
}
