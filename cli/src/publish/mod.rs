//! Makes releases: folder, lint, archive, version, signature, upload.

mod baseline;
mod collect;
mod dependencies;
mod issuer;
mod licensing;
mod pack;
mod sign;
mod upload;
mod versioning;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

pub use collect::{Draft, Naming, collect};
pub use issuer::{LicenseIssuer, Terms};
pub use licensing::Licensing;
use pack::Packed;
use rayon::prelude::*;
use sign::{chain_to_sign_under, sign};
use skillpkg_formats::package::{SkillFiles, Tree};
use skillpkg_formats::protocol::{Envelope, ReleaseClaims};
use skillpkg_formats::{Error, Namespace, PackageName, Result, SkillId};
use skillpkg_keys::{Identity, SigningKey};
pub use upload::Uploader;
pub use versioning::{Proposal, Versioning, propose};

use crate::client::{Purpose, Registry};
use crate::license::Keyring;
use crate::source::{self, Listed, Sources};
use crate::trust::TrustedChain;

/// A signed release. Its archive is in the cache, unless the registry has it already.
pub struct Release {
    pub draft: Draft,
    pub tree: Tree,
    pub claims: ReleaseClaims,
    pub envelope: Envelope,
    pub chain: TrustedChain,
    /// The registry does not have this namespace yet.
    pub starts_chain: bool,
    /// The registry has this very release.
    pub is_unchanged: bool,
    /// What decrypts a licensed release.
    pub release_key: Option<Identity>,
}

impl Release {
    pub fn registry<'s>(&self, sources: &'s Sources) -> &'s Registry {
        sources.registries.of(self.chain.namespace())
    }

    pub fn archive(&self, sources: &Sources) -> PathBuf {
        sources.context.cache.blob(self.claims.blob)
    }
}

/// Packs, versions and signs the drafts. Gives them in dependency order, and why any was left out.
/// A throwaway key stands in for the one that a real publish would create.
pub fn prepare(
    sources: &Sources,
    drafts: Vec<Draft>,
    (key, is_throwaway): (&SigningKey, bool),
    versioning: &Versioning,
    licensing: &Licensing,
) -> Result<(Vec<Release>, Vec<Error>)> {
    let batch = BTreeSet::from_iter(drafts.iter().map(|draft| draft.name.clone()));
    let needed = drafts.iter().flat_map(|draft| draft.dependencies.keys());
    sources.releases.load(&batch, Purpose::Publishing)?;
    sources.releases.load(needed, Purpose::Reading)?;
    let keyring: Keyring = sources.context.home.load()?;
    let progress = sources.context.ui.progress("Packing", drafts.len());
    let pack = |draft: Draft| {
        let label = draft.label();
        let packed = Packed::new(sources, draft, licensing, &keyring);
        progress.advance(1);
        packed.map_err(|error| error.about(label))
    };
    let (mut pending, mut failures) = split(drafts.into_par_iter().map(pack).collect());
    drop(progress);

    let namespaces: BTreeSet<Namespace> = batch.iter().map(PackageName::namespace).collect();
    let chain_of = |namespace: Namespace| {
        let chain = chain_to_sign_under(sources, &namespace, key, is_throwaway);
        (namespace, chain)
    };
    let chains: BTreeMap<_, _> = namespaces.into_par_iter().map(chain_of).collect();
    let mut releases: Vec<Release> = Vec::new();
    while !pending.is_empty() {
        let waiting = BTreeSet::from_iter(pending.iter().map(|packed| packed.draft.name.clone()));
        let is_ready = |packed: &Packed| {
            let mut needed = packed.draft.dependencies.keys();
            needed.all(|name| !waiting.contains(name))
        };
        let (mut ready, mut rest): (Vec<_>, Vec<_>) = pending.into_iter().partition(is_ready);
        if ready.is_empty() {
            // Skills that depend on each other go together.
            std::mem::swap(&mut ready, &mut rest);
        }
        let others = dependencies::Batch {
            sources,
            names: &batch,
            undecided: &waiting,
            releases: &releases,
            chains: &chains,
            may_be_unpublished: versioning.is_pack,
        };
        let previous = versioning.previous_files(sources, &ready);
        let sign = |packed: Packed| {
            let label = packed.draft.label();
            sign(packed, &others, key, versioning, &previous).map_err(|error| error.about(label))
        };
        let (signed, failed) = split(ready.into_par_iter().map(sign).collect());
        releases.extend(signed);
        failures.extend(failed);
        pending = rest;
    }
    Ok((releases, failures))
}

/// The files of releases, fetched together.
fn files_of(sources: &Sources, releases: &[Listed]) -> Result<Vec<SkillFiles>> {
    let lock = |listed: &Listed| Ok((SkillId::from(&listed.listing.name), listed.locked()?));
    let locked = releases.iter().map(lock).collect::<Result<Vec<_>>>()?;
    let named = Vec::from_iter(locked.iter().map(|(id, skill)| (id, skill)));
    source::files_of(sources, &named)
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
