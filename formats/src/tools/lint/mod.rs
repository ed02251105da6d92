//! Checks a skill. Errors are for what cannot load or is unsafe to ship; the rest are warnings.
//!
//! [`check`] runs every rule, reading each file once. [`load_publishable`] runs only those that stop a release.

mod agents;
mod card;
mod check;
mod commands;
mod definition;
mod description;
mod edit;
mod finding;
mod grants;
mod hidden;
mod imports;
mod links;
mod profile;
mod publishable;
mod rules;
mod sarif;
mod scripts;
mod secrets;
mod settings;
mod spec;
mod stdlib;

pub(crate) use agents::upload_faults;
use aho_corasick::{AhoCorasick, MatchKind};
pub use check::check;
pub use definition::license_file;
pub use edit::Edit;
pub use finding::Finding;
pub use profile::Profile;
pub use publishable::load_publishable;
pub use rules::{Group, Rule, Severity};
pub use sarif::{github_command, sarif};
pub(crate) use spec::DESCRIPTION_CHARACTERS;
pub use spec::name_fault;

/// Finds any of the words in one pass. Of two that start at the same place, the earlier listed wins.
fn finder<'a>(words: impl IntoIterator<Item = &'a str>) -> AhoCorasick {
    let mut builder = AhoCorasick::builder();
    let built = builder.match_kind(MatchKind::LeftmostFirst).build(words);
    built.expect("a few short patterns")
}

/// In any letter case.
fn is_one_of(word: &str, words: &[&str]) -> bool {
    words.iter().any(|other| other.eq_ignore_ascii_case(word))
}
