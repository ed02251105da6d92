//! Owner chains are pinned on first use, in the lock and in the user's trust store. Both must hold.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};
use skillpkg_formats::lock::{self, Lock, Pin};
use skillpkg_formats::{Digest, Error, Namespace, Result};
use skillpkg_keys::OwnerChain;

use crate::home::{Home, Stored};

/// Where chains from `.sig` files are pinned, so that a file cannot set a registry's pin.
pub const ARCHIVES: &str = "archives";

#[derive(Default, Serialize, Deserialize)]
pub struct TrustStore {
    pub registries: BTreeMap<String, BTreeMap<Namespace, Trusted>>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Trusted {
    pub chain: Digest,
    pub head: Digest,
    /// The user named this chain with `trust add`, rather than met it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub confirmed: bool,
}

impl Stored for TrustStore {
    const FILE: &'static str = "trust.json";
    const FORMAT: u32 = 1;
}

impl Trusted {
    pub fn pin(&self) -> Pin {
        Pin {
            chain: self.chain,
            head: self.head,
        }
    }
}

pub struct Pins<'a> {
    home: &'a Home,
    store: OnceLock<Result<TrustStore>>,
    locked: BTreeMap<Namespace, Pin>,
    expected: BTreeMap<Namespace, Pin>,
}

impl<'a> Pins<'a> {
    pub fn new(home: &'a Home, lock: Option<&Lock>) -> Self {
        let locked = lock.map(|lock| lock.namespaces.clone()).unwrap_or_default();
        Self {
            home,
            store: OnceLock::new(),
            locked,
            expected: BTreeMap::new(),
        }
    }

    /// Holds a namespace to the chain id that an install link gives, as a lock would.
    pub fn expect(&mut self, namespace: Namespace, chain: Digest) {
        self.expected.insert(namespace, Pin { chain, head: chain });
    }

    fn store(&self) -> Result<&TrustStore> {
        self.store
            .get_or_init(|| self.home.load())
            .as_ref()
            .map_err(Error::clone)
    }

    pub fn stored(&self, registry: &str, namespace: &Namespace) -> Result<Option<Trusted>> {
        let pins = self.store()?.registries.get(registry);
        Ok(pins.and_then(|pins| pins.get(namespace)).copied())
    }

    /// A namespace's pins, each with its registry.
    pub fn everywhere(&self, namespace: &Namespace) -> Result<Vec<(&str, Trusted)>> {
        let registries = self.store()?.registries.iter();
        Ok(registries
            .filter_map(|(registry, pins)| Some((&**registry, *pins.get(namespace)?)))
            .collect())
    }

    /// The chain ids that the user has confirmed for a namespace, on any registry.
    pub fn confirmed(&self, namespace: &Namespace) -> Result<Vec<Digest>> {
        let pins = self.everywhere(namespace)?.into_iter();
        Ok(pins
            .filter(|(_, pin)| pin.confirmed)
            .map(|(_, pin)| pin.chain)
            .collect())
    }

    /// A confirmed pin holds wherever the chain comes from.
    pub fn check_id(&self, namespace: &Namespace, chain: Digest) -> Result<()> {
        match &self.confirmed(namespace)?[..] {
            all @ [expected, ..] if !all.contains(&chain) => Err(Error::integrity(
                "chain_replaced",
                format!(
                    "against your trust store: `{namespace}` has another owner chain than you confirmed\n  expected: {expected}\n  found:    {chain}"
                ),
                format!(
                    "Check which registry `{namespace}` maps to, in this project's `[registries]` too. \
                     If its owners confirm the new chain id, run `skillpkg trust add {namespace} CHAIN_ID`."
                ),
            )),
            _ => Ok(()),
        }
    }

    pub fn check(&self, registry: &str, chain: &OwnerChain) -> Result<()> {
        if let Some(pin) = self.locked.get(chain.namespace()) {
            chain
                .satisfies(pin)
                .map_err(|error| error.about(format!("against `{}`", lock::FILE)))?;
        }
        if let Some(pin) = self.expected.get(chain.namespace()) {
            chain
                .satisfies(pin)
                .map_err(|error| error.about("against the install link"))?;
        }
        let namespace = chain.namespace();
        self.check_id(namespace, chain.id())?;
        // Nor can another registry roll a confirmed chain back.
        let is_confirmed = self.confirmed(namespace)?.contains(&chain.id());
        let applies = |(at, pin): &(&str, Trusted)| {
            *at == registry || (is_confirmed && pin.chain == chain.id())
        };
        let mut pins = self.everywhere(namespace)?.into_iter().filter(applies);
        pins.try_for_each(|(_, trusted)| chain.satisfies(&trusted.pin()))
            .map_err(|error| error.about("against your trust store"))
    }

    /// Pins chains that passed [`Self::check`], or moves their pins forward.
    pub fn remember<'c>(
        &self,
        chains: impl IntoIterator<Item = (&'c str, &'c OwnerChain)>,
    ) -> Result<()> {
        let mut news = Vec::new();
        for (registry, chain) in chains {
            if self
                .stored(registry, chain.namespace())?
                .is_none_or(|trusted| trusted.pin() != chain.pin())
            {
                news.push((registry, chain));
            }
        }
        if news.is_empty() {
            return Ok(());
        }
        self.home.update(|store: &mut TrustStore| {
            for (registry, chain) in news {
                let Pin { chain: id, head } = chain.pin();
                let pins = store.registries.entry(registry.to_owned()).or_default();
                let trusted = pins.entry(chain.namespace().clone()).or_insert(Trusted {
                    chain: id,
                    head,
                    confirmed: false,
                });
                // Another command may have seen further in the meantime.
                if chain.satisfies(&trusted.pin()).is_ok() {
                    trusted.head = head;
                }
            }
            Ok(())
        })
    }
}
