//! Real skills, from the folder in `SKILLPKG_CORPUS`. `.ci/suites/authoring` runs these.

use std::collections::BTreeSet;
use std::path::PathBuf;

use rayon::prelude::*;
use skillpkg_formats::lint::{Group, Rule};
use skillpkg_tests::{Outcome, User};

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
    let python = std::env::var_os("SKILLPKG_PYTHON").expect("SKILLPKG_PYTHON is not set");
    let reference = Outcome::from(
        user.program(python)
            .args(["-c", program])
            .args(&skills)
            .output()
            .unwrap(),
    )
    .succeeds();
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
