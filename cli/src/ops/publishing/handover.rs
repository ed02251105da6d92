//! What happens to licences when a key joins or leaves an owner chain.

use std::collections::BTreeSet;

use skillpkg_formats::protocol::license::{License, LicenseState};
use skillpkg_formats::protocol::wire::{Owners, Release};
use skillpkg_formats::{LicenseId, PackageName, Reason, Result};
use skillpkg_keys::{Member, OwnerChain, PublicKey, Role, unverified_claims};

use super::OwnerRequest;
use crate::base::{now, words};
use crate::publish::LicenseIssuer;
use crate::source::Sources;
use crate::trust::signing_key;

/// The licences that stay valid when their signer leaves.
pub struct Kept {
    seen: BTreeSet<LicenseId>,
    /// Also those that it signs while the command runs, unless it was stolen.
    latecomers: bool,
}

/// Which licences of the keys that leave are taken over. The user must have seen those that are active.
pub fn licenses_to_keep(
    request: &OwnerRequest,
    issuer: &LicenseIssuer,
    owners: &Owners,
    old: &OwnerChain,
    new: &OwnerChain,
) -> Result<Kept> {
    let (disown, revokes_all) = match request {
        OwnerRequest::Remove {
            disown,
            revoke_licenses,
            ..
        } => (&disown[..], *revoke_licenses),
        _ => (&[][..], false),
    };
    let mut signed = Vec::new();
    for key in leaving(old, new) {
        for name in licensed(owners) {
            signed.extend(issuer.signed_by(name, key, old)?);
        }
    }
    let revoked = BTreeSet::from_iter(
        disown
            .iter()
            .filter_map(|named| named.parse::<LicenseId>().ok()),
    );
    if let Some(unknown) = revoked
        .iter()
        .find(|id| signed.iter().all(|license| license.id != **id))
    {
        let message = format!("that key did not sign the licence {unknown}");
        return Err(Reason::NotFound.error(
            message,
            "`skillpkg license list NAME` shows each licence's signer.",
        ));
    }
    signed.retain(|license| !revokes_all && !revoked.contains(&license.id));
    let active = Vec::from_iter(
        signed
            .iter()
            .filter(|license| license.standing(now()) == LicenseState::Active),
    );
    if !active.is_empty() && revoked.is_empty() {
        let ids = words::list(active.iter().map(|license| &license.id), 20);
        let question = format!(
            "the key signed {} that would stay valid under yours: {ids}",
            words::count(active.len(), "licence")
        );
        issuer.sources.context.ui.consent(&question).map_err(|error| {
            error.suggest("Pass `-y` to keep them. After a theft, revoke some with `--disown LICENCE`, or all with `--revoke-licenses`.")
        })?;
    }
    Ok(Kept {
        seen: signed.into_iter().map(|license| license.id).collect(),
        latecomers: disown.is_empty() && !revokes_all,
    })
}

pub fn take_over_licenses(
    issuer: &LicenseIssuer,
    owners: &Owners,
    (old, new): (&OwnerChain, &OwnerChain),
    kept: &Kept,
) -> Result<()> {
    let keeps = |license: &License| kept.latecomers || kept.seen.contains(&license.id);
    for key in leaving(old, new) {
        for name in licensed(owners) {
            let taken = issuer.take_over(name, key, old, &keeps)?;
            let (valid, revoked): (Vec<_>, Vec<_>) =
                taken.iter().partition(|license| keeps(license));
            for (verb, count) in [("Took over", valid.len()), ("Revoked", revoked.len())] {
                if count > 0 {
                    let licenses = words::count(count, "licence");
                    (issuer.sources.context.ui).status(format!(
                        "{verb} {licenses} of `{name}` that the key had signed"
                    ));
                }
            }
        }
    }
    Ok(())
}

pub fn share_releases(sources: &Sources, owners: &Owners, member: &Member) -> Result<()> {
    let key = &signing_key::require(&sources.context)?;
    for name in licensed(owners).filter(|_| member.key != key.public()) {
        LicenseIssuer { sources, key }.share_with(name, member)?;
        let done = format!("Gave the key access to the licensed releases of `{name}`");
        sources.context.ui.status(done);
    }
    Ok(())
}

fn licensed(owners: &Owners) -> impl Iterator<Item = &PackageName> {
    let is_licensed = |release: &Release| {
        unverified_claims(&release.envelope).is_ok_and(|claims| claims.licensed.is_some())
    };
    owners
        .releases
        .iter()
        .filter(move |(_, releases)| releases.iter().any(is_licensed))
        .map(|(name, _)| name)
}

fn leaving<'c>(old: &'c OwnerChain, new: &'c OwnerChain) -> impl Iterator<Item = PublicKey> {
    (old.keys_for(Role::License)).filter(|key| new.keys_for(Role::License).all(|kept| kept != *key))
}
