//! Writing and reviewing skills: new, lint, version, info, policy, import and export.

mod corpus;
mod export;
mod huoban;
mod info;
mod judges;
mod lint;
mod planted;
mod policy;
mod properties;
mod reviewing;
mod rules;
mod version;

use std::collections::BTreeSet;

use skillpkg_tests::User;

const DESCRIPTION: &str = "Tidies sample CSV files. Use when a test asks for it.";

/// A `SKILL.md` for `demo` that lints clean, with more frontmatter lines and a body.
fn skill_with(keys: &str, body: &str) -> String {
    format!("---\nname: demo\ndescription: {DESCRIPTION}\nlicense: MIT\n{keys}---\n\n{body}\n")
}

/// A card for `demo` that lints clean, with more lines before its `execution`.
fn card_with(keys: &str) -> String {
    format!(
        "name: demo\ndescription: Count lines of text\nlicense: MIT\n{keys}execution:\n  script: |\n    #!/bin/sh\n    echo\n"
    )
}

/// Random-looking text, made here so that no scanner finds a token in this repository.
fn noise(length: usize) -> String {
    const ALPHABET: &[u8] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";
    let states = std::iter::successors(Some(7_u32), |state| {
        Some(state.wrapping_mul(1_103_515_245).wrapping_add(12_345))
    });
    states
        .skip(1)
        .take(length)
        .map(|state| char::from(ALPHABET[(state >> 16) as usize % ALPHABET.len()]))
        .collect()
}

/// The rules that `lint` reports for `path`.
#[track_caller]
fn rules_found(user: &User, path: &str, flags: &[&str]) -> BTreeSet<String> {
    let report = user
        .run(&[&["lint", path, "--json"], flags].concat())
        .json();
    let findings = report["findings"]
        .as_array()
        .unwrap_or_else(|| panic!("{report}"));
    findings
        .iter()
        .map(|found| found["rule"].as_str().unwrap().to_owned())
        .collect()
}
