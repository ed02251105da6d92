//! Signs a packed draft under its namespace's owner chain.

use std::collections::BTreeMap;

use skillpkg_formats::package::SkillFiles;
use skillpkg_formats::protocol::{Permissions, ReleaseClaims};
use skillpkg_formats::{Digest, Namespace, PackageName, Result};
use skillpkg_keys::{OwnerChain, Role, SigningKey, sign_release};

use super::{Packed, Release, Versioning, dependencies, versioning};
use crate::source::Sources;
use crate::trust::TrustedChain;

/// The namespace's chain, and whether it starts with this publish.
pub fn chain_to_sign_under(
    sources: &Sources,
    namespace: &Namespace,
    key: &SigningKey,
    is_throwaway: bool,
) -> Result<(TrustedChain, bool)> {
    let Some(chain) = sources.releases.chain(namespace)? else {
        let registry = sources.registries.of(namespace);
        let chain = OwnerChain::start(namespace.clone(), key);
        return Ok((sources.pins.admit(registry.key(), chain)?, true));
    };
    let mut allowed = chain.require(key.public(), Role::Publish);
    // Its fingerprint would send the user looking for a key that does not exist.
    if is_throwaway && let Err(error) = &mut allowed {
        let key = "the key that a publish would create";
        error.message =
            format!("{key} does not have the `publish` role among the owners of `{namespace}`");
    }
    allowed.map(|()| (chain, false))
}

/// `previous` has the files of the releases that the drafts are compared with.
pub fn sign(
    mut packed: Packed,
    others: &dependencies::Batch,
    key: &SigningKey,
    versioning: &Versioning,
    previous: &BTreeMap<PackageName, SkillFiles>,
) -> Result<Release> {
    let (sources, draft) = (others.sources, &packed.draft);
    let (chain, starts_chain) = others.chains[&draft.name.namespace()].clone()?;
    let (skill, package) = (&draft.skill, &draft.skill.manifest.package);
    let is_plain = packed.licensed.is_none();
    let description = package.description.as_ref().unwrap_or(&skill.description);
    let mut claims = ReleaseClaims {
        name: draft.name.clone(),
        tree: packed.tree.digest(),
        chain: chain.id(),
        folder: skill.folder()?,
        description: description.clone(),
        license: skill.license().filter(|_| is_plain),
        tags: if is_plain { skill.tags() } else { Vec::new() },
        dependencies: others.signed_dependencies(draft)?,
        licensed: packed.licensed.take(),
        permissions: Permissions {
            side_effects: package.side_effects.clone(),
            hosts: package.hosts.clone(),
        },
        // These three are settled below.
        version: versioning::FIRST,
        blob: Digest::of(""),
        size: 0,
    };
    let is_unchanged = versioning.decide(sources, &mut claims, draft, previous)?;
    if !is_unchanged || versioning.is_pack {
        (claims.blob, claims.size) = packed.archive(sources)?;
        claims.tree = packed.tree.digest();
    }
    Ok(Release {
        envelope: sign_release(&claims, key),
        draft: packed.draft,
        tree: packed.tree,
        release_key: packed.release_key,
        claims,
        chain,
        starts_chain,
        is_unchanged,
    })
}
