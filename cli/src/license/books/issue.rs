//! Issues a licence, once per order and once per command, however often either is repeated.

use skillpkg_formats::license::{Entry, License, Which};
use skillpkg_formats::{Error, PackageName, Range, Result};
use skillpkg_keys::{LicenseCode, Recipient, new_license_id};

use super::{Books, Page};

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

impl Books<'_> {
    pub fn issue(&self, name: &PackageName, terms: &Terms) -> Result<Issued> {
        let (id, code) = (new_license_id(), LicenseCode::generate());
        let (recipient, code) = match &terms.recipient {
            Some(own) => (own.as_str().to_owned(), None),
            None => (code.identity().recipient().as_str().to_owned(), Some(code)),
        };
        let mut which = terms.order.clone().map_or(Which::None, Which::Order);
        Self::retrying(|| {
            let page = match self.page(name, which.clone()) {
                Err(error) if error.reason == "not_found" && matches!(which, Which::Id(_)) => {
                    self.page(name, Which::None)
                }
                page => page,
            }?;
            let new = |license| Issued {
                license,
                code: code.clone(),
                is_new: true,
            };
            if let Some(entry) = page.ledger.licenses.first() {
                let earlier = page.earlier(entry, terms)?;
                let is_own = earlier.license.id == id;
                return Ok(if is_own {
                    new(earlier.license)
                } else {
                    earlier
                });
            }
            page.require_licensed_release()?;
            let license = License {
                id: id.clone(),
                revision: 0,
                package: name.clone(),
                chain: page.listing.chain.id(),
                recipient: recipient.clone(),
                range: terms.range.clone(),
                expires: terms.expires,
                seats: terms.seats,
                order: terms.order.clone(),
                revoked: false,
            };
            let receipt = (code.as_ref().filter(|_| terms.order.is_some()))
                .map(|code| page.identity.recipient().wrap(code.reveal().as_bytes()))
                .transpose()?;
            // Without an order, the id finds an attempt whose reply was lost.
            if terms.order.is_none() {
                which = Which::Id(id.clone());
            }
            self.record(&page, std::slice::from_ref(&license), receipt)?;
            Ok(new(license))
        })
    }
}

impl Page {
    fn require_licensed_release(&self) -> Result<()> {
        let listing = &self.listing;
        let mut releases = (0..listing.releases.len()).flat_map(|at| listing.verified(at));
        if releases.any(|release| release.claims().licensed.is_some()) {
            return Ok(());
        }
        Err(Error::new(
            "not_licensed",
            format!("`{}` has no licensed release", listing.name),
            "Publish one with `skillpkg publish --licensed`.",
        ))
    }

    /// The licence that an order, or an earlier attempt, already has.
    fn earlier(&self, entry: &Entry, terms: &Terms) -> Result<Issued> {
        let license = self.verified(entry)?;
        let is_other = |to: &Recipient| to.as_str() != license.recipient;
        if license.order != terms.order || terms.recipient.as_ref().is_some_and(is_other) {
            let id = license.id;
            return Err(Error::new(
                "order_taken",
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
