//! What single agents cut, refuse or ignore.

use super::finding::Document;
use super::spec::NAME_CHARACTERS;
use super::{Profile, Rule};
use crate::lines;
use crate::package::Skill;
use crate::yaml::Node;

/// Of `description` and `when_to_use` together.
const CLAUDE_LISTING_CHARACTERS: usize = 1536;
const CLACKY_DESCRIPTION_CHARACTERS: usize = 340;
/// Each with the value that Clacky assumes without it.
const CLACKY_EXPECTED_KEYS: [(&str, bool); 2] = [
    ("disable-model-invocation", false),
    ("user-invocable", true),
];

pub fn check(document: &mut Document, skill: &Skill, profile: Profile) {
    let root = &skill.frontmatter.root;
    let text = |key| root.get(key).and_then(Node::text).unwrap_or_default();
    let length = |key| text(key).trim().chars().count();
    let mut limit =
        |key, message| document.report_line(Rule::AgentLimit, root.line_of(key), message);
    match profile {
        Profile::Claude => {
            if length("description") + length("when_to_use") > CLAUDE_LISTING_CHARACTERS {
                let message =
                    "Claude Code cuts `description` and `when_to_use` at 1,536 characters together";
                limit("description", message);
            }
            if skill.name.eq_ignore_ascii_case("synced") {
                limit("name", "Claude Code reserves the name `synced`");
            }
            for (key, message) in upload_faults(skill) {
                limit(key, message);
            }
        }
        Profile::Codex if length("name") > NAME_CHARACTERS => {
            let message = "Codex skips a skill whose name is over 64 characters";
            limit("name", message);
        }
        Profile::Clacky => {
            if length("description") > CLACKY_DESCRIPTION_CHARACTERS {
                let message = "Clacky cuts the description at 340 characters";
                limit("description", message);
            }
            if length("allowed-tools") > 0 {
                let message = "Clacky ignores `allowed-tools` unless it is a list";
                limit("allowed-tools", message);
            }
            check_clacky(document, skill);
        }
        Profile::Any | Profile::Spec | Profile::Codex => {}
    }
}

/// What claude.ai and the Skills API refuse beyond the specification, each with its key.
pub fn upload_faults(skill: &Skill) -> Vec<(&'static str, &'static str)> {
    let name = skill.name.to_lowercase();
    let has_tag = skill.description.split('<').skip(1).any(|rest| {
        rest.starts_with(|c: char| c.is_ascii_alphabetic() || c == '/') && rest.contains('>')
    });
    let mut faults = Vec::new();
    if name.contains("claude") || name.contains("anthropic") {
        let message = "claude.ai refuses a name with `claude` or `anthropic` in it";
        faults.push(("name", message));
    }
    if has_tag {
        faults.push(("description", "claude.ai refuses XML tags in a description"));
    }
    faults
}

fn check_clacky(document: &mut Document, skill: &Skill) {
    let frontmatter = &document.text[..skill.frontmatter.body_start];
    if frontmatter.contains("\r\n") {
        let mut edits = document.to_lf();
        edits.retain(|edit| edit.range.start < document.bom + frontmatter.len());
        let message = "Clacky does not see frontmatter with CRLF line ends";
        document.report_with(Rule::FrontmatterCrlf, 0, message, edits);
    }
    let closing = lines::around(frontmatter, frontmatter.trim_end().len()).start;
    let root = &skill.frontmatter.root;
    let is_block = root.entries().iter().all(|(key, _)| key.column == 1);
    for (key, default) in CLACKY_EXPECTED_KEYS {
        if root.get(key).is_none() {
            let line = document.edit(closing..closing, format!("{key}: {default}\n"));
            let message = format!("Clacky expects `{key}`");
            let edits = Vec::from_iter(is_block.then_some(line));
            document.report_with(Rule::ExpectedKey, 0, message, edits);
        }
    }
}
