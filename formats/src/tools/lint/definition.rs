//! The files that define a skill: its `SKILL.md`, its card and its manifest.

use super::finding::Document;
use super::imports::Provided;
use super::{Finding, Profile, Rule, agents, description, is_one_of, links, spec};
use crate::package::card::{Card, may_be_card};
use crate::package::{SKILL_MD, Skill, SkillFiles};
use crate::yaml::{self, Node, Value};
use crate::{lines, path};

const BODY_LINES: usize = 500;

pub fn skill_md(document: &mut Document, skill: &Skill, files: &SkillFiles, profile: Profile) {
    let (root, body_start) = (&skill.frontmatter.root, skill.frontmatter.body_start);
    spec::check(document, skill, files.folder_name(), profile);
    agents::check(document, skill, profile);
    links::check(document, files, body_start);

    let written_name = path::file_name(&document.file.origin);
    if written_name != SKILL_MD && written_name.eq_ignore_ascii_case(SKILL_MD) {
        let message = format!("the file is named `{written_name}`");
        document.report(Rule::FileNameCase, 0, message);
    }
    let is_manual = root.get("disable-model-invocation").and_then(Node::text) == Some("true");
    let needs_when = !is_manual && root.get("when_to_use").is_none();
    description::check(document, skill, root.line_of("description"), needs_when);

    let length = skill.body().trim().lines().count();
    if length > BODY_LINES {
        let offset = body_start + lines::start_of(skill.body(), BODY_LINES + 1);
        let message = format!("the body has {length} lines");
        document.report(Rule::BodyLength, offset, message);
    }
    package(document, skill, files, root);
}

pub fn card(document: &mut Document, skill: &Skill, files: &SkillFiles, provided: &Provided) {
    let (file, text) = (document.file, document.text);
    let root = yaml::parse(text, &file.path);
    match (Card::parse(text, &file.path), &root) {
        (Ok(card), Ok(root)) => super::card::check(document, &card, root, provided),
        // Beside a `SKILL.md`, a file of this name that runs nothing is another tool's.
        (Err(error), _) if may_be_card(text) => {
            let finding = Finding::of_error(Rule::IgnoredCard, files, &file.origin, &error);
            document.findings.push(finding);
        }
        _ => {}
    }
    if let (None, Ok(root)) = (files.get(SKILL_MD), root) {
        description::check(document, skill, root.line_of("description"), false);
        package(document, skill, files, &root);
    }
}

pub fn manifest(document: &mut Document, skill: &Skill) {
    if let Some(written) = &skill.manifest.package.version
        && let Err(error) = skill.declared_version()
    {
        let offset = document.text.find(&**written).unwrap_or(0);
        document.report(Rule::InvalidVersion, offset, error.message);
    }
}

/// What `publish` takes from a `SKILL.md` or a card.
fn package(document: &mut Document, skill: &Skill, files: &SkillFiles, root: &Node) {
    let version = skill.property("version").or(root.get("version"));
    if skill.manifest.package.version.is_none()
        && let Err(error) = skill.declared_version()
    {
        let line = version.map_or(1, |node| node.line);
        document.report_line(Rule::InvalidVersion, line, error.message);
    } else if let Some(node) = version
        && document.file.path == SKILL_MD
        && let Value::Number(written) = &node.value
        && written.contains('.')
        && let Ok(number) = written.parse::<f64>()
        && format!("{number:?}") != *written
        && let Some(range) = node.find_in(document.text)
    {
        let edits = vec![document.edit(range.clone(), format!("\"{written}\""))];
        let message = format!("other tools read `{written}` as a number");
        document.report_with(Rule::NumericVersion, range.start, message, edits);
    }
    if skill.license().is_none() && license_file(files).is_none() {
        let message = "the skill names no licence and ships none";
        document.report_line(Rule::NoLicense, root.line_of("name"), message);
    }
}

/// The licence text that ships with a skill.
pub fn license_file(files: &SkillFiles) -> Option<&str> {
    let mut paths = files.files.iter().map(|file| &*file.path);
    paths.find(|path| {
        let stem = path.split(['.', '-']).next().unwrap_or_default();
        is_one_of(stem, &["license", "licence", "copying", "unlicense"])
    })
}
