//! Finds the skills in a repository.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{FileSource, Kind, is_always_left_out, read_document};
use crate::card::is_card_file;
use crate::skill::SKILL_MD;
use crate::{IoContext, Result, limits, lock, path};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Found {
    /// The skill's folder in the source, or a card that shares its folder with others.
    pub path: String,
    /// It is part of another skill, or a copy that the repository installed for its own use.
    pub only_by_name: bool,
    /// It lies under a hidden folder, where repositories keep mirrors for agents.
    pub hidden: bool,
}

/// Every skill at or below `start`, in byte order of their paths.
pub fn discover(source: &dyn FileSource, start: &str) -> Result<Vec<Found>> {
    if source
        .follow(start)
        .is_some_and(|(_, kind)| kind != Kind::Folder)
    {
        let card = Found {
            path: start.to_owned(),
            only_by_name: false,
            hidden: false,
        };
        return Ok(Vec::from_iter(
            is_card_file(path::file_name(start)).then_some(card),
        ));
    }
    let listed = listed_by_plugins(source, start);
    let installed = installed_by_tools(source, start);
    let mut found = Vec::new();
    let mut pending = vec![(start.to_owned(), false, 0)];
    while let Some((folder, inside_skill, depth)) = pending.pop() {
        let entries = source.list(&folder).cannot("list", &folder)?;
        let files = entries
            .iter()
            .filter(|(_, kind)| *kind != Kind::Folder)
            .map(|(name, _)| name);
        // Other tools have files called `skill.json`, which are passed over unless the user points at them.
        let is_card = |name: &&String| {
            let runs = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).contains("execution");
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
            hidden,
        }));
        for (name, kind) in entries {
            if kind == Kind::Folder && depth < limits::PATH_DEPTH && !is_always_left_out(&name) {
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

fn read_if_present(source: &dyn FileSource, folder: &str, name: &str) -> Option<Vec<u8>> {
    let (file, _) = source.follow(&path::join(folder, name))?;
    read_document(source, &file).ok()
}

fn read_json(source: &dyn FileSource, folder: &str, name: &str) -> Value {
    let bytes = read_if_present(source, folder, name).unwrap_or_default();
    let text = crate::text::decode(&bytes, name).unwrap_or_default();
    serde_json::from_str(text).unwrap_or_default()
}

/// The skills, and folders of skills, that Claude's plugin manifests name.
fn listed_by_plugins(source: &dyn FileSource, start: &str) -> BTreeSet<String> {
    let marketplace = read_json(source, start, ".claude-plugin/marketplace.json");
    let own = read_json(source, start, ".claude-plugin/plugin.json");
    let plugin_root = marketplace["metadata"]["pluginRoot"]
        .as_str()
        .unwrap_or_default();
    let plugins = marketplace["plugins"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(|plugin| {
            let folder = plugin["source"].as_str()?;
            let base = if folder.starts_with('.') {
                ""
            } else {
                plugin_root
            };
            Some((path::resolve(start, &path::join(base, folder))?, plugin))
        });
    let mut listed = BTreeSet::new();
    for (folder, plugin) in plugins.chain(own.is_object().then(|| (start.to_owned(), &own))) {
        let skills = &plugin["skills"];
        let named = skills.as_array().into_iter().flatten().chain([skills]);
        let paths = named.filter_map(Value::as_str).chain(["skills"]);
        listed.extend(paths.filter_map(|skill| path::resolve(&folder, skill)));
    }
    listed.remove(start);
    listed
}

/// The folder names of skills that the repository's own lockfiles list.
fn installed_by_tools(source: &dyn FileSource, start: &str) -> BTreeSet<String> {
    let theirs = read_json(source, start, "skills-lock.json");
    let theirs = theirs["skills"]
        .as_object()
        .into_iter()
        .flat_map(|skills| skills.keys().cloned());
    let ours = read_if_present(source, start, lock::FILE).and_then(|b| lock::Lock::parse(&b).ok());
    let ours = ours.into_iter().flat_map(|lock| lock.skills.into_values());
    theirs
        .chain(ours.map(|skill| skill.folder.to_string()))
        .collect()
}
