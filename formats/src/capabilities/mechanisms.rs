//! The ways in which agents run code for a skill that has no script.

use memchr::memmem;

use super::Kind;
use crate::files::SkillFiles;
use crate::lint::lines;
use crate::skill::{SKILL_MD, Skill};
use crate::yaml::{self, Node, Value};

const PLUGIN_MANIFEST: &str = ".claude-plugin/plugin.json";
const CODEX_FILE: &str = "agents/openai.yaml";

pub struct Mechanism {
    pub kind: Kind,
    /// The command, tool or file.
    pub detail: String,
    pub file: &'static str,
    /// In bytes, after any byte order mark.
    pub offset: usize,
}

pub fn mechanisms(skill: &Skill, files: &SkillFiles) -> Vec<Mechanism> {
    let mut found = Vec::new();
    let mut add_in = |file, kind, offset, detail: &str| {
        let detail = detail.trim().replace("\r\n", "\n");
        found.push(Mechanism {
            kind,
            detail,
            file,
            offset,
        });
    };
    in_frontmatter(&skill.frontmatter.root, |kind, node, detail| {
        add_in(
            SKILL_MD,
            kind,
            lines::start_of(&skill.text, node.line),
            detail,
        );
    });
    in_body(skill.body(), |kind, offset, detail| {
        add_in(
            SKILL_MD,
            kind,
            skill.frontmatter.body_start + offset,
            detail,
        );
    });
    if files.get(PLUGIN_MANIFEST).is_some() {
        let paths = files.files.iter().map(|file| &file.path);
        for part in paths.filter(|path| is_plugin_part(path)) {
            add_in(PLUGIN_MANIFEST, Kind::PluginParts, 0, part);
        }
    }
    // Agents ignore a side file that they cannot read.
    for (file, key, kind) in [
        (CODEX_FILE, "dependencies", Kind::McpServers),
        (PLUGIN_MANIFEST, "mcpServers", Kind::McpServers),
        (PLUGIN_MANIFEST, "hooks", Kind::Hooks),
        (".mcp.json", "mcpServers", Kind::McpServers),
        ("hooks/hooks.json", "hooks", Kind::Hooks),
    ] {
        if (file == CODEX_FILE || files.get(PLUGIN_MANIFEST).is_some())
            && let Ok(Some(text)) = files.read_text(file)
            && let Ok(root) = yaml::parse(&text, file)
            && let Some(declared) = root.get(key)
        {
            actions(declared, &mut |node, action| {
                add_in(file, kind, lines::start_of(&text, node.line), &action);
            });
        }
    }
    found
}

fn is_plugin_part(path: &str) -> bool {
    matches!(path, PLUGIN_MANIFEST | ".mcp.json" | ".lsp.json")
        || ["hooks/", "monitors/", "agents/", "bin/"]
            .iter()
            .any(|folder| path.starts_with(folder))
}

fn in_frontmatter(root: &Node, mut add: impl FnMut(Kind, &Node, &str)) {
    if let Some(granted) = root.get("allowed-tools") {
        for node in granted.items().iter().chain([granted]) {
            for tool in split_tools(node.text().unwrap_or_default()) {
                add(Kind::PreApprovedTools, node, tool);
            }
        }
    }
    for (event, hooks) in root.get("hooks").map_or(&[][..], Node::entries) {
        let event = event.text().unwrap_or_default();
        let mut add_hook =
            |node: &Node, action: String| add(Kind::Hooks, node, &format!("{event} → {action}"));
        match hooks.text() {
            Some(command) => add_hook(hooks, command.to_owned()),
            None => actions(hooks, &mut add_hook),
        }
    }
    let openclaw = root
        .get("metadata")
        .and_then(|metadata| metadata.get("openclaw"));
    for installer in openclaw
        .and_then(|node| node.get("install"))
        .map_or(&[][..], Node::items)
    {
        let fields = ["kind", "formula", "package", "module", "url"];
        let words: Vec<&str> = fields
            .iter()
            .filter_map(|key| installer.get(key)?.text())
            .collect();
        add(Kind::Installers, installer, &words.join(" "));
    }
    if let Some(dispatch) = root
        .get("command-dispatch")
        .filter(|node| node.text() == Some("tool"))
    {
        let tool = root.get("command-tool").and_then(Node::text);
        add(
            Kind::ToolDispatch,
            dispatch,
            tool.unwrap_or("an unnamed tool"),
        );
    }
}

/// Splits at commas and spaces, except inside the brackets of `Bash(git add *)`.
fn split_tools(text: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0_usize;
    let is_separator = move |c: char| {
        depth = (depth + usize::from(c == '(')).saturating_sub(usize::from(c == ')'));
        depth == 0 && (c == ',' || c.is_whitespace())
    };
    text.split(is_separator).filter(|tool| !tool.is_empty())
}

/// Each command, URL or prompt at any depth of a hook's or server's declaration.
fn actions(node: &Node, add: &mut dyn FnMut(&Node, String)) {
    let keys = ["command", "url", "prompt", "value"];
    let action = keys
        .iter()
        .find_map(|key| node.get(key).filter(|value| value.text().is_some()));
    match (action, &node.value) {
        (Some(action), _) => {
            let arguments = node.get("args").map_or(&[][..], Node::items);
            let words: Vec<&str> = [action]
                .into_iter()
                .chain(arguments)
                .filter_map(Node::text)
                .collect();
            add(action, words.join(" "));
        }
        (None, Value::List(items)) => items.iter().for_each(|item| actions(item, add)),
        (None, _) => node
            .entries()
            .iter()
            .for_each(|(_, value)| actions(value, add)),
    }
}

fn in_body(body: &str, mut add: impl FnMut(Kind, usize, &str)) {
    // Each search resumes after the last find, so that unclosed markers cost one pass.
    let mut spans =
        |open: &str, close: &str, found: &mut dyn FnMut(usize, &str) -> Option<Kind>| {
            let mut resume = 0;
            for at in memmem::find_iter(body.as_bytes(), open) {
                if at < resume {
                    continue;
                }
                let rest = &body[at + open.len()..];
                let Some(inside) = rest.find(close).map(|end| &rest[..end]) else {
                    break;
                };
                resume = at + open.len() + inside.len();
                if let Some(kind) = found(at, inside) {
                    add(kind, at, inside);
                }
            }
        };
    spans("!`", "`", &mut |at, command| {
        let stands_alone = body[..at]
            .chars()
            .next_back()
            .is_none_or(char::is_whitespace);
        (stands_alone && !command.trim().is_empty()).then_some(Kind::InlineCommands)
    });
    spans("```!", "```", &mut |_, _| Some(Kind::InlineCommands));
    spans("~~~!", "~~~", &mut |_, _| Some(Kind::InlineCommands));
    spans("<%", "%>", &mut |_, code| {
        (!code.starts_with(['%', '#'])).then_some(Kind::RubyTemplates)
    });
    spans("${", "}", &mut |_, name| {
        is_secret_variable(name).then_some(Kind::SecretVariables)
    });
}

fn is_secret_variable(name: &str) -> bool {
    let is_secret = |word| {
        matches!(
            word,
            "KEY" | "TOKEN" | "SECRET" | "PASSWORD" | "CREDENTIALS"
        )
    };
    name.bytes()
        .all(|b| b.is_ascii_uppercase() || b.is_ascii_digit() || b == b'_')
        && name.split('_').any(is_secret)
}
