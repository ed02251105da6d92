//! The tokens that `login` stores.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::Stored;

#[derive(Default, Serialize, Deserialize)]
pub struct Credentials {
    /// By the registry's URL, without a final slash.
    pub tokens: BTreeMap<String, String>,
    /// The registries whose token came from a browser login, so that nobody else has it.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub exclusive: BTreeSet<String>,
}

impl Stored for Credentials {
    const FILE: &'static str = "credentials.json";
    const FORMAT: u32 = 1;
}
