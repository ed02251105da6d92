//! Lists what an install changes. Many skills are summarised, and what is dangerous stays in view.

use std::collections::BTreeMap;
use std::fmt::Display;

use skillpkg_formats::package::capabilities::Capability;

use super::report::{Notice, Outcome, Verb};
use crate::base::{Tone, Ui, words};

/// With more changes of one kind than this, only the skills that need a look get a line.
const MOST_LISTED: usize = 20;
/// Most skills have these, and none runs without the agent's usual question, but for a pre-approved tool.
const COMMON: [Capability; 4] = [
    Capability::Scripts,
    Capability::Hosts,
    Capability::RequestedVariables,
    Capability::PreApprovedTools,
];

type Line = [(Tone, String); 4];

pub fn show_changes(ui: &Ui, outcomes: &[Outcome]) {
    let is_change = |it: &&Outcome| match it.action {
        Verb::Skipped => false,
        Verb::Unchanged => it.notice > Notice::Listed,
        _ => true,
    };
    let changes = Vec::from_iter(outcomes.iter().filter(is_change));
    let kind = |it: &Outcome| (it.action as u8, it.has_same_files);
    let mut counts = BTreeMap::new();
    changes
        .iter()
        .for_each(|it| *counts.entry(kind(it)).or_insert(0) += 1);
    let is_long = changes.len() > MOST_LISTED;
    let is_one_of_many =
        |it: &Outcome| counts[&kind(it)] > MOST_LISTED || (is_long && it.has_same_files);
    let needs_a_look = |it: &&Outcome| {
        !is_one_of_many(it)
            || it.notice > Notice::Listed
            || kinds(it).any(|kind| !COMMON.contains(&kind))
    };
    let (listed, rest): (Vec<&Outcome>, Vec<_>) = changes.into_iter().partition(needs_a_look);
    for run in listed.chunk_by(|a, b| a.notice == b.notice) {
        // What is new is shown even under `--quiet`.
        print(
            ui,
            run.iter().map(|outcome| change(outcome)),
            run[0].notice > Notice::Listed,
        );
    }
    let mut groups: BTreeMap<_, Vec<&Outcome>> = BTreeMap::new();
    for outcome in rest {
        groups
            .entry((kind(outcome), &outcome.skill.signer))
            .or_default()
            .push(outcome);
    }
    print(
        ui,
        groups
            .values()
            .map(|group| summary(group, !listed.is_empty())),
        false,
    );
    if groups
        .values()
        .any(|group| group[0].action != Verb::Removed)
    {
        ui.note("`skillpkg list` shows them all, and `skillpkg info NAME` all that one can do");
    }
}

fn print(ui: &Ui, lines: impl Iterator<Item = Line>, is_urgent: bool) {
    let texts = Vec::from_iter(lines).join(&(Tone::Plain, "\n".to_owned()));
    let parts = Vec::from_iter(
        texts
            .iter()
            .map(|(tone, text)| (*tone, text as &dyn Display)),
    );
    match is_urgent {
        _ if parts.is_empty() => {}
        true => ui.message(&parts),
        false => ui.status_in(&parts),
    }
}

fn kinds(outcome: &Outcome) -> impl Iterator<Item = Capability> {
    let all = outcome.capabilities.iter().flat_map(|all| all.kinds());
    all.filter(|kind| outcome.notice > Notice::Listed || !outcome.unused.contains(kind))
}

fn mark(outcome: &Outcome) -> (Tone, String) {
    match (outcome.action, &outcome.from) {
        (Verb::Removed, _) => (Tone::Bad, " - ".to_owned()),
        (_, Some(_)) => (Tone::Warning, " ~ ".to_owned()),
        (_, None) => (Tone::Good, " + ".to_owned()),
    }
}

fn signature(outcome: &Outcome) -> String {
    let same = if outcome.has_same_files {
        ", same files"
    } else {
        ""
    };
    match (outcome.action, &outcome.skill.signer) {
        (Verb::Removed, _) => String::new(),
        (_, Some(key)) => format!(" (signed by {}{same})", words::short_key(key)),
        (_, None) => format!(" (unsigned{same})"),
    }
}

fn change(outcome: &Outcome) -> Line {
    let from = outcome
        .from
        .as_ref()
        .filter(|_| outcome.action != Verb::Removed);
    let from = from.map_or(String::new(), |from| format!(" {from} ->"));
    let is_new = outcome.notice > Notice::Listed;
    let line = |kind| {
        let all = outcome.capabilities.as_ref().expect("it has this kind");
        let most = if kind == Capability::Scripts || (kind == Capability::Hosts && !is_new) {
            8
        } else {
            usize::MAX
        };
        let (lead, items) = (
            if is_new { "new " } else { "" },
            words::list(all.items(kind), most),
        );
        format!(
            "\n     {lead}{}: {}",
            kind.label(),
            items.replace('\n', "\\n")
        )
    };
    [
        mark(outcome),
        (Tone::Strong, outcome.skill.name.to_string()),
        (
            Tone::Plain,
            format!("{from} {}{}", outcome.revision, signature(outcome)),
        ),
        (Tone::Dim, kinds(outcome).map(line).collect()),
    ]
}

/// Skills with the same action and signer.
fn summary(group: &[&Outcome], are_more: bool) -> Line {
    let line = |kind: Capability| {
        let mut counts: BTreeMap<&str, usize> = BTreeMap::new();
        let having = Vec::from_iter(
            group
                .iter()
                .filter_map(|it| it.capabilities.as_ref())
                .filter(|all| all.kinds().any(|own| own == kind)),
        );
        having
            .iter()
            .flat_map(|all| all.items(kind))
            .for_each(|item| *counts.entry(item).or_default() += 1);
        let mut items = Vec::from_iter(counts);
        // A shell with no limit on its commands comes first, however few have it.
        items.sort_by_key(|(item, count)| {
            (!matches!(*item, "Bash" | "Bash(*)"), usize::MAX - count)
        });
        let items = match kind {
            Capability::Scripts => String::new(),
            _ => format!(
                ": {}",
                words::list(
                    items
                        .iter()
                        .map(|(item, count)| format!("{} ({count})", item.replace('\n', "\\n"))),
                    6
                )
            ),
        };
        (!having.is_empty()).then(|| {
            format!(
                "\n     {}, in {}{items}",
                kind.label(),
                words::count(having.len(), "skill")
            )
        })
    };
    let names = words::list(group.iter().map(|outcome| &outcome.skill.name), 5);
    [
        mark(group[0]),
        (
            Tone::Strong,
            words::count(group.len(), if are_more { "more skill" } else { "skill" }),
        ),
        (Tone::Plain, format!("{}: {names}", signature(group[0]))),
        (Tone::Dim, COMMON.into_iter().filter_map(line).collect()),
    ]
}
