//! Commands that change a release after it is published.

use axum::http::Method;
use clap::Args;
use skillpkg_formats::hosting::{Change, ChangeReply, ChangeRequest, PROOF_TYPE, Proof};
use skillpkg_formats::wire::Access;
use skillpkg_formats::{Error, PackageName, Range, Result, Version, version};
use skillpkg_keys::dsse;

use crate::context::Context;
use crate::trust::signing_key;
use crate::ui::words;

#[derive(Args)]
pub struct Yank {
    #[arg(value_name = "NAME@VERSION")]
    release: String,
    /// Offer the release again
    #[arg(long)]
    undo: bool,
}

impl Yank {
    pub fn run(self, context: &Context) -> Result<()> {
        let ((name, version), undo) = (exact(&self.release)?, self.undo);
        let reply = send(
            context,
            Change::Yank {
                name,
                version,
                undo,
            },
        )?;
        report(context, if undo { "Restored" } else { "Yanked" }, &reply);
        Ok(())
    }
}

#[derive(Args)]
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

impl Deprecate {
    pub fn run(self, context: &Context) -> Result<()> {
        let ((name, range), message) = (ranged(&self.releases)?, self.message);
        let reply = send(
            context,
            Change::Deprecate {
                name,
                range,
                message,
            },
        )?;
        report(
            context,
            if self.undo {
                "Lifted the deprecation of"
            } else {
                "Deprecated"
            },
            &reply,
        );
        Ok(())
    }
}

#[derive(Args)]
pub struct SetAccess {
    name: PackageName,
    /// A public package needs no token on a registry that is served with `--public`
    #[arg(value_parser = ["public", "private"])]
    access: String,
}

impl SetAccess {
    pub fn run(self, context: &Context) -> Result<()> {
        let access = if self.access == "public" {
            Access::Public
        } else {
            Access::Private
        };
        send(
            context,
            Change::Access {
                name: self.name.clone(),
                access,
            },
        )?;
        context
            .ui
            .status(format!("Made `{}` {}", self.name, self.access));
        context
            .ui
            .report(serde_json::json!({ "name": self.name, "access": access }));
        Ok(())
    }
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
    let version = version
        .and_then(|text| version::parse_lenient(text).ok())
        .ok_or_else(|| {
            Error::usage(
                format!("`{spec}` does not name one release"),
                format!("Write it as in `{name}@1.2.0`."),
            )
        })?;
    Ok((name, version))
}

pub fn ranged(spec: &str) -> Result<(PackageName, Option<Range>)> {
    let (name, range) = split(spec)?;
    Ok((name, range.map(str::parse).transpose()?))
}

/// Asks for a change, signed with the user's key if they have one.
pub fn send(context: &Context, change: Change) -> Result<ChangeReply> {
    let proof = Proof {
        change: change.clone(),
        time: crate::license::now(),
    };
    let proof = signing_key::find(context)?.map(|key| dsse::sign(PROOF_TYPE, &proof, &key));
    request(context, ChangeRequest { change, proof })
}

/// Without a proof, only an administrator's token allows it.
pub fn request(context: &Context, request: ChangeRequest) -> Result<ChangeReply> {
    let registries = super::registries(context)?;
    registries
        .of(&request.change.namespace())
        .signed_in()?
        .call(Method::POST, "/v1/changes", &request)
}

pub fn report(context: &Context, verb: &str, reply: &ChangeReply) {
    context.ui.report(reply);
    if !reply.releases.is_empty() {
        context
            .ui
            .status(format!("{verb} {}", words::list(&reply.releases, 10)));
    }
}
