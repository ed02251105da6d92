//! The user's and the project's policy, and approvals.

use skillpkg_tests::{Server, User, skill_md, write};

fn set_policy(user: &User, policy: &str) {
    write(
        &user.skillpkg_home().join("config.toml"),
        format!("[policy]\n{policy}\n"),
    );
}

fn rule(effect: &str, side_effect: &str) -> String {
    format!(
        "[[policy.rules]]\neffect = \"{effect}\"\nwhen = {{ sideEffects = [\"{side_effect}\"] }}\n"
    )
}

#[track_caller]
fn refuses(user: &User, arguments: &[&str], reason: &str) {
    let report = user
        .run(&[arguments, &["-y", "--force", "--json"]].concat())
        .exits(3)
        .json();
    assert_eq!(report["reason"], reason, "{report}");
}

#[test]
fn only_allowed_sources_are_contacted_or_restored() {
    let (server, user) = (Server::start(&[]), User::new());
    user.publish("a", "1.0.0", &[]).succeeds();
    let path = user.skill("b", &[]);
    set_policy(&user, "allowed-sources = [\"local\"]");
    refuses(&user, &["install", &path], "policy_source");
    refuses(
        &user,
        &["install", "a", "--registry", &server.url],
        "policy_source",
    );
    refuses(
        &user,
        &["install", &format!("{}/x.git", server.url)],
        "policy_source",
    );
    assert!(!user.has("skillpkg.lock"));
    user.run(&["install", "a"]).succeeds();

    set_policy(
        &user,
        &format!(
            "allowed-sources = ['{}']",
            user.root.join("skills").display()
        ),
    );
    refuses(&user, &["install", "--locked"], "policy_source");
    user.run(&["remove", "a"]).succeeds();
    user.run(&["install", &path]).succeeds();
}

#[test]
fn signatures_and_signers_can_be_required() {
    let user = User::new();
    user.publish("a", "1.0.0", &[]).succeeds();
    set_policy(&user, "require-signatures = true");
    refuses(
        &user,
        &["install", &user.skill("b", &[])],
        "policy_unsigned",
    );
    set_policy(&user, "allowed-signers = [\"SHA256:another\"]");
    refuses(&user, &["install", "a"], "policy_signer");
    let signer = &user.run(&["info", "a", "--json"]).json()["skills"][0]["signer"];
    set_policy(&user, &format!("allowed-signers = [{signer}]"));
    user.run(&["install", "a"]).succeeds();
}

#[test]
fn a_young_release_is_passed_over() {
    let user = User::new();
    user.publish("a", "1.0.0", &[]).succeeds();
    set_policy(&user, "minimum-release-age = \"7d\"");
    user.write("skillpkg.toml", "[policy]\nminimum-release-age = \"0s\"\n");
    let outcome = user
        .run(&["install", "a", "-y", "--force"])
        .says("minimum release age");
    assert!(outcome.code != Some(0) && !user.has(".agents"), "{outcome}");
    set_policy(&user, "");
    user.run(&["install", "a"]).succeeds();
    set_policy(&user, "minimum-release-age = \"7d\"");
    user.run(&["install", "--locked"]).succeeds();
}

#[test]
fn rules_judge_declared_side_effects_and_a_project_can_only_tighten_them() {
    let user = User::new();
    let declaring =
        |name, lines: &str| user.skill(name, &[("skillpkg.toml", &format!("[package]\n{lines}"))]);
    set_policy(
        &user,
        &[
            rule("allow", "read"),
            rule("deny", "read"),
            rule("deny", "network"),
        ]
        .concat(),
    );
    user.write(
        "skillpkg.toml",
        [rule("allow", "network"), rule("deny", "unknown")].concat(),
    );
    refuses(
        &user,
        &[
            "install",
            &declaring("a", "side-effects = [\"read\", \"Network\"]"),
        ],
        "policy_denied",
    );
    refuses(
        &user,
        &[
            "install",
            &declaring("a", "side-effects = []\nhosts = [\"x.test\"]"),
        ],
        "policy_denied",
    );
    refuses(&user, &["install", &declaring("a", "")], "policy_denied");
    user.run(&["trust", "approve", &declaring("a", "")])
        .succeeds();
    refuses(&user, &["install", &declaring("a", "")], "policy_denied");
    assert!(!user.has(".agents"));
    user.run(&[
        "install",
        &declaring("a", "side-effects = [\"read\"]"),
        &declaring("b", "side-effects = []"),
    ])
    .succeeds();
}

#[test]
fn an_approval_covers_one_tree() {
    let user = User::new();
    user.publish("a", "1.0.0", &[]).succeeds();
    set_policy(&user, &rule("requireApproval", "unknown"));
    refuses(&user, &["install", "a"], "approval_needed");
    user.run(&["trust", "approve", "a"])
        .succeeds()
        .says("tree1:");
    user.run(&["install", "a"]).succeeds();
    user.run(&["info", "a"]).says("you approved it");

    user.publish("a", "1.0.1", &[]).succeeds();
    refuses(&user, &["update", "a"], "approval_needed");
    assert_eq!(
        user.read(".agents/skills/a/SKILL.md"),
        skill_md("a", "a 1.0.0")
    );
    user.run(&["trust", "approve", "a"]).succeeds();
    user.run(&["update", "a"]).succeeds();

    // Before any attempt to install, and for a source that has no name yet.
    user.publish("b", "1.0.0", &[]).succeeds();
    let path = user.skill("c", &[]);
    for target in ["b", &path] {
        user.run(&["trust", "approve", target]).succeeds();
        user.run(&["install", target]).succeeds();
    }
    user.run(&["trust", "approve", "nothing"]).exits(1);
}

#[test]
fn a_policy_that_cannot_be_read_installs_nothing() {
    let user = User::new();
    let path = user.skill("a", &[]);
    for (policy, cause) in [
        ("require-signature = true", "require-signature"),
        ("minimum-release-age = 7", "\"7d\""),
        ("allowed-signers = [\"alice\"]", "fingerprint"),
        (&rule("block", "network"), "requireApproval"),
    ] {
        set_policy(&user, policy);
        user.run(&["install", &path])
            .exits(1)
            .says("config.toml")
            .says(cause);
    }
}

#[test]
fn rules_judge_the_locked_files_whatever_was_edited() {
    let user = User::new();
    let declares = [("skillpkg.toml", "[package]\nside-effects = [\"delete\"]")];
    user.run(&["publish", &user.skill("a", &declares)])
        .succeeds();
    user.run(&["install", "a"]).succeeds();
    set_policy(&user, &rule("deny", "delete"));
    user.run(&["install"]).exits(3).says("denies `a`");
    user.write(
        ".agents/skills/a/skillpkg.toml",
        "[package]\nside-effects = []",
    );
    user.run(&["install"]).exits(3).says("denies `a`");
}
