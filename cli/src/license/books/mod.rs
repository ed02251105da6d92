//! The publisher's side: issues and changes licences, and wraps release keys for their holders.
//!
//! Every change commits against the package's counter and is made again if that has moved, so a
//! licence and a release that race never miss each other.

mod release_keys;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use axum::http::Method;
use rayon::prelude::*;
use serde::Serialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use skillpkg_formats::license::{
    Commit, Entry, Ledger, LedgerRequest, License, LicenseId, ORDER_TYPE, Order, Ordered, Standing,
    Which, Wraps,
};
use skillpkg_formats::{Error, PackageName, Range, Result, Version};
use skillpkg_keys::{
    Identity, LicenseCode, OwnerChain, PublicKey, Recipient, Role, SigningKey, VerifiedLicense,
    dsse, new_license_id, sign_license,
};

use self::release_keys::wrap_for;
use super::now;
use crate::source::Sources;
use crate::source::registry::{Listing, Registry};
use crate::ui::words;

const ATTEMPTS: u32 = 40;
/// Licences and wraps in one commit, when many change.
const BATCH: usize = 10_000;

pub struct Books<'a> {
    pub sources: &'a Sources<'a>,
    pub key: &'a SigningKey,
}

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

/// One package's ledger, and its releases as of that counter or later.
struct Page {
    ledger: Ledger,
    listing: Arc<Listing>,
    identity: Identity,
}

impl Books<'_> {
    /// Runs `attempt` again for as long as another change gets in first.
    pub fn retrying<T>(mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
        for round in 1..ATTEMPTS {
            match attempt() {
                Err(error) if error.reason == "conflict" => {
                    let jitter = getrandom::u32().unwrap_or_default() % (10 * round.min(20));
                    std::thread::sleep(Duration::from_millis(jitter.into()));
                }
                outcome => return outcome,
            }
        }
        attempt()
    }

    fn order<T: DeserializeOwned>(
        &self,
        registry: &Registry,
        route: &str,
        request: impl Serialize,
    ) -> Result<T> {
        let order = dsse::sign(
            ORDER_TYPE,
            &Order {
                time: now(),
                request,
            },
            self.key,
        );
        registry.call(
            Method::POST,
            &format!("/v1/licensing/{route}"),
            &Ordered { order },
        )
    }

    pub fn ledger(&self, name: &PackageName, which: Which) -> Result<Ledger> {
        self.order(
            self.sources.index.registries.of(&name.namespace()),
            "ledger",
            LedgerRequest {
                name: Some(name.clone()),
                which,
            },
        )
    }

    /// The package of a licence, from whichever registry has it.
    pub fn package_of(&self, id: &LicenseId) -> Result<PackageName> {
        let ask = |registry| {
            self.order::<Ledger>(
                registry,
                "ledger",
                LedgerRequest {
                    name: None,
                    which: Which::Id(id.clone()),
                },
            )
        };
        let answers = self.sources.index.registries.all().map(ask);
        Ok(answers
            .reduce(Result::or)
            .expect("there is always a registry")?
            .name)
    }

    pub fn listing(&self, name: &PackageName) -> Result<Arc<Listing>> {
        self.sources.index.reload(name)?;
        self.sources
            .index
            .listing(name)?
            .ok_or_else(|| self.sources.index.not_found(name, None))
    }

    fn page(&self, name: &PackageName, which: Which) -> Result<Page> {
        // The ledger is read first: a release that comes after it moves the counter.
        let ledger = self.ledger(name, which);
        let listing = self.listing(name)?;
        listing.chain.require(self.key.public(), Role::License)?;
        let identity = self
            .key
            .identity_in(&listing.chain)
            .expect("the key is a member");
        Ok(Page {
            ledger: ledger?,
            listing,
            identity,
        })
    }

    fn commit(
        &self,
        page: &Page,
        licenses: Vec<Entry>,
        wraps: BTreeMap<Version, Wraps>,
        freed_seats: Vec<(LicenseId, String)>,
    ) -> Result<()> {
        let commit = Commit {
            name: page.listing.name.clone(),
            counter: page.ledger.counter,
            licenses,
            wraps,
            freed_seats,
        };
        self.order::<IgnoredAny>(
            self.sources.index.registry_of(&page.listing),
            "commit",
            commit,
        )
        .map(drop)
    }

    /// Signs the licences, and gives each active one the key of every release that it covers.
    fn record(&self, page: &Page, licenses: &[License], receipt: Option<String>) -> Result<()> {
        let active: Vec<&License> = licenses
            .iter()
            .filter(|license| license.standing(now()) == Standing::Active)
            .collect();
        let keys =
            page.release_keys(|version| active.iter().any(|license| license.covers(version)))?;
        let wrap = |(version, key): (Version, Identity)| {
            let covering = active.par_iter().filter(|license| license.covers(&version));
            Ok((
                version.clone(),
                wrap_for(&key, covering.map(|license| license.recipient.as_str()))?,
            ))
        };
        let entry = |license| Entry {
            envelope: sign_license(license, self.key),
            seats: BTreeMap::new(),
            receipt: receipt.clone(),
        };
        self.commit(
            page,
            licenses.par_iter().map(entry).collect(),
            keys.into_par_iter().map(wrap).collect::<Result<_>>()?,
            Vec::new(),
        )
    }

    pub fn issue(&self, name: &PackageName, terms: &Terms) -> Result<Issued> {
        let (id, code) = (new_license_id(), LicenseCode::generate());
        // Without an order, the id finds an attempt whose reply was lost.
        let mut which = terms.order.clone().map_or(Which::None, Which::Order);
        Self::retrying(|| {
            let page = match self.page(name, which.clone()) {
                Err(error) if error.reason == "not_found" && matches!(which, Which::Id(_)) => {
                    self.page(name, Which::None)
                }
                page => page,
            }?;
            if let Some(entry) = page.ledger.licenses.first() {
                return page.earlier(entry, &id, terms).map(|mut issued| {
                    issued.code = issued.code.or_else(|| {
                        code.reveal()
                            .parse()
                            .ok()
                            .filter(|_| issued.is_new && terms.recipient.is_none())
                    });
                    issued
                });
            }
            if !(0..page.listing.releases.len()).any(|position| {
                page.listing
                    .verified(position)
                    .is_ok_and(|release| release.claims().licensed.is_some())
            }) {
                return Err(Error::new(
                    "not_licensed",
                    format!("`{name}` has no licensed release"),
                    "Publish one with `skillpkg publish --licensed`.",
                ));
            }
            let license = License {
                id: id.clone(),
                revision: 0,
                package: name.clone(),
                chain: page.listing.chain.id(),
                recipient: terms.recipient.as_ref().map_or_else(
                    || code.identity().recipient().as_str().to_owned(),
                    |to| to.as_str().to_owned(),
                ),
                range: terms.range.clone(),
                expires: terms.expires,
                seats: terms.seats,
                order: terms.order.clone(),
                revoked: false,
            };
            let is_minted = terms.recipient.is_none();
            let receipt = (is_minted && terms.order.is_some())
                .then(|| page.identity.recipient().wrap(code.reveal().as_bytes()))
                .transpose()?;
            if terms.order.is_none() {
                which = Which::Id(id.clone());
            }
            self.record(&page, std::slice::from_ref(&license), receipt)?;
            Ok(Issued {
                license,
                code: code.reveal().parse().ok().filter(|_| is_minted),
                is_new: true,
            })
        })
    }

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
            if intended.as_ref() == Some(&current) {
                return Ok(current);
            }
            let mut next = current.clone();
            change(&mut next)?;
            next.revision += 1;
            intended = Some(next.clone());
            self.record(&page, std::slice::from_ref(&next), None)
                .map(|()| next)
        })
    }

    /// Frees one seat, or with `None` all, and gives their ids.
    pub fn free_seats(&self, id: &LicenseId, seat: Option<&str>) -> Result<Vec<String>> {
        let name = self.package_of(id)?;
        Self::retrying(|| {
            let page = self.page(&name, Which::Id(id.clone()))?;
            let in_use = &page.only(id)?.0.seats;
            let freed: Vec<String> = in_use
                .keys()
                .filter(|used| seat.is_none_or(|seat| seat == *used))
                .cloned()
                .collect();
            if let (Some(seat), true) = (seat, freed.is_empty()) {
                let suggestion = format!(
                    "In use: {}.",
                    if in_use.is_empty() {
                        "none".to_owned()
                    } else {
                        words::list(in_use.keys(), 20)
                    }
                );
                return Err(Error::new(
                    "not_found",
                    format!("the licence {id} has no seat `{seat}`"),
                    suggestion,
                ));
            }
            self.commit(
                &page,
                Vec::new(),
                BTreeMap::new(),
                freed
                    .iter()
                    .map(|seat| (id.clone(), seat.clone()))
                    .collect(),
            )
            .map(|()| freed)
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
        loop {
            let taken = Self::retrying(|| {
                let page = self.page(name, Which::All)?;
                let verified =
                    page.ledger.licenses.par_iter().filter_map(|entry| {
                        VerifiedLicense::verify(&entry.envelope, chain, name).ok()
                    });
                let next = |old: VerifiedLicense| License {
                    revision: old.license().revision + 1,
                    ..old.license().clone()
                };
                let licenses: Vec<License> = verified
                    .filter(|license| license.signer() == leaving)
                    .take_any(BATCH.div_ceil(page.listing.releases.len() + 2))
                    .map(next)
                    .collect();
                if !licenses.is_empty() && leaving == self.key.public() {
                    return Err(Error::new(
                        "has_licenses",
                        format!(
                            "your key signed licences for `{name}`, which would stop getting releases"
                        ),
                        "Have another owner remove it, who takes them over.",
                    ));
                }
                if licenses.is_empty() {
                    Ok(0)
                } else {
                    self.record(&page, &licenses, None).map(|()| licenses.len())
                }
            })?;
            count += taken;
            if taken == 0 {
                return Ok(count);
            }
        }
    }
}

impl Page {
    fn verified(&self, entry: &Entry) -> Result<License> {
        Ok(
            VerifiedLicense::verify(&entry.envelope, &self.listing.chain, &self.listing.name)?
                .license()
                .clone(),
        )
    }

    fn only(&self, id: &LicenseId) -> Result<(&Entry, License)> {
        let found = self
            .ledger
            .licenses
            .first()
            .map(|entry| Ok::<_, Error>((entry, self.verified(entry)?)))
            .transpose()?;
        found
            .filter(|(_, license)| license.id == *id)
            .ok_or_else(|| {
                Error::new(
                    "not_found",
                    format!("there is no licence {id}"),
                    "`skillpkg license list NAME` shows them.",
                )
            })
    }

    /// The licence that an order, or this very command, already has.
    fn earlier(&self, entry: &Entry, own_id: &LicenseId, terms: &Terms) -> Result<Issued> {
        let license = self.verified(entry)?;
        if license.order != terms.order
            || terms
                .recipient
                .as_ref()
                .is_some_and(|to| to.as_str() != license.recipient)
        {
            return Err(Error::new(
                "order_taken",
                format!(
                    "that order already has the licence {}, for another key",
                    license.id
                ),
                "Use another `--order`, or revoke that licence.",
            ));
        }
        let receipt = entry
            .receipt
            .as_ref()
            .and_then(|receipt| self.identity.unwrap(receipt).ok());
        let code = receipt
            .and_then(|text| std::str::from_utf8(&text).ok()?.parse().ok())
            .filter(|code: &LicenseCode| code.identity().holder() == license.holder());
        Ok(Issued {
            is_new: license.id == *own_id,
            license,
            code,
        })
    }
}
