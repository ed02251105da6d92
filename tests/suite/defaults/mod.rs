//! What holds with no flag given: a clone, a lock or a link gains no authority, and nothing is lost.
#![cfg(unix)]

mod capabilities;
mod clones;
mod credentials;
mod files;
mod pins;
mod policy;
mod results;
mod versions;

use skillpkg_tests::{Outcome, User, files_under, write};

fn configure(user: &User, config: &str) {
    write(&user.skillpkg_home().join("config.toml"), config);
}

fn chain_of(owner: &User, namespace: &str) -> String {
    let report = owner
        .run(&["owner", "list", namespace, "--json"])
        .succeeds()
        .json();
    report["chain"].as_str().unwrap().to_owned()
}

/// Runs a command that must fail for `reason`, and change nothing in the project.
#[track_caller]
fn refused(user: &User, arguments: &[&str], reason: &str) -> Outcome {
    let outcome = user.run_without_change(&[arguments, &["--json"]].concat());
    assert_eq!(outcome.json()["reason"], reason, "{outcome}");
    assert_ne!(outcome.code, Some(0), "{outcome}");
    outcome
}

/// Publishes a licensed package, and gives the code and the link of a licence for it.
fn sell(seller: &User, name: &str, dependencies: &str) -> (String, String) {
    let manifest = format!("[package]\nname = \"{name}\"\n[dependencies]\n{dependencies}");
    let folder = seller.skill("paid", &[("skillpkg.toml", &manifest)]);
    seller.run(&["publish", "--licensed", &folder]).succeeds();
    let issued = seller
        .run(&["license", "issue", name, "--json"])
        .succeeds()
        .json();
    let field = |key: &str| issued[key].as_str().unwrap().to_owned();
    (field("code"), field("link"))
}

/// A new machine with all of another's project, as if every file had been committed.
fn clone_of(original: &User) -> User {
    let mut clone = User::new();
    clone.env.clone_from(&original.env);
    for (path, (content, _)) in files_under(&original.project) {
        clone.write(&path, content);
    }
    clone
}

/// A user with `a` installed from the folder `src/a`.
fn with_local_skill() -> User {
    let user = User::new();
    user.write(
        "src/a/SKILL.md",
        skillpkg_tests::skill_md("a", "one\n\n\n\ntwo"),
    );
    user.run(&["install", "./src/a"]).succeeds();
    user
}

fn edit(user: &User, path: &str, from: &str, to: &str) {
    let text = user.read(path);
    assert!(text.contains(from), "{from} is not in {text}");
    user.write(path, text.replace(from, to));
}
