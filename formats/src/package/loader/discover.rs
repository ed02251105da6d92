//! Finds the skills in a repository.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::Value;

use super::BTreeMap;
use crate::package::card::is_card_file;
use crate::package::files::{is_always_left_out, read_if_present};
use crate::package::{FileKind, FileSource, SKILL_MD, card, manifest, plugin};
use crate::{IoContext, Result, limits, path, text};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Found {
    /// The skill's folder in the source, or a card that shares its folder with others.
    pub path: String,
    /// It is part of another skill, or a copy that the repository installed for its own use.
    pub only_by_name: bool,
    /// It is only that it lies inside another skill.
    pub is_nested: bool,
    /// It lies under a hidden folder, where repositories keep mirrors for agents.
    pub hidden: bool,
}

/// Every skill at or below `start`, in byte order of their paths.
pub fn discover(source: &dyn FileSource, start: &str) -> Result<Vec<Found>> {
    if source
        .follow(start)
        .is_some_and(|(_, kind)| kind != FileKind::Folder)
    {
        let card = Found {
            path: start.to_owned(),
            only_by_name: false,
            is_nested: false,
            hidden: false,
        };
        return Ok(Vec::from_iter(
            is_card_file(path::file_name(start)).then_some(card),
        ));
    }
    let listed = plugin::listed_skills(source, start);
    let installed = installed_by_tools(source, start);
    let mut found = Vec::new();
    let mut pending = vec![(start.to_owned(), false, 0)];
    while let Some((folder, inside_skill, depth)) = pending.pop() {
        let entries = source.list(&folder).cannot("list", &folder)?;
        let files = entries
            .iter()
            .filter(|(_, kind)| *kind != FileKind::Folder)
            .map(|(name, _)| name);
        // Other tools have files called `skill.json`, which are passed over unless the user points at them.
        let is_card = |name: &&String| {
            let runs = |bytes: Vec<u8>| card::may_be_card(&String::from_utf8_lossy(&bytes));
            is_card_file(name)
                && (folder == start || read_if_present(source, &folder, name).is_some_and(runs))
        };
        let has_skill_md = files
            .clone()
            .any(|name| name.eq_ignore_ascii_case(SKILL_MD));
        let cards: Vec<&String> = files.filter(|_| !has_skill_md).filter(is_card).collect();
        let is_skill = has_skill_md || cards.len() == 1;
        let places = match is_skill {
            true => vec![folder.clone()],
            false => cards
                .into_iter()
                .map(|card| path::join(&folder, card))
                .collect(),
        };
        let hidden = folder[start.len()..]
            .split('/')
            .any(|name| name.starts_with('.'));
        let is_listed = listed.contains(&folder) || listed.contains(path::parent(&folder));
        let is_installed = hidden && installed.contains(path::file_name(&folder));
        let only_by_name = is_installed || (inside_skill && !is_listed);
        found.extend(places.into_iter().map(|path| Found {
            path,
            only_by_name,
            is_nested: only_by_name && !is_installed,
            hidden,
        }));
        for (name, kind) in entries {
            if kind == FileKind::Folder && depth < limits::PATH_DEPTH && !is_always_left_out(&name)
            {
                pending.push((
                    path::join(&folder, &name),
                    inside_skill || is_skill,
                    depth + 1,
                ));
            }
        }
    }
    found.sort_by(|a, b| a.path.cmp(&b.path));
    Ok(found)
}

/// The folder names of skills that the repository's own lockfiles list.
fn installed_by_tools(source: &dyn FileSource, start: &str) -> BTreeSet<String> {
    #[derive(Deserialize)]
    struct Lockfile {
        skills: BTreeMap<String, Value>,
    }
    let read = |name, parse: fn(&str) -> Option<Lockfile>| {
        parse(text::decode(&read_if_present(source, start, name)?, name).ok()?)
    };
    let theirs = read("skills-lock.json", |text| serde_json::from_str(text).ok());
    let ours = read(manifest::LOCK_FILE, |text| toml::from_str(text).ok());
    let skills = theirs.into_iter().chain(ours).flat_map(|lock| lock.skills);
    skills
        .map(|(name, skill)| skill["folder"].as_str().map_or(name, str::to_owned))
        .collect()
}
