//! What a buyer gives to open a release: a code, a link, a private key, or a file with one.

use std::cell::OnceCell;

use skillpkg_formats::project::Link;
use skillpkg_formats::{IoContext, Reason, Result, text};
use skillpkg_keys::{Identity, LicenseCode, SigningKey};

use crate::base::Context;
use crate::client::{Registry, base_url};
use crate::trust::signing_key;

/// In the order in which they are preferred.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum SecretOrigin {
    Typed,
    Environment,
    Keyring,
}

#[derive(Clone)]
pub struct Secret {
    pub identity: Identity,
    /// The form to keep it in.
    pub text: String,
    pub origin: SecretOrigin,
    /// The registry that it is known to be for.
    pub registry: Option<String>,
}

impl Secret {
    /// One for each identity that `given` holds.
    pub fn read(context: &Context, given: &str, origin: SecretOrigin) -> Result<Vec<Self>> {
        if let Some(link) = Link::parse(given.trim()) {
            return Ok(vec![Self::of_link(&link?, origin)?]);
        }
        let (identities, text) = read(context, given.trim())?;
        let secret = |identity| Self {
            identity,
            text: text.clone(),
            origin,
            registry: None,
        };
        Ok(identities.into_iter().map(secret).collect())
    }

    /// Whether the user has named `registry`, outright or through this secret's link.
    pub fn may_go_to(&self, registry: &Registry) -> bool {
        registry.is_users_choice || self.registry.as_deref() == Some(registry.key())
    }

    pub fn of_link(link: &Link, origin: SecretOrigin) -> Result<Self> {
        let code: LicenseCode = link.code.parse()?;
        Ok(Self {
            identity: code.identity(),
            text: code.reveal().to_string(),
            origin,
            registry: Some(base_url(&link.registry)?),
        })
    }
}

fn read(context: &Context, given: &str) -> Result<(Vec<Identity>, String)> {
    if given.contains("AGE-SECRET-KEY-") || given.contains("-----") {
        return Ok((identities_of(context, given)?, given.to_owned()));
    }
    let path = context.home.expand(given);
    if path.is_file() {
        let bytes = std::fs::read(&path).cannot("read", &path)?;
        let content = text::decode(&bytes, given)?;
        let identities = match content.parse::<LicenseCode>() {
            Ok(code) => vec![code.identity()],
            Err(_) => identities_of(context, content)?,
        };
        let path = std::path::absolute(&path).cannot("open", &path)?;
        return Ok((identities, path.to_string_lossy().into_owned()));
    }
    if given.starts_with(['.', '/', '~']) {
        let message = format!("there is no key file at `{given}`");
        return Err(Reason::NotFound.error(message, "Check the path."));
    }
    let code: LicenseCode = given.parse()?;
    Ok((vec![code.identity()], code.reveal().to_string()))
}

/// An SSH key is an identity itself, and gives a second: the one that `skillpkg key` shows for it.
fn identities_of(context: &Context, key: &str) -> Result<Vec<Identity>> {
    let answer = OnceCell::new();
    let ask = || signing_key::passphrase(context);
    let passphrase = || answer.get_or_init(ask).clone();
    let mut identities = Identity::parse(key, passphrase)?;
    let derived = SigningKey::from_openssh(key, passphrase);
    identities.extend(derived.map(|key| key.identity().clone()));
    Ok(identities)
}
