//! What holds with no flag given: a clone, a lock or a link gains no authority, and nothing is lost.
#![cfg(unix)]

mod credentials;
mod pins;
mod policy;

use skillpkg_tests::{Outcome, User, write};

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
