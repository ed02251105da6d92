//! `skillpkg lint`.

use std::time::Instant;

use clap::ValueEnum;
use serde_json::json;
use skillpkg_formats::tools::lint::{self, Finding, Profile, Rule, Severity};
use skillpkg_formats::{Reason, Result};

use crate::base::Tone;
use crate::base::words::{count, elapsed};
use crate::commands::{Context, Ui};
use crate::ops::authoring;

#[derive(clap::Args)]
pub struct Arguments {
    /// Skills, cards or whole repositories
    #[arg(default_value = ".", value_name = "PATH")]
    paths: Vec<String>,
    /// Hold skills to one reader's rules: any, spec, claude, codex or clacky
    #[arg(long, value_name = "NAME")]
    profile: Option<Profile>,
    /// How to print the findings
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    /// Make the safe repairs, and change nothing else
    #[arg(long)]
    fix: bool,
    /// Fail on warnings too
    #[arg(long)]
    deny_warnings: bool,
    /// List the rules instead
    #[arg(long, conflicts_with_all = ["paths", "fix"])]
    rules: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    Text,
    /// SARIF 2.1.0, for code scanning
    Sarif,
    /// Annotations for GitHub Actions
    Github,
}

pub fn run(context: &Context, arguments: &Arguments) -> Result<()> {
    let (ui, started) = (context.ui, Instant::now());
    if arguments.rules {
        list_rules(ui);
        return Ok(());
    }
    if ui.is_json() && arguments.format != Format::Text {
        return Err(Reason::Usage.error(
            "`--json` and `--format` both choose the output",
            "Keep one of them.",
        ));
    }
    let (profile, fix) = (arguments.profile, arguments.fix);
    let from_root = arguments.format != Format::Text;
    let report = authoring::lint(context, &arguments.paths, profile, fix, from_root)?;
    ui.report(&report);
    let findings = &report.findings;
    match arguments.format {
        Format::Text => print(ui, findings),
        Format::Sarif => ui.raw(format!("{:#}\n", lint::sarif(findings)).as_bytes()),
        Format::Github => findings
            .iter()
            .for_each(|finding| ui.result(lint::github_command(finding))),
    }

    if fix {
        ui.status(format!("Fixed {}", count(report.fixed, "finding")));
    }
    let (errors, warnings) = (report.errors, report.warnings);
    let tally = format!("{}, {}", count(errors, "error"), count(warnings, "warning"));
    let (skills, time) = (count(report.skills, "skill"), elapsed(started));
    ui.status(format!("Checked {skills} in {time}: {tally}"));
    let fixable = findings.iter().filter(|it| !it.edits.is_empty()).count();
    if fixable > 0 {
        ui.note(format!("`--fix` repairs {}", count(fixable, "finding")));
    }
    let suggestion = match (errors, warnings) {
        (1.., _) => "Apply the fix that each error gives.",
        (0, 1..) if arguments.deny_warnings => {
            "Apply each warning's fix, or allow its rule under `[lint]` in `skillpkg.toml`."
        }
        _ => return Ok(()),
    };
    Err(Reason::LintFailed.error(format!("lint found {tally}"), suggestion))
}

fn print(ui: &Ui, findings: &[Finding]) {
    for found in findings {
        let (rule, severity, snippet) = (found.rule, found.severity, &found.snippet);
        let (file, line, column) = (found.file.replace('\n', "\\n"), found.line, found.column);
        let tone = match severity {
            Severity::Error => Tone::Bad,
            Severity::Warning => Tone::Warning,
            Severity::Note => Tone::Strong,
        };
        let margin = String::from_iter(snippet.iter().map(|_| format!("\n{line:>5} | ")));
        ui.result_in(&[
            (tone, &format_args!("{severity}[{rule}]")),
            (Tone::Strong, &format_args!(": {}", found.message)),
            (Tone::Dim, &"\n  --> "),
            (Tone::Plain, &format_args!("{file}:{line}:{column}")),
            (Tone::Dim, &margin),
            (Tone::Plain, &snippet.as_deref().unwrap_or_default()),
            (Tone::Dim, &"\n  fix: "),
            (Tone::Plain, &format_args!("{}\n", found.fix)),
        ]);
    }
}

fn list_rules(ui: &Ui) {
    let describe = |rule: &Rule| {
        json!({
            "id": rule,
            "group": rule.group(),
            "severity": rule.severity(),
            "summary": rule.summary(),
            "fix": rule.fix(),
        })
    };
    ui.report(json!({ "rules": Vec::from_iter(Rule::ALL.iter().map(describe)) }));
    let row = |rule: &Rule| {
        let (level, finds) = (rule.severity().to_string(), rule.summary().to_owned());
        [rule.to_string(), level, finds]
    };
    ui.table(["Rule", "Level", "Finds"], Rule::ALL.iter().map(row));
}
