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

pub use issue::Terms;
use rayon::prelude::*;
use skillpkg_formats::protocol::license::{
    Commit, Ledger, LedgerEntry, LedgerRequest, License, LicenseState, Which,
};
use skillpkg_formats::{LicenseId, PackageName, Reason, Result};
use skillpkg_keys::{Identity, Role, SigningKey, VerifiedLicense, sign_license};

use crate::base::now;
use crate::client::Registry;
use crate::source::{Listing, Sources};

const ATTEMPTS: u32 = 40;

pub struct LicenseIssuer<'a> {
    pub sources: &'a Sources,
    pub key: &'a SigningKey,
}

/// One package's ledger, and its releases as of that counter or later.
struct LedgerState {
    ledger: Ledger,
    listing: Arc<Listing>,
    identity: Identity,
}

impl LicenseIssuer<'_> {
    /// Runs `attempt` again for as long as another change gets in first.
    pub fn retrying<T>(mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
        for round in 1..ATTEMPTS {
            match attempt() {
                Err(error) if error.reason == Reason::Conflict => {
                    let jitter = getrandom::u32().unwrap_or_default() % (10 * round.min(20));
                    std::thread::sleep(Duration::from_millis(jitter.into()));
                }
                outcome => return outcome,
            }
        }
        attempt()
    }

    pub fn ledger(&self, name: &PackageName, which: Which) -> Result<Ledger> {
        let registry = self.sources.registries.of(&name.namespace());
        let name = Some(name.clone());
        (registry.connect()?).ledger(&LedgerRequest { name, which }, self.key)
    }

    /// The package of a licence, from whichever registry has it.
    fn package_of(&self, id: &LicenseId) -> Result<PackageName> {
        let which = Which::Id(id.clone());
        let request = LedgerRequest { name: None, which };
        let ask = |registry: &Registry| registry.connect()?.ledger(&request, self.key);
        let answers = self.sources.registries.all().map(ask);
        let found = answers.reduce(Result::or);
        Ok(found.expect("there is always a registry")?.name)
    }

    pub fn listing(&self, name: &PackageName) -> Result<Arc<Listing>> {
        self.sources.releases.reload(name)?;
        self.sources.releases.require(name)
    }

    fn state(&self, name: &PackageName, which: Which) -> Result<LedgerState> {
        // The ledger is read first: a release that comes after it moves the counter.
        let ledger = self.ledger(name, which);
        let listing = self.listing(name)?;
        listing.chain.require(self.key.public(), Role::License)?;
        let identity = listing.chain.identity_of(self.key);
        Ok(LedgerState {
            ledger: ledger?,
            listing,
            identity: identity.expect("the key is a member"),
        })
    }

    /// Sends what `fill` puts in a commit, which holds only if nothing has changed since `state`.
    fn commit(&self, state: &LedgerState, fill: impl FnOnce(&mut Commit)) -> Result<()> {
        let mut commit = Commit {
            name: state.listing.name.clone(),
            counter: state.ledger.counter,
            licenses: Vec::new(),
            wraps: BTreeMap::new(),
            freed_seats: Vec::new(),
        };
        fill(&mut commit);
        (state.listing.registry.connect()?).commit_licenses(&commit, self.key)
    }

    /// Signs the licences, and gives each active one the key of every release that it covers.
    fn record(
        &self,
        state: &LedgerState,
        licenses: &[License],
        receipt: Option<String>,
    ) -> Result<()> {
        let is_active = |license: &&License| license.standing(now()) == LicenseState::Active;
        let active: Vec<&License> = licenses.iter().filter(is_active).collect();
        let wraps = state.wraps(|version| {
            let covering = active.iter().filter(|license| license.covers(version));
            covering.map(|license| &*license.recipient).collect()
        })?;
        let entry = |license| LedgerEntry {
            envelope: sign_license(license, self.key),
            seats: BTreeMap::new(),
            receipt: receipt.clone(),
        };
        self.commit(state, |commit| {
            commit.licenses = licenses.par_iter().map(entry).collect();
            commit.wraps = wraps;
        })
    }
}

impl LedgerState {
    fn verified(&self, entry: &LedgerEntry) -> Result<License> {
        let Listing { chain, name, .. } = &*self.listing;
        VerifiedLicense::verify(&entry.envelope, chain, name).map(|one| one.license().clone())
    }
}
