//! Keeps what verifies of the upstream's reply. It writes only if there is news.

use std::collections::BTreeMap;
use std::sync::Arc;

use rayon::prelude::*;
use skillpkg_formats::protocol::wire::{self, ResolveReply};
use skillpkg_formats::{Namespace, PackageName, Result};
use skillpkg_keys::{OwnerChain, VerifiedRelease};

use super::ACTOR;
use super::upstream::failure;
use crate::auth::Permit;
use crate::base::blocking;
use crate::db::{KEY_BYTES, Write};
use crate::model::events::{EventKind, Subject};
use crate::model::{Package, Release, listings, namespaces, packages};
use crate::operations::{Caller, change, owners};

/// A namespace's verified chain, and its releases that are new or have new hints.
struct News {
    chain: OwnerChain,
    releases: Vec<(PackageName, Release)>,
}

/// Takes only the `names` that were asked for. They become `public` or not.
pub async fn adopt(
    Caller { app, view, .. }: &Caller,
    names: &[PackageName],
    mut reply: ResolveReply,
    public: bool,
) -> Result<()> {
    let mut offered: BTreeMap<Namespace, Vec<_>> = BTreeMap::new();
    for name in names {
        if let Some(package) = reply.packages.remove_entry(name) {
            offered.entry(name.namespace()).or_default().push(package);
        }
    }
    let namespaces = Vec::from_iter(offered.keys().cloned());
    let owners = view.namespaces(&namespaces).await?;
    let known = view.packages(names).await?;
    let verify = move |(namespace, packages): (Namespace, Vec<(PackageName, Vec<_>)>)| {
        let envelopes = reply.chains.get(&namespace).cloned().unwrap_or_default();
        let is_same_chain = owners.get(&namespace).is_some_and(|o| o.chain == envelopes);
        let chain = OwnerChain::verify(&namespace, envelopes).map_err(failure)?;
        let mut releases = Vec::new();
        for (name, listed) in packages {
            // One whose access is not as it should be is taken again, whole.
            let known = known.get(&name).filter(|known| known.public == public);
            for listed in listed {
                let release = changed(&chain, &name, known.map(Arc::as_ref), listed);
                releases.extend(release.map(|release| (name.clone(), release)));
            }
        }
        Ok((!is_same_chain || !releases.is_empty()).then_some(News { chain, releases }))
    };
    let verified: Vec<Result<_>> = blocking(|| offered.into_par_iter().map(verify).collect()).await;

    let (mut news, mut refused) = (Vec::new(), Ok(()));
    for outcome in verified {
        match outcome {
            Ok(found) => news.extend(found),
            Err(error) => refused = Err(error),
        }
    }
    if news.is_empty() {
        return refused;
    }
    let mut write = app.write(&Permit::of_registry(ACTOR)).await?;
    let wanted = Vec::from_iter(news.iter().map(|news| news.chain.namespace().clone()));
    let (stored, mut accepted) = (namespaces::load(&mut write, &wanted).await?, Vec::new());
    for news in news {
        let (chain, namespace) = (&news.chain, news.chain.namespace());
        match stored.get(namespace) {
            Some(stored) if !stored.mirrored => continue,
            Some(stored) if stored.chain == chain.envelopes() => {}
            None => namespaces::save(&mut write, &[chain], true).await?,
            Some(stored) => {
                let pin = OwnerChain::verify(namespace, stored.chain.clone())?.pin();
                if let Err(error) = chain.satisfies(&pin) {
                    refused = Err(failure(error));
                    continue;
                }
                namespaces::save(&mut write, &[chain], true).await?;
                owners::disown(&mut write, chain, None).await?;
            }
        }
        accepted.push(news);
    }
    if accepted.is_empty() {
        return refused;
    }
    let releases = accepted.iter().flat_map(|news| &news.releases);
    let purged = releases.filter(|(_, release)| release.purged.is_some());
    let purged = Vec::from_iter(purged.map(|(_, release)| release.blob));
    store(&mut write, accepted, public).await?;
    if !purged.is_empty() {
        packages::note_sweep(&mut write).await?;
    }
    write.commit().await?;
    for blob in purged {
        change::delete_purged(app, blob).await?;
    }
    refused
}

/// Stops serving packages that the upstream no longer shows to this mirror.
pub async fn withdraw(Caller { app, view, .. }: &Caller, names: &[PackageName]) -> Result<()> {
    let mut served = view.packages(names).await?;
    let is_kept = |release: &Release| release.purged.is_none();
    served.retain(|_, package| package.public || package.releases.iter().any(is_kept));
    if served.is_empty() {
        return Ok(());
    }
    let mut write = app.write(&Permit::of_registry(ACTOR)).await?;
    for name in served.into_keys() {
        let owners = namespaces::load_one(&mut write, &name.namespace()).await?;
        if owners.is_some_and(|owners| owners.mirrored) {
            packages::withdraw(&mut write, &name).await?;
            EventKind::WithdrawMirrored.log(&mut write, Subject::Package(&name), "");
        }
    }
    write.commit().await
}

/// The release with the upstream's hints, unless it does not verify or there is nothing to change.
fn changed(
    chain: &OwnerChain,
    name: &PackageName,
    known: Option<&Package>,
    listed: wire::Release,
) -> Option<Release> {
    let mut release = match known.and_then(|known| known.release(&listed.version)) {
        Some(known) if known.is_final() || has_same_hints(known, &listed) => return None,
        Some(known) => known.clone(),
        None if listed.version.to_string().len() > KEY_BYTES => return None,
        None => {
            let verified = VerifiedRelease::verify(&listed.envelope, chain, name, &listed.version);
            Release::new(verified.ok()?.claims(), listed.envelope, ACTOR)
        }
    };
    release.listed.published = listed.published;
    (release.listed.yanked, release.listed.deprecated) = (listed.yanked, listed.deprecated);
    let advisory = listed.advisory.as_deref().unwrap_or_default();
    let why = advisory.trim_start_matches("purged: ");
    release.purged = listed.purged.then(|| format!("upstream: {why}"));
    release.upstream_advisory = listed.advisory;
    Some(release)
}

fn has_same_hints(known: &Release, offered: &wire::Release) -> bool {
    !offered.purged
        && known.listed.yanked == offered.yanked
        && known.listed.deprecated == offered.deprecated
        && known.upstream_advisory == offered.advisory
}

async fn store(write: &mut Write, news: Vec<News>, public: bool) -> Result<()> {
    let all = news.iter().flat_map(|news| &news.releases);
    let mut names = Vec::from_iter(all.map(|(name, _)| name.clone()));
    names.dedup();
    let mut current = packages::load(write, &names).await?;
    let (mut created, mut changed) = (Vec::new(), BTreeMap::new());
    for News { chain, releases } in news {
        for (name, release) in releases {
            let package = current.entry(name.clone()).or_insert_with(|| {
                EventKind::Mirror.log(write, Subject::Package(&name), chain.id());
                created.push(Package::new(name.clone(), public));
                Package::new(name.clone(), public)
            });
            if package.public != public {
                package.public = public;
                created.push(package.clone());
            }
            match package.release(release.version()) {
                Some(kept) if kept.is_final() || kept.version() != release.version() => continue,
                Some(_) => {}
                None => package.add(release.clone()),
            }
            changed.insert((name.clone(), release.version().clone()), (name, release));
        }
    }
    listings::save(write, &created).await?;
    packages::update(write, &Vec::from_iter(changed.into_values())).await
}
