//! Owner chains are pinned on first use, in the lock and in the user's trust store. Both must hold.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::{Arc, Mutex, OnceLock};

use serde::{Deserialize, Serialize};
use skillpkg_formats::project::{Link, Lock, Pin, lock};
use skillpkg_formats::{Digest, Error, Namespace, Reason, Result};
use skillpkg_keys::OwnerChain;

use crate::base::{Context, Home, Stored};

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

/// An owner chain that satisfies every pin for its registry. Only [`Pins::admit`] makes one.
#[derive(Clone)]
pub struct TrustedChain {
    registry: String,
    chain: Arc<OwnerChain>,
}

impl Deref for TrustedChain {
    type Target = Arc<OwnerChain>;

    fn deref(&self) -> &Self::Target {
        &self.chain
    }
}

pub struct Pins {
    home: Arc<Home>,
    store: OnceLock<Result<TrustStore>>,
    locked: BTreeMap<Namespace, Pin>,
    /// The chain ids that install links give.
    linked: BTreeMap<Namespace, Digest>,
    /// The chains to pin if the command succeeds, by registry.
    relied_on: Mutex<BTreeMap<(String, Namespace), Arc<OwnerChain>>>,
}

impl Pins {
    pub fn new(context: &Context, lock: Option<&Lock>, links: &[Link]) -> Self {
        Self {
            home: context.home.clone(),
            store: OnceLock::new(),
            locked: lock.map(|lock| lock.namespaces.clone()).unwrap_or_default(),
            linked: (links.iter().map(|link| (link.name.namespace(), link.chain))).collect(),
            relied_on: Mutex::default(),
        }
    }

    fn store(&self) -> Result<&TrustStore> {
        let store = self.store.get_or_init(|| self.home.load());
        store.as_ref().map_err(Error::clone)
    }

    pub fn stored(&self, registry: &str, namespace: &Namespace) -> Result<Option<Trusted>> {
        let pins = self.store()?.registries.get(registry);
        Ok(pins.and_then(|pins| pins.get(namespace)).copied())
    }

    /// A namespace's pins, each with its registry.
    pub fn everywhere(&self, namespace: &Namespace) -> Result<Vec<(&str, Trusted)>> {
        let registries = self.store()?.registries.iter();
        let pins = registries.filter_map(|(at, pins)| Some((&**at, *pins.get(namespace)?)));
        Ok(pins.collect())
    }

    /// The chain ids that the user has confirmed for a namespace, on any registry.
    pub fn confirmed(&self, namespace: &Namespace) -> Result<Vec<Digest>> {
        let pins = self.everywhere(namespace)?.into_iter();
        let confirmed = pins.filter(|(_, pin)| pin.confirmed);
        Ok(confirmed.map(|(_, pin)| pin.chain).collect())
    }

    /// A confirmed pin holds wherever the chain comes from.
    pub fn check_id(&self, namespace: &Namespace, chain: Digest) -> Result<()> {
        match &self.confirmed(namespace)?[..] {
            all @ [expected, ..] if !all.contains(&chain) => Err(Reason::ChainReplaced.error(
                format!("against your trust store: `{namespace}` has another owner chain than you confirmed\n  expected: {expected}\n  found:    {chain}"),
                format!(
                    "Check which registry `{namespace}` maps to, in this project's `[registries]` too. \
                     If its owners confirm the new chain id, run `skillpkg trust add {namespace} CHAIN_ID`."
                ),
            )),
            _ => Ok(()),
        }
    }

    /// Decides whether a chain from `registry` is trusted.
    pub fn admit(&self, registry: &str, chain: impl Into<Arc<OwnerChain>>) -> Result<TrustedChain> {
        let chain = chain.into();
        let namespace = chain.namespace();
        let holds = |pin: Pin, place: &str| {
            let outcome = chain.satisfies(&pin);
            outcome.map_err(|error| error.about(format!("against {place}")))
        };
        if let Some(pin) = self.locked.get(namespace) {
            holds(*pin, &format!("`{}`", lock::FILE))?;
        }
        if let Some(&chain) = self.linked.get(namespace) {
            holds(Pin { chain, head: chain }, "the install link")?;
        }
        self.check_id(namespace, chain.id())?;
        // A confirmed chain's pins on other registries apply too, so that none of them can roll it back.
        let is_confirmed = self.confirmed(namespace)?.contains(&chain.id());
        for (at, trusted) in self.everywhere(namespace)? {
            if at == registry || (is_confirmed && trusted.chain == chain.id()) {
                holds(trusted.pin(), "your trust store")?;
            }
        }
        let registry = registry.to_owned();
        Ok(TrustedChain { registry, chain })
    }

    /// Has [`Self::save`] pin the chain, or move its pin forward.
    pub fn rely_on(&self, TrustedChain { registry, chain }: &TrustedChain) {
        let mut chains = self.relied_on.lock().expect("no thread panics");
        chains.insert((registry.clone(), chain.namespace().clone()), chain.clone());
    }

    pub fn save(&self) -> Result<()> {
        let chains = std::mem::take(&mut *self.relied_on.lock().expect("no thread panics"));
        let mut news = Vec::new();
        for ((registry, namespace), chain) in chains {
            let stored = self.stored(&registry, &namespace)?;
            if stored.is_none_or(|trusted| trusted.pin() != chain.pin()) {
                news.push((registry, chain));
            }
        }
        if news.is_empty() {
            return Ok(());
        }
        self.home.update(|store: &mut TrustStore| {
            for (registry, chain) in news {
                let Pin { chain: id, head } = chain.pin();
                let pins = store.registries.entry(registry).or_default();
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
