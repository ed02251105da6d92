//! Flash cards. [`Card::parse`] refuses what cannot be read; this is the rest.

use std::io::Read;

use super::Rule;
use super::finding::Document;
use super::imports::Provided;
use crate::package::capabilities::Language;
use crate::package::card::{Card, Execution};
use crate::package::{Skill, SkillFiles};
use crate::{IoContext, Reason, Result, lines, yaml};

const DESCRIPTION_CHARACTERS: usize = 80;

/// Refuses a card whose `script_path` could never run.
pub fn check_script(skill: &Skill, files: &SkillFiles) -> Result<()> {
    let Some((name, card)) = &skill.card else {
        return Ok(());
    };
    let Execution::ScriptPath(script) = &card.execution else {
        return Ok(());
    };
    let refuse = |fault: &str, remedy: &str| {
        let text = files.read_text(name)?.unwrap_or_default();
        let index = text.lines().position(|line| line.contains("script_path"));
        let line = index.unwrap_or(0) + 1;
        let message = format!("`{name}`, line {line}: `{script}` {fault}");
        let error = Reason::InvalidCard.error(message, remedy);
        Err(error.at(name, Some(line)))
    };
    let Some(file) = files.get(script) else {
        let remedy = "Add the script, or correct `script_path`.";
        return refuse("is not among the skill's files", remedy);
    };
    let (mut head, mut start) = (files.open(file)?.1.take(5), Vec::new());
    head.read_to_end(&mut start).cannot("read", script)?;
    if !start.starts_with(b"#!") && start != "\u{feff}#!".as_bytes() {
        let remedy = "Start the script with a line such as `#!/usr/bin/env python3`.";
        return refuse("has no shebang", remedy);
    }
    Ok(())
}

/// `root` is the card's YAML.
pub fn check(document: &mut Document, card: &Card, root: &yaml::Node, provided: &Provided) {
    for (key, line) in &card.unknown_keys {
        let message = format!("a card has no key `{key}` here");
        document.report_line(Rule::UnknownKey, *line, message);
    }
    let length = card.description.trim().chars().count();
    if length > DESCRIPTION_CHARACTERS {
        let message = format!("the description has {length} characters");
        document.report_line(Rule::CardDescription, root.line_of("description"), message);
    }
    let nodes = root.get("inputs").map_or(&[][..], yaml::Node::items);
    for (input, node) in card.inputs.iter().zip(nodes) {
        if input.collides() {
            let message = format!("`--{}` is an option of `skillpkg run`", input.name);
            document.report_line(Rule::CardInputName, node.line, message);
        }
    }
    if let Execution::Script(code) = &card.execution
        && let Some(language) = Language::of("", code)
    {
        for (offset, message) in provided.missing(code, language) {
            let statement = code[lines::around(code, offset)].trim();
            let at = document.text.find(statement).unwrap_or(0);
            document.report(Rule::UndeclaredImport, at, message);
        }
    }
}
