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
use skillpkg_formats::manifest::Source;
use skillpkg_formats::{Error, PackageName, Range, Result, SkillId, Version, wire};

use super::{Resolver, explain};
use crate::source::registry::{Index, Listed, Listing};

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
    pub index: &'a Index<'a>,
    candidates: RefCell<HashMap<PackageName, Arc<Candidates>>>,
}

/// A package's releases, and the positions that may be chosen, best first.
pub(super) struct Candidates {
    pub listing: Option<Arc<Listing>>,
    order: Vec<usize>,
    /// The locked version, where nothing lower may be chosen.
    pub floor: Option<Version>,
}

/// Why a new resolution passes a release over.
pub(super) fn objection(
    index: &Index,
    name: &PackageName,
    release: &wire::Release,
) -> Option<String> {
    let age = jiff::Timestamp::now()
        .as_second()
        .saturating_sub(release.published)
        .max(0) as u64;
    if release.yanked {
        Some("yanked".to_owned())
    } else if let Some(advisory) = &release.advisory {
        Some(format!("advisory: {advisory}"))
    } else if license_refusal(index, name, release).is_some() {
        Some("outside your licence".to_owned())
    } else {
        (age < index.gate.minimum_release_age().as_secs())
            .then(|| "younger than policy's minimum release age".to_owned())
    }
}

pub(super) fn license_refusal(
    index: &Index,
    name: &PackageName,
    release: &wire::Release,
) -> Option<Error> {
    let is_licensed = |_: &Error| {
        skillpkg_keys::unverified_claims(&release.envelope)
            .is_ok_and(|claims| claims.licensed.is_some())
    };
    index
        .wallet
        .range_refusal(name, &release.version)
        .filter(is_licensed)
}

/// The highest release in `range`, whatever it depends on. With no range, a prerelease is the last resort.
pub fn best_release(index: &Index, name: &PackageName, range: Option<&Range>) -> Result<Listed> {
    let listing = index
        .listing(name)?
        .ok_or_else(|| index.not_found(name, None))?;
    let highest = |accepts: &dyn Fn(&Version) -> bool| {
        listing
            .releases
            .iter()
            .rposition(|r| accepts(&r.version) && objection(index, name, r).is_none())
    };
    let position = match range {
        Some(range) => highest(&|version| range.matches(version)),
        None => highest(&|version| version.pre.is_empty()).or_else(|| highest(&|_| true)),
    };
    match position {
        Some(position) => Ok(Listed { listing, position }),
        None => Err(explain::no_match(
            index,
            &listing,
            range.unwrap_or(&Range::any()),
            None,
        )),
    }
}

pub(super) fn solve(resolver: &Resolver) -> Result<Vec<Listed>> {
    let index = &resolver.sources.index;
    let solver = Solver {
        resolver,
        index,
        candidates: RefCell::default(),
    };
    let is_needed = |name: &&PackageName| !resolver.lock.skills.contains_key(&(*name).into());
    let names: Vec<&PackageName> = resolver
        .requirements
        .iter()
        .map(|r| &r.name)
        .filter(is_needed)
        .collect();
    index.load(names.iter().copied(), true)?;
    // Most first choices stand, so their signatures are checked on all cores beforehand.
    let first_choice = |name: &&PackageName| {
        let candidates = solver.candidates(name).ok()?;
        Some(Listed {
            listing: candidates.listing.clone()?,
            position: *candidates.order.first()?,
        })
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
        Node::Package(name) => Some(Listed {
            listing: solver.candidates(name).ok()?.listing.clone()?,
            position: *position,
        }),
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
        let listing = self.index.listing(name)?;
        let releases = listing
            .as_ref()
            .map_or(&[][..], |listing| &listing.releases);
        let locked = request
            .previous
            .skills
            .get(&id)
            .filter(|skill| skill.is_from_registry())
            .and_then(|skill| skill.version.as_ref());
        let is_allowed = |version: &&Version| match request.dependencies.get(&id).map(|d| &d.source)
        {
            Some(Source::Registry { range }) => range.matches(version),
            _ => true,
        };
        // A registry that withholds the locked release must not get an older one installed.
        let is_withheld = releases
            .iter()
            .all(|release| Some(&release.version) != locked);
        let floor = locked
            .filter(is_allowed)
            .filter(|_| request.is_update || is_withheld)
            .cloned();

        let is_locked = |position: &usize| Some(&releases[*position].version) == locked;
        let is_open = |position: &usize| {
            objection(self.index, name, &releases[*position]).is_none()
                && Some(&releases[*position].version) >= floor.as_ref()
        };
        let mut order: Vec<usize> = (0..releases.len())
            .rev()
            .filter(|position| is_locked(position) || is_open(position))
            .collect();
        if !request.unlocked.contains(&id) {
            order.sort_by_key(|position| !is_locked(position));
        }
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
            if !self.resolver.is_supplied(by.as_ref(), &name, &range)? {
                wants.push((name, range));
            }
        }
        self.index.load(wants.iter().map(|(name, _)| name), true)?;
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
