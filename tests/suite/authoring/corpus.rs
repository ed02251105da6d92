//! Real skills, from the folder in `SKILLPKG_CORPUS`. `.ci/suites/authoring` runs these.

#![expect(clippy::print_stderr, reason = "the docs quote these counts")]

use std::collections::BTreeSet;
use std::path::PathBuf;

use rayon::prelude::*;
use skillpkg_formats::tools::lint::{Group, Rule};
use skillpkg_tests::User;

use super::judges::{SAME_CONTENT, python};
use super::rules_found;

fn skills() -> Vec<String> {
    let corpus =
        PathBuf::from(std::env::var_os("SKILLPKG_CORPUS").expect("SKILLPKG_CORPUS is not set"));
    let files = walkdir::WalkDir::new(corpus)
        .sort_by_file_name()
        .into_iter()
        .flatten();
    let definitions = files.filter(|file| file.file_name() == "SKILL.md");
    let skills = Vec::from_iter(
        definitions.map(|file| file.path().parent().unwrap().to_str().unwrap().to_owned()),
    );
    assert!(
        skills.len() >= 100,
        "the corpus has only {} skills",
        skills.len()
    );
    skills
}

#[test]
#[ignore = "needs the corpus, and skills-ref in SKILLPKG_PYTHON"]
fn the_spec_profile_agrees_with_the_reference_validator() {
    let (user, skills) = (User::new(), skills());
    let program = "import sys, skills_ref\nfor path in sys.argv[1:]: print(int(bool(skills_ref.validate(path))))";
    let arguments = ["-c", program]
        .into_iter()
        .chain(skills.iter().map(String::as_str));
    let reference = python(&user, &Vec::from_iter(arguments)).succeeds();
    let verdicts: Vec<i32> = reference
        .stdout
        .lines()
        .map(|line| line.parse().unwrap())
        .collect();
    assert_eq!(verdicts.len(), skills.len());
    skills
        .par_iter()
        .zip(&verdicts)
        .for_each(|(skill, verdict)| {
            let outcome = user.run(&["lint", "--profile", "spec", skill]);
            assert_eq!(outcome.code, Some(*verdict), "{skill}\n{outcome}");
        });
    eprintln!(
        "{} of {} are invalid",
        verdicts.iter().sum::<i32>(),
        skills.len()
    );
}

#[test]
#[ignore = "needs the corpus"]
fn safety_rules_flag_under_one_percent() {
    let (user, skills) = (User::new(), skills());
    let found: Vec<BTreeSet<String>> = skills
        .par_iter()
        .map(|skill| rules_found(&user, skill, &[]))
        .collect();
    let with = |group| {
        let is_in_group = |id: &String| id.parse::<Rule>().unwrap().group() == group;
        found
            .iter()
            .filter(|rules| rules.iter().any(is_in_group))
            .count()
    };
    let (flagged, noted) = (with(Group::Safety), with(Group::Review));
    eprintln!(
        "of {}, {flagged} have a safety finding and {noted} a note",
        skills.len()
    );
    assert!(flagged * 100 < skills.len());
}

#[test]
#[ignore = "needs the corpus, and PyYAML and skills-ref in SKILLPKG_PYTHON"]
fn every_skill_that_loads_is_described_imported_and_exported() {
    let (user, skills) = (User::new(), skills());
    let outcomes = skills.par_iter().enumerate().map(|(index, skill)| {
        let adapter = format!("adapters/{index}.yaml");
        let imported = user.run(&["import", skill, "--out", &adapter]);
        if imported.code != Some(0) {
            imported.says("has no frontmatter");
            return None;
        }
        user.run(&["info", skill]).succeeds();
        user.run(&["version", "patch", skill, "--dry-run"])
            .succeeds();
        let exported = user
            .run(&[
                "export",
                skill,
                "--out",
                &format!("zips/{index}.zip"),
                "--json",
            ])
            .json();
        assert!(
            exported["status"] == "ok" || exported["reason"] == "not_exportable",
            "{exported}"
        );
        Some(adapter)
    });
    let adapters: Vec<String> = outcomes.flatten().collect();
    let arguments = ["-c", SAME_CONTENT]
        .into_iter()
        .chain(adapters.iter().map(String::as_str));
    python(&user, &Vec::from_iter(arguments)).succeeds();

    let program = "import glob, shutil, zipfile, skills_ref
zips = glob.glob('zips/*')
for path in zips:
    zipfile.ZipFile(path).extractall('unzipped')
    [folder] = glob.glob('unzipped/*')
    assert not skills_ref.validate(folder), (folder, skills_ref.validate(folder))
    shutil.rmtree('unzipped')
print(len(zips))";
    let exported: usize = python(&user, &["-c", program])
        .succeeds()
        .stdout
        .trim()
        .parse()
        .unwrap();
    eprintln!(
        "of {}, {} were imported and {exported} exported",
        skills.len(),
        adapters.len()
    );
    assert!(exported * 100 >= skills.len() * 95);
}
