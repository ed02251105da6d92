//! What registries say exists, fetched in batches and checked against the pins.

mod choose;
mod listing;
mod signatures;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard};

pub use choose::{best_release, no_match, objection};
pub use listing::{Listed, Listing};
use rayon::prelude::*;
use skillpkg_formats::protocol::Envelope;
use skillpkg_formats::protocol::wire::{ResolveReply, Wanted};
use skillpkg_formats::{Error, Namespace, PackageName, Reason, Result, SkillId, Version};
use skillpkg_keys::OwnerChain;

use crate::base::Context;
use crate::client::{Purpose, Registries, Registry};
use crate::license::Wallet;
use crate::trust::{ARCHIVES, Pins, TrustedChain};

pub struct ReleaseIndex {
    context: Context,
    registries: Registries,
    pins: Arc<Pins>,
    wallet: Arc<Wallet>,
    /// Names locked as `local`, which stay with the embedded registry while it has them.
    local: BTreeSet<PackageName>,
    known: Mutex<Known>,
    warned: Mutex<BTreeSet<String>>,
}

#[derive(Default)]
struct Known {
    /// `None` for a package that its registry does not have.
    listings: HashMap<PackageName, Result<Option<Arc<Listing>>>>,
    chains: HashMap<Namespace, Result<TrustedChain>>,
    /// The highest version of packages whose owners an administrator has reset.
    ownerless: HashMap<PackageName, Version>,
}

impl ReleaseIndex {
    pub(super) fn new(
        context: &Context,
        registries: &Registries,
        pins: &Arc<Pins>,
        wallet: &Arc<Wallet>,
        local: BTreeSet<PackageName>,
    ) -> Self {
        Self {
            context: context.clone(),
            registries: registries.clone(),
            pins: pins.clone(),
            wallet: wallet.clone(),
            local,
            known: Mutex::default(),
            warned: Mutex::default(),
        }
    }

    fn known(&self) -> MutexGuard<'_, Known> {
        self.known.lock().expect("no thread panics")
    }

    /// The registry that is asked for a name first.
    pub fn registry_of(&self, name: &PackageName) -> &Registry {
        match self.local.contains(name) {
            true => self.registries.embedded(),
            false => self.registries.of(&name.namespace()),
        }
    }

    /// Fetches every release of these packages.
    pub fn load<'n>(
        &self,
        names: impl IntoIterator<Item = &'n PackageName>,
        purpose: Purpose,
    ) -> Result<()> {
        let mut names = BTreeSet::from_iter(names);
        names.retain(|name| !self.known().listings.contains_key(name));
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
        self.load([name], Purpose::Publishing)
    }

    pub fn listing(&self, name: &PackageName) -> Result<Option<Arc<Listing>>> {
        self.load([name], Purpose::Solving)?;
        self.known().listings[name].clone()
    }

    /// Like [`Self::listing`], for a package that must exist.
    pub fn require(&self, name: &PackageName) -> Result<Arc<Listing>> {
        let listing = self.listing(name)?;
        listing.ok_or_else(|| self.not_found(name, None))
    }

    /// The owner chain that came with a loaded name, whether or not its package exists.
    pub fn chain(&self, namespace: &Namespace) -> Result<Option<TrustedChain>> {
        self.known().chains.get(namespace).cloned().transpose()
    }

    /// The highest version number that is taken, of a loaded package that has no owners now.
    pub fn ownerless_version(&self, name: &PackageName) -> Option<Version> {
        self.known().ownerless.get(name).cloned()
    }

    /// Exact releases, verified, from what is loaded or else cached.
    pub fn releases_at_hand(&self, wanted: &[(PackageName, Version)]) -> Vec<Option<Listed>> {
        let loaded = |name: &PackageName| self.known().listings.get(name).cloned()?.ok()?;
        let unloaded = wanted.iter().filter(|(name, _)| loaded(name).is_none());
        let cached = self.read_cache(unloaded.map(|(name, _)| name));
        let at_hand = |(name, version): &'_ (PackageName, Version)| {
            let listing = loaded(name).or_else(|| cached.listings.get(name)?.clone().ok()?);
            listing?.find(version).filter(|it| it.verified().is_ok())
        };
        wanted.par_iter().map(at_hand).collect()
    }

    /// Like [`Self::releases_at_hand`], with one request per registry for the rest.
    pub fn releases(&self, wanted: &[(PackageName, Version)]) -> Result<Vec<Listed>> {
        let at_hand = self.releases_at_hand(wanted);
        let missing = wanted.iter().zip(&at_hand).filter(|(_, it)| it.is_none());
        let missing = missing.map(|((name, version), _)| Wanted {
            name: name.clone(),
            version: Some(version.clone()),
        });
        let found = self.ask(missing.collect(), Purpose::Reading)?;
        let fetched = |(name, version): &(PackageName, Version)| {
            let listing = found.listings[name].clone()?;
            let listed = listing.and_then(|listing| listing.find(version));
            let listed = listed.ok_or_else(|| self.not_found(name, Some(version)))?;
            listed.verified()?;
            Ok(listed)
        };
        let all = wanted.par_iter().zip(at_hand);
        all.map(|(wanted, listed)| listed.map_or_else(|| fetched(wanted), Ok))
            .collect()
    }

    pub fn release(&self, id: &SkillId, version: &Version) -> Result<Listed> {
        let wanted = (id.package()?, version.clone());
        Ok(self.releases(&[wanted])?.remove(0))
    }

    pub fn not_found(&self, name: &PackageName, version: Option<&Version>) -> Error {
        if let Some(error) = self.wallet.explain(self.registry_of(name), name) {
            return error;
        }
        let registry = self.registries.of(&name.namespace());
        let what = version.map_or(format!("`{name}`"), |version| format!("`{name}` {version}"));
        if !registry.is_embedded()
            && let Err(offline) = self.context.net.require_online(&what)
        {
            return offline;
        }
        let suggestion = match registry.url() {
            _ if version.is_none() && Path::new(name.as_str()).is_dir() => {
                format!("For the folder of that name, write `./{name}`.")
            }
            Some(url) => format!(
                "Check the name with `skillpkg search {}`. If it is private, run `skillpkg login {url}`; \
                 if it was published only on one machine, publish it here.",
                name.base()
            ),
            None => "No registry is configured: name one with `skillpkg login URL` or `--registry URL`. \
                     For git write `owner/repo` or a URL, and for a folder `./path`."
                .to_owned(),
        };
        Reason::NotFound.error(format!("{what} was not found in {registry}"), suggestion)
    }

    fn ask(&self, mut wanted: Vec<Wanted>, purpose: Purpose) -> Result<Known> {
        let mut found = Known::default();
        if wanted.is_empty() {
            return Ok(found);
        }
        let is_local = |one: &&Wanted| self.local.contains(&one.name);
        let local = Vec::from_iter(wanted.iter().filter(is_local).cloned());
        let reply = self.request(self.registries.embedded(), &local, Purpose::Reading)?;
        self.admit(self.registries.embedded(), reply, false, &mut found);
        wanted.retain(|w| !found.listings.contains_key(&w.name));

        let mut groups: BTreeMap<&str, Vec<Wanted>> = BTreeMap::new();
        for one in &wanted {
            let registry = self.registries.of(&one.name.namespace());
            groups.entry(registry.key()).or_default().push(one.clone());
        }
        for group in groups.values() {
            let registry = self.registries.of(&group[0].name.namespace());
            registry.connect()?;
            if self.context.flags.offline && !registry.is_embedded() {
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
        if wanted.is_empty()
            || (registry.is_embedded() && !self.context.home.embedded_registry().exists())
        {
            return Ok(ResolveReply::default());
        }
        let _spinner = self.context.ui.spinner(&format!("Asking {registry}"));
        if purpose == Purpose::Publishing {
            return registry.store()?.list(wanted, purpose);
        }
        let names = Vec::from_iter(wanted.iter().map(|one| &one.name));
        self.wallet.sign_in(registry, Some(&names))?;
        let reply = registry.reader().store()?.list(wanted, purpose);
        reply.map_err(|error| match error.reason {
            Reason::Unauthorized => self.wallet.explain(registry, names[0]).unwrap_or(error),
            _ => error,
        })
    }

    /// Verifies a reply's chains. A fault is kept with its package, to surface only if that is used.
    fn admit(&self, registry: &Registry, reply: ResolveReply, is_cached: bool, found: &mut Known) {
        let trusted = |namespace: &Namespace, envelopes| {
            let chain = OwnerChain::verify(namespace, envelopes)?;
            self.pins.admit(registry.key(), chain)
        };
        let verify = |(namespace, envelopes): (Namespace, _)| {
            (namespace.clone(), trusted(&namespace, envelopes))
        };
        let chains: HashMap<_, _> = reply.chains.into_par_iter().map(verify).collect();
        for (name, mut releases) in reply.packages {
            releases.sort_by(|a, b| a.version.cmp(&b.version));
            let chain = chains.get(&name.namespace()).cloned();
            if chain.is_none() && releases.iter().all(|release| release.yanked) {
                let highest = releases.pop().map(|highest| (name, highest.version));
                found.ownerless.extend(highest);
                continue;
            }
            let chain = chain.unwrap_or_else(|| trusted(&name.namespace(), Vec::new()));
            let list = |chain| Listing::new(name.clone(), chain, releases, registry, is_cached);
            let listing = chain.map(|chain| Some(Arc::new(list(chain))));
            found.listings.insert(name, listing);
        }
        found.chains.extend(chains);
    }

    fn read_cache<'n>(&self, names: impl Iterator<Item = &'n PackageName>) -> Known {
        // One name stands for all that share its cached file.
        let place = |name: &'n PackageName| ((name.namespace(), self.local.contains(name)), name);
        let places = BTreeMap::from_iter(names.map(place));
        let read = |((namespace, _), name): (&(Namespace, bool), &&PackageName)| {
            let registry = self.registry_of(name);
            let mut found = Known::default();
            let path = self.context.cache.signatures(registry.key(), namespace);
            if let Some(mut reply) = signatures::read(&path) {
                let packages = &mut reply.packages;
                packages.retain(|name, _| name.namespace() == *namespace);
                self.admit(registry, reply, true, &mut found);
            }
            found
        };
        let mut all = Known::default();
        for found in places.par_iter().map(read).collect::<Vec<_>>() {
            all.listings.extend(found.listings);
            all.chains.extend(found.chains);
        }
        all
    }

    /// Verifies the chain in a `.sig` file, under the pins of both archives and the name's registry.
    pub(super) fn admit_detached(
        &self,
        name: &PackageName,
        envelopes: Vec<Envelope>,
    ) -> Result<TrustedChain> {
        let namespace = name.namespace();
        let admit = |chain: Arc<OwnerChain>| {
            self.pins
                .admit(self.registries.of(&namespace).key(), chain.clone())?;
            self.pins.admit(ARCHIVES, chain)
        };
        match admit(OwnerChain::verify(&namespace, envelopes)?.into()) {
            // The owners have changed since it was packed; their current chain says if it still holds.
            Err(error) if error.reason == Reason::ChainDiverged => {
                let loaded = self.load([name], Purpose::Reading);
                let current = loaded.and_then(|()| self.chain(&namespace));
                admit(Arc::clone(&*current.ok().flatten().ok_or(error)?))
            }
            other => other,
        }
    }

    /// Relies on a release's chain, and passes on, once, what the registry says against it.
    pub fn accept(&self, listed: &Listed) {
        let (chain, registry) = (&listed.listing.chain, &listed.listing.registry);
        self.pins.rely_on(chain);
        let (namespace, mut warnings) = (chain.namespace(), listed.warnings());
        let pins = self.pins.everywhere(namespace).unwrap_or_default();
        if !registry.is_users_choice
            && pins.iter().all(|(_, pin)| pin.chain != chain.id())
            && let Some((other, _)) = pins.iter().find(|(at, _)| at.contains("://"))
        {
            warnings.insert(0, format!("this project takes `{namespace}` from {registry}, with other owners than it has on {other}"));
        }
        let mut warned = self.warned.lock().expect("no thread panics");
        for warning in warnings {
            if warned.insert(warning.clone()) {
                self.context.ui.warn(warning);
            }
        }
    }

    /// Caches the signatures of releases, so that they install again with no request.
    pub fn cache(&self, releases: &[Listed]) -> Result<()> {
        let mut groups: BTreeMap<(&str, &Namespace), Vec<&Listed>> = BTreeMap::new();
        for release in releases.iter().filter(|release| !release.listing.is_cached) {
            let listing = &release.listing;
            let key = (listing.registry.key(), listing.chain.namespace());
            groups.entry(key).or_default().push(release);
        }
        groups.par_iter().try_for_each(|(&(at, namespace), group)| {
            signatures::add(&self.context.cache.signatures(at, namespace), group)
        })
    }
}
