//! Cached reads that are never stale.
//!
//! Every request learns the database's revision as of some moment after it arrived, and reads only
//! from that revision's cache. Requests that wait together share one query, so a busy registry makes
//! few, and a publish or revocation holds on every replica by the next request.
//!
//! Packages, which may be large, pass to the next revision once their own row shows them unchanged.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use bytes::Bytes;
use skillpkg_formats::limits::MIB;
use skillpkg_formats::{Digest, Namespace, PackageName, Result};
use skillpkg_keys::OwnerChain;
use sqlx::Any;
use sqlx::pool::PoolConnection;
use tokio::sync::Mutex;

use super::namespaces::Ownership;
use super::{Account, Package, Principal, namespaces, packages};
use crate::base::Cache;
use crate::db::{self, Db};

/// Each with the revision at which it was last seen to be current.
type Packages = Cache<PackageName, (Arc<Package>, i64)>;

#[derive(Default)]
pub struct Views {
    /// The latest view, and when the query that confirmed it began.
    latest: Mutex<Option<(Instant, Arc<View>)>>,
}

pub struct View {
    pub revision: i64,
    /// How many writes had deleted blobs by then.
    pub sweeps: i64,
    db: Db,
    /// By the hash of their token.
    pub principals: Cache<Digest, Arc<Principal>>,
    users: Cache<String, Option<Arc<Principal>>>,
    /// Packages' finished replies, with their ETags. Access is checked before each use.
    pub documents: Cache<PackageName, (Bytes, Bytes)>,
    packages: Arc<Packages>,
    namespaces: Cache<Namespace, Arc<Ownership>>,
}

impl Views {
    pub async fn current(&self, db: &Db) -> Result<Arc<View>> {
        let arrived = Instant::now();
        let mut latest = self.latest.lock().await;
        if let Some((_, view)) = latest.as_ref().filter(|(asked, _)| *asked > arrived) {
            return Ok(view.clone());
        }
        let asked = Instant::now();
        let (revision, sweeps) = db::counters(&mut *db.read().await?).await?;
        let view = match &*latest {
            Some((_, view)) if view.revision == revision => view.clone(),
            earlier => Arc::new(View {
                revision,
                sweeps,
                db: db.clone(),
                principals: Cache::new(2 * MIB),
                users: Cache::new(MIB),
                documents: Cache::new(8 * MIB),
                packages: match earlier {
                    Some((_, view)) if view.revision < revision => view.packages.clone(),
                    _ => Arc::new(Cache::new(16 * MIB)),
                },
                namespaces: Cache::new(4 * MIB),
            }),
        };
        *latest = Some((asked, view.clone()));
        Ok(view)
    }
}

impl View {
    pub async fn read(&self) -> Result<PoolConnection<Any>> {
        self.db.read().await
    }

    /// Those of `names` that exist, whoever may read them.
    pub async fn packages(
        &self,
        names: &[PackageName],
    ) -> Result<BTreeMap<PackageName, Arc<Package>>> {
        let (recalled, mut missing) = recall(&self.packages, names);
        let (mut found, mut older) = (BTreeMap::new(), BTreeMap::new());
        for (name, (package, seen)) in recalled {
            if seen >= self.revision {
                found.insert(name, package);
            } else {
                missing.push(name.clone());
                older.insert(name, package);
            }
        }
        if !missing.is_empty() {
            let current = packages::reload(&mut *self.db.read().await?, &missing, older).await?;
            for (name, package) in current {
                self.remember(package.clone(), self.revision);
                found.insert(name, package);
            }
        }
        Ok(found)
    }

    /// `package` must be as the database had it at that revision, or newer.
    pub fn remember(&self, package: Arc<Package>, revision: i64) {
        let (name, bytes) = (package.name.clone(), package.bytes());
        self.packages.insert(name, (package, revision), bytes);
    }

    pub async fn package(&self, name: &PackageName) -> Result<Option<Arc<Package>>> {
        let mut found = self.packages(std::slice::from_ref(name)).await?;
        Ok(found.remove(name))
    }

    /// Those of `names` that are claimed or reserved.
    pub async fn namespaces(
        &self,
        names: &[Namespace],
    ) -> Result<BTreeMap<Namespace, Arc<Ownership>>> {
        let (mut found, missing) = recall(&self.namespaces, names);
        if !missing.is_empty() {
            for (name, owners) in namespaces::load(&mut *self.db.read().await?, &missing).await? {
                let (bytes, owners) = (owners.bytes(), Arc::new(owners));
                self.namespaces.insert(name.clone(), owners.clone(), bytes);
                found.insert(name, owners);
            }
        }
        Ok(found)
    }

    /// What a user may read now. `None` if they are disabled.
    pub async fn user(&self, name: &String) -> Result<Option<Arc<Principal>>> {
        if let Some(known) = self.users.get(name) {
            return Ok(known);
        }
        let account = Account::load(&mut *self.db.read().await?, name).await?;
        let bytes = account.as_ref().map_or(0, Account::bytes);
        let user = account.map(|account| Arc::new(Principal::User(account)));
        self.users.insert(name.clone(), user.clone(), bytes);
        Ok(user)
    }

    /// The namespace's verified owner chain, unless it is unclaimed or was reset.
    pub async fn chain(&self, name: &Namespace) -> Result<Option<OwnerChain>> {
        let owners = self.namespace(name).await?;
        owners.map_or(Ok(None), |owners| owners.verified(name))
    }

    pub async fn namespace(&self, name: &Namespace) -> Result<Option<Arc<Ownership>>> {
        let mut found = self.namespaces(std::slice::from_ref(name)).await?;
        Ok(found.remove(name))
    }
}

fn recall<K: Clone + Ord + std::hash::Hash, V: Clone>(
    cache: &Cache<K, V>,
    keys: &[K],
) -> (BTreeMap<K, V>, Vec<K>) {
    let (mut found, mut missing) = (BTreeMap::new(), Vec::new());
    for key in keys {
        match cache.get(key) {
            Some(value) => drop(found.insert(key.clone(), value)),
            None => missing.push(key.clone()),
        }
    }
    missing.sort();
    missing.dedup();
    (found, missing)
}
