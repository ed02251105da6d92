//! Changes licences that exist: their terms, their seats and their signer.

use rayon::prelude::*;
use skillpkg_formats::license::{Entry, License, LicenseId, Which};
use skillpkg_formats::{Error, PackageName, Result};
use skillpkg_keys::{OwnerChain, PublicKey, VerifiedLicense};

use super::{Books, Page};
use crate::ui::words;

/// Licences and wraps in one commit, when many change.
const BATCH: usize = 10_000;

impl Books<'_> {
    /// Signs the next revision of a licence.
    pub fn amend(
        &self,
        id: &LicenseId,
        change: impl Fn(&mut License) -> Result<()>,
    ) -> Result<License> {
        let name = self.package_of(id)?;
        let mut intended: Option<License> = None;
        Self::retrying(|| {
            let page = self.page(&name, Which::Id(id.clone()))?;
            let (_, current) = page.only(id)?;
            // An attempt whose reply was lost must not be made twice.
            if intended.as_ref() == Some(&current) {
                return Ok(current);
            }
            let mut next = next_revision(&current);
            change(&mut next)?;
            intended = Some(next.clone());
            self.record(&page, std::slice::from_ref(&next), None)?;
            Ok(next)
        })
    }

    /// Frees one seat, or with `None` all, and gives their ids.
    pub fn free_seats(&self, id: &LicenseId, seat: Option<&str>) -> Result<Vec<String>> {
        let name = self.package_of(id)?;
        Self::retrying(|| {
            let page = self.page(&name, Which::Id(id.clone()))?;
            let in_use = &page.only(id)?.0.seats;
            let freed: Vec<String> = match seat {
                None => in_use.keys().cloned().collect(),
                Some(seat) if in_use.contains_key(seat) => vec![seat.to_owned()],
                Some(seat) => {
                    let message = format!("the licence {id} has no seat `{seat}`");
                    let suggestion = match in_use.is_empty() {
                        true => "In use: none.".to_owned(),
                        false => format!("In use: {}.", words::list(in_use.keys(), 20)),
                    };
                    return Err(Error::new("not_found", message, suggestion));
                }
            };
            let seats = freed.iter().map(|seat| (id.clone(), seat.clone()));
            self.commit(&page, |commit| commit.freed_seats = seats.collect())?;
            Ok(freed)
        })
    }

    /// Signs again the licences of a key that leaves `chain`, so that their buyers stay served.
    pub fn take_over(
        &self,
        name: &PackageName,
        leaving: PublicKey,
        chain: &OwnerChain,
    ) -> Result<usize> {
        let mut count = 0;
        while let taken @ 1.. = Self::retrying(|| self.take_over_batch(name, leaving, chain))? {
            count += taken;
        }
        Ok(count)
    }

    fn take_over_batch(
        &self,
        name: &PackageName,
        leaving: PublicKey,
        chain: &OwnerChain,
    ) -> Result<usize> {
        let page = self.page(name, Which::All)?;
        let licenses: Vec<License> = (page.ledger.licenses.par_iter())
            .filter_map(|entry| VerifiedLicense::verify(&entry.envelope, chain, name).ok())
            .filter(|old| old.signer() == leaving)
            .take_any(BATCH.div_ceil(page.listing.releases.len() + 2))
            .map(|old| next_revision(old.license()))
            .collect();
        if licenses.is_empty() {
            return Ok(0);
        }
        if leaving == self.key.public() {
            return Err(Error::new(
                "has_licenses",
                format!("your key signed licences for `{name}`, which would stop getting releases"),
                "Have another owner remove it, who takes them over.",
            ));
        }
        self.record(&page, &licenses, None).map(|()| licenses.len())
    }
}

fn next_revision(license: &License) -> License {
    License {
        revision: license.revision + 1,
        ..license.clone()
    }
}

impl Page {
    fn only(&self, id: &LicenseId) -> Result<(&Entry, License)> {
        if let Some(entry) = self.ledger.licenses.first()
            && let license = self.verified(entry)?
            && license.id == *id
        {
            return Ok((entry, license));
        }
        Err(Error::new(
            "not_found",
            format!("there is no licence {id}"),
            "`skillpkg license list NAME` shows them.",
        ))
    }
}
