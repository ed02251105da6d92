//! Keeps what verifies of the upstream's reply.

use std::collections::BTreeMap;

use skillpkg_formats::wire::{self, ResolveReply};
use skillpkg_formats::{Namespace, PackageName, Result};
use skillpkg_keys::{OwnerChain, VerifiedRelease};

use super::ACTOR;
use super::upstream::failure;
use crate::App;
use crate::db::{KEY_BYTES, Write, listings, namespaces, packages};
use crate::operations::owners;
use crate::package::{Package, Release};

/// Takes only the `names` that were asked for. Those that are new here become `public` or not.
pub async fn adopt(
    app: &App,
    names: &[PackageName],
    mut reply: ResolveReply,
    public: bool,
) -> Result<()> {
    let mut offered: BTreeMap<Namespace, Vec<_>> = BTreeMap::new();
    for (name, releases) in names
        .iter()
        .filter_map(|name| reply.packages.remove_entry(name))
    {
        offered
            .entry(name.namespace())
            .or_default()
            .push((name, releases));
    }
    if offered.is_empty() {
        return Ok(());
    }
    let (mut write, mut changed, mut refused) = (app.db.write(ACTOR).await?, false, Ok(()));
    for (namespace, packages) in offered {
        let envelopes = reply.chains.remove(&namespace).unwrap_or_default();
        let stored = namespaces::load_one(&mut write, &namespace).await?;
        if stored.as_ref().is_some_and(|stored| !stored.mirrored) {
            continue;
        }
        let pin = stored
            .unwrap_or_default()
            .verified(&namespace)?
            .map(|chain| chain.pin());
        let extends = |chain: OwnerChain| {
            pin.map_or(Ok(()), |pin| chain.satisfies(&pin))
                .map(|()| chain)
        };
        match OwnerChain::verify(&namespace, envelopes).and_then(extends) {
            Err(error) => refused = Err(failure(error)),
            Ok(chain) => {
                if pin != Some(chain.pin()) {
                    namespaces::save(&mut write, &[&chain], true).await?;
                    owners::disown(&mut write, &chain, None).await?;
                    changed = true;
                }
                for (name, releases) in packages {
                    changed |= store(&mut write, &chain, &name, releases, public).await?;
                }
            }
        }
    }
    if changed {
        write.commit().await?;
    }
    refused
}

/// Keeps the releases that verify, and follows the upstream's hints. Gives whether any changed.
async fn store(
    write: &mut Write,
    chain: &OwnerChain,
    name: &PackageName,
    offered: Vec<wire::Release>,
    public: bool,
) -> Result<bool> {
    let known = packages::load_one(write, name).await?;
    let mut changed = BTreeMap::new();
    for listed in offered {
        let mut release = match known
            .as_ref()
            .and_then(|known| known.release(&listed.version))
        {
            Some(known) if known.disowned || known.purged.is_some() => continue,
            Some(known)
                if hints(known) == (listed.yanked, &listed.deprecated, &listed.advisory) =>
            {
                continue;
            }
            Some(known) => known.clone(),
            None if listed.version.to_string().len() > KEY_BYTES => continue,
            None => match VerifiedRelease::verify(&listed.envelope, chain, name, &listed.version) {
                Ok(verified) => Release::new(verified.claims(), listed.envelope, ACTOR),
                Err(_) => continue,
            },
        };
        release.listed.published = listed.published;
        (release.listed.yanked, release.listed.deprecated) = (listed.yanked, listed.deprecated);
        release.upstream_advisory = listed.advisory;
        changed.insert(listed.version, (name.clone(), release));
    }
    let changed: Vec<_> = changed.into_values().collect();
    if known.is_none() && !changed.is_empty() {
        listings::save(write, &[Package::new(name.clone(), public)]).await?;
        write.log(
            "mirror",
            Some(chain.namespace()),
            name.as_str(),
            &chain.id().to_string(),
        );
    }
    packages::update(write, &changed).await?;
    Ok(!changed.is_empty())
}

fn hints(release: &Release) -> (bool, &Option<String>, &Option<String>) {
    (
        release.listed.yanked,
        &release.listed.deprecated,
        &release.upstream_advisory,
    )
}
