//! What a licence's holder may read without an account.
//!
//! A download token says only that its bearer has a holder's key. What that opens is looked up at
//! each request, so a revocation holds at once.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;
use skillpkg_formats::protocol::SignedDependency;
use skillpkg_formats::protocol::license::{License, LicenseState, MOST_HOLDERS};
use skillpkg_formats::{Digest, PackageName, Result};
use skillpkg_keys::Role;
use skillpkg_keys::dsse::Payload;

use super::{Action, allows};
use crate::base::now;
use crate::db;
use crate::model::view::View;
use crate::model::{OPERATOR, Package, Release, licenses};

/// Long enough for someone to read a review prompt between signing in and downloading.
const TOKEN_SECONDS: i64 = 30 * 60;

/// What a request's download tokens give it.
pub struct Licensee {
    /// All of the holders' licences, ended ones too.
    pub licenses: Vec<License>,
    /// The packages that it may list, each with the archives that it may download.
    pub opened: BTreeMap<PackageName, BTreeSet<Digest>>,
}

fn mac(secret: &str, claim: &str) -> Hmac<Sha256> {
    let mac = Hmac::new_from_slice(secret.as_bytes()).expect("HMAC takes a key of any length");
    Mac::chain_update(mac, claim)
}

/// `HOLDER.EXPIRY.MAC`.
pub fn download_token(secret: &str, holder: Digest, now: i64) -> String {
    let claim = format!("{holder}.{}", now + TOKEN_SECONDS);
    let tag = mac(secret, &claim).finalize().into_bytes();
    format!("{claim}.{}", hex::encode(tag))
}

fn holder_of(secret: &str, token: &str, now: i64) -> Option<Digest> {
    let (claim, tag) = token.trim().rsplit_once('.')?;
    let tag = hex::decode(tag).ok()?;
    mac(secret, claim).verify_slice(&tag).ok()?;
    let (holder, expiry) = claim.split_once('.')?;
    (now < expiry.parse().ok()?).then(|| holder.parse().ok())?
}

impl Licensee {
    /// `tokens` are joined by `+`. `None` if none of them holds.
    pub async fn of(view: &View, tokens: &str) -> Result<Option<Self>> {
        let secret = db::token_secret(&mut *view.read().await?).await?;
        let holder = |token| holder_of(secret.as_ref()?, token, now());
        let holders = Vec::from_iter(tokens.split('+').take(MOST_HOLDERS).filter_map(holder));
        if holders.is_empty() {
            return Ok(None);
        }
        let held = licenses::held_by(&mut *view.read().await?, &holders).await?;
        let licenses = Vec::from_iter(held.into_iter().map(|held| held.license));
        let opened = opened_by(view, &licenses).await?;
        Ok(Some(Self { licenses, opened }))
    }
}

/// The releases that active licences cover, and what those need of their own publishers.
async fn opened_by(
    view: &View,
    licenses: &[License],
) -> Result<BTreeMap<PackageName, BTreeSet<Digest>>> {
    let mut opened = BTreeMap::<_, BTreeSet<Digest>>::new();
    let mut pending: Vec<(Arc<Package>, usize)> = Vec::new();
    for license in licenses {
        if license.standing(now()) == LicenseState::Active
            && let Some(package) = view.package(&license.package).await?
        {
            opened.entry(package.name.clone()).or_default();
            let is_covered = |release: &Release| license.covers(release.version());
            pending.extend(matching(&package, is_covered));
        }
    }
    let mut seen = BTreeSet::new();
    while let Some((package, index)) = pending.pop() {
        let release = &package.releases[index];
        if release.disowned || !seen.insert((package.name.clone(), index)) {
            continue;
        }
        let blobs = opened.entry(package.name.clone()).or_default();
        blobs.insert(release.blob);
        if release.requires.is_empty() {
            continue;
        }
        for (name, dependency) in release.claims()?.dependencies {
            if let Some(needed) = view.package(&name).await?
                && is_by_its_publisher(view, (&package, release), &needed, &dependency).await?
                && is_still_shared(view, &package, &needed).await?
            {
                pending.extend(matching(&needed, |release| {
                    dependency.range.matches(release.version()) && !release.is_licensed()
                }));
            }
        }
    }
    Ok(opened)
}

fn matching(
    package: &Arc<Package>,
    matches: impl Fn(&Release) -> bool,
) -> impl Iterator<Item = (Arc<Package>, usize)> {
    let indexes = (0..package.releases.len()).filter(move |at| matches(&package.releases[*at]));
    indexes.map(|index| (package.clone(), index))
}

/// Whether someone who published a release that needs `needed` may still read it. What a user has
/// lost, their licences lose too.
async fn is_still_shared(view: &View, dependent: &Package, needed: &Package) -> Result<bool> {
    let needing = (dependent.releases.iter())
        .filter(|release| !release.disowned && release.requires.contains(&needed.name));
    for publisher in BTreeSet::from_iter(needing.map(|release| &release.publisher)) {
        if publisher == OPERATOR
            || (view.user(publisher).await?)
                .is_some_and(|user| allows(&user, Action::Read(&needed.name, needed.public)))
        {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Otherwise anyone could open a private package by naming it as a dependency of their own.
async fn is_by_its_publisher(
    view: &View,
    (dependent, release): (&Package, &Release),
    needed: &Package,
    dependency: &SignedDependency,
) -> Result<bool> {
    let namespace = needed.name.namespace();
    if namespace == dependent.name.namespace() {
        return Ok(true);
    }

    let envelope = &release.listed.envelope;
    let payload = Payload::open(envelope, &envelope.payload_type)?;
    Ok(view.chain(&namespace).await?.is_some_and(|chain| {
        chain.id() == dependency.chain && payload.signer(chain.keys_for(Role::Publish)).is_some()
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_holds_unaltered_under_its_secret_and_for_its_time() {
        let holder = Digest::of("buyer");
        let token = download_token("secret", holder, 100);
        assert_eq!(holder_of("secret", &token, 100), Some(holder));
        assert_eq!(holder_of("secret", &token, 100 + TOKEN_SECONDS), None);
        assert_eq!(holder_of("another", &token, 100), None);
        let swapped = token.replace(&holder.hex(), &Digest::of("other").hex());
        let extended = token.replace(".1900.", ".9900.");
        for altered in [swapped, extended, token[..token.len() - 2].to_owned()] {
            assert_eq!(holder_of("secret", &altered, 100), None, "{altered}");
        }
    }
}
