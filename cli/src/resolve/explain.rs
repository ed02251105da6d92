//! Says in sentences why no set of versions works.

use std::collections::BTreeSet;

use pubgrub::{DerivationTree, External, Ranges};
use skillpkg_formats::{Error, PackageName, Range, Reason, Version};

use super::solver::{Node, Solver};
use crate::source::{no_match, objection};

const MOST_LINES: usize = 30;

type Proof = DerivationTree<Node, Ranges<usize>, String>;

/// One "A wants B RANGE" that the proof rests on.
struct Want {
    by: Node,
    versions: Vec<Version>,
    name: PackageName,
    range: Range,
}

pub(super) fn conflict(solver: &Solver, proof: &Proof) -> Error {
    let wants = wants_in(solver, proof);
    let sentence = |want: &Want| {
        let versions = match &want.versions[..] {
            [] => String::new(),
            [only] => format!(" {only}"),
            [first, .., last] => format!(" {first} to {last}"),
        };
        format!("{}{versions} wants `{}` {}", want.by, want.name, want.range)
    };
    let mut lines: Vec<String> = wants.iter().map(sentence).collect();
    let mut dead_ends: Vec<Error> = wants
        .iter()
        .filter_map(|want| dead_end(solver, want))
        .collect();
    dead_ends.dedup();
    if let ([only], [error]) = (&wants[..], &dead_ends[..])
        && only.by == Node::Project
    {
        return error.clone();
    }
    if lines.len() > MOST_LINES {
        lines.splice(
            MOST_LINES..,
            [format!("and {} more such ranges", wants.len() - MOST_LINES)],
        );
    }
    lines.extend(
        dead_ends
            .into_iter()
            .take(MOST_LINES)
            .map(|error| error.message),
    );
    Reason::VersionConflict.error(format!(
            "no set of versions satisfies every range\n  {}",
            lines.join("\n  ")
        ),
        "Loosen one of these ranges, or remove one of the skills: a project has one version of each.",
    )
}

/// The error for a range that could not be met even on its own.
fn dead_end(solver: &Solver, want: &Want) -> Option<Error> {
    let candidates = solver.candidates(&want.name).ok()?;
    let Some(listing) = &candidates.listing else {
        return Some(solver.sources.releases.not_found(&want.name, None));
    };
    let floor = candidates.floor.as_ref();
    let mut open = listing.releases.iter().filter(|r| {
        objection(solver.sources, &want.name, r).is_none() && Some(&r.version) >= floor
    });
    (!open.any(|release| want.range.matches(&release.version)))
        .then(|| no_match(solver.sources, listing, &want.range, floor))
}

fn wants_in(solver: &Solver, proof: &Proof) -> Vec<Want> {
    let mut wants: Vec<Want> = Vec::new();
    let (mut pending, mut seen) = (vec![proof], BTreeSet::new());
    while let Some(step) = pending.pop() {
        let (by, positions, name) = match step {
            DerivationTree::External(External::FromDependencyOf(
                by,
                positions,
                Node::Package(name),
                _,
            )) => (by, positions, name),
            DerivationTree::Derived(derived)
                if derived.shared_id.is_none_or(|id| seen.insert(id)) =>
            {
                pending.extend([&*derived.cause1, &*derived.cause2]);
                continue;
            }
            _ => continue,
        };
        let listing = if let Node::Package(by) = by {
            solver.candidates(by).ok().and_then(|c| c.listing.clone())
        } else {
            None
        };
        let count = listing.as_ref().map_or(1, |listing| listing.releases.len());
        for position in (0..count).filter(|position| positions.contains(position)) {
            let Some((_, range)) = solver
                .wants(by, position)
                .unwrap_or_default()
                .into_iter()
                .find(|(wanted, _)| wanted == name)
            else {
                continue;
            };
            let version = listing
                .as_ref()
                .map(|listing| listing.releases[position].version.clone());
            match wants
                .iter_mut()
                .find(|want| (&want.by, &want.name, &want.range) == (by, name, &range))
            {
                Some(want) => want.versions.extend(version),
                None => wants.push(Want {
                    by: by.clone(),
                    versions: version.into_iter().collect(),
                    name: name.clone(),
                    range,
                }),
            }
        }
    }
    for want in &mut wants {
        want.versions.sort();
        want.versions.dedup();
    }
    wants.sort_by_key(|want| {
        (
            want.by != Node::Project,
            want.by.to_string(),
            want.versions.clone(),
        )
    });
    wants
}
