//! What happens to licences when a key joins or leaves an owner chain.

use std::collections::BTreeSet;

use skillpkg_formats::protocol::license::{License, LicenseState};
use skillpkg_formats::protocol::wire::Owners;
use skillpkg_formats::{LicenseId, PackageName, Reason, Result};
use skillpkg_keys::{Member, OwnerChain, PublicKey, Role};

use super::OwnerRequest;
use crate::base::{now, words};
use crate::license::is_licensed;
use crate::publish::LicenseIssuer;
use crate::source::Sources;
use crate::trust::signing_key;

/// The licences that were signed by the keys that leave a chain.
pub struct Handover<'a> {
    issuer: &'a LicenseIssuer<'a>,
    old: &'a OwnerChain,
    /// Each key that leaves, with each licensed package.
    leaving: Vec<(PublicKey, &'a PackageName)>,
    /// The licences that stay valid.
    kept: BTreeSet<LicenseId>,
    /// So do those that a key signs while the command runs, unless it was stolen.
    keeps_latecomers: bool,
}

impl<'a> Handover<'a> {
    /// Decides which licences are taken over. The user must have seen those that are active.
    pub fn plan(
        request: &OwnerRequest,
        issuer: &'a LicenseIssuer,
        owners: &'a Owners,
        old: &'a OwnerChain,
        new: &OwnerChain,
    ) -> Result<Self> {
        let (disown, revokes_all) = match request {
            OwnerRequest::Remove {
                disown,
                revoke_licenses,
                ..
            } => (&disown[..], *revoke_licenses),
            _ => (&[][..], false),
        };
        let (mut leaving, mut signed) = (Vec::new(), Vec::new());
        let leaves = |key: &PublicKey| !may_license(new, *key);
        for key in old.keys_for(Role::License).filter(leaves) {
            for name in licensed(owners) {
                leaving.push((key, name));
                signed.extend(issuer.signed_by(name, key, old)?);
            }
        }
        let revoked: BTreeSet<LicenseId> = disown.iter().flat_map(|id| id.parse()).collect();
        let is_unknown = |id: &&LicenseId| signed.iter().all(|license| license.id != **id);
        if let Some(unknown) = revoked.iter().find(is_unknown) {
            return Err(Reason::NotFound.error(
                format!("that key did not sign the licence {unknown}"),
                "`skillpkg license list NAME` shows each licence's signer.",
            ));
        }
        signed.retain(|license| !revokes_all && !revoked.contains(&license.id));
        let is_active = |license: &&License| license.standing(now()) == LicenseState::Active;
        let active = Vec::from_iter(signed.iter().filter(is_active).map(|it| &it.id));
        if !active.is_empty() && revoked.is_empty() {
            let (count, ids) = (
                words::count(active.len(), "licence"),
                words::list(&active, 20),
            );
            let question =
                format!("the key signed {count} that would stay valid under yours: {ids}");
            let hint = "Pass `-y` to keep them. After a theft, revoke some with `--disown LICENCE`, or all with `--revoke-licenses`.";
            let consent = issuer.sources.context.ui.consent(&question);
            consent.map_err(|error| error.suggest(hint))?;
        }
        Ok(Self {
            issuer,
            old,
            leaving,
            kept: signed.into_iter().map(|license| license.id).collect(),
            keeps_latecomers: disown.is_empty() && !revokes_all,
        })
    }

    pub fn take_over(&self) -> Result<()> {
        let keeps = |license: &License| self.keeps_latecomers || self.kept.contains(&license.id);
        for &(key, name) in &self.leaving {
            let taken = self.issuer.take_over(name, key, self.old, keeps)?;
            let valid = taken.iter().filter(|license| keeps(license)).count();
            for (verb, count) in [("Took over", valid), ("Revoked", taken.len() - valid)] {
                if count > 0 {
                    let licenses = words::count(count, "licence");
                    let done = format!("{verb} {licenses} of `{name}` that the key had signed");
                    self.issuer.sources.context.ui.status(done);
                }
            }
        }
        Ok(())
    }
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
    let packages = owners.releases.iter();
    packages.filter_map(|(name, releases)| releases.iter().any(is_licensed).then_some(name))
}

pub fn may_license(chain: &OwnerChain, key: PublicKey) -> bool {
    chain.keys_for(Role::License).any(|holder| holder == key)
}
