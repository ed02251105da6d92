//! An update as a pull request's body. All that comes from upstream is set as code, so that it stays text.

use std::fmt::Display;

use crate::base::words;
use crate::install::{Outcome, Report, Verb};

const MOST_COMMITS: usize = 20;

pub fn update(report: &Report) -> String {
    let is_change = |it: &&Outcome| match it.action {
        // A fresh clone restores what git ignores, which is no change to the lock.
        Verb::Installed => !it.was_locked,
        Verb::Removed => it.was_locked,
        action => action == Verb::Updated,
    };
    let changes = Vec::from_iter(report.skills.iter().filter(is_change));
    let mut lines = vec![match changes.len() {
        0 => "No skill has changed.".to_owned(),
        count => format!(
            "This changes {}.\n\n| Skill | From | To | Source | Can do more |\n| --- | --- | --- | --- | --- |",
            words::count(count, "skill")
        ),
    }];
    let powers = |it: &Outcome| {
        it.capabilities
            .iter()
            .flat_map(|all| all.lines())
            .collect::<Vec<_>>()
    };
    for outcome in &changes {
        let (from, to) = match (outcome.action, &outcome.from) {
            (Verb::Removed, _) => (code(&outcome.revision), "removed".to_owned()),
            (_, from) => (
                from.as_ref().map_or("new".to_owned(), code),
                code(&outcome.revision),
            ),
        };
        let more = match (outcome.has_same_files, powers(outcome).is_empty()) {
            (true, _) => "no, same files",
            (_, true) => "no",
            _ => "**yes**",
        };
        let cells = [
            code(&outcome.skill.name),
            from,
            to,
            code(&outcome.skill.source),
            more.to_owned(),
        ];
        lines.push(format!(
            "| {} |",
            cells.map(|cell| cell.replace('|', "\\|")).join(" | ")
        ));
    }
    for outcome in &changes {
        let commits = outcome.commits.as_deref().unwrap_or_default();
        let mut details = Vec::from_iter(
            powers(outcome)
                .iter()
                .map(|line| format!("- **New:** {}", code(line))),
        );
        details.extend(
            (commits.iter().take(MOST_COMMITS))
                .map(|(id, subject)| format!("- {}", code(format!("{id} {subject}")))),
        );
        details.extend(
            (commits.len() > MOST_COMMITS)
                .then(|| format!("- and {} more", commits.len() - MOST_COMMITS)),
        );
        if outcome.action == Verb::Updated
            && !outcome.has_same_files
            && outcome.skill.commit.is_some()
            && outcome.commits.is_none()
        {
            details.push("- Its commits cannot be listed: the history was rewritten, or the old commit is far back.".to_owned());
        }
        if !details.is_empty() {
            lines.push(format!(
                "\n### {}\n\n{}",
                code(&outcome.skill.name),
                details.join("\n")
            ));
        }
    }
    if !report.failures.is_empty() {
        lines.push("\n### Not updated\n".to_owned());
        lines.extend(
            (report.failures.iter())
                .map(|error| format!("- {} {}", code(error), code(&error.suggestion))),
        );
    }
    lines.join("\n")
}

/// A code span, fenced by more backticks than the text has in a row.
fn code(text: impl Display) -> String {
    let text = text.to_string().replace(['\r', '\n'], " ");
    let longest = text
        .split(|c| c != '`')
        .map(str::len)
        .max()
        .unwrap_or_default();
    let (fence, pad) = ("`".repeat(longest + 1), if longest > 0 { " " } else { "" });
    format!("{fence}{pad}{text}{pad}{fence}")
}
