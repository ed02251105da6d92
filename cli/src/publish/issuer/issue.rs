//! Issues a licence, once per order and once per command, however often either is repeated.

use skillpkg_formats::protocol::license::{LedgerEntry, License, Which};
use skillpkg_formats::{PackageName, Range, Reason, Result};
use skillpkg_keys::{LicenseCode, Recipient, new_license_id};

use super::{LedgerState, LicenseIssuer};

/// What a new licence allows.
pub struct Terms {
    /// Without one, a code is minted.
    pub recipient: Option<Recipient>,
    pub range: Option<Range>,
    pub expires: Option<i64>,
    pub seats: Option<u32>,
    pub order: Option<String>,
}

pub struct Issued {
    pub license: License,
    /// `None` for a buyer's own key, and for an earlier order that another key served.
    pub code: Option<LicenseCode>,
    /// `false` if the order already had this licence.
    pub is_new: bool,
}

impl LicenseIssuer<'_> {
    pub fn issue(&self, name: &PackageName, terms: &Terms) -> Result<Issued> {
        let (id, code) = (new_license_id(), LicenseCode::generate());
        let (recipient, code) = match &terms.recipient {
            Some(own) => (own.as_str().to_owned(), None),
            None => (code.identity().recipient().as_str().to_owned(), Some(code)),
        };
        let mut which = terms.order.clone().map_or(Which::None, Which::Order);
        Self::retrying(|| {
            let state = match self.state(name, which.clone()) {
                Err(error) if error.reason == Reason::NotFound && matches!(which, Which::Id(_)) => {
                    self.state(name, Which::None)
                }
                state => state,
            }?;
            let new = |license| Issued {
                license,
                code: code.clone(),
                is_new: true,
            };
            if let Some(entry) = state.ledger.licenses.first() {
                let earlier = state.earlier(entry, terms)?;
                if earlier.license.id == id {
                    return Ok(new(earlier.license));
                }
                return Ok(earlier);
            }
            state.require_licensed_release()?;
            let license = License {
                id: id.clone(),
                revision: 0,
                package: name.clone(),
                chain: state.listing.chain.id(),
                recipient: recipient.clone(),
                range: terms.range.clone(),
                expires: terms.expires,
                seats: terms.seats,
                order: terms.order.clone(),
                revoked: false,
            };
            let receipt = (code.as_ref().filter(|_| terms.order.is_some()))
                .map(|code| state.identity.recipient().wrap(code.reveal().as_bytes()))
                .transpose()?;
            // Without an order, the id finds an attempt whose reply was lost.
            if terms.order.is_none() {
                which = Which::Id(id.clone());
            }
            self.record(&state, std::slice::from_ref(&license), receipt)?;
            Ok(new(license))
        })
    }
}

impl LedgerState {
    fn require_licensed_release(&self) -> Result<()> {
        let listing = &self.listing;
        let mut releases = (0..listing.releases.len()).flat_map(|at| listing.verified(at));
        if releases.any(|release| release.claims().licensed.is_some()) {
            return Ok(());
        }
        let message = format!("`{}` has no licensed release", listing.name);
        Err(Reason::NotLicensed.error(message, "Publish one with `skillpkg publish --licensed`."))
    }

    /// The licence that an order, or an earlier attempt, already has.
    fn earlier(&self, entry: &LedgerEntry, terms: &Terms) -> Result<Issued> {
        let license = self.verified(entry)?;
        let is_other = |to: &Recipient| to.as_str() != license.recipient;
        if license.order != terms.order || terms.recipient.as_ref().is_some_and(is_other) {
            let id = license.id;
            return Err(Reason::OrderTaken.error(
                format!("that order already has the licence {id}, for another key"),
                "Use another `--order`, or revoke that licence.",
            ));
        }
        let code = (entry.receipt.as_ref())
            .and_then(|receipt| self.identity.unwrap(receipt).ok())
            .and_then(|text| std::str::from_utf8(&text).ok()?.parse().ok())
            .filter(|code: &LicenseCode| code.identity().holder() == license.holder());
        Ok(Issued {
            license,
            code,
            is_new: false,
        })
    }
}
