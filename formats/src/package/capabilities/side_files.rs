//! The files beside `SKILL.md` that agents act on, each read as its agent reads it.

use std::cell::Cell;
use std::collections::{BTreeSet, HashMap};

use super::Capability;
use super::mechanisms::{actions, in_body, in_frontmatter};
use crate::package::frontmatter::Frontmatter;
use crate::package::{SKILL_MD, SkillFiles, plugin};
use crate::yaml::{self, Node};
use crate::{Digest, path};

const CODEX_FILE: &str = "agents/openai.yaml";
/// A parsed file takes a hundred times its size, and real ones are far smaller.
const MOST_BYTES: usize = 256 * 1024;
/// How much is parsed for all of a skill's side files together.
const MOST_BYTES_IN_ALL: usize = 1024 * 1024;

/// A key of the plugin manifest, which holds declarations or the paths of files with them, and the usual file.
const PLUGIN_DECLARATIONS: [(&str, &str, Capability); 4] = [
    ("hooks", "hooks/hooks.json", Capability::Hooks),
    ("monitors", "monitors/monitors.json", Capability::Hooks),
    ("mcpServers", ".mcp.json", Capability::McpServers),
    ("lspServers", ".lsp.json", Capability::PluginParts),
];

/// Takes a file, a kind, a line and the command, tool or part.
type Add<'a> = &'a mut dyn FnMut(&str, Capability, usize, &str);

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
    if let Some(root) = read(files, CODEX_FILE, Capability::McpServers, add) {
        declare(
            CODEX_FILE,
            Capability::McpServers,
            root.get("dependencies"),
            add,
        );
    }
    let is_plugin = files.spellings.contains_key(plugin::MANIFEST);
    let manifest = read(files, plugin::MANIFEST, Capability::PluginParts, add);
    let field = |key| plugin::field(manifest.as_ref()?, key);
    for (key, usual, kind) in PLUGIN_DECLARATIONS.into_iter().filter(|_| is_plugin) {
        declare(plugin::MANIFEST, kind, field(key), add);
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
            add(plugin::MANIFEST, Capability::PluginParts, 1, &file.path);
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
    matches!(path, plugin::MANIFEST | ".mcp.json" | ".lsp.json")
        || ["hooks/", "monitors/", "agents/", "bin/"]
            .iter()
            .any(|folder| path.starts_with(folder))
}

fn paths_in(field: Option<&Node>) -> impl Iterator<Item = String> {
    plugin::paths(field).filter_map(|written| path::resolve("", &written.to_lowercase()))
}

fn declare(file: &str, kind: Capability, declared: Option<&Node>, add: Add) {
    declared.inspect(|declared| {
        actions(declared, &mut |node, action| {
            add(file, kind, node.line, &action)
        })
    });
}

fn read(files: &Files, file: &str, kind: Capability, add: Add) -> Option<Node> {
    let file = *files.spellings.get(&file.to_lowercase())?;
    let parse = |text: String| match file.eq_ignore_ascii_case(CODEX_FILE) {
        true => yaml::parse(&text, file).ok(),
        false => plugin::parse(&text, file),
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
fn unreadable(Files { all: files, .. }: &Files, file: &str, kind: Capability, add: Add) {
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
        return unreadable(files, file, Capability::InlineCommands, add);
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
            unreadable(files, file, Capability::PreApprovedTools, add);
        }
        Err(_) => {}
    }
    in_body(&text, |kind, _, detail| {
        if kind == Capability::InlineCommands {
            add(file, kind, 1, detail);
        }
    });
}
