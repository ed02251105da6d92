//! Commands that change a release after it is published.

use axum::http::Method;
use clap::Args;
use skillpkg_formats::hosting::{Change, ChangeReply, ChangeRequest, PROOF_TYPE, Proof};
use skillpkg_formats::{Error, PackageName, Result, Version, version};
use skillpkg_keys::dsse;

use crate::context::Context;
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

/// Asks for a change, signed with the user's key if they have one.
pub fn send(context: &Context, change: Change) -> Result<ChangeReply> {
    let registries = super::registries(context)?;
    let proof = Proof {
        change: change.clone(),
        time: jiff::Timestamp::now().as_second(),
    };
    let proof = signing_key(context)?.map(|key| dsse::sign(PROOF_TYPE, &proof, &key));
    let registry = registries.of(&change.namespace());
    registry.call(
        Method::POST,
        "/v1/changes",
        &ChangeRequest { change, proof },
    )
}

pub fn report(context: &Context, verb: &str, reply: &ChangeReply) {
    context.ui.report(reply);
    context
        .ui
        .status(format!("{verb} {}", words::list(&reply.releases, 10)));
}

fn signing_key(context: &Context) -> Result<Option<skillpkg_keys::SigningKey>> {
    let text = match crate::context::variable("SKILLPKG_SIGNING_KEY") {
        Some(path) if !path.contains("PRIVATE KEY") => std::fs::read_to_string(path).ok(),
        Some(text) => Some(text),
        None => std::fs::read_to_string(context.home.data.join("signing-key")).ok(),
    };
    let open = |text: String| {
        skillpkg_keys::SigningKey::from_openssh(&text, || context.ui.ask_secret("Passphrase"))
    };
    text.map(open).transpose()
}
