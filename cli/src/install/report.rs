//! What an install tells the user.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::path::PathBuf;
use std::time::Instant;

use serde_json::json;
use skillpkg_formats::capabilities::Capabilities;
use skillpkg_formats::{Error, SkillId};

use super::review::{Notice, Outcome, Verb};
use super::slot::{Action, Slot};
use super::{Intent, Kind};
use crate::context::Context;
use crate::project::Project;
use crate::ui::{Tone, Ui, words};

pub fn json(ui: &Ui, outcomes: &[Outcome], dry_run: bool) {
    if ui.is_json() {
        ui.report(json!({ "dryRun": dry_run, "skills": outcomes }));
    }
}

pub fn changes(ui: &Ui, outcomes: &[Outcome]) {
    for run in outcomes.chunk_by(|a, b| a.notice == b.notice) {
        let lines = Vec::from_iter(run.iter().filter_map(change));
        let texts = lines.join(&(Tone::Plain, "\n".to_owned()));
        let parts = Vec::from_iter(
            texts
                .iter()
                .map(|(tone, text)| (*tone, text as &dyn Display)),
        );
        match run[0].notice > Notice::Listed {
            _ if parts.is_empty() => {}
            // What is new is shown even under `--quiet`.
            true => ui.message(&parts),
            false => ui.status_in(&parts),
        }
    }
}

fn change(outcome: &Outcome) -> Option<[(Tone, String); 4]> {
    let Outcome {
        skill, revision, ..
    } = outcome;
    let signature = || match &skill.signer {
        Some(key) => format!("signed by {}", words::short_key(key)),
        None => "unsigned".to_owned(),
    };
    let (tone, mark, change) = match (outcome.action, &outcome.from) {
        (Verb::Skipped, _) => return None,
        (Verb::Unchanged, _) if outcome.notice == Notice::Listed => return None,
        (Verb::Removed, _) => (Tone::Bad, " - ", format!(" {revision}")),
        (_, Some(from)) => (
            Tone::Warning,
            " ~ ",
            format!(" {from} -> {revision} ({})", signature()),
        ),
        (_, None) => (Tone::Good, " + ", format!(" {revision} ({})", signature())),
    };
    let lead = if outcome.notice > Notice::Listed {
        "new "
    } else {
        ""
    };
    let lines = outcome.capabilities.iter().flat_map(Capabilities::lines);
    let details = lines.map(|line| format!("\n     {lead}{line}")).collect();
    Some([
        (tone, mark.to_owned()),
        (Tone::Strong, skill.name.to_string()),
        (Tone::Plain, change),
        (Tone::Dim, details),
    ])
}

/// Reports the changes that were planned as skipped.
pub fn nothing_done(ui: &Ui, outcomes: &mut [Outcome]) {
    for outcome in outcomes
        .iter_mut()
        .filter(|outcome| outcome.action != Verb::Unchanged)
    {
        outcome.action = Verb::Skipped;
    }
    json(ui, outcomes, false);
}

/// What is blocked is an error. Edits that stay are a warning, except under `--locked`, which promises the locked bytes.
pub fn problems(
    context: &Context,
    project: &Project,
    slots: &[Slot],
    held_back: &BTreeSet<SkillId>,
    intent: &Intent,
) -> Vec<Error> {
    let mut errors = Vec::from_iter(slots.iter().filter_map(Slot::obstacle).cloned());
    for slot in slots.iter().filter(|slot| !held_back.contains(slot.id())) {
        if let Action::Leave(why) = &slot.action {
            context.ui.warn(format!("{why}, so it was left alone"));
        }
        if let Action::Keep(edits) | Action::SwapMerged(edits) = &slot.action
            && !edits.is_empty()
        {
            let (id, path) = (slot.id(), project.show(context, &slot.path()));
            let message = format!(
                "`{id}` has local edits in `{path}`, which were kept: {}",
                words::list(edits, 20)
            );
            if intent.kind == Kind::Locked && !intent.options.merge {
                let remedy = "Pass `--force` to back them up and restore the locked files, or `--merge` to accept them.";
                errors.push(Error::new("local_edits", message, remedy));
            } else {
                context.ui.warn(message);
            }
        }
    }
    errors
}

pub fn backups(context: &Context, project: &Project, backups: &[PathBuf]) {
    let shown: Vec<String> = backups
        .iter()
        .map(|backup| project.show(context, backup))
        .collect();
    for backup in &shown {
        context
            .ui
            .warn(format!("your files were backed up to `{backup}`"));
    }
    context.ui.report(json!({ "backups": shown }));
}

pub fn summary(
    context: &Context,
    project: &Project,
    (outcomes, slots): (&[Outcome], &[Slot]),
    started: Instant,
    is_complete: bool,
) {
    let ui = context.ui;
    let count = |verb| {
        outcomes
            .iter()
            .filter(|outcome| outcome.action == verb)
            .count()
    };
    let elapsed = words::elapsed(started);
    let placed = outcomes
        .iter()
        .filter(|outcome| matches!(outcome.action, Verb::Installed | Verb::Updated));
    let signed = placed
        .filter(|outcome| outcome.skill.signer.is_some())
        .count();
    if signed > 0 {
        ui.status(format!("Verified {}", words::count(signed, "signature")));
    }
    let phrases = [
        (Verb::Installed, "Installed", "into"),
        (Verb::Updated, "Updated", "in"),
        (Verb::Removed, "Removed", "from"),
    ];
    for (verb, past, preposition) in phrases.into_iter().filter(|(verb, ..)| count(*verb) > 0) {
        let done = BTreeSet::from_iter(
            outcomes
                .iter()
                .filter(|outcome| outcome.action == verb)
                .map(|outcome| &outcome.skill.name),
        );
        let swapped = slots
            .iter()
            .filter(|slot| slot.swaps() && done.contains(slot.id()));
        let roots = BTreeSet::from_iter(swapped.map(|slot| &slot.root));
        let place = match words::list(
            roots
                .iter()
                .map(|root| format!("`{}`", project.show(context, root))),
            usize::MAX,
        ) {
            none if none.is_empty() => "the lock".to_owned(),
            roots => roots,
        };
        ui.status(format!(
            "{past} {} {preposition} {place} in {elapsed}",
            words::count(count(verb), "skill")
        ));
    }
    if is_complete && count(Verb::Unchanged) == outcomes.len() {
        ui.status(format!(
            "Checked {} in {elapsed}: all up to date",
            words::count(outcomes.len(), "skill")
        ));
    }
}
