//! `skillpkg lint`.

use std::fs;
use std::path::Path;
use std::time::Instant;

use clap::{Args, ValueEnum};
use rayon::prelude::*;
use serde_json::json;
use skillpkg_formats::lint::{self, Edit, Finding, Profile, Rule, Severity};
use skillpkg_formats::{Error, IoContext, Result};

use crate::context::Context;
use crate::source::subject::{Local, rewrite};
use crate::ui::{Tone, Ui, words};

#[derive(Args)]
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

pub fn run(context: &Context, arguments: Arguments) -> Result<()> {
    let (ui, started) = (context.ui, Instant::now());
    if arguments.rules {
        list_rules(ui);
        return Ok(());
    }
    if ui.is_json() && arguments.format != Format::Text {
        return Err(Error::usage(
            "`--json` and `--format` both choose the output",
            "Keep one of them.",
        ));
    }
    let here = Path::new(".").canonicalize().cannot("open", ".")?;
    let targets = arguments
        .paths
        .par_iter()
        .map(|path| Local::open(&context.home.expand(path)));
    let targets = targets.collect::<Result<Vec<_>>>()?;
    let mut fixed = 0;
    if arguments.fix {
        for target in &targets {
            fixed += repair(target, arguments.profile)?;
        }
    }
    let located = targets.par_iter().flat_map_iter(|target| {
        // Code hosts take paths from the repository's root, and people from where they are.
        let is_for_host = arguments.format != Format::Text && target.root.join(".git").exists();
        let base = if is_for_host { &target.root } else { &here };
        check(target, arguments.profile)
            .into_iter()
            .map(move |mut finding| {
                let file = target.root.join(&finding.file);
                finding.file = file
                    .strip_prefix(base)
                    .unwrap_or(&file)
                    .to_string_lossy()
                    .replace(std::path::MAIN_SEPARATOR, "/");
                finding
            })
    });
    let findings = in_order(located.collect());
    match arguments.format {
        Format::Text => print(ui, &findings),
        Format::Sarif => ui.raw(format!("{:#}\n", lint::sarif(&findings)).as_bytes()),
        Format::Github => findings
            .iter()
            .for_each(|finding| ui.result(lint::github_command(finding))),
    }

    let count = |severity| {
        findings
            .iter()
            .filter(|found| found.severity == severity)
            .count()
    };
    let [errors, warnings, notes] = [Severity::Error, Severity::Warning, Severity::Note].map(count);
    let skills: usize = targets.iter().map(|target| target.skills.len()).sum();
    if ui.is_json() {
        ui.report(json!({
            "skills": skills,
            "errors": errors,
            "warnings": warnings,
            "notes": notes,
            "fixed": fixed,
            "findings": findings,
        }));
    }
    if arguments.fix {
        ui.status(format!("Fixed {}", words::count(fixed, "finding")));
    }
    let tally = format!(
        "{}, {}",
        words::count(errors, "error"),
        words::count(warnings, "warning")
    );
    ui.status(format!(
        "Checked {} in {}: {tally}",
        words::count(skills, "skill"),
        words::elapsed(started)
    ));
    let fixable = findings
        .iter()
        .filter(|found| !found.edits.is_empty())
        .count();
    if fixable > 0 {
        ui.note(format!(
            "`--fix` repairs {}",
            words::count(fixable, "finding")
        ));
    }
    let suggestion = match (errors, warnings) {
        (1.., _) => "Apply the fix that each error gives.",
        (0, 1..) if arguments.deny_warnings => {
            "Apply each warning's fix, or allow its rule under `[lint]` in `skillpkg.toml`."
        }
        _ => return Ok(()),
    };
    Err(Error::new(
        "lint_failed",
        format!("lint found {tally}"),
        suggestion,
    ))
}

fn check(target: &Local, profile: Option<Profile>) -> Vec<Finding> {
    target
        .skills
        .par_iter()
        .flat_map_iter(|files| lint::check(files, profile))
        .collect()
}

/// Makes the safe repairs, and says how many findings had one.
fn repair(target: &Local, profile: Option<Profile>) -> Result<usize> {
    let mut fixable = in_order(check(target, profile));
    fixable.retain(|found| !found.edits.is_empty());
    for in_file in fixable.chunk_by(|a, b| a.file == b.file) {
        let file = target.root.join(&in_file[0].file);
        let bytes = fs::read(&file).cannot("read", &file)?;
        rewrite(
            &file,
            &Edit::apply_all(&bytes, in_file.iter().flat_map(|found| &found.edits)),
        )?;
    }
    Ok(fixable.len())
}

/// Sorts by place. A file that several skills share is reported once.
fn in_order(mut findings: Vec<Finding>) -> Vec<Finding> {
    fn key(found: &Finding) -> (&str, usize, usize, Rule, &str) {
        (
            &found.file,
            found.line,
            found.column,
            found.rule,
            &found.message,
        )
    }
    findings.sort_by(|a, b| key(a).cmp(&key(b)));
    findings.dedup_by(|a, b| key(a) == key(b));
    findings
}

fn print(ui: &Ui, findings: &[Finding]) {
    for found in findings {
        let (rule, severity, snippet) = (found.rule, found.severity, &found.snippet);
        let (line, column) = (found.line, found.column);
        let tone = match severity {
            Severity::Error => Tone::Bad,
            Severity::Warning => Tone::Warning,
            Severity::Note => Tone::Strong,
        };
        let margin = snippet
            .as_ref()
            .map_or(String::new(), |_| format!("\n{line:>5} | "));
        ui.result_in(&[
            (tone, &format_args!("{severity}[{rule}]")),
            (Tone::Strong, &format_args!(": {}", found.message)),
            (Tone::Dim, &"\n  --> "),
            (
                Tone::Plain,
                &format_args!("{}:{line}:{column}", found.file.replace('\n', "\\n")),
            ),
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
    let rows = Rule::ALL.iter().map(|rule| {
        vec![
            rule.to_string(),
            rule.severity().to_string(),
            rule.summary().to_owned(),
        ]
    });
    let heading = words::heading(["Rule", "Level", "Finds"]);
    ui.table(&Vec::from_iter([heading].into_iter().chain(rows)));
}
