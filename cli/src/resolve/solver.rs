//! Picks one release per package, with PubGrub.
//!
//! A version is given to PubGrub as its position in the package's listing, so that a range
//! becomes exactly the releases that it matches, prereleases and all.

use std::cell::RefCell;
use std::cmp::Reverse;
use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use pubgrub::{
    Dependencies, DependencyProvider, PackageResolutionStatistics, PubGrubError, Ranges,
};
use rayon::prelude::*;
use skillpkg_formats::project::LockedSkill;
use skillpkg_formats::{Error, PackageName, Range, Result, SkillId, Version};

use super::preference::Preference;
use super::{Resolver, Sources, explain};
use crate::client::Purpose;
use crate::source::{Listed, Listing, objection};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Node {
    Project,
    /// A skill from elsewhere, which has one version.
    Direct(SkillId),
    Package(PackageName),
}

impl fmt::Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Project => f.write_str("the project"),
            Self::Direct(id) => write!(f, "`{id}`"),
            Self::Package(name) => write!(f, "`{name}`"),
        }
    }
}

pub(super) struct Solver<'a> {
    resolver: &'a Resolver<'a>,
    pub sources: &'a Sources,
    candidates: RefCell<HashMap<PackageName, Arc<Candidates>>>,
}

/// A package's releases, and the positions that may be chosen, best first.
pub(super) struct Candidates {
    pub listing: Option<Arc<Listing>>,
    order: Vec<usize>,
    /// The locked version, where nothing lower may be chosen.
    pub floor: Option<Version>,
}

pub(super) fn solve(resolver: &Resolver) -> Result<Vec<Listed>> {
    let sources = resolver.sources;
    let solver = Solver {
        resolver,
        sources,
        candidates: RefCell::default(),
    };
    let is_needed = |name: &&PackageName| {
        let id = SkillId::from(*name);
        !resolver.lock.skills.contains_key(&id) && !resolver.held.contains(&id)
    };
    let names: Vec<&PackageName> = resolver
        .requirements
        .iter()
        .map(|r| &r.name)
        .filter(is_needed)
        .collect();

    // Most first choices stand, so their signatures are checked on all cores beforehand.
    let first_choice = |name: &&PackageName| {
        let candidates = solver.candidates(name).ok()?;
        Some(candidates.listing.as_ref()?.at(*candidates.order.first()?))
    };
    let likely: Vec<Listed> = names.iter().filter_map(first_choice).collect();
    likely.par_iter().for_each(|listed| drop(listed.verified()));

    let solution =
        pubgrub::resolve(&solver, Node::Project, 0_usize).map_err(|error| match error {
            PubGrubError::NoSolution(tree) => explain::conflict(&solver, &tree),
            PubGrubError::ErrorRetrievingDependencies { source, .. }
            | PubGrubError::ErrorChoosingVersion { source, .. }
            | PubGrubError::ErrorInShouldCancel(source) => source,
        })?;
    let chosen = solution.iter().filter_map(|(node, position)| match node {
        Node::Package(name) => Some(
            solver
                .candidates(name)
                .ok()?
                .listing
                .as_ref()?
                .at(*position),
        ),
        _ => None,
    });
    Ok(chosen.collect())
}

impl Solver<'_> {
    pub(super) fn candidates(&self, name: &PackageName) -> Result<Arc<Candidates>> {
        if let Some(known) = self.candidates.borrow().get(name) {
            return Ok(known.clone());
        }
        let (request, id) = (self.resolver.request, SkillId::from(name));
        let listing = self.sources.releases.listing(name)?;
        let releases = listing
            .as_ref()
            .map_or(&[][..], |listing| &listing.releases);
        let locked = request.previous.skills.get(&id);
        let preference = Preference {
            locked: locked.and_then(LockedSkill::registry_version),
            range: request
                .dependencies
                .get(&id)
                .and_then(|listed| listed.source.range()),
            is_unlocked: request.unlocked.contains(&id),
            is_update: request.is_update,
        };
        let versions = Vec::from_iter(releases.iter().map(|release| &release.version));
        let (order, floor) = preference.order(&versions, |at| {
            objection(self.sources, name, &releases[at]).is_none()
        });
        let candidates = Arc::new(Candidates {
            listing,
            order,
            floor,
        });
        self.candidates
            .borrow_mut()
            .insert(name.clone(), candidates.clone());
        Ok(candidates)
    }

    /// The ranges that `node` asks for at `position`.
    pub(super) fn wants(&self, node: &Node, position: usize) -> Result<Vec<(PackageName, Range)>> {
        let by = match node {
            Node::Project => None,
            Node::Direct(id) => Some(id),
            Node::Package(name) => {
                let listing = self
                    .candidates(name)?
                    .listing
                    .clone()
                    .expect("a chosen package exists");
                let dependencies = &listing.verified(position)?.claims().dependencies;
                return Ok(dependencies
                    .iter()
                    .map(|(name, signed)| (name.clone(), signed.range.clone()))
                    .collect());
            }
        };
        let requirements = self
            .resolver
            .requirements
            .iter()
            .filter(|requirement| requirement.by.as_ref() == by);
        Ok(requirements
            .map(|requirement| (requirement.name.clone(), requirement.range.clone()))
            .collect())
    }

    fn matching(&self, name: &PackageName, range: &Range) -> Result<Ranges<usize>> {
        let candidates = self.candidates(name)?;
        let releases = candidates
            .listing
            .iter()
            .flat_map(|listing| &listing.releases);
        let positions: Vec<usize> = releases
            .enumerate()
            .filter(|(_, release)| range.matches(&release.version))
            .map(|(position, _)| position)
            .collect();
        let runs = positions.chunk_by(|a, b| a + 1 == *b);
        Ok(runs.fold(Ranges::empty(), |all, run| {
            all.union(&Ranges::between(run[0], run[run.len() - 1] + 1))
        }))
    }
}

impl DependencyProvider for Solver<'_> {
    type P = Node;
    type V = usize;
    type VS = Ranges<usize>;
    type Priority = (u32, Reverse<Option<PackageName>>);
    type M = String;
    type Err = Error;

    /// Packages that caused conflicts go first; names break ties, so that the result is repeatable.
    fn prioritize(
        &self,
        node: &Node,
        _: &Self::VS,
        statistics: &PackageResolutionStatistics,
    ) -> Self::Priority {
        let name = if let Node::Package(name) = node {
            Some(name.clone())
        } else {
            None
        };
        (statistics.conflict_count(), Reverse(name))
    }

    fn choose_version(&self, node: &Node, allowed: &Self::VS) -> Result<Option<usize>> {
        Ok(match node {
            Node::Package(name) => self
                .candidates(name)?
                .order
                .iter()
                .copied()
                .find(|position| allowed.contains(position)),
            _ => allowed.contains(&0).then_some(0),
        })
    }

    fn get_dependencies(
        &self,
        node: &Node,
        position: &usize,
    ) -> Result<Dependencies<Node, Self::VS, String>> {
        let by = match node {
            Node::Project => None,
            Node::Direct(id) => Some(id.clone()),
            Node::Package(name) => Some(name.into()),
        };
        let mut wants = Vec::new();
        for (name, range) in self.wants(node, *position)? {
            if let Some(held) = self.resolver.held_release(&(&name).into()) {
                if !held.version().is_some_and(|version| range.matches(version)) {
                    return Ok(Dependencies::Unavailable(format!(
                        "needs `{name}` {range}, which stays at {}",
                        held.revision()
                    )));
                }
            } else if !self.resolver.is_supplied(by.as_ref(), &name, &range)? {
                wants.push((name, range));
            }
        }
        self.sources
            .releases
            .load(wants.iter().map(|(name, _)| name), Purpose::Solving)?;
        let direct = self
            .resolver
            .lock
            .skills
            .keys()
            .filter(|_| *node == Node::Project);
        let mut constraints: Vec<_> = direct
            .map(|id| (Node::Direct(id.clone()), Ranges::full()))
            .collect();
        for (name, range) in wants {
            let matching = self.matching(&name, &range)?;
            constraints.push((Node::Package(name), matching));
        }
        Ok(Dependencies::Available(constraints.into_iter().collect()))
    }
}
