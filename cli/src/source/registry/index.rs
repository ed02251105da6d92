//! What registries say exists, fetched in batches and checked against the pins.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard};

use axum::http::Method;
use rayon::prelude::*;

use skillpkg_formats::statement::Envelope;
use skillpkg_formats::wire::{self, ResolveReply, ResolveRequest, Wanted};
use skillpkg_formats::{Error, Namespace, PackageName, Result, Version};
use skillpkg_keys::OwnerChain;

use super::{Listed, Listing, Registries, Registry, signatures};
use crate::context::Context;

use crate::license::Wallet;
use crate::policy::Gate;
use crate::source::Cache;
use crate::trust::Pins;

pub struct Index<'a> {
    context: &'a Context<'a>,
    pub registries: Registries<'a>,
    pub pins: Pins<'a>,
    pub gate: Gate<'a>,
    pub wallet: Wallet<'a>,
    /// Names locked as `local`, which stay with the embedded registry while it has them.
    pub local: BTreeSet<PackageName>,
    known: Mutex<Known>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Purpose {
    Reading,
    /// Wants dependencies too.
    Solving,
    /// Wants only what the registry itself holds, and not what it could mirror.
    Publishing,
}

#[derive(Default)]
struct Known {
    /// `None` for a package that its registry does not have.
    listings: HashMap<PackageName, Result<Option<Arc<Listing>>>>,
    chains: HashMap<Namespace, Result<Arc<OwnerChain>>>,
    /// The highest version of packages whose owners an administrator has reset.
    ownerless: HashMap<PackageName, Version>,
}

impl<'a> Index<'a> {
    pub fn new(
        context: &'a Context<'a>,
        registries: Registries<'a>,
        pins: Pins<'a>,
        gate: Gate<'a>,
    ) -> Self {
        Self {
            context,
            registries,
            pins,
            gate,
            wallet: Wallet::new(context),
            local: BTreeSet::new(),
            known: Mutex::default(),
        }
    }

    fn known(&self) -> MutexGuard<'_, Known> {
        self.known.lock().expect("no thread panics")
    }

    pub fn registry_of(&self, listing: &Listing) -> &Registry<'a> {
        if listing.is_embedded {
            self.registries.embedded()
        } else {
            self.registries.of(&listing.name.namespace())
        }
    }

    /// Fetches every release of these packages and, with `dependencies`, of all that they can need.
    pub fn load<'n>(
        &self,
        names: impl IntoIterator<Item = &'n PackageName>,
        dependencies: bool,
    ) -> Result<()> {
        self.load_for(
            names,
            if dependencies {
                Purpose::Solving
            } else {
                Purpose::Reading
            },
        )
    }

    /// Like [`Self::load`], for names that are about to be published.
    pub fn load_own<'n>(&self, names: impl IntoIterator<Item = &'n PackageName>) -> Result<()> {
        self.load_for(names, Purpose::Publishing)
    }

    fn load_for<'n>(
        &self,
        names: impl IntoIterator<Item = &'n PackageName>,
        purpose: Purpose,
    ) -> Result<()> {
        let names: BTreeSet<&PackageName> = names
            .into_iter()
            .filter(|name| !self.known().listings.contains_key(name))
            .collect();
        let wanted = names.into_iter().map(|name| Wanted {
            name: name.clone(),
            version: None,
        });
        let found = self.ask(wanted.collect(), purpose)?;
        let mut known = self.known();
        for (name, listing) in found.listings {
            known.listings.entry(name).or_insert(listing);
        }
        known.chains.extend(found.chains);
        known.ownerless.extend(found.ownerless);
        Ok(())
    }

    /// Asks again for a package of one's own, which may have changed since it was loaded.
    pub fn reload(&self, name: &PackageName) -> Result<()> {
        self.known().listings.remove(name);
        self.load_own([name])
    }

    pub fn listing(&self, name: &PackageName) -> Result<Option<Arc<Listing>>> {
        self.load([name], true)?;
        self.known().listings[name].clone()
    }

    /// The owner chain that came with a loaded name, whether or not its package exists.
    pub fn chain(&self, namespace: &Namespace) -> Result<Option<Arc<OwnerChain>>> {
        self.known().chains.get(namespace).cloned().transpose()
    }

    /// The highest version number that is taken, of a loaded package that has no owners now.
    pub fn ownerless_version(&self, name: &PackageName) -> Option<Version> {
        self.known().ownerless.get(name).cloned()
    }

    /// Exact releases, verified, from what is loaded or else cached.
    pub fn releases_at_hand(&self, wanted: &[(PackageName, Version)]) -> Vec<Option<Listed>> {
        let verified = |listing: Option<Arc<Listing>>, version: &Version| {
            Listed::find(listing?, version).filter(|r| r.verified().is_ok())
        };
        let loaded = |name: &PackageName| self.known().listings.get(name).cloned()?.ok()?;
        let unloaded = wanted.iter().filter(|(name, _)| loaded(name).is_none());
        let cached = self.read_cache(unloaded.map(|(name, _)| name));
        let at_hand = |(name, version): &'_ (PackageName, Version)| {
            let listing = loaded(name).or_else(|| cached.listings.get(name)?.clone().ok()?);
            verified(listing, version)
        };
        wanted.par_iter().map(at_hand).collect()
    }

    /// Like [`Self::releases_at_hand`], with one request per registry for the rest.
    pub fn releases(&self, wanted: &[(PackageName, Version)]) -> Result<Vec<Listed>> {
        let mut releases = self.releases_at_hand(wanted);

        let missing = wanted
            .iter()
            .zip(&releases)
            .filter(|(_, release)| release.is_none());
        let missing = missing.map(|((name, version), _)| Wanted {
            name: name.clone(),
            version: Some(version.clone()),
        });
        let found = self.ask(missing.collect(), Purpose::Reading)?;
        let complete =
            |((name, version), release): (&(PackageName, Version), &mut Option<Listed>)| {
                let Some(listed) = release.take().map_or_else(
                    || {
                        found.listings[name]
                            .clone()
                            .map(|listing| Listed::find(listing?, version))
                    },
                    |listed| Ok(Some(listed)),
                )?
                else {
                    return Err(self.not_found(name, Some(version)));
                };
                listed.verified()?;
                Ok(listed)
            };
        wanted.par_iter().zip(&mut releases).map(complete).collect()
    }

    pub fn not_found(&self, name: &PackageName, version: Option<&Version>) -> Error {
        if let Some(error) = self.wallet.explain(name) {
            return error;
        }
        let registry = self.registries.of(&name.namespace());
        let what = version.map_or(format!("`{name}`"), |version| format!("`{name}` {version}"));
        if registry.url().is_some()
            && let Err(offline) = self.context.net.require_online(&what)
        {
            return offline;
        }
        let suggestion = match registry.url() {
_ if version.is_none() && Path::new(name.as_str()).is_dir() => format!("For the folder of that name, write `./{name}`."),

Some(url) => format!("Check the name with `skillpkg search {}`. If it is private, run `skillpkg login {url}`; if it was published only on one machine, publish it here.", name.base()),
            None => "No registry is configured: name one with `skillpkg login URL` or `--registry URL`. \
                     For git write `owner/repo` or a URL, and for a folder `./path`."
                .to_owned(),
        };
        Error::new(
            "not_found",
            format!("{what} was not found in {registry}"),
            suggestion,
        )
    }

    fn ask(&self, mut wanted: Vec<Wanted>, purpose: Purpose) -> Result<Known> {
        let mut found = Known::default();
        if wanted.is_empty() {
            return Ok(found);
        }
        let local: Vec<Wanted> = wanted
            .iter()
            .filter(|w| self.local.contains(&w.name))
            .cloned()
            .collect();
        let reply = self.request(self.registries.embedded(), &local, Purpose::Reading)?;
        self.admit(self.registries.embedded(), reply, false, &mut found);
        wanted.retain(|w| !found.listings.contains_key(&w.name));

        let mut groups: BTreeMap<&str, Vec<Wanted>> = BTreeMap::new();
        for one in &wanted {
            groups
                .entry(self.registries.of(&one.name.namespace()).key())
                .or_default()
                .push(one.clone());
        }
        for group in groups.values() {
            let registry = self.registries.of(&group[0].name.namespace());
            registry.check_policy()?;
            if self.context.flags.offline && registry.url().is_some() {
                let cached = self.read_cache(group.iter().map(|w| &w.name));
                found.listings.extend(cached.listings);
                found.chains.extend(cached.chains);
                continue;
            }
            let mut reply = self.request(registry, group, purpose)?;
            // A registry speaks only for the names that map to it.
            let is_its_own =
                |namespace: &Namespace| self.registries.of(namespace).key() == registry.key();
            let is_asked = |name: &PackageName| group.iter().any(|w| w.name == *name);
            reply.chains.retain(|namespace, _| is_its_own(namespace));
            reply.packages.retain(|name, _| {
                is_its_own(&name.namespace()) && (!self.local.contains(name) || is_asked(name))
            });
            self.admit(registry, reply, false, &mut found);
        }
        for one in wanted {
            found.listings.entry(one.name).or_insert(Ok(None));
        }
        Ok(found)
    }

    fn request(
        &self,
        registry: &Registry,
        wanted: &[Wanted],
        purpose: Purpose,
    ) -> Result<ResolveReply> {
        let mut all = ResolveReply::default();
        if wanted.is_empty()
            || (registry.url().is_none() && !self.context.home.embedded_registry().exists())
        {
            return Ok(all);
        }
        let _spinner = self.context.ui.spinner(&format!("Asking {registry}"));
        if purpose != Purpose::Publishing {
            self.wallet.sign_in(
                registry,
                Some(&wanted.iter().map(|one| &one.name).collect::<Vec<_>>()),
            )?;
        }
        let refusal = |error: Error| {
            self.wallet
                .explain(&wanted[0].name)
                .filter(|_| error.reason == "unauthorized")
                .unwrap_or(error)
        };
        for batch in wanted.chunks(wire::BATCH_ITEMS) {
            let request = ResolveRequest {
                packages: batch.to_vec(),
                dependencies: purpose == Purpose::Solving,
            };
            let reply: ResolveReply = match purpose {
                Purpose::Publishing => {
                    registry.call(Method::POST, "/v1/resolve?pull=false", &request)
                }
                _ => self
                    .registries
                    .reader(registry)
                    .call(Method::POST, "/v1/resolve", &request),
            }
            .map_err(refusal)?;
            all.packages.extend(reply.packages);
            all.chains.extend(reply.chains);
        }
        Ok(all)
    }

    /// Verifies a reply's chains. A fault is kept with its package, to surface only if that is used.
    fn admit(&self, registry: &Registry, reply: ResolveReply, is_cached: bool, found: &mut Known) {
        let verify = |(namespace, envelopes): (Namespace, Vec<Envelope>)| {
            let chain = OwnerChain::verify(&namespace, envelopes);
            let pinned = chain.and_then(|chain| {
                self.pins
                    .check(registry.key(), &chain)
                    .map(|()| Arc::new(chain))
            });
            (namespace, pinned)
        };
        let chains: HashMap<_, _> = reply.chains.into_par_iter().map(verify).collect();
        for (name, mut releases) in reply.packages {
            releases.sort_by(|a, b| a.version.cmp(&b.version));
            if !chains.contains_key(&name.namespace())
                && releases.iter().all(|release| release.yanked)
            {
                found
                    .ownerless
                    .extend(releases.pop().map(|highest| (name, highest.version)));
                continue;
            }
            let absent = || OwnerChain::verify(&name.namespace(), Vec::new()).map(Arc::new);
            let listing = chains
                .get(&name.namespace())
                .cloned()
                .unwrap_or_else(absent)
                .map(|chain| Listing::new(name.clone(), chain, releases, registry, is_cached));
            found
                .listings
                .insert(name, listing.map(|listing| Some(Arc::new(listing))));
        }
        found.chains.extend(chains);
    }

    fn read_cache<'n>(&self, names: impl Iterator<Item = &'n PackageName>) -> Known {
        let namespaces: BTreeSet<(Namespace, bool)> = names
            .map(|name| (name.namespace(), self.local.contains(name)))
            .collect();
        let read = |(namespace, is_local): &(Namespace, bool)| {
            let registry = if *is_local {
                self.registries.embedded()
            } else {
                self.registries.of(namespace)
            };
            let mut found = Known::default();
            let path = Cache::new(&self.context.home).signatures(registry.key(), namespace);
            if let Some(mut reply) = signatures::read(&path) {
                reply
                    .packages
                    .retain(|name, _| name.namespace() == *namespace);
                self.admit(registry, reply, true, &mut found);
            }
            found
        };
        let mut all = Known::default();
        for found in namespaces.par_iter().map(read).collect::<Vec<_>>() {
            all.listings.extend(found.listings);
            all.chains.extend(found.chains);
        }
        all
    }

    /// Caches the signatures of releases, so that they install again with no request.
    pub fn cache(&self, releases: &[Listed]) -> Result<()> {
        let mut groups: BTreeMap<(&str, &Namespace), Vec<&Listed>> = BTreeMap::new();
        for release in releases.iter().filter(|release| !release.listing.is_cached) {
            let key = (
                self.registry_of(&release.listing).key(),
                release.listing.chain.namespace(),
            );
            groups.entry(key).or_default().push(release);
        }
        let cache = Cache::new(&self.context.home);
        groups
            .par_iter()
            .try_for_each(|((registry, namespace), group)| {
                signatures::add(&cache.signatures(registry, namespace), group)
            })
    }
}
