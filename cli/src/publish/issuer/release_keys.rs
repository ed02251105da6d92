//! Opens the keys of releases, and wraps them for owners and licence holders.

use std::collections::BTreeMap;

use rayon::prelude::*;
use skillpkg_formats::protocol::ReleaseClaims;
use skillpkg_formats::protocol::license::{ReleaseWraps, Which, Wraps};
use skillpkg_formats::{PackageName, Reason, Result, Version};
use skillpkg_keys::{Identity, Member, OwnerChain, Recipient, VerifiedLicense};

use super::{LedgerState, LicenseIssuer};
use crate::base::{now, words};

impl LicenseIssuer<'_> {
    /// Wraps a new release's key to the owners and to each verified, active licence that covers it.
    pub fn wraps_for_release(
        &self,
        ReleaseClaims { name, version, .. }: &ReleaseClaims,
        key: &Identity,
        chain: &OwnerChain,
        is_new_chain: bool,
    ) -> Result<ReleaseWraps> {
        let (mut counter, mut entries) = (0, Vec::new());
        if !is_new_chain {
            let ledger = self.ledger(name, Which::Active)?;
            (counter, entries) = (ledger.counter, ledger.licenses);
        }
        let verified: Vec<VerifiedLicense> = entries
            .par_iter()
            .filter_map(|entry| VerifiedLicense::verify(&entry.envelope, chain, name).ok())
            .collect();
        if verified.len() < entries.len() {
            let count = words::count(entries.len() - verified.len(), "licence");
            self.sources.context.ui.warn(format!("the registry lists {count} for `{name}` that no current owner signed; those get no key"));
        }
        let served = (verified.iter().map(VerifiedLicense::license))
            .filter(|license| license.check(version, now()).is_ok())
            .map(|license| &*license.recipient);
        let members = chain.members().iter().map(|member| &*member.recipient);
        let wraps = wrap_for(key, members.chain(served).collect())?;
        Ok(ReleaseWraps { counter, wraps })
    }

    /// Gives a new member of the owner chain the keys of the earlier releases.
    pub fn share_with(&self, name: &PackageName, member: &Member) -> Result<()> {
        Self::retrying(|| {
            let state = self.state(name, Which::None)?;
            let wraps = state.wraps(|_| vec![&member.recipient])?;
            self.commit(&state, |commit| commit.wraps = wraps)
        })
    }
}

impl LedgerState {
    /// Wraps each licensed release's key to the recipients that `holders` gives for its version.
    pub(super) fn wraps<'r>(
        &self,
        holders: impl Fn(&Version) -> Vec<&'r str> + Sync,
    ) -> Result<BTreeMap<Version, Wraps>> {
        let wrap = |position: usize| {
            let version = &self.listing.releases[position].version;
            let holders = holders(version);
            if holders.is_empty() {
                return None;
            }
            let key = self.release_key(position).transpose()?;
            Some(key.and_then(|key| Ok((version.clone(), wrap_for(&key, holders)?))))
        };
        let positions = 0..self.listing.releases.len();
        positions.into_par_iter().filter_map(wrap).collect()
    }

    /// From this owner's own wrap. `None` for a release that needs no key.
    fn release_key(&self, position: usize) -> Result<Option<Identity>> {
        let release = &self.listing.releases[position];
        let (name, version) = (&self.listing.name, &release.version);
        let wrap = self.ledger.wraps.get(version);
        let verified = self.listing.verified(position);
        // A yanked release may have been purged or disowned.
        if release.yanked && (wrap.is_none() || verified.is_err()) {
            return Ok(None);
        }
        let Some(licensed) = &verified?.claims().licensed else {
            return Ok(None);
        };
        // It may have been published since the ledger was read.
        let wrap = wrap.ok_or_else(|| {
            Reason::Conflict.error(
                format!("your key cannot open `{name}` {version}"),
                "Ask an owner who can to run `skillpkg owner add` for your key again.",
            )
        })?;
        self.identity.unwrap_key(wrap, licensed.key).map(Some)
    }
}

fn wrap_for(key: &Identity, recipients: Vec<&str>) -> Result<Wraps> {
    let wrap = |text: &str| {
        let recipient: Recipient = text.parse()?;
        Ok((recipient.holder(), key.wrap_for(&recipient)?))
    };
    recipients.into_par_iter().map(wrap).collect()
}
