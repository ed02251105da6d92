//! `verify`, which takes nothing on trust: each archive is verified again, and each installed file is hashed.

use std::collections::BTreeSet;

use rayon::prelude::*;
use serde::Serialize;
use skillpkg_formats::Result;
use skillpkg_formats::package::Tree;
use skillpkg_formats::project::Named;

use crate::base::Context;
use crate::install::Described;
use crate::project::{Edit, Project, Record, Snapshot, roots};
use crate::source::{Sources, trees_as_installed};

#[derive(Serialize)]
pub struct Verified {
    #[serde(flatten)]
    pub skill: Described,
    pub problems: Vec<Problem>,
    /// In all of its copies.
    #[serde(skip)]
    pub files: usize,
}

/// A copy that differs from the lock.
#[derive(Serialize)]
pub struct Problem {
    pub path: String,
    pub missing: bool,
    pub edits: Vec<Edit>,
}

pub fn verify(context: &Context, names: &[String], global: bool) -> Result<Vec<Verified>> {
    // A change that is half applied would look like damage.
    let project = Project::open_exclusively(context, global, false)?;
    project.require_lock()?;
    let (sources, chosen) = (Sources::new(&project)?, project.chosen(names)?);
    let skills = Vec::from_iter(project.locked().filter(|(id, _)| chosen.contains(*id)));
    let recorded = Record::load(&project)?.roots;
    // A record from a clone must not steer the check away from the manifest's folders.
    let is_proven = recorded
        .values()
        .flat_map(|skills| skills.values())
        .any(|entry| !entry.unproven);
    let mut roots: BTreeSet<_> = recorded.into_keys().collect();
    let named = roots::choose(&project, false)?;
    roots.extend(named.into_iter().filter(|root| !is_proven || root.exists()));

    let originals = trees_as_installed(&sources, &skills)?;

    let check = |((id, skill), tree): (&Named, &Tree)| {
        let mut problems = Vec::new();
        for folder in roots.iter().map(|root| root.join(skill.folder.as_str())) {
            let found =
                match project.source_path(skill).as_ref() == Some(&folder) && folder.exists() {
                    true => Some(Snapshot::of_source(&folder)?),
                    false => Snapshot::take(&folder, None)?,
                };
            let (missing, edits) = (
                found.is_none(),
                found.map_or(Vec::new(), |found| found.edits(tree)),
            );
            if missing || !edits.is_empty() {
                let path = project.show(&folder);
                problems.push(Problem {
                    path,
                    missing,
                    edits,
                });
            }
        }
        Ok(Verified {
            skill: Described::of(id, skill),
            problems,
            files: tree.files.len() * roots.len(),
        })
    };
    skills.par_iter().zip(&originals).map(check).collect()
}
