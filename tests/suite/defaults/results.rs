//! A command says what happened, and bad input gets an error.

use std::fs;

use skillpkg_tests::{Outcome, Repository, Terminal, User, files_under};

use super::{edit, refused, with_local_skill};

#[cfg(target_os = "linux")]
#[test]
fn output_that_cannot_be_written_is_a_failure() {
    let user = with_local_skill();
    for arguments in [
        &["list", "--json"][..],
        &["list"],
        &["read", "a"],
        &["--help"],
        &["completions", "bash"],
    ] {
        let full = fs::File::create("/dev/full").unwrap();
        Outcome::from(user.command(arguments).stdout(full).output().unwrap())
            .exits(1)
            .says("standard output");
    }
}

#[test]
fn locked_changes_no_committed_file() {
    let user = User::new();
    user.publish("a", "1.0.0", &[]).succeeds();
    user.run(&["install", "a"]).succeeds();
    let manifest = user.read("skillpkg.toml");
    user.run(&["install", "--locked", "--dir", "more", "-a", "claude-code"])
        .succeeds();
    assert!(user.has("more/a") && user.has(".claude/skills/a"));
    refused(&user, &["install", "--locked", "a@1"], "lock_out_of_date");
    assert_eq!(user.read("skillpkg.toml"), manifest);
}

#[test]
fn a_list_for_a_table_or_an_endless_argument_is_an_error() {
    let user = User::new();
    let (skill, long) = (user.skill("a", &[]), "a".repeat(70_000));
    for table in [
        "install = []",
        "install = [[], []]",
        "package = []",
        "dependencies = []",
        "registries = []",
    ] {
        user.write("skillpkg.toml", table);
        refused(&user, &["install", &skill], "invalid_toml").exits(1);
    }
    user.write("skillpkg.toml", "");
    refused(&user, &["search", &long], "limit_exceeded").exits(1);
    refused(
        &user,
        &["token", "revoke", &long, "--registry", "http://127.0.0.1:1"],
        "invalid_url",
    )
    .exits(1);
}

/// Runs a command while `path` is a mount point, which cannot be renamed.
fn with_renames_refused(user: &User, path: &str, arguments: &[&str]) -> Outcome {
    let mut command = user.program("unshare");
    let script = r#"mkdir -p "$0" && mount --bind "$0" "$0" && exec "$@""#;
    command
        .args(["--mount", "--map-root-user", "sh", "-c", script, path])
        .arg(skillpkg_tests::binary());
    command.args(arguments).output().unwrap().into()
}

#[test]
#[ignore = "needs user namespaces"]
fn a_failed_swap_moves_no_lock_and_claims_no_success() {
    let user = User::new();
    for name in ["a", "b", "c"] {
        user.publish(name, "1.0.0", &[]).succeeds();
    }
    user.run(&["install", "a", "b", "--dir", "one", "--dir", "two"])
        .succeeds();
    for name in ["a", "b"] {
        user.publish(name, "1.1.0", &[]).succeeds();
    }
    let before = files_under(&user.project);
    for (path, arguments) in [
        ("two/c", ["install", "c"]),
        ("two/b", ["remove", "b"]),
        ("two/b", ["install", "b@1.1.0"]),
    ] {
        with_renames_refused(&user, path, &arguments)
            .exits(1)
            .never_says("Installed")
            .never_says("Updated")
            .never_says("Removed");
        let report =
            with_renames_refused(&user, path, &[&arguments[..], &["--json"]].concat()).json();
        let mut actions = report["skills"]
            .as_array()
            .unwrap()
            .iter()
            .map(|skill| &skill["action"]);
        assert!(
            actions.all(|action| action == "skipped" || action == "unchanged"),
            "{report}"
        );
        assert!(files_under(&user.project) == before);
    }

    with_renames_refused(&user, "two/b", &["update"])
        .exits(1)
        .says("Updated 1 skill");
    assert!(
        user.read("two/a/SKILL.md").contains("1.1.0")
            && user.read("one/b/SKILL.md").contains("1.0.0")
    );
    user.run(&["verify"]).succeeds();
}

#[test]
#[ignore = "needs tmux"]
fn typing_in_the_picker_filters() {
    let repository = Repository::of_skills(&["audit", "sarif-parsing", "semgrep", "semgrep-rules"]);
    let cases: [(&[&str], &[&str]); 4] = [
        (&["sarif", "Enter"], &["sarif-parsing"]),
        (&["sarif", "Space", "Enter"], &["sarif-parsing"]),
        (&["semg", "Right", "Enter"], &["semgrep", "semgrep-rules"]),
        (&["a", "Enter"], &[]),
    ];
    for (keys, expected) in cases {
        let user = User::new();
        Terminal::start(&user, &["install", &repository.url()])
            .wait_for("semgrep-rules")
            .press(keys)
            .wait_for("exit");
        let installed = files_under(user.project.join(".agents/skills")).into_keys();
        assert_eq!(
            Vec::from_iter(installed.map(|path| path.replace("/SKILL.md", "")))
                .into_iter()
                .collect::<std::collections::BTreeSet<_>>(),
            expected.iter().map(|name| name.to_string()).collect()
        );
    }
    Terminal::start(&User::new(), &["install", &repository.url()])
        .wait_for("semgrep-rules")
        .press(&["a", "Space", "rif", "Enter"])
        .wait_for("this takes audit. Continue?");
}

#[test]
fn long_repetitive_files_are_compared_and_merged() {
    let user = with_local_skill();
    let lines = |text: &str| format!("{text}\n").repeat(100_000);
    user.write("src/a/data.txt", lines("old") + "middle\n" + &lines("same"));
    user.run(&["install"]).succeeds();
    edit(&user, ".agents/skills/a/data.txt", "old", "new");
    let diff = user.run(&["diff"]).succeeds().stdout;
    assert_eq!(diff.lines().filter(|line| *line == "+new").count(), 100_000);
    edit(&user, "src/a/data.txt", "same", "other");
    user.run(&["update", "--merge"]).succeeds();
    assert!(user.read(".agents/skills/a/data.txt") == lines("new") + "middle\n" + &lines("other"));
}
