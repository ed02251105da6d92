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
use tokio::sync::Mutex;

use crate::auth::Caller;
use crate::db::namespaces::{self, Ownership};
use crate::db::{self, Db, packages};
use crate::memo::Memo;
use crate::package::Package;

/// Each with the revision at which it was last seen to be current.
type Packages = Memo<PackageName, (Arc<Package>, i64)>;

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
    pub callers: Memo<Digest, Arc<Caller>>,
    users: Memo<String, Option<Arc<Caller>>>,
    /// Finished replies with their ETags, by path. Access is checked before each use.
    pub documents: Memo<String, (Bytes, Bytes)>,
    packages: Arc<Packages>,
    namespaces: Memo<Namespace, Arc<Ownership>>,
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
                callers: Memo::new(2 * MIB as usize),
                users: Memo::new(MIB as usize),
                documents: Memo::new(8 * MIB as usize),
                packages: match earlier {
                    Some((_, view)) if view.revision < revision => view.packages.clone(),
                    _ => Arc::new(Memo::new(16 * MIB as usize)),
                },
                namespaces: Memo::new(4 * MIB as usize),
            }),
        };
        *latest = Some((asked, view.clone()));
        Ok(view)
    }
}

impl View {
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
        Ok(self
            .packages(std::slice::from_ref(name))
            .await?
            .remove(name))
    }

    /// Those of `names` that are claimed or reserved.
    pub async fn namespaces(
        &self,
        names: &[Namespace],
    ) -> Result<BTreeMap<Namespace, Arc<Ownership>>> {
        let (mut found, missing) = recall(&self.namespaces, names);
        if !missing.is_empty() {
            for (name, owners) in namespaces::load(&mut *self.db.read().await?, &missing).await? {
                let owners = Arc::new(owners);
                self.namespaces
                    .insert(name.clone(), owners.clone(), owners.bytes());
                found.insert(name, owners);
            }
        }
        Ok(found)
    }

    /// What a user may read now. `None` if they are disabled.
    pub async fn user(&self, name: &String) -> Result<Option<Arc<Caller>>> {
        if let Some(known) = self.users.get(name) {
            return Ok(known);
        }
        let user = Caller::of_user(&mut *self.db.read().await?, name)
            .await?
            .map(Arc::new);
        let bytes = user.as_ref().map_or(0, |user| 256 + 64 * user.roles.len());
        self.users.insert(name.clone(), user.clone(), bytes);
        Ok(user)
    }

    pub async fn namespace(&self, name: &Namespace) -> Result<Option<Arc<Ownership>>> {
        Ok(self
            .namespaces(std::slice::from_ref(name))
            .await?
            .remove(name))
    }
}

fn recall<K: Clone + Ord + std::hash::Hash, V: Clone>(
    memo: &Memo<K, V>,
    keys: &[K],
) -> (BTreeMap<K, V>, Vec<K>) {
    let (mut found, mut missing) = (BTreeMap::new(), Vec::new());
    for key in keys {
        match memo.get(key) {
            Some(value) => drop(found.insert(key.clone(), value)),
            None => missing.push(key.clone()),
        }
    }
    missing.sort();
    missing.dedup();
    (found, missing)
}
