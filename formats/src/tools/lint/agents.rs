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

pub fn check(document: &mut Document, skill: &Skill, profile: Profile) {
    let root = &skill.frontmatter.root;
    let length = |key| {
        root.get(key)
            .and_then(Node::text)
            .map_or(0, |text| text.trim().chars().count())
    };
    let mut limit = |key, is_passed: bool, message: &str| {
        if is_passed {
            document.report_line(Rule::AgentLimit, root.line_of(key), message);
        }
    };
    match profile {
        Profile::Any | Profile::Spec => {}
        Profile::Claude => {
            limit(
                "description",
                length("description") + length("when_to_use") > CLAUDE_LISTING_CHARACTERS,
                "Claude Code cuts `description` and `when_to_use` at 1,536 characters together",
            );
            limit(
                "name",
                skill.name.eq_ignore_ascii_case("synced"),
                "Claude Code reserves the name `synced`",
            );
            for (key, message) in upload_faults(skill) {
                limit(key, true, message);
            }
        }
        Profile::Codex => {
            limit(
                "name",
                length("name") > NAME_CHARACTERS,
                "Codex skips a skill whose name is over 64 characters",
            );
        }
        Profile::Clacky => {
            limit(
                "description",
                length("description") > CLACKY_DESCRIPTION_CHARACTERS,
                "Clacky cuts the description at 340 characters",
            );
            limit(
                "allowed-tools",
                length("allowed-tools") > 0,
                "Clacky ignores `allowed-tools` unless it is a list",
            );
            check_clacky(document, skill);
        }
    }
}

/// What claude.ai and the Skills API refuse beyond the specification, each with its key.
pub fn upload_faults(skill: &Skill) -> impl Iterator<Item = (&'static str, &'static str)> {
    let name = skill.name.to_lowercase();
    let has_tag = skill.description.split('<').skip(1).any(|rest| {
        rest.starts_with(|c: char| c.is_ascii_alphabetic() || c == '/') && rest.contains('>')
    });
    let faults = [
        (
            name.contains("claude") || name.contains("anthropic"),
            "name",
            "claude.ai refuses a name with `claude` or `anthropic` in it",
        ),
        (
            has_tag,
            "description",
            "claude.ai refuses XML tags in a description",
        ),
    ];
    faults
        .into_iter()
        .filter_map(|(is_fault, key, message)| is_fault.then_some((key, message)))
}

fn check_clacky(document: &mut Document, skill: &Skill) {
    let frontmatter = &document.text[..skill.frontmatter.body_start];
    if frontmatter.contains("\r\n") {
        let mut edits = document.to_lf();
        edits.retain(|edit| edit.range.start < document.bom + frontmatter.len());
        document.report_with(
            Rule::FrontmatterCrlf,
            0,
            "Clacky does not see frontmatter with CRLF line ends",
            edits,
        );
    }
    let closing = lines::around(frontmatter, frontmatter.trim_end().len()).start;
    // Each with the value that Clacky assumes without it.
    for (key, default) in [
        ("disable-model-invocation", false),
        ("user-invocable", true),
    ] {
        if skill.frontmatter.root.get(key).is_none() {
            let is_block = skill
                .frontmatter
                .root
                .entries()
                .iter()
                .all(|(key, _)| key.column == 1);
            let edit =
                is_block.then(|| document.edit(closing..closing, format!("{key}: {default}\n")));
            document.report_with(
                Rule::ExpectedKey,
                0,
                format!("Clacky expects `{key}`"),
                edit.into_iter().collect(),
            );
        }
    }
}
