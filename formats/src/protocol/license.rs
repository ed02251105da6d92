//! Licensed releases and licences: what is signed, and the bodies of the `/v1/licensing` routes.
//!
//! A release's archive is encrypted to a key made for it. A **wrap** is that key, encrypted to one
//! **holder**: a licence's recipient, or a key of the owner chain. A holder is named by the digest of
//! its age recipient.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Envelope;
use crate::package::Capabilities;
use crate::{Digest, Error, LicenseId, PackageName, Range, Reason, Result, Version};

/// Carries the download tokens of [`Admission`], joined by `+`. HTTP clients drop a cookie at a
/// redirect to another origin, and would pass on a header of our own.
pub const TOKEN_COOKIE: &str = "skillpkg_license";
/// Starts every sealed [`Admission`], so that a registry cannot have a wrap decrypted in its place.
pub const ADMISSION_PREFIX: &str = "skillpkg-admission-v1\n";
/// The DSSE payload type of a [`TimedRequest`].
pub const REQUEST_TYPE: &str = "application/vnd.skillpkg.licensing.v1+json";

/// A seat that has not been used for this long is free again.
pub const SEAT_SECONDS: i64 = 30 * 24 * 3600;
/// The one seat of all use through `SKILLPKG_LICENSE`.
pub const ENVIRONMENT_SEAT: &str = "environment";
/// The most holders in one sign-in, and tokens in one request.
pub const MOST_HOLDERS: usize = 256;
/// The longest [`License::order`].
pub const ORDER_BYTES: usize = 256;
pub const README_BYTES: usize = 64 * 1024;
pub const LOGO_BYTES: usize = 64 * 1024;

/// The part of a release's statement that says it is encrypted, and all that stays readable of it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Licensed {
    /// The holder digest of the release's own key; none if the archive is encrypted straight to its buyers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<Digest>,
    /// Only a stub is installed.
    pub sealed: bool,
    /// As the publisher's machine computed them, for those who cannot open the files.
    pub capabilities: Capabilities,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub readme: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub publisher: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub logo: Option<Logo>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Logo {
    /// One of [`Logo::TYPES`].
    pub media_type: String,
    /// Base64.
    pub data: String,
}

impl Logo {
    /// File extensions and their media types.
    pub const TYPES: [(&str, &str); 6] = [
        ("png", "image/png"),
        ("jpg", "image/jpeg"),
        ("jpeg", "image/jpeg"),
        ("gif", "image/gif"),
        ("webp", "image/webp"),
        ("svg", "image/svg+xml"),
    ];

    pub fn new(file: &str, bytes: &[u8]) -> Result<Self> {
        let extension = file.rsplit('.').next().unwrap_or_default().to_lowercase();
        let kind = Self::TYPES.iter().find(|(known, _)| *known == extension);
        match kind.filter(|_| bytes.len() <= LOGO_BYTES) {
            Some((_, media_type)) => Ok(Self {
                media_type: (*media_type).to_owned(),
                data: STANDARD.encode(bytes),
            }),
            None => Err(Reason::InvalidLogo.error(
                format!("`{file}` cannot be the logo"),
                "Use a PNG, JPEG, GIF, WebP or SVG file of at most 64 KiB.",
            )),
        }
    }
}

/// What an owner signs to issue, renew or revoke a licence.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct License {
    pub id: LicenseId,
    /// From 0; each renewal or revocation adds one.
    pub revision: u32,
    pub package: PackageName,
    /// The id of the package's owner chain.
    pub chain: Digest,
    /// An age recipient, or an SSH public key with no comment.
    pub recipient: String,
    /// Without one, every release, prereleases too.
    pub range: Option<Range>,
    /// In Unix seconds.
    pub expires: Option<i64>,
    pub seats: Option<u32>,
    /// The shop's own reference. A package has one licence per order.
    pub order: Option<String>,
    pub revoked: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum LicenseState {
    Active,
    Expired,
    Revoked,
}

impl License {
    pub fn holder(&self) -> Digest {
        Digest::of(&self.recipient)
    }

    /// Whether it can be the next revision of `earlier`. A revocation is for good.
    pub fn follows(&self, earlier: &Self) -> bool {
        earlier.revision.checked_add(1) == Some(self.revision)
            && (&self.id, &self.package, self.chain)
                == (&earlier.id, &earlier.package, earlier.chain)
            && (&self.recipient, &self.order) == (&earlier.recipient, &earlier.order)
            && self.revoked >= earlier.revoked
    }

    pub fn standing(&self, now: i64) -> LicenseState {
        match (self.revoked, self.expires) {
            (true, _) => LicenseState::Revoked,
            (_, Some(expires)) if expires <= now => LicenseState::Expired,
            _ => LicenseState::Active,
        }
    }

    pub fn covers(&self, version: &Version) -> bool {
        self.range.iter().all(|range| range.matches(version))
    }

    /// Why it does not open `version` now, if so. Client and registry give the same answer.
    pub fn check(&self, version: &Version, now: i64) -> Result<()> {
        let (id, package) = (&self.id, &self.package);
        match (self.standing(now), &self.range) {
            (LicenseState::Revoked, _) => Err(Reason::LicenseRevoked.error(
                format!("the licence {id} for `{package}` has been revoked"),
                "Ask its publisher why.",
            )),
            (LicenseState::Expired, _) => Err(Reason::LicenseExpired.error(
                format!("the licence {id} for `{package}` has expired"),
                "Ask its publisher to renew it; your code then works again.",
            )),
            (_, Some(range)) if !range.matches(version) => Err(Reason::LicenseRange.error(
                format!(
                    "`{package}` {version} is outside the range of the licence {id}, \
                     which covers {range}"
                ),
                format!(
                    "Install the newest that it covers with `skillpkg install {package}`, \
                     or ask its publisher for a wider licence."
                ),
            )),
            _ => Ok(()),
        }
    }
}

/// There is no licence for the package on this machine.
pub fn needed(name: &PackageName) -> Error {
    let message = format!("`{name}` needs a licence, and this machine has none for it");
    let remedy = format!(
        "Get one from its publisher, and paste its link after `skillpkg install`, \
         or run `skillpkg install {name} --license CODE`. In CI, set `SKILLPKG_LICENSE`."
    );
    Reason::LicenseNeeded.error(message, remedy)
}

/// Wraps, each an age file in base64, by holder.
pub type Wraps = BTreeMap<Digest, String>;

/// What a licensed release's upload adds.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ReleaseWraps {
    /// The [`Ledger::counter`] that the licences were read at.
    pub counter: i64,
    pub wraps: Wraps,
}

/// The body of `POST /v1/licensing/sign-in`, which needs no credentials.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct SignInRequest {
    pub holders: Vec<Digest>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct SignInReply {
    /// For each holder that has a licence: [`ADMISSION_PREFIX`] and an [`Admission`], encrypted to it.
    #[schema(value_type = BTreeMap<String, String>)]
    pub admissions: Wraps,
}

/// Decrypting it proves possession of the holder's key.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Admission {
    /// Short-lived. It opens the packages of the active licences, and their owners' unlicensed dependencies.
    pub token: String,
    /// All of the holder's licences, ended ones too.
    pub licenses: Vec<Envelope>,
    /// The registry's own address, by which a client can tell that another has relayed this.
    #[serde(default)]
    pub registry: String,
}

/// The body of `POST /v1/licensing/key`. For a buyer it takes or renews a seat.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct KeyRequest {
    pub name: PackageName,
    #[schema(value_type = String)]
    pub version: Version,
    pub holder: Digest,
    /// A random id from the buyer's home, or [`ENVIRONMENT_SEAT`].
    pub seat: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct KeyReply {
    pub wrap: String,
}

/// The body of `POST /v1/licensing/ledger` and `POST /v1/licensing/commit`.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct SignedRequest {
    /// A signed [`TimedRequest`].
    pub order: Envelope,
}

/// Shows that a key of the owner chain asks for this, now.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TimedRequest<T> {
    /// In Unix seconds.
    pub time: i64,
    pub request: T,
}

/// Reads one package's licences.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LedgerRequest {
    /// May be left out with [`Which::Id`].
    pub name: Option<PackageName>,
    pub which: Which,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Which {
    None,
    All,
    /// Those that are neither revoked nor expired.
    Active,
    Id(LicenseId),
    Order(String),
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Ledger {
    pub name: PackageName,
    /// Rises with each commit and each licensed release; 0 for a package with neither.
    pub counter: i64,
    pub licenses: Vec<LedgerEntry>,
    /// The asking key's own wrap of each release that has one.
    #[schema(value_type = BTreeMap<String, String>)]
    pub wraps: BTreeMap<Version, String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct LedgerEntry {
    /// A signed [`License`].
    pub envelope: Envelope,
    /// The seats in use, with the Unix time at which each was last used. Left out for [`Which::Active`].
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub seats: BTreeMap<String, i64>,
    /// The licence code, encrypted to the key that minted it. Sent only for [`Which::Order`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub receipt: Option<String>,
}

/// Changes one package's licences. All of it applies or, if `counter` is stale, none.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Commit {
    pub name: PackageName,
    pub counter: i64,
    /// New licences, and next revisions of existing ones.
    pub licenses: Vec<LedgerEntry>,
    pub wraps: BTreeMap<Version, Wraps>,
    pub freed_seats: Vec<(LicenseId, String)>,
}
