//! The files beside `SKILL.md` that agents act on, each read as its agent reads it.

use std::cell::Cell;
use std::collections::{BTreeSet, HashMap};

use super::Kind;
use super::mechanisms::{actions, in_body, in_frontmatter};
use crate::files::SkillFiles;
use crate::frontmatter::Frontmatter;
use crate::skill::SKILL_MD;
use crate::yaml::{self, Node};
use crate::{Digest, path};

const PLUGIN_MANIFEST: &str = ".claude-plugin/plugin.json";
const CODEX_FILE: &str = "agents/openai.yaml";
/// A parsed file takes a hundred times its size, and real ones are far smaller.
const MOST_BYTES: usize = 256 * 1024;
/// How much is parsed for all of a skill's side files together.
const MOST_BYTES_IN_ALL: usize = 1024 * 1024;

/// A key of the plugin manifest, which holds declarations or the paths of files with them, and the usual file.
const PLUGIN_DECLARATIONS: [(&str, &str, Kind); 4] = [
    ("hooks", "hooks/hooks.json", Kind::Hooks),
    ("monitors", "monitors/monitors.json", Kind::Hooks),
    ("mcpServers", ".mcp.json", Kind::McpServers),
    ("lspServers", ".lsp.json", Kind::PluginParts),
];

/// Takes a file, a kind, a line and the command, tool or part.
type Add<'a> = &'a mut dyn FnMut(&str, Kind, usize, &str);

/// A skill's files by their paths in lower case, since on macOS and Windows an agent finds them in any.
struct Files<'f> {
    all: &'f SkillFiles,
    spellings: HashMap<String, &'f str>,
    bytes_left: Cell<usize>,
}

impl Files<'_> {
    fn may_parse(&self, bytes: usize) -> bool {
        let left = self
            .bytes_left
            .get()
            .checked_sub(bytes)
            .filter(|_| bytes <= MOST_BYTES);
        left.inspect(|left| self.bytes_left.set(*left)).is_some()
    }
}

pub fn find(all: &SkillFiles, add: Add) {
    let spellings = all
        .files
        .iter()
        .map(|file| (file.path.to_lowercase(), &*file.path));
    let files = &Files {
        all,
        spellings: spellings.collect(),
        bytes_left: MOST_BYTES_IN_ALL.into(),
    };
    if let Some(root) = read(files, CODEX_FILE, Kind::McpServers, add) {
        declare(CODEX_FILE, Kind::McpServers, root.get("dependencies"), add);
    }
    let is_plugin = files.spellings.contains_key(PLUGIN_MANIFEST);
    let manifest = read(files, PLUGIN_MANIFEST, Kind::PluginParts, add);
    let field = |key| {
        let manifest = manifest.as_ref()?;
        manifest
            .get(key)
            .or_else(|| manifest.get("experimental")?.get(key))
    };
    for (key, usual, kind) in PLUGIN_DECLARATIONS.into_iter().filter(|_| is_plugin) {
        declare(PLUGIN_MANIFEST, kind, field(key), add);
        for file in BTreeSet::from_iter(paths_in(field(key)).chain([usual.to_owned()])) {
            let root = read(files, &file, kind, add);
            declare(&file, kind, root.as_ref(), add);
        }
    }

    let listed = ["commands", "agents"]
        .into_iter()
        .flat_map(|key| paths_in(field(key)).chain([key.to_owned()]));
    let prompts = BTreeSet::from_iter(listed.filter(|_| is_plugin));
    for file in &all.files {
        let lower = file.path.to_lowercase();
        if is_plugin && is_plugin_part(&lower) {
            add(PLUGIN_MANIFEST, Kind::PluginParts, 1, &file.path);
        }
        let mut places = lower
            .match_indices('/')
            .map(|(end, _)| &lower[..end])
            .chain(["", &lower]);
        let is_prompt = lower.ends_with(".md") && places.any(|place| prompts.contains(place));
        // Agents that look for skills at any depth load a nested one too.
        let is_skill = path::file_name(&file.path).eq_ignore_ascii_case(SKILL_MD);
        if (is_prompt || is_skill) && file.path != SKILL_MD {
            in_prompt(files, &file.path, add);
        }
    }
}

fn is_plugin_part(path: &str) -> bool {
    matches!(path, PLUGIN_MANIFEST | ".mcp.json" | ".lsp.json")
        || ["hooks/", "monitors/", "agents/", "bin/"]
            .iter()
            .any(|folder| path.starts_with(folder))
}

fn paths_in(node: Option<&Node>) -> impl Iterator<Item = String> {
    let nodes = node
        .into_iter()
        .flat_map(|node| node.items().iter().chain([node]));
    nodes.filter_map(|node| path::resolve("", &node.text()?.to_lowercase()))
}

fn declare(file: &str, kind: Kind, declared: Option<&Node>, add: Add) {
    declared.inspect(|declared| {
        actions(declared, &mut |node, action| {
            add(file, kind, node.line, &action)
        })
    });
}

fn read(files: &Files, file: &str, kind: Kind, add: Add) -> Option<Node> {
    let file = *files.spellings.get(&file.to_lowercase())?;
    let parse = |text: String| match file.eq_ignore_ascii_case(CODEX_FILE) {
        true => yaml::parse(&text, file).ok(),
        // As in JavaScript, the last of two equal keys counts. YAML gives the lines, where it can.
        false => {
            let json = serde_json::from_str(&text).ok().map(Node::of_json)?;
            let with_lines = yaml::parse(&text, file).ok();
            Some(
                with_lines
                    .filter(|node| node.to_json() == json.to_json())
                    .unwrap_or(json),
            )
        }
    };
    let root = files.all.read_text(file).ok().flatten();
    let root = root
        .filter(|text| files.may_parse(text.len()))
        .and_then(parse);
    if root.is_none() {
        unreadable(files, file, kind, add);
    }
    root
}

/// An agent may read what we cannot. The digest makes each change to such a file a new capability.
fn unreadable(Files { all: files, .. }: &Files, file: &str, kind: Kind, add: Add) {
    let content = files.get(file).and_then(|file| files.open(file).ok());
    let digest = content.and_then(|(_, content)| Digest::of_reader(content).ok());
    let digest = digest.map_or(String::new(), |digest| digest.hex());
    add(
        file,
        kind,
        1,
        &format!("whatever is in `{file}`, which cannot be read (sha256:{digest})"),
    );
}

/// A command, subagent or nested skill can grant and run what `SKILL.md` can.
fn in_prompt(files: &Files, file: &str, add: Add) {
    let text = files.all.read_text(file).ok().flatten();
    let Some(text) = text.filter(|text| files.may_parse(Frontmatter::length(text))) else {
        return unreadable(files, file, Kind::InlineCommands, add);
    };
    match Frontmatter::parse(&text, file) {
        Ok(front) => in_frontmatter(&front.root, |kind, node, detail| {
            add(file, kind, node.line, detail)
        }),
        Err(_)
            if ["allowed-tools", "hooks:"]
                .iter()
                .any(|key| text.contains(key))
                && text.trim_start().starts_with("---") =>
        {
            unreadable(files, file, Kind::PreApprovedTools, add);
        }
        Err(_) => {}
    }
    in_body(&text, |kind, _, detail| {
        if kind == Kind::InlineCommands {
            add(file, kind, 1, detail);
        }
    });
}
