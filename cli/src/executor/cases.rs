//! Runs the cases that cards list under `tests`.

use serde::Serialize;
use skillpkg_formats::card::{Card, Case, Expected};
use skillpkg_formats::{Error, Result};

use super::catalog::{self, Runnable};
use super::job::{Caller, Options, Runner};
use crate::context::Context;
use crate::interrupt::{self, Cancel};
use crate::ui::{Tone, Ui, words};
use skillpkg_formats::files::SkillFiles;

#[derive(Serialize)]
struct Verdict<'a> {
    skill: &'a str,
    name: &'a str,
    passed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    failure: Option<String>,
    stderr: String,
}

/// Runs the cases of a skill as it would be packed, with only the grants of the user's config.
pub fn run_packed(context: &Context, files: &SkillFiles) -> Result<()> {
    let runner = Runner::new(context, &Options::default())?;
    let _deferral = interrupt::defer();
    let skills = catalog::copied(files, None)?;
    run(context.ui, &runner, &skills)
}

/// Reports each case, and fails if any does or if there is none.
pub fn run(ui: &Ui, runner: &Runner, skills: &[Runnable]) -> Result<()> {
    let mut verdicts = Vec::new();
    for (skill, card) in skills.iter().filter_map(|s| Some((s, s.card.as_ref()?))) {
        for case in &card.tests {
            let verdict = judge(runner, skill, card, case);
            Cancel::default().check()?;
            let label = format!("{}: {}", verdict.skill, verdict.name);
            match &verdict.failure {
                None => ui.status_in(&[(Tone::Good, &"ok     "), (Tone::Plain, &label)]),
                Some(failure) => {
                    let details = format!("{label}\n{failure}\n{}", verdict.stderr);
                    let details = details.trim_end().replace('\n', "\n         ");
                    ui.message(&[(Tone::Bad, &"FAILED "), (Tone::Plain, &details)]);
                }
            }
            verdicts.push(verdict);
        }
    }
    let passed = verdicts.iter().filter(|verdict| verdict.passed).count();
    let (failed, all) = (
        verdicts.len() - passed,
        words::count(verdicts.len(), "case"),
    );
    ui.report(serde_json::json!({ "passed": passed, "failed": failed, "cases": verdicts }));
    match (passed, failed) {
        (0, 0) => Err(Error::new(
            "no_tests",
            "there is no case to run",
            "Add `tests:` to a card, each with `inputs` and the `outputs` or `error` expected.",
        )),
        (_, 0) => {
            ui.status(format!("Passed {all}"));
            Ok(())
        }
        _ => Err(Error::new(
            "tests_failed",
            format!("{failed} of {all} failed"),
            "Correct the card or its cases.",
        )),
    }
}

fn judge<'a>(runner: &Runner, skill: &'a Runnable, card: &Card, case: &'a Case) -> Verdict<'a> {
    let cancel = Cancel::default();
    let mut job = runner.job(skill, Caller::Case, &cancel);
    let failure = match (&case.expected, job.run_card(card, case.inputs.clone())) {
        (Expected::Error(reason), Err(error)) if error.reason == *reason => None,
        (Expected::Error(reason), Ok(_)) => {
            Some(format!("expected the error `{reason}`, but it succeeded"))
        }
        (_, Err(error)) => Some(format!(
            "unexpected error `{}`: {}\n{}",
            error.reason, error.message, error.suggestion
        )),
        (Expected::Outputs(expected), Ok(found)) => {
            let differing = expected
                .iter()
                .filter(|(name, value)| found[*name] != **value);
            let lines = differing
                .map(|(name, value)| format!("`{name}`: expected {value}, found {}", found[name]));
            lines.reduce(|all, line| all + "\n" + &line)
        }
    };
    Verdict {
        skill: &skill.name,
        name: &case.name,
        passed: failure.is_none(),
        failure,
        stderr: String::from_utf8_lossy(&job.transcript.stderr).into_owned(),
    }
}
