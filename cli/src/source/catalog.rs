//! The distinct skills of a repository, with its mirrored copies counted once.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rayon::prelude::*;
use skillpkg_formats::files::{FileSource, Found, SkillFiles, discover};
use skillpkg_formats::skill::Skill;
use skillpkg_formats::{FolderName, Result};

pub struct Entry {
    /// Its place in the source.
    pub path: String,
    /// It is installed or published only if the user names it.
    pub only_by_name: bool,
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

pub fn catalog(source: &Arc<dyn FileSource>, start: &str) -> Result<Vec<Entry>> {
    let load = |found: Found| {
        let loaded = SkillFiles::select(source.clone(), &found.path)
            .and_then(|files| Ok((Skill::load(&files)?, files)));
        let is_internal =
            found.path != start && loaded.as_ref().is_ok_and(|(skill, _)| skill.is_internal());
        let only_by_name = found.only_by_name || is_internal;
        (
            found.hidden,
            Entry {
                path: found.path,
                only_by_name,
                loaded: loaded.map(|(skill, files)| (files, skill.into())),
            },
        )
    };
    let mut namesakes: BTreeMap<Option<FolderName>, Vec<(bool, Entry)>> = BTreeMap::new();
    for (hidden, entry) in discover(&**source, start)?
        .into_par_iter()
        .map(load)
        .collect::<Vec<_>>()
    {
        let name = entry.loaded.as_ref().map_or(
            skillpkg_formats::path::file_name(&entry.path),
            |(_, skill)| &skill.name,
        );
        namesakes
            .entry(FolderName::from_skill_name(name))
            .or_default()
            .push((hidden, entry));
    }
    let mut entries: Vec<Entry> = namesakes
        .into_par_iter()
        .flat_map(|(_, group)| distinct(group))
        .collect();
    entries.sort_by(|a, b| a.path.cmp(&b.path));
    Ok(entries)
}

/// Of skills with one name, a hidden or nested one yields to any other, and identical ones count once.
fn distinct(mut group: Vec<(bool, Entry)>) -> Vec<Entry> {
    let rank = |(hidden, entry): &(bool, Entry)| (entry.only_by_name, *hidden);
    let best = group.iter().map(rank).min();
    group.retain(|copy| Some(rank(copy)) == best);
    group.sort_by_key(|(_, entry)| entry.path.split('/').count());
    let mut entries: Vec<Entry> = group.into_iter().map(|(_, entry)| entry).collect();
    if entries.len() > 1 {
        let mut seen = BTreeSet::new();
        let tree = |entry: &Entry| entry.loaded.as_ref().ok()?.0.tree().ok();
        entries.retain(|entry| tree(entry).is_none_or(|tree| seen.insert(tree.digest())));
    }
    entries
}
