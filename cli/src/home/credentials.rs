//! The tokens that `login` stores.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Stored;

#[derive(Default, Serialize, Deserialize)]
pub struct Credentials {
    /// By the registry's URL, without a final slash.
    pub tokens: BTreeMap<String, String>,
}

impl Stored for Credentials {
    const FILE: &'static str = "credentials.json";
    const FORMAT: u32 = 1;
}
