//! Ties each of a release's dependencies to the owners that its publisher means.

use std::collections::{BTreeMap, BTreeSet};

use skillpkg_formats::protocol::SignedDependency;
use skillpkg_formats::{Namespace, PackageName, Range, Reason, Result};

use super::{Draft, Release};
use crate::source::{Sources, best_release};
use crate::trust::TrustedChain;

/// The other skills of the same command.
pub(super) struct Batch<'a> {
    pub sources: &'a Sources,
    pub names: &'a BTreeSet<PackageName>,
    /// Those that have no version yet.
    pub undecided: &'a BTreeSet<PackageName>,
    pub releases: &'a [Release],
    pub chains: &'a BTreeMap<Namespace, Result<(TrustedChain, bool)>>,
    /// Archives can depend on each other with no registry between them.
    pub may_be_unpublished: bool,
}

impl Batch<'_> {
    pub fn signed_dependencies(
        &self,
        draft: &Draft,
    ) -> Result<BTreeMap<PackageName, SignedDependency>> {
        let sign = |name: &PackageName| Ok((name.clone(), self.signed(draft, name)?));
        draft.dependencies.keys().map(sign).collect()
    }

    fn signed(&self, draft: &Draft, name: &PackageName) -> Result<SignedDependency> {
        let refuse = |why: &str, suggestion: &str| {
            Err(Reason::UnresolvedDependency
                .error(format!("its dependency `{name}` {why}"), suggestion))
        };
        let (sources, namespace) = (self.sources, name.namespace());
        let mut siblings = self.releases.iter().map(|release| &release.claims);
        let sibling = siblings.find(|sibling| sibling.name == *name);
        let range = match (&draft.dependencies[name], sibling) {
            _ if *name == draft.name => {
                return refuse("is the skill itself", "Remove it from `[dependencies]`.");
            }
            (Some(range), _) => range.clone(),
            (None, Some(sibling)) => Range::compatible_with(&sibling.version),
            (None, None) => {
                let listing = sources.releases.listing(name)?;
                let highest = listing.as_ref().and_then(|listing| listing.releases.last());
                let or_range = highest.map_or(String::new(), |release| {
                    let range = Range::compatible_with(&release.version);
                    format!(", or add `version = \"{range}\"` beside its `path`")
                });
                let suggestion = format!("Name both skills in one command{or_range}.");
                return refuse("has a path and no version", &suggestion);
            }
        };
        let chain = if let Some(sibling) = sibling.filter(|it| range.matches(&it.version)) {
            sibling.chain
        } else if self.undecided.contains(name) {
            self.chains[&namespace].clone()?.0.id()
        } else if self.names.contains(name) && sibling.is_none() {
            return refuse("could not be published", "Fix that skill first.");
        } else {
            let listing = sources.releases.listing(name)?;
            let registry = sources.registries.of(&namespace);
            match (listing, sources.pins.stored(registry.key(), &namespace)?) {
                // It was packed here, and never published.
                (None, Some(trusted)) if self.may_be_unpublished => trusted.chain,
                _ => {
                    let listed = best_release(sources, name, Some(&range))
                        .map_err(|error| error.about("a dependency cannot be met"))?;
                    sources.pins.rely_on(&listed.listing.chain);
                    listed.verified()?.claims().chain
                }
            }
        };
        Ok(SignedDependency { range, chain })
    }
}
