//! A cache with a memory budget.

use std::hash::Hash;

use quick_cache::{OptionsBuilder, Weighter, sync};
use skillpkg_formats::Result;

/// What an entry costs beyond the bytes that its owner counts.
const ENTRY_BYTES: u64 = 256;

#[derive(Clone)]
struct Weights;

impl<K, V> Weighter<K, (V, u64)> for Weights {
    fn weight(&self, _: &K, (_, bytes): &(V, u64)) -> u64 {
        bytes + ENTRY_BYTES
    }
}

pub struct Cache<K, V>(sync::Cache<K, (V, u64), Weights>);

impl<K: Eq + Hash + Clone, V: Clone> Cache<K, V> {
    pub fn new(budget: u64) -> Self {
        // With one shard, a single value may take much of the budget.
        let options = OptionsBuilder::new()
            .shards(1)
            .weight_capacity(budget)
            .estimated_items_capacity(512)
            .build();
        let options = options.expect("the options are valid");
        let (hasher, lifecycle) = Default::default();
        let cache = sync::Cache::with_options(options, Weights, hasher, lifecycle);
        Self(cache)
    }

    pub fn get(&self, key: &K) -> Option<V> {
        Some(self.0.get(key)?.0)
    }

    pub fn insert(&self, key: K, value: V, bytes: usize) {
        self.0.insert(key, (value, bytes as u64));
    }

    /// `make` gives the value and its bytes. It runs once, however many ask at the same time.
    pub async fn get_or_make(
        &self,
        key: &K,
        make: impl Future<Output = Result<(V, u64)>>,
    ) -> Result<V> {
        Ok(self.0.get_or_insert_async(key, make).await?.0)
    }

    pub fn remove(&self, key: &K) {
        self.0.remove(key);
    }

    pub fn clear_if_over(&self, bytes: u64) {
        if self.0.weight() > bytes {
            self.0.clear();
        }
    }
}
