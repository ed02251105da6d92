//! `verify`, which takes nothing on trust: each archive is verified again, and each installed file is hashed.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use serde::Serialize;
use skillpkg_formats::package::SKILL_MD;
use skillpkg_formats::package::Tree;
use skillpkg_formats::project::Named;
use skillpkg_formats::{Error, ErrorKind, Result};

use crate::base::Context;
use crate::install::{self, Described};
use crate::project::Managed;
use crate::project::{Edit, Inventory, Layout, Project, Record, Snapshot, roots};
use crate::source::{self, Sources, each_on_its_own, trees_as_installed};

#[derive(Serialize)]
pub struct Verification {
    pub skills: Vec<Verified>,
    /// With `--strict`, the skill folders that the lock does not put there.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub outside: Vec<Problem>,
    /// What the manifest or a policy has against the lock, and what could not be checked.
    #[serde(skip)]
    pub failures: Vec<Error>,
}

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
#[derive(Default, Serialize)]
pub struct Problem {
    pub path: String,
    /// The same, from where the user stands.
    #[serde(skip)]
    pub shown: String,
    /// What to do about it.
    #[serde(skip)]
    pub remedy: String,
    pub missing: bool,
    pub edits: Vec<Edit>,
}

pub fn verify(
    context: &Context,
    names: &[String],
    global: bool,
    strict: bool,
) -> Result<Verification> {
    // A change that is half applied would look like damage.
    let project = Project::open_exclusively(context, global, false)?;
    let (sources, chosen) = (Sources::new(&project)?, project.chosen(names)?);
    let skills = Vec::from_iter(
        project
            .require_lock()?
            .skills
            .iter()
            .filter(|(id, _)| chosen.contains(*id)),
    );
    let (record, flag) = (Record::load(&project)?, project.scope_flag());
    let (layout, disabled) = (layout(&project, &record)?, record.disabled());
    let problem = |folder: &Path| Problem {
        path: project.stored(folder),
        shown: project.show(folder),
        ..Problem::default()
    };

    let (mut failures, mut originals) = (Vec::new(), Vec::new());
    let trees = each_on_its_own(
        &sources,
        &skills,
        |named| *named,
        |some| trees_as_installed(&sources, some),
    )?;
    for (named, tree) in skills.into_iter().zip(trees) {
        match tree {
            Ok(tree) => originals.push((named, tree)),
            Err(error) => failures.push(error.about(format!("`{}` was not checked", named.0))),
        }
    }
    failures.extend(
        originals
            .iter()
            .filter_map(|(named, _)| check_policy(&sources, &project, *named).err()),
    );
    failures.extend(
        install::check_lock(&sources, &project)
            .err()
            .map(|error| error.of_kind(ErrorKind::Integrity)),
    );

    let check = |((id, skill), tree): &(Named, Tree)| {
        let (mut problems, roots) = (Vec::new(), layout.folders_of(id));
        for root in roots {
            let (mut folder, aside) = (
                root.join(skill.folder.as_str()),
                project.disabled_place(root, &skill.folder),
            );
            let is_disabled = record.is_sealed && disabled.contains(*id) && !folder.exists();
            let entry = record
                .roots
                .get(root)
                .and_then(|skills| skills.get(&skill.folder));
            // A disabled copy catches up with the lock when it is enabled.
            if is_disabled && !entry.is_some_and(|entry| entry.skill.is_same_content(skill)) {
                continue;
            } else if is_disabled {
                folder = aside;
            }
            let mut found =
                match project.source_path(skill).as_ref() == Some(&folder) && folder.exists() {
                    true => Some(Snapshot::of_source(&folder)?),
                    false => Snapshot::take_expecting(&folder, None, Some(tree))?,
                };
            if let Some(found) = found.as_mut().filter(|found| !found.run_time.is_empty())
                && !entry.is_some_and(|entry| entry.was_installed_here(found))
                && install::must_be_verified(&sources, (id, skill))?
            {
                found.doubt_run_time_files();
            }
            let remedy = match &found {
                _ if entry.is_some_and(|entry| entry.dev) => {
                    format!("That is a working copy, which `skillpkg remove{flag} --dev` drops.")
                }
                Some(found) if found.has_doubted_files => Snapshot::doubt(&flag),
                _ => format!(
                    "`skillpkg diff{flag}` shows the changes. `skillpkg install{flag}` restores what is missing, and with `--force` what differs."
                ),
            };
            let (missing, edits) = (
                found.is_none(),
                found.map_or(Vec::new(), |found| found.edits(tree)),
            );
            if missing || !edits.is_empty() {
                problems.push(Problem {
                    missing,
                    edits,
                    remedy,
                    ..problem(&folder)
                });
            }
        }
        let files = tree.files.len() * roots.len();
        Ok(Verified {
            skill: Described::of(id, skill),
            problems,
            files,
        })
    };
    let skills = originals.par_iter().map(check).collect::<Result<_>>()?;

    let mut outside = Vec::new();
    if strict {
        let placed = project.locked().flat_map(|(id, skill)| {
            layout
                .folders_of(id)
                .iter()
                .map(|root| root.join(skill.folder.as_str()))
        });
        let (placed, inventory) = (BTreeSet::from_iter(placed), Inventory::take(&project)?);
        // A teammate's agent may need a folder that the manifest does not name.
        let is_locked = |it: &Managed| {
            it.edits.is_empty()
                && !it.is_unchecked
                && project.locked().any(|named| named == (&it.id, &it.skill))
                && it.found.is_exactly(it.skill.tree)
        };
        let others = inventory.skills().filter(|it| {
            !placed.contains(&it.folder) && !it.managed.as_ref().is_some_and(is_locked)
        });
        outside.extend(others.map(|it| problem(&it.folder)));
        for root in inventory.roots.keys() {
            outside.extend(
                deeper_skills(root, &placed)
                    .iter()
                    .map(|folder| problem(folder)),
            );
        }
    }
    for problem in &mut outside {
        problem.remedy = format!(
            "`skillpkg install{flag}` removes one that the lock has dropped. Lock one of your own with `skillpkg install{flag} ./PATH`."
        );
    }
    Ok(Verification {
        skills,
        outside,
        failures,
    })
}

/// Some agents look for skills at any depth of a skills folder.
fn deeper_skills(root: &Path, placed: &BTreeSet<PathBuf>) -> Vec<PathBuf> {
    let (placed, mut walk) = (placed.clone(), ignore::WalkBuilder::new(root));
    walk.standard_filters(false).filter_entry(move |entry| {
        !placed.contains(entry.path())
            && (entry.depth() != 1 || !entry.path().join(SKILL_MD).exists())
    });
    let found = walk
        .build()
        .flatten()
        .filter_map(|entry| match entry.path() {
            // A link may lead to any number of them.
            link if entry.path_is_symlink() && link.is_dir() => Some(link.to_owned()),
            file if entry.file_name().eq_ignore_ascii_case(SKILL_MD) => {
                Some(file.parent()?.to_owned())
            }
            _ => None,
        });
    found.collect()
}

/// A record from a clone must not steer the check away from the manifest's folders.
fn layout(project: &Project, record: &Record) -> Result<Layout> {
    let is_proven = record.copies().any(|(_, entry)| !entry.unproven);
    let mut shared = roots::choose(project, false)?;
    shared.retain(|root| !is_proven || root.exists());
    let recorded = record
        .roots
        .iter()
        .filter(|(_, skills)| skills.values().any(|entry| !entry.restricted));
    shared.extend(recorded.map(|(root, _)| root.clone()));
    let lock = project.require_lock()?;
    Layout::of(
        project,
        shared,
        &project.manifest.dependencies,
        lock,
        &lock.skills,
    )
}

fn check_policy(sources: &Sources, project: &Project, named @ (id, skill): Named) -> Result<()> {
    let policies = &sources.policies;
    if !policies.is_empty() {
        source::check_origin(sources, project, named)?;
    }
    if policies.has_rules() {
        policies.check_rules(id, skill.tree, &source::files_of(sources, &[named])?[0])?;
    }
    match skill
        .registry_version()
        .filter(|_| !policies.minimum_release_age().is_zero())
    {
        Some(version) => policies.check_age(
            &id.package()?,
            sources.releases.release(id, version)?.hints(),
        ),
        None => Ok(()),
    }
}
