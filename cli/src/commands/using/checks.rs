//! The commands that check what is installed.

use serde_json::json;
use skillpkg_formats::{Error, Reason, Result};

use self::using::{FindingKind, Outdated, Problem, Verified};
use crate::base::{Context, Tone, words};
use crate::ops::doctor::{Check, Doctor, Verdict};
use crate::ops::using::Finding;
use crate::ops::{WhichProject, using};
#[derive(clap::Args)]
pub struct Chosen {
    /// The skills to check [default: all]
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    #[command(flatten)]
    scope: WhichProject,
}

#[derive(clap::Args)]
pub struct OutdatedArguments {
    #[command(flatten)]
    chosen: Chosen,
    /// Exit with 1 if `update` would change anything
    #[arg(long)]
    exit_code: bool,
}

pub fn outdated(context: &Context, arguments: OutdatedArguments) -> Result<()> {
    let Chosen { names, scope } = arguments.chosen;
    let (ui, (skills, mut failures)) =
        (context.ui, using::outdated(context, &names, scope.global)?);
    ui.report(json!({ "skills": skills.as_deref().unwrap_or_default() }));
    let behind = skills
        .iter()
        .flatten()
        .filter(|one| one.current != one.wanted)
        .count();
    if arguments.exit_code && behind > 0 {
        let flag = if scope.global {
            " -g"
        } else if context.flags.workspace {
            " --workspace"
        } else {
            ""
        };
        failures.push(Reason::Outdated.error(
            format!("{} can be updated", words::count(behind, "skill")),
            format!("Run `skillpkg update{flag}`."),
        ));
    } else if arguments.exit_code && skills.is_none() && !context.flags.workspace {
        return Err(Reason::NoLock.error(
            "there is nothing to check",
            using::nothing_installed(scope.global),
        ));
    }
    match skills {
        None => ui.status(using::nothing_installed(scope.global)),
        Some(skills) if skills.is_empty() && !failures.is_empty() => {}
        Some(skills) if skills.is_empty() => ui.status("Every skill is up to date"),
        Some(skills) => {
            let row = |one: Outdated| {
                [
                    one.name.to_string(),
                    one.current,
                    one.wanted,
                    one.latest,
                    one.source,
                ]
            };
            let heading = ["Name", "Current", "Wanted", "Latest", "Source"];
            ui.table(heading, skills.into_iter().map(row));
            ui.note(
                "`skillpkg update` moves to WANTED, which `skillpkg diff --update` shows;\n\
                 `skillpkg update --latest` moves to LATEST.",
            );
        }
    }
    Error::unless_empty(failures)
}

#[derive(clap::Args)]
pub struct VerifyArguments {
    #[command(flatten)]
    chosen: Chosen,
    /// Also fail on any skill in the agents' folders that is not in the lock
    #[arg(long)]
    strict: bool,
}

pub fn verify(
    context: &Context,
    VerifyArguments { chosen, strict }: VerifyArguments,
) -> Result<()> {
    let report = using::verify(context, &chosen.names, chosen.scope.global, strict)?;
    context.ui.report(&report);
    let (skills, mut failures) = (report.skills, Vec::new());
    for Verified {
        skill, problems, ..
    } in &skills
    {
        for Problem {
            shown,
            missing,
            edits,
            remedy,
            ..
        } in problems
        {
            let message = match missing {
                true => format!("`{}` is missing from `{shown}`", skill.name),
                false => format!(
                    "`{}` in `{shown}` differs from the lock: {}",
                    skill.name,
                    words::list(edits, 20)
                ),
            };
            failures.push(Reason::VerificationFailed.error(message, remedy));
        }
    }
    for Problem { shown, remedy, .. } in report.outside {
        failures.push(Reason::VerificationFailed.error(
            format!("`{shown}` is a skill that is not in the lock"),
            remedy,
        ));
    }
    Error::unless_empty(failures.into_iter().chain(report.failures))?;
    let signed = skills.iter().filter(|one| one.skill.signer.is_some());
    context.ui.status(format!(
        "Verified {}: {} and {}",
        words::count(skills.len(), "skill"),
        words::count(skills.iter().map(|one| one.files).sum(), "file"),
        words::count(signed.count(), "signature")
    ));
    Ok(())
}

#[derive(clap::Args)]
pub struct Audit {
    /// Check the user's own skills
    #[arg(short, long)]
    global: bool,
    /// Also fail on yanked and deprecated releases
    #[arg(long)]
    strict: bool,
}

pub fn audit(context: &Context, Audit { global, strict }: Audit) -> Result<()> {
    let (ui, report, mut failures) = (context.ui, using::audit(context, global)?, Vec::new());
    ui.report(&report);
    ui.status(format!("Audited {}", words::count(report.checked, "skill")));
    if !report.unchecked.is_empty() {
        let count = words::count(report.unchecked.len(), "skill");
        ui.note(format!(
            "no registry has advisories for {count} from elsewhere"
        ));
    }
    for Finding {
        name,
        version,
        kind,
        message,
    } in report.findings
    {
        let line = format!("`{name}` {version}: {kind}: {message}");
        let remedy = format!("Run `skillpkg update {name}`, or remove it.");
        match kind {
            FindingKind::Yanked | FindingKind::Deprecated if !strict => ui.warn(line),
            _ => failures.push(Reason::AuditFailed.error(line, remedy)),
        }
    }
    Error::unless_empty(failures)
}

pub fn doctor(context: &Context, scope: WhichProject) -> Result<()> {
    let mut checks = Vec::new();
    let mut report = |check: Check| {
        let (tone, label) = match check.verdict {
            Verdict::Ok => (Tone::Good, "ok      "),
            Verdict::Warning => (Tone::Warning, "warning "),
            Verdict::Failed => (Tone::Bad, "FAILED  "),
        };
        let fix = check
            .fix
            .as_ref()
            .map(|fix| format!("\nfix: {fix}"))
            .unwrap_or_default();
        let text = format!("{}{fix}", check.message).replace('\n', &format!("\n{:20}", ""));
        context.ui.result_in(&[
            (tone, &label),
            (Tone::Strong, &format!("{:12}", check.layer)),
            (Tone::Plain, &text),
        ]);
        checks.push(check);
    };
    Doctor {
        context,
        report: &mut report,
    }
    .examine(scope.global);
    context.ui.report(json!({ "checks": checks }));
    match checks
        .iter()
        .filter(|check| check.verdict == Verdict::Failed)
        .count()
    {
        0 => Ok(()),
        failed => Err(Reason::ChecksFailed.error(
            format!("{} failed", words::count(failed, "check")),
            "Apply the fixes in order: an early failure often causes later ones.",
        )),
    }
}
