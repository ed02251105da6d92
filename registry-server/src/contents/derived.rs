//! Values that take real work to make from an archive. Each is made once, however many ask, and kept by digest.

use std::sync::Arc;

use quick_cache::sync::{Cache, DefaultLifecycle};
use quick_cache::{DefaultHashBuilder, OptionsBuilder, Weighter};
use skillpkg_formats::{Digest, Result};
use tokio::sync::Semaphore;

use crate::blocking;

/// What an open file counts as, which bounds their number.
const FILE_WEIGHT: u64 = 128 * 1024;
/// How many bytes on disk count as one in memory.
const DISK_PER_MEMORY: u64 = 40;

/// What a value that holds one file weighs against a budget of memory.
pub fn weight(memory: u64, disk: u64) -> u64 {
    FILE_WEIGHT.max(memory) + disk / DISK_PER_MEMORY
}

#[derive(Clone)]
struct Weights;

impl<V> Weighter<Digest, (V, u64)> for Weights {
    fn weight(&self, _: &Digest, (_, weight): &(V, u64)) -> u64 {
        *weight
    }
}

pub struct Derived<V> {
    cache: Cache<Digest, (V, u64), Weights>,
    /// Bounds the memory and cores that browsing can take from installs.
    workers: Arc<Semaphore>,
}

impl<V: Clone + Send + 'static> Derived<V> {
    pub fn new(budget: u64, workers: usize) -> Self {
        // One shard, so that one value may take much of the budget.
        let options = OptionsBuilder::new()
            .shards(1)
            .weight_capacity(budget)
            .estimated_items_capacity(512)
            .build();
        let options = options.expect("the options are valid");
        Self {
            cache: Cache::with_options(
                options,
                Weights,
                DefaultHashBuilder::default(),
                DefaultLifecycle::default(),
            ),
            workers: Arc::new(Semaphore::new(workers)),
        }
    }

    pub fn get(&self, key: Digest) -> Option<V> {
        Some(self.cache.get(&key)?.0)
    }

    /// `prepare` gives the blocking work that makes the value and its weight.
    pub async fn get_or_make<W>(
        &self,
        key: Digest,
        prepare: impl Future<Output = Result<W>>,
    ) -> Result<V>
    where
        W: FnOnce() -> Result<(V, u64)> + Send + 'static,
    {
        let make = async {
            let worker = self.workers.clone().acquire_owned().await;
            let work = prepare.await?;
            blocking(move || (work(), worker).0).await
        };
        Ok(self.cache.get_or_insert_async(&key, make).await?.0)
    }

    /// Drops all values if their files could take more of the disk than is left.
    pub fn leave_room(&self, free_bytes: u64) {
        if self.cache.weight() * DISK_PER_MEMORY > free_bytes {
            self.cache.clear();
        }
    }

    pub fn forget(&self, key: Digest) {
        self.cache.remove(&key);
    }
}
