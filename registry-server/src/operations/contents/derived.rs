//! Values that take real work to make from an archive. Each is made once, however many ask, and kept by digest.

use std::sync::Arc;

use skillpkg_formats::{Digest, Result};
use tokio::sync::Semaphore;

use crate::base::{Cache, blocking};

/// What an open file counts as, which bounds their number.
const FILE_WEIGHT: u64 = 128 * 1024;
/// How many bytes on disk count as one in memory.
const DISK_PER_MEMORY: u64 = 40;

/// What a value that holds one file weighs against a budget of memory.
pub fn weight(memory: u64, disk: u64) -> u64 {
    FILE_WEIGHT.max(memory) + disk / DISK_PER_MEMORY
}

pub struct Derived<V> {
    cache: Cache<Digest, V>,
    /// Bounds the memory and cores that browsing can take from installs.
    workers: Arc<Semaphore>,
}

impl<V: Clone + Send + 'static> Derived<V> {
    pub fn new(budget: u64, workers: usize) -> Self {
        Self {
            cache: Cache::new(budget),
            workers: Arc::new(Semaphore::new(workers)),
        }
    }

    pub fn get(&self, key: Digest) -> Option<V> {
        self.cache.get(&key)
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
        self.cache.get_or_make(&key, make).await
    }

    /// Drops all values if their files could take more of the disk than is left.
    pub fn leave_room(&self, free_bytes: u64) {
        self.cache.clear_if_over(free_bytes / DISK_PER_MEMORY);
    }

    pub fn forget(&self, key: Digest) {
        self.cache.remove(&key);
    }
}
