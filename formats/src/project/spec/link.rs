//! The link that a seller sends to a buyer.

use super::decode;
use crate::{Digest, LicenseId, PackageName, Reason, Result};

/// `REGISTRY/l/LICENCE_ID/NAME#CODE.CHAIN_ID`. Browsers do not send the fragment, which holds the secret.
#[derive(Clone, PartialEq, Eq)]
pub struct Link {
    pub registry: String,
    pub name: PackageName,
    pub code: String,
    pub chain: Digest,
}

impl Link {
    /// `None` if the text is no install link, however mangled.
    pub fn parse(text: &str) -> Option<Result<Self>> {
        let (registry, rest) = text
            .split_once("/l/lic-")
            .filter(|_| text.starts_with("http"))?;
        let rest = decode(rest);
        let read = || {
            let (place, fragment) = rest.split_once('#')?;
            let (code, chain) = fragment
                .trim_end_matches(['.', ',', ')', '>'])
                .split_once('.')?;
            let place = place.split('?').next()?.trim_end_matches('/');
            let (_id, name) = place.split_once('/')?;
            Some(Self {
                registry: registry.to_owned(),
                name: name.parse().ok()?,
                code: code.to_owned(),
                chain: format!("sha256:{chain}").parse().ok()?,
            })
        };
        let suggestion = "Copy all of it, with the part after `#`, and put it in quotes.";
        Some(read().ok_or_else(|| {
            Reason::LicenseMistyped.error("the install link is cut short or mistyped", suggestion)
        }))
    }

    pub fn to_url(&self, id: &LicenseId) -> String {
        format!(
            "{}/l/{id}/{}#{}.{}",
            self.registry,
            self.name,
            self.code,
            self.chain.hex()
        )
    }
}
