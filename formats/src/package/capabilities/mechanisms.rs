//! The ways in which agents run code for a skill that has no script.

use memchr::memmem;

use super::bounds::{Overflow, abridge};
use super::{Capability, side_files};
use crate::package::{SKILL_MD, Skill, SkillFiles};
use crate::yaml::Node;

pub struct Mechanism {
    pub kind: Capability,
    /// The command, tool or file.
    pub detail: String,
    pub file: String,
    pub place: Place,
}

#[derive(Clone, Copy)]
pub enum Place {
    Line(usize),
    /// In bytes, after any byte order mark.
    Offset(usize),
}

pub fn mechanisms(skill: &Skill, files: &SkillFiles) -> Vec<Mechanism> {
    let (mut found, mut overflow) = (Vec::new(), Overflow::default());
    let mut add_in = |file: &str, kind, place, detail: &str| {
        if !overflow.has_room(kind, detail) {
            return;
        }
        let detail = abridge(&detail.trim().replace("\r\n", "\n"));
        found.push(Mechanism {
            kind,
            detail,
            file: file.to_owned(),
            place,
        });
    };
    in_frontmatter(&skill.frontmatter.root, |kind, node, detail| {
        add_in(SKILL_MD, kind, Place::Line(node.line), detail);
    });
    in_body(skill.body(), |kind, offset, detail| {
        add_in(
            SKILL_MD,
            kind,
            Place::Offset(skill.frontmatter.body_start + offset),
            detail,
        );
    });
    side_files::find(files, &mut |file, kind, line, detail| {
        add_in(file, kind, Place::Line(line), detail)
    });
    let summary = |(kind, detail)| Mechanism {
        kind,
        detail,
        file: SKILL_MD.to_owned(),
        place: Place::Line(1),
    };
    found.extend(overflow.summaries().map(summary));
    found
}

pub(super) fn in_frontmatter(root: &Node, mut add: impl FnMut(Capability, &Node, &str)) {
    if let Some(granted) = root.get("allowed-tools") {
        for node in granted.items().iter().chain([granted]) {
            for tool in split_tools(node.text().unwrap_or_default()) {
                add(Capability::PreApprovedTools, node, tool);
            }
        }
    }
    for (event, hooks) in root.get("hooks").map_or(&[][..], Node::entries) {
        let event = abridge(event.text().unwrap_or_default());
        let mut add_hook = |node: &Node, action: String| {
            add(Capability::Hooks, node, &format!("{event} → {action}"))
        };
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
        add(Capability::Installers, installer, &words.join(" "));
    }
    if let Some(dispatch) = root
        .get("command-dispatch")
        .filter(|node| node.text() == Some("tool"))
    {
        let tool = root.get("command-tool").and_then(Node::text);
        add(
            Capability::ToolDispatch,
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

/// Each command, URL or prompt at any depth of a hook's or server's declaration, with the variables and
/// headers that it is given. Which of several an agent takes is not ours to guess.
pub(super) fn actions(node: &Node, add: &mut dyn FnMut(&Node, String)) {
    let keys = ["command", "url", "prompt", "value", "headersHelper"];
    let found = keys
        .iter()
        .filter_map(|key| Some((*key, node.get(key).filter(|value| value.text().is_some())?)));
    for (key, action) in found {
        let arguments = node.get("args").map_or(&[][..], Node::items);
        let words = [action].into_iter().chain(arguments).filter_map(Node::text);
        let mut line = Vec::from_iter(words).join(" ");
        let settings = if key == "url" { "headers" } else { "env" };
        for (name, value) in node.get(settings).map_or(&[][..], Node::entries) {
            let [name, value] = [name, value].map(|node| node.text().unwrap_or_default());
            line += &format!(" ({name}={value})");
        }
        add(action, line);
    }
    let values = node.entries().iter().map(|(_, value)| value);
    (node.items().iter().chain(values)).for_each(|inner| actions(inner, add));
}

pub(super) fn in_body(body: &str, mut add: impl FnMut(Capability, usize, &str)) {
    // `opens` sees the text on either side of a marker. Resuming after each find keeps it to one pass.
    let mut spans = |kind, open: &str, close: &str, opens: fn(&str, &str) -> bool| {
        let mut resume = 0;
        for at in memmem::find_iter(body.as_bytes(), open) {
            let rest = &body[at + open.len()..];
            if at < resume || !opens(&body[..at], rest) {
                continue;
            }
            // A code fence that is never closed runs to the end.
            let Some(end) = rest.find(close).or((open == close).then_some(rest.len())) else {
                break;
            };
            resume = at + open.len() + end;
            let inside = &rest[..end];
            let fenced = inside.split_once('!').filter(|_| open == close);
            add(kind, at, fenced.map_or(inside, |(_, code)| code));
        }
    };
    spans(Capability::InlineCommands, "!`", "`", |before, after| {
        before.chars().next_back().is_none_or(char::is_whitespace) && !after.starts_with('`')
    });
    for fence in ["```", "~~~"] {
        spans(Capability::InlineCommands, fence, fence, |before, after| {
            let info = || {
                after
                    .trim_start_matches(['`', '~'])
                    .trim_start_matches(' ')
                    .strip_prefix('!')
            };
            !before.ends_with(['`', '~'])
                && info().is_some_and(|rest| rest.starts_with(char::is_whitespace))
        });
    }
    spans(Capability::RubyTemplates, "<%", "%>", |_, after| {
        !after.starts_with(['%', '#'])
    });
    spans(Capability::SecretVariables, "${", "}", |_, after| {
        names_secret(after)
    });
}

/// Whether what follows `${` is a name such as `API_TOKEN}`.
fn names_secret(text: &str) -> bool {
    let is_secret = |word| {
        matches!(
            word,
            "KEY" | "TOKEN" | "SECRET" | "PASSWORD" | "CREDENTIALS"
        )
    };
    let rest =
        text.trim_start_matches(|c: char| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_');
    rest.starts_with('}') && text[..text.len() - rest.len()].split('_').any(is_secret)
}
