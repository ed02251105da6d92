//! Plants one fault in a clean skill, and checks that lint finds it and nothing else.

use std::collections::BTreeSet;

use skillpkg_tests::{User, write};

use super::{rules_found, skill_with};

/// A skill `demo` that is clean but for `files`, and the one rule that it breaks, if any.
pub struct Case {
    rule: &'static str,
    profile: &'static str,
    files: Vec<(&'static str, String)>,
}

pub const CLEAN: &str = "";

pub fn file(rule: &'static str, path: &'static str, content: impl Into<String>) -> Case {
    Case {
        rule,
        profile: "any",
        files: vec![(path, content.into())],
    }
}

pub fn whole(rule: &'static str, text: impl Into<String>) -> Case {
    file(rule, "SKILL.md", text)
}

pub fn keys(rule: &'static str, lines: &str) -> Case {
    whole(rule, skill_with(&format!("{lines}\n"), "Go."))
}

pub fn body(rule: &'static str, text: &str) -> Case {
    whole(rule, skill_with("", text))
}

pub fn changed(rule: &'static str, from: &str, to: &str) -> Case {
    whole(rule, skill_with("", "Go.").replace(from, to))
}

pub fn script(rule: &'static str, path: &'static str, code: &str) -> Case {
    file(rule, path, format!("#!/usr/bin/env interpreter\n{code}\n"))
}

impl Case {
    pub fn under(self, profile: &'static str) -> Self {
        Self { profile, ..self }
    }

    pub fn with(mut self, path: &'static str, content: &str) -> Self {
        self.files.push((path, content.to_owned()));
        self
    }
}

#[track_caller]
pub fn check(cases: impl IntoIterator<Item = Case>) {
    let user = User::new();
    let clean = skill_with("", "Go.");
    for Case {
        rule,
        profile,
        files,
    } in cases
    {
        let folder = user.project.join("demo");
        let has_definition = files
            .iter()
            .any(|(path, _)| path.to_lowercase().starts_with("skill."));
        let definition = (!has_definition).then_some(("SKILL.md", clean.clone()));
        for (path, text) in files.iter().chain(&definition) {
            write(&folder.join(path), text);
        }
        let found = rules_found(&user, "demo", &["--profile", profile]);
        std::fs::remove_dir_all(folder).unwrap();
        let expected = BTreeSet::from_iter((rule != CLEAN).then(|| rule.to_owned()));
        assert_eq!(found, expected, "{files:?}");
    }
}
