//! `lint`.

use std::fs;
use std::path::Path;

use rayon::prelude::*;
use serde::Serialize;
use skillpkg_formats::tools::lint::{self, Edit, Finding, Profile, Rule, Severity};
use skillpkg_formats::{IoContext, Result};

use crate::base::{Context, words};
use crate::source::{Local, rewrite};

#[derive(Serialize)]
pub struct Linted {
    pub skills: usize,
    pub errors: usize,
    pub warnings: usize,
    notes: usize,
    pub fixed: usize,
    pub findings: Vec<Finding>,
}

/// `from_root` gives paths from the repository's root, as code hosts take them, and not from here.
pub fn lint(
    context: &Context,
    paths: &[String],
    profile: Option<Profile>,
    fix: bool,
    from_root: bool,
) -> Result<Linted> {
    let here = Path::new(".").canonicalize().cannot("open", ".")?;
    let targets = (paths.par_iter()).map(|path| Local::open(&context.home.expand(path)));
    let targets = targets.collect::<Result<Vec<_>>>()?;
    let repaired = targets
        .iter()
        .filter(|_| fix)
        .map(|target| repair(target, profile));
    let fixed = repaired.sum::<Result<usize>>()?;
    let located = targets.par_iter().flat_map_iter(|target| {
        let is_from_root = from_root && target.root.join(".git").exists();
        let base = if is_from_root { &target.root } else { &here };
        check(target, profile).into_iter().map(move |mut finding| {
            let file = target.root.join(&finding.file);
            finding.file = words::slashed(file.strip_prefix(base).unwrap_or(&file));
            finding
        })
    });
    let findings = in_order(located.collect());
    let count = |severity| {
        findings
            .iter()
            .filter(|found| found.severity == severity)
            .count()
    };
    let [errors, warnings, notes] = [Severity::Error, Severity::Warning, Severity::Note].map(count);
    let skills = targets.iter().map(|target| target.skills.len()).sum();
    Ok(Linted {
        skills,
        errors,
        warnings,
        notes,
        fixed,
        findings,
    })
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
