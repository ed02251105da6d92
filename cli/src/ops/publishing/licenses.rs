//! `license`: issues, changes and lists licences.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::Serialize;
use skillpkg_formats::project::Link;
use skillpkg_formats::protocol::license::{LedgerEntry, License, Which};
use skillpkg_formats::{LicenseId, PackageName, Range, Result};
use skillpkg_keys::{VerifiedLicense, unverified_license};

use super::{LicenseLimits, read_recipient};
use crate::base::{Context, now};
use crate::client::Registry;
use crate::license::Keyring;
use crate::publish::LicenseIssuer;
use crate::source::Sources;
use crate::trust::{ARCHIVES, signing_key};

#[derive(Serialize)]
pub struct DescribedLicense {
    pub id: LicenseId,
    pub package: PackageName,
    pub state: String,
    pub range: Option<Range>,
    pub expires: Option<Timestamp>,
    pub seats: Option<u32>,
    pub order: Option<String>,
}

impl From<License> for DescribedLicense {
    fn from(license: License) -> Self {
        Self {
            state: license.standing(now()).to_string(),
            id: license.id,
            package: license.package,
            range: license.range,
            expires: license.expires.and_then(time),
            seats: license.seats,
            order: license.order,
        }
    }
}

#[derive(Serialize)]
pub struct IssuedLicense {
    #[serde(flatten)]
    pub license: DescribedLicense,
    pub code: Option<String>,
    pub link: Option<String>,
    /// `false` if the order already had it.
    pub created: bool,
    #[serde(skip)]
    pub registry: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SoldLicense {
    #[serde(flatten)]
    pub license: DescribedLicense,
    /// `None` if no current owner signed it.
    pub signer: Option<String>,
    pub seats_in_use: Vec<Seat>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Seat {
    pub id: String,
    last_used: Option<Timestamp>,
}

#[derive(Serialize)]
pub struct HeldLicense {
    #[serde(flatten)]
    pub license: DescribedLicense,
    pub registry: String,
}

fn time(seconds: i64) -> Option<Timestamp> {
    Timestamp::from_second(seconds).ok()
}

fn as_issuer<T>(context: &Context, work: impl FnOnce(&LicenseIssuer) -> Result<T>) -> Result<T> {
    let sources = &Sources::for_publishing(context)?;
    let key = &signing_key::require(context)?;
    work(&LicenseIssuer { sources, key })
}

#[derive(clap::Args)]
pub struct IssueRequest {
    name: PackageName,
    /// An age or SSH public key, or a file with one [default: mint a code]
    #[arg(long, value_name = "KEY")]
    to: Option<String>,
    #[command(flatten)]
    limits: LicenseLimits,
    /// Your own reference; issuing it again gives the same licence
    #[arg(long, value_name = "ID")]
    order: Option<String>,
}

pub fn issue_license(context: &Context, request: IssueRequest) -> Result<IssuedLicense> {
    as_issuer(context, |issuer| {
        let recipient = request.to.map(|key| read_recipient(context, &key));
        let terms = (request.limits).into_terms(recipient.transpose()?, request.order)?;
        let issued = issuer.issue(&request.name, &terms)?;
        let (name, license) = (&request.name, issued.license);
        let registry = issuer.sources.registries.of(&name.namespace());
        let code = issued.code.map(|code| code.reveal().to_string());
        let link = code.clone().zip(registry.url()).map(|(code, url)| Link {
            registry: url.to_owned(),
            name: name.clone(),
            code,
            chain: license.chain,
        });
        Ok(IssuedLicense {
            link: link.map(|link| link.to_url(&license.id)),
            license: license.into(),
            code,
            created: issued.is_new,
            registry: registry.key().to_owned(),
        })
    })
}

pub fn renew_license(
    context: &Context,
    id: &LicenseId,
    limits: &LicenseLimits,
) -> Result<DescribedLicense> {
    let renew = |license: &mut License| limits.renew(license);
    as_issuer(context, |issuer| issuer.amend(id, renew)).map(Into::into)
}

pub fn revoke_license(context: &Context, id: &LicenseId) -> Result<DescribedLicense> {
    let revoke = |license: &mut License| {
        license.revoked = true;
        Ok(())
    };
    as_issuer(context, |issuer| issuer.amend(id, revoke)).map(Into::into)
}

pub fn free_seats(context: &Context, id: &LicenseId, seat: Option<&str>) -> Result<Vec<String>> {
    as_issuer(context, |issuer| issuer.free_seats(id, seat))
}

pub fn sold_licenses(context: &Context, name: &PackageName) -> Result<Vec<SoldLicense>> {
    let (listing, ledger) = as_issuer(context, |issuer| {
        Ok((issuer.listing(name)?, issuer.ledger(name, Which::All)?))
    })?;
    let describe = |entry: LedgerEntry| {
        let mut license = DescribedLicense::from(unverified_license(&entry.envelope)?);
        let verified = VerifiedLicense::verify(&entry.envelope, &listing.chain, name).ok();
        if verified.is_none() {
            "unverified".clone_into(&mut license.state);
        }
        let seat = |(id, seen)| Seat {
            id,
            last_used: time(seen),
        };
        Ok(SoldLicense {
            license,
            signer: verified.map(|verified| verified.signer().fingerprint()),
            seats_in_use: entry.seats.into_iter().map(seat).collect(),
        })
    };
    ledger.licenses.into_iter().map(describe).collect()
}

/// Each as its registry gives it now, or else as it last did.
pub fn held_licenses(context: &Context) -> Result<Vec<HeldLicense>> {
    let sources = Sources::for_publishing(context)?;
    let held = context.home.load::<Keyring>()?.held;
    let registries: BTreeSet<&str> = (held.iter().map(|held| &*held.registry))
        .chain(sources.registries.all().filter_map(Registry::url))
        .filter(|key| *key != ARCHIVES)
        .collect();
    for key in registries {
        let served = (key != "local").then(|| sources.registries.at(key, None));
        let mapped = sources.registries.all().find(|it| it.key() == key);
        let embedded = sources.registries.embedded();
        let registry = mapped.or(served.as_ref()).unwrap_or(embedded);
        if let Err(error) = sources.wallet.sign_in(registry, None) {
            (context.ui).warn(format!("showing what was last known: {error}"));
        }
    }
    let kept = held.iter().flat_map(|held| {
        (held.licenses.iter()).map(|license| (held.registry.clone(), license.clone()))
    });
    let mut by_id = BTreeMap::new();
    for (registry, license) in kept.chain(sources.wallet.licenses()) {
        let license = DescribedLicense::from(license);
        by_id.insert(license.id.clone(), HeldLicense { license, registry });
    }
    Ok(by_id.into_values().collect())
}
