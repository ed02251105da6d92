//! The publisher's side: issues and changes licences, and wraps release keys for their holders.
//!
//! Every change commits against the package's counter and is made again if that has moved, so a
//! licence and a release that race never miss each other.

mod amend;
mod issue;
mod release_keys;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use axum::http::Method;
pub use issue::{Issued, Terms};
use rayon::prelude::*;
use serde::Serialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use skillpkg_formats::license::{
    Commit, Entry, Ledger, LedgerRequest, License, LicenseId, ORDER_TYPE, Order, Ordered, Standing,
    Which,
};
use skillpkg_formats::{PackageName, Result};
use skillpkg_keys::{Identity, Role, SigningKey, VerifiedLicense, dsse, sign_license};

use super::now;
use crate::source::Sources;
use crate::source::registry::{Listing, Registry};

const ATTEMPTS: u32 = 40;

pub struct Books<'a> {
    pub sources: &'a Sources<'a>,
    pub key: &'a SigningKey,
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
        let time = now();
        let order = dsse::sign(ORDER_TYPE, &Order { time, request }, self.key);
        let route = format!("/v1/licensing/{route}");
        registry
            .signed_in()?
            .call(Method::POST, &route, &Ordered { order })
    }

    pub fn ledger(&self, name: &PackageName, which: Which) -> Result<Ledger> {
        let registry = self.sources.index.registries.of(&name.namespace());
        let name = Some(name.clone());
        self.order(registry, "ledger", LedgerRequest { name, which })
    }

    /// The package of a licence, from whichever registry has it.
    fn package_of(&self, id: &LicenseId) -> Result<PackageName> {
        let which = Which::Id(id.clone());
        let request = LedgerRequest { name: None, which };
        let ask = |registry| self.order::<Ledger>(registry, "ledger", &request);
        let answers = self.sources.index.registries.all().map(ask);
        let found = answers.reduce(Result::or);
        Ok(found.expect("there is always a registry")?.name)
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

    /// Sends what `fill` puts in a commit, which holds only if nothing has changed since `page`.
    fn commit(&self, page: &Page, fill: impl FnOnce(&mut Commit)) -> Result<()> {
        let mut commit = Commit {
            name: page.listing.name.clone(),
            counter: page.ledger.counter,
            licenses: Vec::new(),
            wraps: BTreeMap::new(),
            freed_seats: Vec::new(),
        };
        fill(&mut commit);
        let registry = self.sources.index.registry_of(&page.listing);
        self.order(registry, "commit", commit).map(|IgnoredAny| ())
    }

    /// Signs the licences, and gives each active one the key of every release that it covers.
    fn record(&self, page: &Page, licenses: &[License], receipt: Option<String>) -> Result<()> {
        let is_active = |license: &&License| license.standing(now()) == Standing::Active;
        let active: Vec<&License> = licenses.iter().filter(is_active).collect();
        let wraps = page.wraps(|version| {
            let covering = active.iter().filter(|license| license.covers(version));
            covering.map(|license| &*license.recipient).collect()
        })?;
        let entry = |license| Entry {
            envelope: sign_license(license, self.key),
            seats: BTreeMap::new(),
            receipt: receipt.clone(),
        };
        self.commit(page, |commit| {
            commit.licenses = licenses.par_iter().map(entry).collect();
            commit.wraps = wraps;
        })
    }
}

impl Page {
    fn verified(&self, entry: &Entry) -> Result<License> {
        let Listing { chain, name, .. } = &*self.listing;
        VerifiedLicense::verify(&entry.envelope, chain, name).map(|one| one.license().clone())
    }
}
