//! Flash cards. [`crate::card`] refuses what cannot be read; this is the rest.

use std::io::Read;

use super::Rule;
use super::finding::Document;
use super::imports::Provided;
use crate::package::capabilities::Language;
use crate::package::card::{Card, Execution, RUN_OPTIONS};
use crate::package::{Skill, SkillFiles};
use crate::{IoContext, Reason, Result, yaml};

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
        let line = text
            .lines()
            .position(|line| line.contains("script_path"))
            .unwrap_or(0)
            + 1;
        Err(Reason::InvalidCard
            .error(format!("`{name}`, line {line}: `{script}` {fault}"), remedy)
            .at(name, Some(line)))
    };
    let Some(file) = files.get(script) else {
        return refuse(
            "is not among the skill's files",
            "Add the script, or correct `script_path`.",
        );
    };
    let mut start = Vec::new();
    files
        .open(file)?
        .1
        .take(5)
        .read_to_end(&mut start)
        .cannot("read", script)?;
    match String::from_utf8_lossy(&start)
        .trim_start_matches('\u{feff}')
        .starts_with("#!")
    {
        true => Ok(()),
        false => refuse(
            "has no shebang",
            "Start the script with a line such as `#!/usr/bin/env python3`.",
        ),
    }
}

pub fn check(document: &mut Document, card: &Card, provided: &Provided) {
    let Ok(root) = yaml::parse(document.text, &document.file.path) else {
        return;
    };
    for (key, line) in &card.unknown_keys {
        document.report_line(
            Rule::UnknownKey,
            *line,
            format!("a card has no key `{key}` here"),
        );
    }
    let length = card.description.trim().chars().count();
    if length > DESCRIPTION_CHARACTERS {
        let message = format!("the description has {length} characters");
        document.report_line(Rule::CardDescription, root.line_of("description"), message);
    }
    let nodes = root.get("inputs").map_or(&[][..], yaml::Node::items);
    for (input, node) in card
        .inputs
        .iter()
        .zip(nodes)
        .filter(|(input, _)| RUN_OPTIONS.contains(&&*input.name))
    {
        let message = format!("`--{}` is an option of `skillpkg run`", input.name);
        document.report_line(Rule::CardInputName, node.line, message);
    }
    if let Execution::Script(code) = &card.execution
        && let Some(language) = Language::of("", code)
    {
        for (offset, package) in provided.missing(code, language) {
            let statement = code[crate::lines::around(code, offset)].trim();
            let at = document.text.find(statement).unwrap_or(0);
            document.report(
                Rule::UndeclaredImport,
                at,
                format!("nothing declares the package `{package}`"),
            );
        }
    }
}
