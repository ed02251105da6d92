use serde_json::json;
use skillpkg_formats::lock::Pin;
use skillpkg_formats::wire::Owners;
use skillpkg_formats::{Digest, Error, Namespace, Result};
use skillpkg_keys::{OwnerChain, Role};

use super::key::read_member;
use super::show_table;
use crate::context::Context;
use crate::project::Project;
use crate::source::Sources;
use crate::trust::{TrustStore, Trusted};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show the pinned owner chains
    List,
    /// Pin a name's owners before first use, or accept a chain that replaced theirs
    Add {
        /// A package name or @scope
        target: String,
        /// The chain id, or an owner's public key, as they gave it to you [default: the registry's word]
        #[arg(value_name = "CHAIN_ID|KEY")]
        proof: Option<String>,
    },
    /// Forget a pin, so that the next install pins whatever it finds
    Remove {
        /// A package name or @scope
        target: String,
    },
    /// Record that you reviewed a skill's present content, as policy may require
    Approve {
        /// A skill's name, a source, or an Adapter file
        target: String,
    },
}

impl Command {
    pub fn run(self, context: &Context) -> Result<()> {
        match self {
            Self::List => list(context),
            Self::Add { target, proof } => {
                add(context, Namespace::of_target(&target)?, proof.as_deref())
            }
            Self::Remove { target } => remove(context, &Namespace::of_target(&target)?),
            Self::Approve { target } => crate::policy::approve(context, &target),
        }
    }
}

fn list(context: &Context) -> Result<()> {
    let store: TrustStore = context.home.load()?;
    let pins: Vec<_> = store
        .registries
        .iter()
        .flat_map(|(registry, pins)| pins.iter().map(move |pin| (registry, pin)))
        .collect();
    let mut rows = Vec::new();
    for (registry, (namespace, trusted)) in &pins {
        let how = if trusted.confirmed {
            "by you"
        } else {
            "on first use"
        };
        rows.push([
            namespace.to_string(),
            registry.to_string(),
            how.to_owned(),
            trusted.chain.to_string(),
        ]);
    }
    let heading = ["NAME", "REGISTRY", "PINNED", "CHAIN ID"];
    show_table(context.ui, heading, rows, "No owner chain is pinned yet");
    let pins = pins.iter().map(|(registry, (namespace, trusted))| {
        json!({ "namespace": namespace, "registry": registry, "chain": trusted.chain, "head": trusted.head, "confirmed": trusted.confirmed })
    });
    context
        .ui
        .report(json!({ "pins": pins.collect::<Vec<_>>() }));
    Ok(())
}

fn add(context: &Context, namespace: Namespace, proof: Option<&str>) -> Result<()> {
    let project = Project::open(context, false)?;
    let sources = Sources::new(context, &project)?;
    let registry = sources.index.registries.of(&namespace);
    let served = || {
        let owners: Owners = registry.get(&format!("/v1/owners/{namespace}"))?;
        OwnerChain::verify(&namespace, owners.chain)
    };
    let pin = match proof {
        // Every extension of the first document satisfies a pin on it.
        Some(id) if id.starts_with("sha256:") => id.parse().map(|id: Digest| Pin {
            chain: id,
            head: id,
        })?,
        Some(key) => {
            let (key, chain) = (read_member(context, key, Role::Owner)?.key, served()?);
            if !chain.is_endorsed_by(key) {
                let message = format!(
                    "the key {} has signed no document of the owner chain of `{namespace}`",
                    key.fingerprint()
                );
                return Err(Error::integrity(
                    "untrusted_signature",
                    message,
                    "Ask an owner for the chain id, which `skillpkg owner list` shows, and pass that.",
                ));
            }
            chain.pin()
        }
        // The registry's word never replaces a pin.
        None => {
            let chain = served()?;
            sources.index.pins.check(registry.key(), &chain)?;
            chain.pin()
        }
    };
    context.home.update(|store: &mut TrustStore| {
        if proof.is_some() {
            for pins in store.registries.values_mut() {
                pins.retain(|pinned, known| *pinned != namespace || known.chain == pin.chain);
            }
        }
        let pins = store
            .registries
            .entry(registry.key().to_owned())
            .or_default();
        let Pin { chain, head } = pin;
        let known = pins.entry(namespace.clone()).or_insert(Trusted {
            chain,
            head,
            confirmed: false,
        });
        known.confirmed |= proof.is_some();
        Ok(())
    })?;
    let place = match proof {
        Some(_) => "every registry".to_owned(),
        None => registry.to_string(),
    };
    context.ui.status(format!(
        "Pinned `{namespace}` on {place} to the chain {}",
        pin.chain
    ));
    context
        .ui
        .report(json!({ "namespace": namespace, "registry": registry.key(), "chain": pin.chain }));
    replace_in_locks(context, &namespace, pin)
}

/// A lock that pins another chain would go on refusing this one.
fn replace_in_locks(context: &Context, namespace: &Namespace, pin: Pin) -> Result<()> {
    for global in [false, true] {
        let lock = Project::open(context, global)?.lock.unwrap_or_default();
        if (lock.namespaces.get(namespace)).is_some_and(|old| old.chain != pin.chain) {
            let project = Project::open_exclusively(context, global)?;
            let mut lock = project.lock.clone().unwrap_or_default();
            lock.namespaces.insert(namespace.clone(), pin);
            project.save(&lock)?;
            let flag = if global { " -g" } else { "" };
            context.ui.note(format!(
                "The lock now pins that chain too. Take its releases with `skillpkg update{flag}`."
            ));
        }
    }
    Ok(())
}

fn remove(context: &Context, namespace: &Namespace) -> Result<()> {
    let sources = Sources::new(context, &Project::open(context, false)?)?;
    let registry = sources.index.registries.of(namespace);
    context.home.update(|store: &mut TrustStore| {
        let removed = (store.registries.values_mut()).filter_map(|pins| pins.remove(namespace));
        match removed.count() {
            0 => Err(Error::new(
                "not_found",
                format!("`{namespace}` is not pinned"),
                "`skillpkg trust list` shows the pins.",
            )),
            _ => Ok(()),
        }
    })?;
    context.ui.status(format!(
        "Forgot the pin of `{namespace}`; a lock that pins it still holds"
    ));
    context
        .ui
        .report(json!({ "namespace": namespace, "registry": registry.key() }));
    Ok(())
}
