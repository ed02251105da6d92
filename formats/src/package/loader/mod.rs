//! Finds and loads the packages in a folder, a commit or an archive.

mod discover;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rayon::prelude::*;

use self::discover::{Found, discover};
use super::{FileSource, Skill, SkillFiles};
use crate::{FolderName, Result};

pub struct Candidate {
    /// Its place in the source.
    pub path: String,
    /// It is installed or published only if the user names it.
    pub only_by_name: bool,
    /// It is only that it lies inside another skill.
    pub is_nested: bool,
    pub loaded: Result<(SkillFiles, Summary)>,
}

/// All that is kept of a skill, since its parsed text can take fifty times its size.
pub struct Summary {
    pub name: String,
    pub description: String,
    pub folder: Result<FolderName>,
    /// The folders beside it that it refers to, as in `../other/SKILL.md`.
    pub siblings: BTreeSet<String>,
}

impl From<Skill> for Summary {
    fn from(skill: Skill) -> Self {
        let ends_name = |c: char| "/)`'\"".contains(c) || c.is_whitespace();
        let after_parent = skill.text.split("../").skip(1);
        Self {
            siblings: after_parent
                .filter_map(|rest| rest.split(ends_name).next())
                .map(str::to_owned)
                .collect(),
            folder: skill.folder(),
            name: skill.name,
            description: skill.description,
        }
    }
}

/// The files of each package at or below `start`, whether or not it loads, but for those that are taken only by name.
pub fn all_packages(source: &Arc<dyn FileSource>, start: &str) -> Result<Vec<SkillFiles>> {
    let found = discover(&**source, start)?.into_par_iter();
    let listed = found.filter(|found| !found.only_by_name);
    listed
        .map(|found| SkillFiles::select(source.clone(), &found.path))
        .collect()
}

/// The packages at or below `start`, loaded, with a repository's mirrored copies counted once.
pub fn distinct_packages(source: &Arc<dyn FileSource>, start: &str) -> Result<Vec<Candidate>> {
    let load = |found: Found| {
        let loaded = SkillFiles::select(source.clone(), &found.path)
            .and_then(|files| Ok((Skill::load(&files)?, files)));
        let is_internal =
            found.path != start && loaded.as_ref().is_ok_and(|(skill, _)| skill.is_internal());
        let only_by_name = found.only_by_name || is_internal;
        (
            found.hidden,
            Candidate {
                path: found.path,
                only_by_name,
                is_nested: found.is_nested && !is_internal,
                loaded: loaded.map(|(skill, files)| (files, skill.into())),
            },
        )
    };
    let mut namesakes: BTreeMap<Option<FolderName>, Vec<(bool, Candidate)>> = BTreeMap::new();
    for (hidden, entry) in discover(&**source, start)?
        .into_par_iter()
        .map(load)
        .collect::<Vec<_>>()
    {
        let name = entry
            .loaded
            .as_ref()
            .map_or(crate::path::file_name(&entry.path), |(_, skill)| {
                &skill.name
            });
        namesakes
            .entry(FolderName::from_skill_name(name))
            .or_default()
            .push((hidden, entry));
    }
    let mut entries: Vec<Candidate> = namesakes
        .into_par_iter()
        .flat_map(|(_, group)| distinct(group))
        .collect();
    entries.sort_by(|a, b| a.path.cmp(&b.path));
    Ok(entries)
}

/// Of skills with one name, a hidden or nested one yields to any other, and identical ones count once.
fn distinct(mut group: Vec<(bool, Candidate)>) -> Vec<Candidate> {
    let rank = |(hidden, entry): &(bool, Candidate)| (entry.only_by_name, *hidden);
    let best = group.iter().map(rank).min();
    group.retain(|copy| Some(rank(copy)) == best);
    group.sort_by_key(|(_, entry)| entry.path.split('/').count());
    let mut entries: Vec<Candidate> = group.into_iter().map(|(_, entry)| entry).collect();
    if entries.len() > 1 {
        let mut seen = BTreeSet::new();
        let tree = |entry: &Candidate| entry.loaded.as_ref().ok()?.0.tree().ok();
        entries.retain(|entry| tree(entry).is_none_or(|tree| seen.insert(tree.digest())));
    }
    entries
}
