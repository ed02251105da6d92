//! What a user keeps about licences.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use skillpkg_formats::project::Delivery;
use skillpkg_formats::protocol::license::License;
use skillpkg_formats::{PackageName, Result, TreeDigest};
use skillpkg_keys::new_license_id;

use crate::base::{Home, Stored};

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Keyring {
    /// This machine's random id, which seats are leased to.
    pub seat: String,
    pub held: Vec<Held>,
    /// The licensed skills that were opened here, which are not this user's to publish.
    pub opened: BTreeSet<TreeDigest>,
    /// The packages that this user published licensed, whatever a registry says of them later.
    pub published: BTreeMap<PackageName, Delivery>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Held {
    pub registry: String,
    /// A licence code, or the path of a private key.
    pub secret: String,
    /// As the registry last gave them.
    pub licenses: Vec<License>,
}

impl Stored for Keyring {
    const FILE: &'static str = "licenses.json";
    const FORMAT: u32 = 1;
}

impl Keyring {
    pub fn published_as(&self, name: &PackageName) -> Delivery {
        self.published.get(name).copied().unwrap_or_default()
    }

    /// Notes that `tree` was opened here, and keeps what opened it. Gives this machine's seat.
    pub fn remember(home: &Home, tree: TreeDigest, held: Option<Held>) -> Result<String> {
        let known: Self = home.load()?;
        if known.opened.contains(&tree) && held.iter().all(|held| known.held.contains(held)) {
            return Ok(known.seat);
        }
        home.update(|keyring: &mut Self| {
            if keyring.seat.is_empty() {
                keyring.seat = new_license_id().as_str().replace("lic", "seat");
            }
            if let Some(held) = held {
                let is_same =
                    |old: &Held| old.registry == held.registry && old.secret == held.secret;
                keyring.held.retain(|old| !is_same(old));
                keyring.held.push(held);
            }
            keyring.opened.insert(tree);
            Ok(keyring.seat.clone())
        })
    }
}
