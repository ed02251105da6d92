//! Runs the cases that cards list under `tests`.

use serde::Serialize;
use serde_json::json;
use skillpkg_formats::package::SkillFiles;
use skillpkg_formats::package::card::{Card, Case, Expected};
use skillpkg_formats::{Reason, Result};

use super::catalog::{self, Runnable};
use super::job::{Caller, Options, Runner};
use crate::base::interrupt::Cancel;
use crate::base::{Context, Tone, Ui, interrupt, words};

#[derive(Default, Serialize)]
pub struct TestReport {
    passed: usize,
    failed: usize,
    cases: Vec<Verdict>,
}

#[derive(Serialize)]
struct Verdict {
    skill: String,
    name: String,
    passed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    failure: Option<String>,
    stderr: String,
}

/// Runs the cases of a skill as it would be packed, with only the grants of the user's config.
pub fn run_packed(context: &Context, files: &SkillFiles) -> Result<TestReport> {
    let runner = Runner::new(context, &Options::default())?;
    let _deferral = interrupt::defer();
    let skills = catalog::copied(files, None)?;
    run(context.ui, &runner, &skills)
}

/// Names each case as it ends, and fails if any does or if there is none.
pub fn run(ui: &Ui, runner: &Runner, skills: &[Runnable]) -> Result<TestReport> {
    let mut report = TestReport::default();
    for (skill, card) in skills.iter().filter_map(|s| Some((s, s.card.as_ref()?))) {
        for case in &card.tests {
            let verdict = judge(runner, skill, card, case);
            Cancel::default().check()?;
            let label = format!("{}: {}", verdict.skill, verdict.name);
            if let Some(failure) = &verdict.failure {
                let details = format!("{label}\n{failure}\n{}", verdict.stderr);
                let details = details.trim_end().replace('\n', "\n         ");
                ui.message(&[(Tone::Bad, &"FAILED "), (Tone::Plain, &details)]);
                report.failed += 1;
            } else {
                ui.status_in(&[(Tone::Good, &"ok     "), (Tone::Plain, &label)]);
                report.passed += 1;
            }
            report.cases.push(verdict);
        }
    }
    let all = words::count(report.cases.len(), "case");
    let error = match (report.passed, report.failed) {
        (0, 0) => Reason::NoTests.error(
            "there is no case to run",
            "Add `tests:` to a card, each with `inputs` and the `outputs` or `error` expected.",
        ),
        (_, 0) => {
            ui.status(format!("Passed {all}"));
            return Ok(report);
        }
        (_, failed) => Reason::TestsFailed.error(
            format!("{failed} of {all} failed"),
            "Correct the card or its cases.",
        ),
    };
    Err(error.with_details(json!(report)))
}

fn judge(runner: &Runner, skill: &Runnable, card: &Card, case: &Case) -> Verdict {
    let cancel = Cancel::default();
    let mut job = runner.job(skill, Caller::Case, &cancel);
    let failure = match (&case.expected, job.run_card(card, case.inputs.clone())) {
        (Expected::Error(reason), Err(error)) if error.reason.to_string() == *reason => None,
        (Expected::Error(reason), Ok(_)) => {
            Some(format!("expected the error `{reason}`, but it succeeded"))
        }
        (_, Err(error)) => Some(format!(
            "unexpected error `{}`: {}\n{}",
            error.reason, error.message, error.suggestion
        )),
        (Expected::Outputs(expected), Ok(found)) => {
            let differing = expected.iter().filter(|(name, v)| found[*name] != **v);
            let lines = differing
                .map(|(name, value)| format!("`{name}`: expected {value}, found {}", found[name]));
            lines.reduce(|all, line| all + "\n" + &line)
        }
    };
    Verdict {
        skill: skill.name.clone(),
        name: case.name.clone(),
        passed: failure.is_none(),
        failure,
        stderr: String::from_utf8_lossy(&job.outcome.stderr).into_owned(),
    }
}
