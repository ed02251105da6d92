//! The user's signing key, and other people's public keys.

use std::path::{Path, PathBuf};

use serde::Serialize;
use skillpkg_formats::{Error, IoContext, Reason, Result, text};
use skillpkg_keys::{Member, Recipient, Role, SigningKey};

use crate::base::{Context, WriteMode, disk};
use crate::trust::signing_key;

#[derive(Serialize)]
pub struct DescribedKey {
    /// The line to hand to an owner.
    pub key: String,
    pub fingerprint: String,
    path: Option<String>,
}

impl DescribedKey {
    fn of(key: &SigningKey, path: Option<&Path>) -> Self {
        Self {
            key: key.member(Role::Owner).to_line(),
            fingerprint: key.public().fingerprint(),
            path: path.map(|path| path.to_string_lossy().into_owned()),
        }
    }
}

pub fn own_key(context: &Context) -> Result<DescribedKey> {
    Ok(DescribedKey::of(&signing_key::require(context)?, None))
}

pub fn new_key(context: &Context, out: Option<PathBuf>) -> Result<DescribedKey> {
    let path = out.unwrap_or(signing_key::default_path(context));
    let key = signing_key::create(context, &path)?.ok_or_else(|| exists(&path))?;
    let key = DescribedKey::of(&key, Some(&path));
    let public = path.with_added_extension("pub");
    disk::replace(&public, format!("{}\n", key.key), WriteMode::NoSync).map(|()| key)
}

pub fn import_key(context: &Context, path: &Path) -> Result<DescribedKey> {
    let own = signing_key::default_path(context);
    let key = signing_key::read(context, path)?;
    // The file is copied as it is, so a passphrase still protects it.
    let bytes = std::fs::read(path).cannot("read", path)?;
    match disk::write_new(&own, bytes, WriteMode::Secret)? {
        true => Ok(DescribedKey::of(&key, Some(&own))),
        false => Err(exists(&own)),
    }
}

fn exists(path: &Path) -> Error {
    Reason::KeyExists.error(
        format!("there is already a key at `{}`", path.display()),
        "It was left alone. Make another with `skillpkg key new --out PATH`, and use it through `SKILLPKG_SIGNING_KEY`.",
    )
}

pub fn read_member(context: &Context, argument: &str, role: Role) -> Result<Member> {
    Member::from_line(&text_or_file(context, argument)?, role)
}

pub fn read_recipient(context: &Context, argument: &str) -> Result<Recipient> {
    text_or_file(context, argument)?.parse()
}

fn text_or_file(context: &Context, argument: &str) -> Result<String> {
    let path = context.home.expand(argument);
    if !path.is_file() {
        return Ok(argument.to_owned());
    }
    text::decode(&std::fs::read(&path).cannot("read", &path)?, argument).map(str::to_owned)
}
