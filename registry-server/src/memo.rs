//! A cache with a memory budget.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Mutex;

/// What an entry costs beyond the bytes that its owner counts.
const ENTRY_BYTES: usize = 256;

/// Keeps two generations of half the budget each. What was not used during one is dropped.
pub struct Memo<K, V> {
    budget: usize,
    generations: Mutex<Generations<K, V>>,
}

struct Generations<K, V> {
    young: HashMap<K, (V, usize)>,
    young_bytes: usize,
    old: HashMap<K, (V, usize)>,
}

impl<K: Eq + Hash, V: Clone> Memo<K, V> {
    pub fn new(budget: usize) -> Self {
        let generations = Generations {
            young: HashMap::new(),
            young_bytes: 0,
            old: HashMap::new(),
        };
        Self {
            budget,
            generations: Mutex::new(generations),
        }
    }

    pub fn get(&self, key: &K) -> Option<V> {
        let (key, (value, bytes)) = {
            let mut generations = self.generations.lock().expect("no thread panics");
            if let Some((value, _)) = generations.young.get(key) {
                return Some(value.clone());
            }
            generations.old.remove_entry(key)?
        };
        self.insert(key, value.clone(), bytes);
        Some(value)
    }

    pub fn insert(&self, key: K, value: V, bytes: usize) {
        let (cost, room) = (bytes + ENTRY_BYTES, self.budget / 2);
        if cost > room {
            return;
        }
        let mut generations = self.generations.lock().expect("no thread panics");
        if generations.young_bytes + cost > room {
            generations.old = std::mem::take(&mut generations.young);
            generations.young_bytes = 0;
        }
        generations.young_bytes += cost;
        generations.old.remove(&key);
        if let Some((_, replaced)) = generations.young.insert(key, (value, bytes)) {
            generations.young_bytes -= replaced + ENTRY_BYTES;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_what_is_used_and_stays_within_its_budget() {
        let memo = Memo::new(10 * 1024);
        for key in 0..100 {
            memo.insert(key, key, 1024 - ENTRY_BYTES);
            assert_eq!(memo.get(&0), Some(0));
        }
        let generations = memo.generations.lock().unwrap();
        assert!(generations.young.len() + generations.old.len() <= 10);
    }
}
