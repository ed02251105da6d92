use std::collections::HashMap;
use std::sync::Mutex;

use skillpkg_formats::Result;

/// Remembers what each key gave, failures included.
pub struct Memo<T>(Mutex<HashMap<String, Result<T>>>);

impl<T> Default for Memo<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T: Clone> Memo<T> {
    pub fn clear(&self) {
        self.0.lock().expect("no thread panics").clear();
    }

    /// No lock is held during `make`, which may itself wait for other threads.
    pub fn get(&self, key: &str, make: impl FnOnce() -> Result<T>) -> Result<T> {
        if let Some(known) = self.0.lock().expect("no thread panics").get(key) {
            return known.clone();
        }
        let made = make();
        self.0
            .lock()
            .expect("no thread panics")
            .entry(key.to_owned())
            .or_insert(made)
            .clone()
    }
}
