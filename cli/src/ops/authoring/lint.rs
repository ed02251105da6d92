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
    let repairs = targets.iter().map(|target| repair(target, profile));
    let fixed = if fix { repairs.sum::<Result<_>>()? } else { 0 };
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
    let count = |severity| findings.iter().filter(|it| it.severity == severity).count();
    Ok(Linted {
        skills: targets.iter().map(|target| target.skills.len()).sum(),
        errors: count(Severity::Error),
        warnings: count(Severity::Warning),
        notes: count(Severity::Note),
        fixed,
        findings,
    })
}

fn check(target: &Local, profile: Option<Profile>) -> Vec<Finding> {
    let check = |files| lint::check(files, profile);
    target.skills.par_iter().flat_map_iter(check).collect()
}

/// Makes the safe repairs, and says how many findings had one.
fn repair(target: &Local, profile: Option<Profile>) -> Result<usize> {
    let mut fixable = in_order(check(target, profile));
    fixable.retain(|found| !found.edits.is_empty());
    for in_file in fixable.chunk_by(|a, b| a.file == b.file) {
        let file = target.root.join(&in_file[0].file);
        let bytes = fs::read(&file).cannot("read", &file)?;
        let edits = in_file.iter().flat_map(|found| &found.edits);
        rewrite(&file, &Edit::apply_all(&bytes, edits))?;
    }
    Ok(fixable.len())
}

/// Sorts by place. A file that several skills share is reported once.
fn in_order(mut findings: Vec<Finding>) -> Vec<Finding> {
    fn key(it: &Finding) -> (&str, usize, usize, Rule, &str) {
        (&it.file, it.line, it.column, it.rule, &it.message)
    }
    findings.sort_by(|a, b| key(a).cmp(&key(b)));
    findings.dedup_by(|a, b| key(a) == key(b));
    findings
}
