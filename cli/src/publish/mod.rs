//! Makes releases: folder, lint, archive, version, signature, upload.

mod collect;
mod dependencies;
mod licensing;
mod upload;
mod versioning;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

pub use collect::{Draft, Naming, collect};
pub use licensing::Licensing;
use rayon::prelude::*;
use skillpkg_formats::license::Licensed;
use skillpkg_formats::statement::{Envelope, Permissions, ReleaseClaims};
use skillpkg_formats::tree::Tree;
use skillpkg_formats::{Digest, Error, Namespace, PackageName, Result};
use skillpkg_keys::{Identity, OwnerChain, Role, SigningKey, sign_release};
pub use upload::{Uploader, upload};
pub use versioning::*;

use crate::license::Keyring;
use crate::source::Sources;

/// A signed release whose archive is in the cache.
pub struct Release {
    pub draft: Draft,
    pub tree: Tree,
    pub claims: ReleaseClaims,
    pub envelope: Envelope,
    pub chain: Arc<OwnerChain>,
    /// The registry does not have this namespace yet.
    pub starts_chain: bool,
    /// The registry has this very release.
    pub is_unchanged: bool,
    /// What decrypts a licensed release.
    pub release_key: Option<Identity>,
}

impl Release {
    pub fn archive(&self, sources: &Sources) -> PathBuf {
        sources.cache.blob(self.claims.blob)
    }
}

struct Packed {
    draft: Draft,
    tree: Tree,
    blob: Digest,
    size: u64,
    licensed: Option<Licensed>,
    release_key: Option<Identity>,
}

/// Packs, versions and signs the drafts. Gives them in dependency order, and why any was left out.
pub fn prepare(
    sources: &Sources,
    drafts: Vec<Draft>,
    key: &SigningKey,
    versioning: &Versioning,
    licensing: &Licensing,
) -> Result<(Vec<Release>, Vec<Error>)> {
    let batch: BTreeSet<PackageName> = drafts.iter().map(|draft| draft.name.clone()).collect();
    let needed: BTreeSet<PackageName> = drafts
        .iter()
        .flat_map(|draft| draft.dependencies.keys())
        .cloned()
        .collect();
    sources.index.load_own(&batch)?;
    sources.index.load(&needed, false)?;
    let keyring: Keyring = sources.context.home.load()?;
    let progress = sources.context.ui.progress("Packing", drafts.len());
    let pack = |draft: Draft| {
        let label = draft.label();
        let packed = pack(sources, draft, licensing, &keyring).map_err(|error| error.about(label));
        progress.advance(1);
        packed
    };
    let packed: Vec<Result<Packed>> = drafts.into_par_iter().map(pack).collect();
    drop(progress);

    let (mut pending, mut failures) = split(packed);
    let namespaces: BTreeSet<Namespace> = batch.iter().map(PackageName::namespace).collect();
    let chain_of = |namespace: Namespace| {
        (
            namespace.clone(),
            chain_to_sign_under(sources, namespace, key),
        )
    };
    let chains: BTreeMap<_, _> = namespaces.into_par_iter().map(chain_of).collect();
    let mut releases: Vec<Release> = Vec::new();
    while !pending.is_empty() {
        let waiting: BTreeSet<PackageName> = pending
            .iter()
            .map(|packed| packed.draft.name.clone())
            .collect();
        let is_ready = |packed: &Packed| {
            packed
                .draft
                .dependencies
                .keys()
                .all(|name| !waiting.contains(name))
        };
        let (mut ready, mut rest): (Vec<Packed>, Vec<Packed>) =
            pending.into_iter().partition(is_ready);
        if ready.is_empty() {
            // Skills that depend on each other go together.
            std::mem::swap(&mut ready, &mut rest);
        }
        let others = dependencies::Batch {
            names: &batch,
            undecided: &waiting,
            releases: &releases,
            chains: &chains,
            may_be_unpublished: versioning.is_pack,
        };
        let previous = versioning.previous_files(sources, &ready);
        let sign = |packed: Packed| {
            let label = packed.draft.label();
            sign(sources, packed, &others, key, |claims, draft| {
                versioning.decide(sources, claims, draft, &previous)
            })
            .map_err(|error| error.about(label))
        };
        let (signed, failed) = split(ready.into_par_iter().map(sign).collect());
        releases.extend(signed);
        failures.extend(failed);
        pending = rest;
    }
    Ok((releases, failures))
}

fn pack(
    sources: &Sources,
    draft: Draft,
    licensing: &Licensing,
    keyring: &Keyring,
) -> Result<Packed> {
    let delivery = licensing.delivery(sources, keyring, &draft)?;
    // Hashed beforehand only for those who hold licences, so that no plain copy reaches the cache.
    if !keyring.opened.is_empty()
        && keyring.opened.contains(&draft.files.tree()?.digest())
        && !keyring.published.contains_key(&draft.name)
    {
        return Err(collect::someone_elses());
    }
    let release_key =
        (!delivery.is_plain() && licensing.recipients.is_empty()).then(Identity::generate);
    let own = release_key.as_ref().map(Identity::recipient);
    let licensed = (!delivery.is_plain())
        .then(|| {
            licensing::public_listing(&draft, delivery, release_key.as_ref().map(Identity::holder))
        })
        .transpose()?;
    let (tree, blob, size) = sources.cache.store_release(
        &draft.files,
        &own.iter().chain(&licensing.recipients).collect::<Vec<_>>(),
    )?;
    Ok(Packed {
        draft,
        tree,
        blob,
        size,
        licensed,
        release_key,
    })
}

/// The namespace's chain, and whether it starts with this publish.
fn chain_to_sign_under(
    sources: &Sources,
    namespace: Namespace,
    key: &SigningKey,
) -> Result<(Arc<OwnerChain>, bool)> {
    if let Some(chain) = sources.index.chain(&namespace)? {
        return chain
            .require(key.public(), Role::Publish)
            .map(|()| (chain, false));
    }
    let registry = sources.index.registries.of(&namespace);
    let chain = OwnerChain::start(namespace, key);
    sources.index.pins.check(registry.key(), &chain)?;
    Ok((Arc::new(chain), true))
}

fn sign(
    sources: &Sources,
    packed: Packed,
    others: &dependencies::Batch,
    key: &SigningKey,
    decide_version: impl FnOnce(&mut ReleaseClaims, &Draft) -> Result<bool>,
) -> Result<Release> {
    let Packed {
        draft,
        tree,
        blob,
        size,
        licensed,
        release_key,
    } = packed;
    let (chain, starts_chain) = others.chains[&draft.name.namespace()].clone()?;
    let (skill, package) = (&draft.skill, &draft.skill.manifest.package);
    let mut claims = ReleaseClaims {
        name: draft.name.clone(),
        version: versioning::FIRST,
        tree: tree.digest(),
        blob,
        size,
        chain: chain.id(),
        folder: skill.folder()?,
        description: package
            .description
            .clone()
            .unwrap_or_else(|| skill.description.clone()),
        license: skill.license().filter(|_| licensed.is_none()),
        tags: if licensed.is_none() {
            skill.tags()
        } else {
            Vec::new()
        },
        dependencies: others.signed_dependencies(sources, &draft)?,
        licensed,
        permissions: Permissions {
            side_effects: package.side_effects.clone(),
            hosts: package.hosts.clone(),
        },
    };
    let is_unchanged = decide_version(&mut claims, &draft)?;
    Ok(Release {
        envelope: sign_release(&claims, key),
        draft,
        tree,
        claims,
        chain,
        starts_chain,
        is_unchanged,
        release_key,
    })
}

fn split<T>(results: Vec<Result<T>>) -> (Vec<T>, Vec<Error>) {
    let (mut values, mut errors) = (Vec::new(), Vec::new());
    for result in results {
        match result {
            Ok(value) => values.push(value),
            Err(error) => errors.push(error),
        }
    }
    (values, errors)
}
