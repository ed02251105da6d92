//! The key that this user signs with.

use std::path::{Path, PathBuf};

use skillpkg_formats::protocol::{Change, Envelope, PROOF_TYPE, Proof};
use skillpkg_formats::{IoContext, Reason, Result, text};
use skillpkg_keys::{SigningKey, dsse};

use crate::base::{Context, WriteMode, disk, now, variable};

pub fn default_path(context: &Context) -> PathBuf {
    context.home.data.join("signing-key")
}

/// The key in `SKILLPKG_SIGNING_KEY`, else the one in the user's home.
pub fn find(context: &Context) -> Result<Option<SigningKey>> {
    let Some(given) = variable("SKILLPKG_SIGNING_KEY") else {
        let path = default_path(context);
        return path.exists().then(|| read(context, &path)).transpose();
    };
    let key = match context.home.expand(&given) {
        _ if given.contains("-----") => parse(context, &given),
        path if path.exists() => read(context, &path),
        // The value is not quoted: it may be a key that lost its first line.
        _ => Err(Reason::InvalidKey.error(
            "it is neither a private key's text nor the path of a file",
            "Set it to the whole content of the key file, or to its path.",
        )),
    };
    let key = key.map_err(|error| error.about("`SKILLPKG_SIGNING_KEY`"))?;
    Ok(Some(key))
}

pub fn require(context: &Context) -> Result<SigningKey> {
    find(context)?.ok_or_else(|| {
        Reason::NoSigningKey.error(
            "there is no signing key on this machine",
            "Make one with `skillpkg key new`, or set `SKILLPKG_SIGNING_KEY`.",
        )
    })
}

pub fn read(context: &Context, path: &Path) -> Result<SigningKey> {
    let bytes = std::fs::read(path).cannot("read", path)?;
    parse(context, text::decode(&bytes, &path.to_string_lossy())?)
}

fn parse(context: &Context, text: &str) -> Result<SigningKey> {
    SigningKey::from_openssh(text, || passphrase(context))
}

pub fn passphrase(context: &Context) -> Result<String> {
    match std::env::var("SKILLPKG_KEY_PASSPHRASE") {
        Ok(passphrase) => Ok(passphrase),
        Err(_) if context.ui.is_interactive() => context.ui.ask_secret("Passphrase for the key"),
        Err(_) => Err(Reason::PassphraseNeeded.error(
            "the key has a passphrase, and there is no terminal to ask on",
            "Set `SKILLPKG_KEY_PASSPHRASE`.",
        )),
    }
}

/// Shows a registry that `key` asks for this change, now.
pub fn prove(change: Change, key: &SigningKey) -> Envelope {
    let time = now();
    dsse::sign(PROOF_TYPE, &Proof { change, time }, key)
}

/// Makes a key at `path`, or gives `None` if a file is there already.
pub fn create(context: &Context, path: &Path) -> Result<Option<SigningKey>> {
    let key = SigningKey::generate();
    if !disk::write_new(path, key.to_openssh(), WriteMode::Secret)? {
        return Ok(None);
    }
    let (ui, fingerprint) = (context.ui, key.public().fingerprint());
    ui.status(format!("Created the signing key {fingerprint}"));
    ui.note(format!(
        "Back up `{}` somewhere private, such as a password manager.\nWithout it, or another owner's key, you cannot publish new versions.",
        path.display()
    ));
    Ok(Some(key))
}

/// If two commands race to make the key, both get the winner's.
pub fn find_or_create(context: &Context) -> Result<SigningKey> {
    if let Some(key) = find(context)? {
        return Ok(key);
    }
    create(context, &default_path(context))?.map_or_else(|| require(context), Ok)
}
