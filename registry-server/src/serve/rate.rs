//! A rate limit that lets a minute's allowance be spent at once, and restores it evenly.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Mutex;
use std::time::{Duration, Instant};

const MINUTE: Duration = Duration::from_secs(60);
const MOST_CLIENTS: usize = 50_000;

pub struct Rate<K> {
    /// What one request costs. `None` is no limit.
    cost: Option<Duration>,
    /// When each client's allowance will be whole again.
    restored: Mutex<HashMap<K, Instant>>,
}

impl<K: Eq + Hash> Rate<K> {
    pub fn per_minute(requests: u32) -> Self {
        Self {
            cost: MINUTE.checked_div(requests),
            restored: Mutex::default(),
        }
    }

    pub fn is_limited(&self) -> bool {
        self.cost.is_some()
    }

    /// Charges one request, or gives how long to wait.
    pub fn charge(&self, client: K) -> Option<Duration> {
        let (cost, now) = (self.cost?, Instant::now());
        let mut clients = self.restored.lock().expect("no thread panics");
        if clients.len() >= MOST_CLIENTS {
            clients.retain(|_, restored| *restored > now + MINUTE / 2);
            if clients.len() >= MOST_CLIENTS / 2 {
                clients.clear();
            }
        }
        let restored = clients.entry(client).or_insert(now);
        let next = now.max(*restored) + cost;
        let wait = next.duration_since(now + MINUTE);
        if wait.is_zero() {
            *restored = next;
        }
        (!wait.is_zero()).then_some(wait)
    }
}
