//! The specification's rules for frontmatter.

use unicode_normalization::UnicodeNormalization;

use super::finding::Document;
use super::{Profile, Rule};
use crate::lines;
use crate::package::Skill;
use crate::yaml::{Node, Value};

pub const NAME_CHARACTERS: usize = 64;
pub const DESCRIPTION_CHARACTERS: usize = 1024;
const COMPATIBILITY_CHARACTERS: usize = 500;

pub fn check(document: &mut Document, skill: &Skill, folder: &str, profile: Profile) {
    let root = &skill.frontmatter.root;
    let blank = document.text.len() - document.text.trim_start().len();
    if document.bom + blank > 0 {
        let what = if document.bom > 0 {
            "a byte order mark"
        } else {
            "a blank line"
        };
        let edits = document.drop_start(blank);
        document.report_with(
            Rule::FrontmatterStart,
            blank,
            format!("{what} precedes the frontmatter"),
            edits,
        );
    }
    check_name(document, root, folder);
    for (key, value) in root.entries() {
        let name = key.text().unwrap_or_default();
        let length = value.text().map_or(0, |text| text.chars().count());
        let over =
            |limit: usize| format!("`{name}` has {length} characters, and the limit is {limit}");
        let (rule, message) = match name {
            "name" | "description" | "compatibility"
                if matches!(value.value, Value::List(_) | Value::Map(_)) =>
            {
                (
                    Rule::NotText,
                    format!("YAML does not read `{name}` as text"),
                )
            }
            "description" if length > DESCRIPTION_CHARACTERS => {
                (Rule::DescriptionLength, over(DESCRIPTION_CHARACTERS))
            }
            "compatibility" if length > COMPATIBILITY_CHARACTERS => {
                (Rule::CompatibilityLength, over(COMPATIBILITY_CHARACTERS))
            }
            _ if profile.keys().any(|known| known == name) => continue,
            _ => (Rule::UnknownKey, unknown_key(name, profile)),
        };
        document.report_line(rule, key.line, message);
    }
    for line in &skill.frontmatter.repaired_lines {
        check_unquoted(document, *line);
    }
    if profile == Profile::Spec {
        let yaml = document.text[..skill.frontmatter.body_start].trim_end();
        if let Some(at) = yaml[blank + 3..yaml.len() - 3].find("---") {
            let message = "the reference validator takes this `---` for the end of the frontmatter";
            document.report(Rule::StrictYaml, blank + 3 + at, message);
        }
        check_style(document, &yaml.lines().collect::<Vec<_>>(), root);
    }
}

fn unknown_key(name: &str, profile: Profile) -> String {
    let plain = |key: &str| {
        key.to_lowercase()
            .replace(['-', '_'], "")
            .replace("licence", "license")
    };
    match (
        profile.keys().find(|known| plain(known) == plain(name)),
        profile,
    ) {
        (Some(known), _) => format!("`{name}` is not a known key; did you mean `{known}`?"),
        (None, Profile::Any) => format!("no known agent reads a top-level `{name}`"),
        (None, _) => format!("the `{profile}` profile has no top-level `{name}`"),
    }
}

/// Why the specification refuses a name, if it does.
pub fn name_fault(name: &str) -> Option<&'static str> {
    if name.is_empty() {
        Some("is empty")
    } else if name.chars().count() > NAME_CHARACTERS {
        Some("is over 64 characters")
    } else if name != name.to_lowercase() {
        Some("has capitals")
    } else if !name.chars().all(|c| c.is_alphanumeric() || c == '-') {
        Some("has characters other than letters, digits and hyphens")
    } else if name.split('-').any(str::is_empty) {
        Some("has a hyphen at an end, or two in a row")
    } else {
        None
    }
}

fn check_name(document: &mut Document, root: &Node, folder: &str) {
    let node = root.get("name").filter(|node| node.value != Value::Null);
    let Some((node, written)) = node
        .and_then(|node| Some((node, node.text()?.trim())))
        .filter(|(_, name)| !name.is_empty())
    else {
        if node.is_none_or(|node| node.text().is_some()) {
            document.report(Rule::NameMissing, 0, "the frontmatter has no `name`");
        }
        return;
    };
    let name: String = written.nfkc().collect();
    if let Some(fault) = name_fault(&name) {
        document.report_line(
            Rule::NameFormat,
            node.line,
            format!("the name `{written}` {fault}"),
        );
    }
    if name != folder.nfkc().collect::<String>() {
        let message = format!("the skill is named `{written}`, and its folder `{folder}`");
        document.report_line(Rule::NameFolder, node.line, message);
    }
}

/// Offers the quotes that [`crate::frontmatter`] had to imagine.
fn check_unquoted(document: &mut Document, line: usize) {
    if document.has_enough(Rule::UnquotedValue) {
        return;
    }
    let start = lines::start_of(document.text, line);
    let mut lines = document.text[start..].split_inclusive('\n');
    let first = lines.next().unwrap_or_default();
    let continued = lines.take_while(|line| line.starts_with([' ', '\t', '\r', '\n']));
    let entry = document.text[start..start + first.len() + continued.map(str::len).sum::<usize>()]
        .trim_end();
    let Some((key, value)) = entry
        .split_once(": ")
        .map(|(key, value)| (key, value.trim_start()))
    else {
        return document.report(
            Rule::UnquotedValue,
            start,
            "a value is not valid YAML without quotes",
        );
    };
    let (from, to) = (start + entry.len() - value.len(), start + entry.len());
    let quote = if value.contains(['"', '\\']) {
        "'"
    } else {
        "\""
    };
    let inner = value.match_indices(quote).map(|(at, _)| from + at);
    let edits = [from]
        .into_iter()
        .chain(inner)
        .chain([to])
        .map(|at| document.edit(at..at, quote))
        .collect();
    let message = format!("the value of `{key}` is not valid YAML without quotes");
    document.report_with(Rule::UnquotedValue, from, message, edits);
}

/// The reference validator reads a subset of YAML.
fn check_style(document: &mut Document, source: &[&str], node: &Node) {
    let from = |node: &Node| {
        let line = source.get(node.line.wrapping_sub(1)).unwrap_or(&"");
        line.char_indices()
            .nth(node.column.saturating_sub(1))
            .map_or("", |(at, _)| &line[at..])
    };
    let entries = node.entries().iter().map(|(key, value)| {
        (
            key.line,
            from(key)
                .split_once(": ")
                .map_or("", |(_, rest)| rest.trim_start()),
            value,
        )
    });
    for (line, written, child) in entries.chain(
        node.items()
            .iter()
            .map(|item| (item.line, from(item), item)),
    ) {
        let is_flow = child.text().is_none() && from(child).starts_with(['[', '{']);
        if is_flow || written.starts_with(['[', '{', '&', '*', '!']) {
            document.report_line(
                Rule::StrictYaml,
                line,
                "the reference validator refuses flow style, anchors and tags",
            );
        } else if !document.has_enough(Rule::StrictYaml) {
            check_style(document, source, child);
        }
    }
}
