//! Signed licences, and the codes that buyers hold.

use std::str::FromStr;

use bech32::primitives::decode::CheckedHrpstring;
use bech32::{Bech32m, Hrp};
use skillpkg_formats::protocol::Envelope;
use skillpkg_formats::protocol::license::License;
use skillpkg_formats::{Digest, Error, LicenseId, PackageName, Reason, Result};
use zeroize::Zeroizing;

use crate::dsse::{self, Payload};
use crate::{Identity, OwnerChain, PublicKey, Role, SigningKey};

const PAYLOAD_TYPE: &str = "application/vnd.skillpkg.license.v1+json";
const CODE_PREFIX: Hrp = Hrp::parse_unchecked("skl");

pub fn sign_license(license: &License, key: &SigningKey) -> Envelope {
    dsse::sign(PAYLOAD_TYPE, license, key)
}

/// What an envelope claims, for showing it, or for one that was verified before it was stored.
pub fn unverified_license(envelope: &Envelope) -> Result<License> {
    Payload::open(envelope, PAYLOAD_TYPE)?.parse()
}

pub fn new_license_id() -> LicenseId {
    let random = Digest::of(*crate::secret::random_seed()).hex();
    let id = format!("lic-{}", &random[..20]);
    id.parse().expect("it has that form")
}

/// A licence that a key with the `license` or `owner` role signed. Only [`Self::verify`] makes one.
#[derive(Clone, Debug)]
pub struct VerifiedLicense {
    license: License,
    signer: PublicKey,
}

impl VerifiedLicense {
    pub fn verify(envelope: &Envelope, chain: &OwnerChain, package: &PackageName) -> Result<Self> {
        let payload = Payload::open(envelope, PAYLOAD_TYPE)?;
        let license: License = payload.parse()?;
        match payload.signer(chain.keys_for(Role::License)) {
            Some(signer) if license.package == *package && license.chain == chain.id() => {
                Ok(Self { license, signer })
            }
            _ => Err(Reason::UntrustedLicense.error(
                format!(
                    "the licence {} is not signed for `{package}` by a key that may license it",
                    license.id
                ),
                "The registry may have forged it. Tell its operator.",
            )),
        }
    }

    pub fn license(&self) -> &License {
        &self.license
    }

    pub fn signer(&self) -> PublicKey {
        self.signer
    }
}

/// A buyer's secret: the seed of a post-quantum age key, in Bech32m, whose checksum catches typing mistakes.
#[derive(Clone)]
pub struct LicenseCode(Zeroizing<[u8; 32]>);

impl LicenseCode {
    pub fn generate() -> Self {
        Self(crate::secret::random_seed())
    }

    pub fn identity(&self) -> Identity {
        Identity::from_seed(&self.0)
    }

    pub fn reveal(&self) -> Zeroizing<String> {
        bech32::encode::<Bech32m>(CODE_PREFIX, &*self.0)
            .expect("32 bytes encode")
            .into()
    }
}

impl FromStr for LicenseCode {
    type Err = Error;

    /// Letter case, spaces and hyphens, as from an email or a receipt, do not matter.
    fn from_str(text: &str) -> Result<Self> {
        let is_separator = |c: char| c.is_whitespace() || c == '-';
        let text = Zeroizing::new(text.to_lowercase().replace(is_separator, ""));
        let checked = CheckedHrpstring::new::<Bech32m>(&text).ok();
        let checked = checked.filter(|code| code.hrp() == CODE_PREFIX);
        let bytes = checked.map(|code| Zeroizing::new(Vec::from_iter(code.byte_iter())));
        let seed = bytes.and_then(|bytes| <[u8; 32]>::try_from(bytes.as_slice()).ok());
        seed.map(|seed| Self(seed.into())).ok_or_else(|| {
            Reason::LicenseMistyped.error(
                "the licence code is mistyped or cut short: its checksum does not match",
                "Copy it again. It starts with `skl1` and has 62 characters.",
            )
        })
    }
}
