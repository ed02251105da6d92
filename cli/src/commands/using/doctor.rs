//! `skillpkg doctor`.

use serde_json::json;
use skillpkg_formats::{Error, Result};

use super::Scope;
use crate::context::Context;
use crate::install::inventory::doctor::{Check, Doctor, Verdict};
use crate::ui::{Tone, words};

pub fn run(context: &Context, scope: Scope) -> Result<()> {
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
        failed => Err(Error::new(
            "checks_failed",
            format!("{} failed", words::count(failed, "check")),
            "Apply the fixes in order: an early failure often causes later ones.",
        )),
    }
}
