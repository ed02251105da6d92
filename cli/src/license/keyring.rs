//! What a user keeps about licences.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use skillpkg_formats::license::License;
use skillpkg_formats::lock::Delivery;
use skillpkg_formats::spec::Link;
use skillpkg_formats::{Error, IoContext, PackageName, Result, TreeDigest, text};
use skillpkg_keys::{Identity, LicenseCode, SigningKey};

use crate::context::Context;
use crate::home::Stored;
use crate::trust::signing_key;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Keyring {
    /// This machine's random id, which seats are leased to.
    pub seat: String,
    pub held: Vec<Held>,
    /// The licensed skills that were opened here, which are not this user's to publish.
    pub opened: BTreeSet<TreeDigest>,
    /// The packages that this user published licensed, whatever a registry says of them later.
    pub published: BTreeMap<PackageName, Delivery>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Held {
    pub registry: String,
    /// A licence code, or the path of a private key.
    pub secret: String,
    /// As the registry last gave them.
    pub licenses: Vec<License>,
}

impl Stored for Keyring {
    const FILE: &'static str = "licenses.json";
    const FORMAT: u32 = 1;
}

/// An SSH key is an identity itself, and gives a second: the one that `skillpkg key` shows for it.
fn identities_of(context: &Context, key: &str) -> Result<Vec<Identity>> {
    let answer = OnceCell::new();
    let passphrase = || {
        answer
            .get_or_init(|| signing_key::passphrase(context))
            .clone()
    };
    let mut identities = vec![Identity::parse(key, passphrase)?];
    let derived = SigningKey::from_openssh(key, passphrase);
    identities.extend(derived.map(|key| key.identity().clone()));
    Ok(identities)
}

/// Reads a code, a link, a private key or a key's path, and gives the form to keep it in.
pub(super) fn read_secret(context: &Context, given: &str) -> Result<(Vec<Identity>, String)> {
    let key = |text: &str| identities_of(context, text);
    let (given, path) = (given.trim(), context.home.expand(given.trim()));
    if given.contains("AGE-SECRET-KEY-") || given.contains("-----") {
        return Ok((key(given)?, given.to_owned()));
    }
    if path.is_file() {
        let bytes = std::fs::read(&path).cannot("read", &path)?;
        let content = text::decode(&bytes, given)?;
        let identities = content
            .parse()
            .map(|code: LicenseCode| vec![code.identity()])
            .or_else(|_| key(content))?;
        return Ok((
            identities,
            std::path::absolute(&path)
                .cannot("open", &path)?
                .to_string_lossy()
                .into_owned(),
        ));
    }
    let code = Link::parse(given)
        .transpose()?
        .map_or(given.to_owned(), |link| link.code);
    if code.starts_with(['.', '/', '~']) {
        return Err(Error::new(
            "not_found",
            format!("there is no key file at `{code}`"),
            "Check the path.",
        ));
    }
    let code: LicenseCode = code.parse()?;
    Ok((vec![code.identity()], code.reveal().to_string()))
}
