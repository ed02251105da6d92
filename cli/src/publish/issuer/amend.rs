//! Changes licences that exist: their terms, their seats and their signer.

use rayon::prelude::*;
use skillpkg_formats::protocol::license::{Ledger, LedgerEntry, License, Which};
use skillpkg_formats::{LicenseId, PackageName, Reason, Result};
use skillpkg_keys::{OwnerChain, PublicKey, VerifiedLicense};

use super::{LedgerState, LicenseIssuer};
use crate::base::words;

/// Licences and wraps in one commit, when many change.
const BATCH: usize = 10_000;

impl LicenseIssuer<'_> {
    /// Signs the next revision of a licence.
    pub fn amend(
        &self,
        id: &LicenseId,
        change: impl Fn(&mut License) -> Result<()>,
    ) -> Result<License> {
        let name = self.package_of(id)?;
        let mut intended: Option<License> = None;
        Self::retrying(|| {
            let state = self.state(&name, Which::Id(id.clone()))?;
            let (_, current) = state.only(id)?;
            // An attempt whose reply was lost must not be made twice.
            if intended.as_ref() == Some(&current) {
                return Ok(current);
            }
            let mut next = next_revision(&current);
            change(&mut next)?;
            intended = Some(next.clone());
            self.record(&state, std::slice::from_ref(&next), None)?;
            Ok(next)
        })
    }

    /// Frees one seat, or with `None` all, and gives their ids.
    pub fn free_seats(&self, id: &LicenseId, seat: Option<&str>) -> Result<Vec<String>> {
        let name = self.package_of(id)?;
        Self::retrying(|| {
            let state = self.state(&name, Which::Id(id.clone()))?;
            let in_use = &state.only(id)?.0.seats;
            let freed: Vec<String> = match seat {
                None => in_use.keys().cloned().collect(),
                Some(seat) if in_use.contains_key(seat) => vec![seat.to_owned()],
                Some(seat) => {
                    let message = format!("the licence {id} has no seat `{seat}`");
                    let seats = match in_use.is_empty() {
                        true => "none".to_owned(),
                        false => words::list(in_use.keys(), 20),
                    };
                    return Err(Reason::NotFound.error(message, format!("In use: {seats}.")));
                }
            };
            let seats = freed.iter().map(|seat| (id.clone(), seat.clone()));
            self.commit(&state, |commit| commit.freed_seats = seats.collect())?;
            Ok(freed)
        })
    }

    /// The licences whose latest revision `key` signed.
    pub fn signed_by(
        &self,
        name: &PackageName,
        key: PublicKey,
        chain: &OwnerChain,
    ) -> Result<Vec<License>> {
        Ok(signed_by(&self.ledger(name, Which::All)?, key, chain).collect())
    }

    /// Signs again the licences of a key that leaves `chain`: those that it `keeps` so that their buyers
    /// stay served, and the others as revoked. Gives them all.
    pub fn take_over(
        &self,
        name: &PackageName,
        leaving: PublicKey,
        chain: &OwnerChain,
        keeps: impl Fn(&License) -> bool,
    ) -> Result<Vec<License>> {
        let take_batch = || {
            let state = self.state(name, Which::All)?;
            let most = BATCH.div_ceil(state.listing.releases.len() + 2);
            let batch = signed_by(&state.ledger, leaving, chain).take_any(most);
            let mut licenses: Vec<License> = batch.map(|old| next_revision(&old)).collect();
            for license in &mut licenses {
                license.revoked |= !keeps(license);
            }
            if licenses.is_empty() {
                return Ok(licenses);
            }
            if leaving == self.key.public() {
                let message = format!(
                    "your key signed licences for `{name}`, which would stop getting releases"
                );
                let suggestion = "Have another owner remove it, who takes them over.";
                return Err(Reason::HasLicenses.error(message, suggestion));
            }
            self.record(&state, &licenses, None).map(|()| licenses)
        };
        let mut all = Vec::new();
        while let taken = Self::retrying(take_batch)?
            && !taken.is_empty()
        {
            all.extend(taken);
        }
        Ok(all)
    }
}

fn signed_by(
    ledger: &Ledger,
    key: PublicKey,
    chain: &OwnerChain,
) -> impl ParallelIterator<Item = License> {
    ledger.licenses.par_iter().filter_map(move |entry| {
        let verified = VerifiedLicense::verify(&entry.envelope, chain, &ledger.name).ok()?;
        (verified.signer() == key).then(|| verified.license().clone())
    })
}

fn next_revision(license: &License) -> License {
    License {
        revision: license.revision + 1,
        ..license.clone()
    }
}

impl LedgerState {
    fn only(&self, id: &LicenseId) -> Result<(&LedgerEntry, License)> {
        if let Some(entry) = self.ledger.licenses.first()
            && let license = self.verified(entry)?
            && license.id == *id
        {
            return Ok((entry, license));
        }
        let suggestion = "`skillpkg license list NAME` shows them.";
        Err(Reason::NotFound.error(format!("there is no licence {id}"), suggestion))
    }
}
