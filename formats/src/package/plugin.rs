//! Claude Code's plugin manifests and marketplaces.

use std::collections::BTreeSet;

use super::FileSource;
use super::files::read_if_present;
use crate::yaml::{self, Node};
use crate::{path, text};

pub const MANIFEST: &str = ".claude-plugin/plugin.json";
const MARKETPLACE: &str = ".claude-plugin/marketplace.json";

/// Reads a plugin's JSON as its agent does: of two equal keys, the last counts.
/// Lines are known where YAML reads the text alike.
pub fn parse(text: &str, file: &str) -> Option<Node> {
    let json = serde_json::from_str(text).ok().map(Node::of_json)?;
    let with_lines = yaml::parse(text, file).ok();
    Some(
        with_lines
            .filter(|node| node.to_json() == json.to_json())
            .unwrap_or(json),
    )
}

/// A key of a manifest, which may also stand under `experimental`.
pub fn field<'n>(manifest: &'n Node, key: &str) -> Option<&'n Node> {
    manifest
        .get(key)
        .or_else(|| manifest.get("experimental")?.get(key))
}

/// The path, or each of the paths, that a field holds.
pub fn paths(field: Option<&Node>) -> impl Iterator<Item = &str> {
    let nodes = field
        .into_iter()
        .flat_map(|node| node.items().iter().chain([node]));
    nodes.filter_map(Node::text)
}

/// The manifest that makes a plugin of a skill that has none.
pub fn manifest_for(name: &str, description: &str) -> String {
    format!(
        "{:#}",
        serde_json::json!({ "name": name, "description": description })
    )
}

/// The skills, and folders of skills, that the plugin and the marketplace at `start` name.
pub fn listed_skills(source: &dyn FileSource, start: &str) -> BTreeSet<String> {
    let read = |name| {
        let bytes = read_if_present(source, start, name)?;
        serde_json::from_str(text::decode(&bytes, name).ok()?)
            .ok()
            .map(Node::of_json)
    };
    let (marketplace, own) = (read(MARKETPLACE), read(MANIFEST));
    let in_marketplace = |key| marketplace.as_ref()?.get(key);
    let plugin_root =
        in_marketplace("metadata").and_then(|metadata| metadata.get("pluginRoot")?.text());
    let entries = in_marketplace("plugins").into_iter().flat_map(Node::items);
    let plugins = entries.filter_map(|plugin| {
        let folder = plugin.get("source")?.text()?;
        let base = plugin_root
            .filter(|_| !folder.starts_with('.'))
            .unwrap_or_default();
        Some((path::resolve(start, &path::join(base, folder))?, plugin))
    });
    let mut listed = BTreeSet::new();
    for (folder, plugin) in plugins.chain(own.as_ref().map(|own| (start.to_owned(), own))) {
        let named = paths(plugin.get("skills")).chain(["skills"]);
        listed.extend(named.filter_map(|skill| path::resolve(&folder, skill)));
    }
    listed.remove(start);
    listed
}
