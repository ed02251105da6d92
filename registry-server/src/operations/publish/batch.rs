//! What a batch of uploads must satisfy.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rayon::prelude::*;
use skillpkg_formats::package::Access;
use skillpkg_formats::protocol::wire::{PublishRequest, Upload};
use skillpkg_formats::protocol::{Change, Envelope};
use skillpkg_formats::{Namespace, PackageName, Reason, Result};
use skillpkg_keys::{OwnerChain, Role, VerifiedRelease};

use crate::auth::{Action, allows, require_proof};
use crate::base::error::bad_request;
use crate::model::namespaces::Ownership;
use crate::model::{Package, Principal};
use crate::operations::{licensing, owners};

/// Uploads whose signatures hold under `chains`.
pub struct Batch {
    pub principal: Arc<Principal>,
    pub releases: Vec<(Upload, VerifiedRelease)>,
    pub chains: BTreeMap<Namespace, OwnerChain>,
}

/// What a writer finds of the names that are being published.
pub struct Current {
    pub owners: BTreeMap<Namespace, Ownership>,
    pub packages: BTreeMap<PackageName, Package>,
    /// Of the licences' ledgers.
    pub counters: BTreeMap<PackageName, i64>,
}

impl Batch {
    pub fn verify(
        request: PublishRequest,
        stored: &BTreeMap<Namespace, Arc<Ownership>>,
        principal: Arc<Principal>,
    ) -> Result<Self> {
        let chain_of = |namespace: Namespace| {
            let offered = request.chains.get(&namespace).map(Vec::as_slice);
            let stored = stored.get(&namespace).map(Arc::as_ref);
            let envelopes = governing(&principal, &namespace, stored, offered)?;
            OwnerChain::verify(&namespace, envelopes.to_vec()).map(|chain| (namespace, chain))
        };
        let namespaces = BTreeSet::from_iter(request.releases.iter().map(|u| u.name.namespace()));
        let chains = namespaces.into_par_iter().map(chain_of);
        let chains: BTreeMap<_, _> = chains.collect::<Result<_>>()?;
        let check = |upload: Upload| {
            let chain = &chains[&upload.name.namespace()];
            let release =
                VerifiedRelease::verify(&upload.envelope, chain, &upload.name, &upload.version)?;
            // A removed key's earlier releases stay valid, but it adds none.
            chain.require(release.signer(), Role::Publish)?;
            Ok((upload, release))
        };
        let releases = request.releases.into_par_iter().map(check);
        Ok(Self {
            releases: releases.collect::<Result<_>>()?,
            principal,
            chains,
        })
    }

    /// Per upload, whether it is new. A taken version with any other content refuses the batch.
    pub fn plan(&self, existing: &BTreeMap<PackageName, Package>) -> Result<Vec<bool>> {
        let is_new = |(upload, release): &(Upload, VerifiedRelease)| {
            let (name, version) = (&upload.name, &upload.version);
            let package = existing.get(name);
            let Some(taken) = package.and_then(|package| package.release(version)) else {
                return licensing::releases::check(upload, release.claims(), package)
                    .map(|()| true);
            };
            let why = if taken.purged.is_some() {
                "was purged, and its number stays taken"
            } else if taken.disowned {
                "was signed by a key that no longer counts, and its number stays taken"
            } else if taken.version() != version
                || !taken.claims()?.is_same_content(release.claims())
            {
                "is already published with other content"
            } else {
                return Ok(false);
            };
            Err(Reason::VersionExists.error(
                format!("`{name}` {} {why}", taken.version()),
                "A release never changes. Publish this as a new version.",
            ))
        };
        self.releases.iter().map(is_new).collect()
    }

    /// The plan that holds now, whatever has changed since the upload began.
    pub fn confirm(&self, current: &Current) -> Result<Vec<bool>> {
        let mut chains = BTreeMap::new();
        for (namespace, chain) in &self.chains {
            let stored = current.owners.get(namespace);
            let envelopes = governing(&self.principal, namespace, stored, Some(chain.envelopes()))?;
            let chain = match envelopes == chain.envelopes() {
                true => Cow::Borrowed(chain),
                false => Cow::Owned(OwnerChain::verify(namespace, envelopes.to_vec())?),
            };
            chains.insert(namespace, chain);
        }
        let (created, mut counters) = (self.plan(&current.packages)?, BTreeMap::new());
        for ((upload, release), is_new) in self.releases.iter().zip(&created) {
            let (name, chain) = (&upload.name, &chains[&upload.name.namespace()]);
            chain.require(release.signer(), Role::Publish)?;
            if let Some((known, access)) = current.packages.get(name).zip(upload.access)
                && known.public != (access == Access::Public)
            {
                if access == Access::Public {
                    // That opens its earlier releases too.
                    chain.require(release.signer(), Role::Owner)?;
                }
                self.require_right_to(access, (known, upload), chain, *is_new)?;
            }
            if *is_new && let Some(wraps) = &upload.licensing {
                let stored = current.counters.get(name).copied().unwrap_or_default();
                let counter = counters.entry(name).or_insert(stored);
                licensing::releases::require_current(name, wraps, *counter, chain)?;
                *counter += 1;
            }
        }
        Ok(created)
    }

    /// A release's signature does not cover `access`, and anyone who has a release can send it again.
    fn require_right_to(
        &self,
        access: Access,
        (package, upload): (&Package, &Upload),
        chain: &OwnerChain,
        is_new: bool,
    ) -> Result<()> {
        let user = self.principal.name();
        let has_published = package.releases.iter().any(|it| it.publisher == user);
        let is_own_news = is_new && (has_published || access == Access::Private);
        let without_key = Action::ActWithoutKey(chain.namespace(), Role::Owner);
        if is_own_news || allows(&self.principal, without_key) {
            return Ok(());
        }
        let name = package.name.clone();
        let change = Change::Access { name, access };
        require_proof(chain, Role::Owner, &change, upload.proof.as_ref())
    }
}

/// The stored chain, or the offered one for a namespace that has none and that the caller may claim.
fn governing<'a>(
    principal: &Principal,
    namespace: &Namespace,
    stored: Option<&'a Ownership>,
    offered: Option<&'a [Envelope]>,
) -> Result<&'a [Envelope]> {
    owners::require_open_to(principal, namespace, stored)?;
    let stored = stored.map(|owners| &owners.chain[..]);
    match (stored.filter(|chain| !chain.is_empty()), offered) {
        (Some(stored), Some(offered)) if offered.first() != stored.first() => {
            Err(owners::taken(namespace))
        }
        (Some(chain), _) | (None, Some(chain)) => Ok(chain),
        (None, None) => Err(bad_request(format!(
            "it has no owner chain for the new `{namespace}`"
        ))),
    }
}
