//! `trust`.

use serde::Serialize;
use skillpkg_formats::project::Pin;
use skillpkg_formats::{Digest, Namespace, Reason, Result};
use skillpkg_keys::{OwnerChain, Role};

use crate::base::Context;
use crate::client::Registries;
use crate::ops::authoring::AdapterFile;
use crate::ops::publishing::read_member;
use crate::project::Project;
use crate::source::{Sources, fetch_one, find_one};
use crate::trust::{Approvals, ReviewedContent, TrustStore, Trusted};

#[derive(Serialize)]
pub struct ListedPin {
    pub namespace: Namespace,
    pub registry: String,
    pub chain: Digest,
    pub head: Digest,
    pub confirmed: bool,
}

pub fn pins(context: &Context) -> Result<Vec<ListedPin>> {
    let registries = context.home.load::<TrustStore>()?.registries.into_iter();
    let pins = registries.flat_map(|(registry, pins)| {
        pins.into_iter().map(move |(namespace, pin)| ListedPin {
            namespace,
            registry: registry.clone(),
            chain: pin.chain,
            head: pin.head,
            confirmed: pin.confirmed,
        })
    });
    Ok(pins.collect())
}

#[derive(Serialize)]
pub struct ChangedPin {
    pub namespace: Namespace,
    pub registry: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub chain: Option<Digest>,
}

/// `proof` is a chain id or an owner's key.
pub fn pin(context: &Context, namespace: Namespace, proof: Option<&str>) -> Result<ChangedPin> {
    let project = Project::open(context, false)?;
    let sources = Sources::new(&project)?;
    let registry = sources.registries.of(&namespace);
    let served = || OwnerChain::verify(&namespace, registry.connect()?.owners(&namespace)?.chain);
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
                return Err(Reason::UntrustedSignature.error(message,
                    "Ask an owner for the chain id, which `skillpkg owner list` shows, and pass that.",
                ));
            }
            chain.pin()
        }
        // The registry's word never replaces a pin.
        None => sources.pins.admit(registry.key(), served()?)?.pin(),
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
    replace_in_locks(context, &namespace, pin)?;
    Ok(ChangedPin {
        registry: registry.key().to_owned(),
        namespace,
        chain: Some(pin.chain),
    })
}

/// A lock that pins another chain would go on refusing this one.
fn replace_in_locks(context: &Context, namespace: &Namespace, pin: Pin) -> Result<()> {
    for global in [false, true] {
        let lock = Project::open(context, global)?.lock.unwrap_or_default();
        if (lock.namespaces.get(namespace)).is_some_and(|old| old.chain != pin.chain) {
            let project = Project::open_exclusively(context, global, false)?;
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

pub fn unpin(context: &Context, namespace: Namespace) -> Result<ChangedPin> {
    let registry = Registries::here(context)?.of(&namespace).key().to_owned();
    context.home.update(|store: &mut TrustStore| {
        let removed = (store.registries.values_mut()).filter_map(|pins| pins.remove(&namespace));
        match removed.count() {
            0 => Err(Reason::NotFound.error(
                format!("`{namespace}` is not pinned"),
                "`skillpkg trust list` shows the pins.",
            )),
            _ => Ok(ChangedPin {
                namespace,
                registry,
                chain: None,
            }),
        }
    })
}

/// `target` is, in this order: a name that policy last held back here, an Adapter's file, an
/// installed skill's name, a path, or anything that `install` takes.
pub fn approve(context: &Context, target: &str) -> Result<ReviewedContent> {
    let path = context.home.expand(target);
    let content = match Approvals::waiting(context, target)? {
        Some(content) => content,
        None if AdapterFile::is_at(&path) => {
            let adapter = AdapterFile::open(&path)?;
            let content = ReviewedContent::of_files(&adapter.source(context)?.files)?;
            adapter.mark_reviewed(content.tree)?;
            content
        }
        None if (Project::with_installed(context, target)?.find(target)).is_some() => {
            ReviewedContent::of_files(&fetch_one(context, target)?)?
        }
        None => ReviewedContent::of_files(&find_one(context, target)?)?,
    };
    content.approve(context).map(|()| content)
}
