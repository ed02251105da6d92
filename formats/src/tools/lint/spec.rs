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
        let message = match document.bom {
            0 => "a blank line precedes the frontmatter",
            _ => "a byte order mark precedes the frontmatter",
        };
        let edits = document.drop_start(blank);
        document.report_with(Rule::FrontmatterStart, blank, message, edits);
    }
    check_name(document, root, folder);
    for (key, value) in root.entries() {
        let name = key.text().unwrap_or_default();
        let length = value.text().map_or(0, |text| text.chars().count());
        let over =
            |limit: usize| format!("`{name}` has {length} characters, and the limit is {limit}");
        let is_nested = matches!(value.value, Value::List(_) | Value::Map(_));
        let (rule, message) = match name {
            "name" | "description" | "compatibility" if is_nested => {
                let message = format!("YAML does not read `{name}` as text");
                (Rule::NotText, message)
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
    let squeezed = |key: &str| key.to_lowercase().replace(['-', '_'], "");
    let plain = squeezed(name).replace("licence", "license");
    let meant = profile.keys().find(|known| squeezed(known) == plain);
    match (meant, profile) {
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
    // A list or a map is reported as not text.
    let Some(written) = node.map_or(Some(""), Node::text).map(str::trim) else {
        return;
    };
    let Some(node) = node.filter(|_| !written.is_empty()) else {
        return document.report(Rule::NameMissing, 0, "the frontmatter has no `name`");
    };
    let name: String = written.nfkc().collect();
    if let Some(fault) = name_fault(&name) {
        let message = format!("the name `{written}` {fault}");
        document.report_line(Rule::NameFormat, node.line, message);
    }
    if name != folder.nfkc().collect::<String>() {
        let message = format!("the skill is named `{written}`, and its folder `{folder}`");
        document.report_line(Rule::NameFolder, node.line, message);
    }
}

/// Offers the quotes that the lenient reader of frontmatter had to imagine.
fn check_unquoted(document: &mut Document, line: usize) {
    if document.has_enough(Rule::UnquotedValue) {
        return;
    }
    let start = lines::start_of(document.text, line);
    let mut lines = document.text[start..].split_inclusive('\n');
    let first = lines.next().unwrap_or_default();
    let continued = lines.take_while(|line| line.starts_with([' ', '\t', '\r', '\n']));
    let length = first.len() + continued.map(str::len).sum::<usize>();
    let entry = document.text[start..start + length].trim_end();
    let Some((key, value)) = entry.split_once(": ") else {
        let message = "a value is not valid YAML without quotes";
        return document.report(Rule::UnquotedValue, start, message);
    };
    let value = value.trim_start();
    let (from, to) = (start + entry.len() - value.len(), start + entry.len());
    let quote = match value.contains(['"', '\\']) {
        true => "'",
        false => "\"",
    };
    let inner = value.match_indices(quote).map(|(at, _)| from + at);
    let places = [from].into_iter().chain(inner).chain([to]);
    let edits = places.map(|at| document.edit(at..at, quote)).collect();
    let message = format!("the value of `{key}` is not valid YAML without quotes");
    document.report_with(Rule::UnquotedValue, from, message, edits);
}

/// The reference validator reads a subset of YAML.
fn check_style(document: &mut Document, source: &[&str], node: &Node) {
    let from = |node: &Node| {
        let line = source.get(node.line.wrapping_sub(1)).unwrap_or(&"");
        let start = line.char_indices().nth(node.column.saturating_sub(1));
        start.map_or("", |(at, _)| &line[at..])
    };
    let entries = node.entries().iter().map(|(key, value)| {
        let (_, written) = from(key).split_once(": ").unwrap_or_default();
        (key.line, written.trim_start(), value)
    });
    let items = node.items().iter().map(|it| (it.line, from(it), it));
    for (line, written, child) in entries.chain(items) {
        let is_flow = child.text().is_none() && from(child).starts_with(['[', '{']);
        if is_flow || written.starts_with(['[', '{', '&', '*', '!']) {
            let message = "the reference validator refuses flow style, anchors and tags";
            document.report_line(Rule::StrictYaml, line, message);
        } else if !document.has_enough(Rule::StrictYaml) {
            check_style(document, source, child);
        }
    }
}
