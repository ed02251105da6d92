//! Taking over from the `skills` CLI and `apm`, on the files that they really write.

use skillpkg_tests::http::Site;
use skillpkg_tests::{Outcome, Repository, User, skill_md};

fn upstream() -> (Repository, Site, String) {
    let repository = Repository::of_skills(&["a", "b"]);
    repository
        .write("skills/a/SKILL.md", skill_md("a", "one\n\ntwo\n\nthree"))
        .write("skills/b/metadata.json", "{}");
    repository
        .write("skills/b/README.md", "r")
        .write("skills/b/_notes/x-y.md", "n")
        .write("skills/b/run.sh", "#!/bin/sh\n")
        .commit();
    let host = repository.serve(|_| true);
    let url = format!("{}/acme/skills.git", host.url);
    (repository, host, url)
}

fn other_tool(user: &User, command: &[&str]) {
    let mut tool = user.program(command[0]);
    tool.args(&command[1..]).envs([
        ("CI", "1"),
        ("DO_NOT_TRACK", "1"),
        ("DISABLE_TELEMETRY", "1"),
        ("APM_E2E_TESTS", "1"),
    ]);
    Outcome::from(tool.output().unwrap()).succeeds();
}

/// Upstream has moved on and the user has edited `a`; neither may be lost or confused with the other.
fn switch(user: &User, repository: &Repository, edited: &str, old_lock: &str) {
    user.write(edited, user.read(edited).replace("one", "mine"));
    repository
        .write("skills/a/SKILL.md", skill_md("a", "one\n\ntwo\n\nnew"))
        .write("skills/b/README.md", "new")
        .commit();
    let before = user.read(old_lock);
    user.run_without_change(&["migrate", "--dry-run"])
        .succeeds();
    user.run(&["migrate"])
        .succeeds()
        .says("Took over 2 skills")
        .says("`a` has local edits")
        .never_says("`b` has local edits");
    assert!(
        user.read(".claude/skills/a/SKILL.md")
            .ends_with("mine\n\ntwo\n\nthree\n")
    );
    assert!(!user.project.join(".claude/skills/a").is_symlink());
    assert_eq!(user.read(old_lock), before);
    user.run(&["verify", "b"]).succeeds();
    user.run(&["migrate"]).succeeds().says("Took over 0 skills");
    User::new()
        .clone_project(user)
        .run(&["install", "--locked"])
        .succeeds();

    user.run(&["update", "--merge"]).succeeds();
    assert!(
        user.read(".claude/skills/a/SKILL.md")
            .ends_with("mine\n\ntwo\n\nnew\n")
    );
    assert_eq!(user.read(".claude/skills/b/README.md"), "new");
}

#[test]
#[ignore = "needs the skills CLI"]
fn from_the_skills_cli() {
    let ((repository, _host, url), user) = (upstream(), User::new());
    other_tool(
        &user,
        &[
            "skills",
            "add",
            &url,
            "-s",
            "*",
            "-a",
            "claude-code",
            "codex",
            "-y",
        ],
    );
    assert!(user.project.join(".claude/skills/a").is_symlink());
    switch(
        &user,
        &repository,
        ".agents/skills/a/SKILL.md",
        "skills-lock.json",
    );
}

#[test]
#[ignore = "needs the skills CLI"]
fn from_the_skills_clis_user_and_local_installs() {
    let ((_repository, _host, url), user) = (upstream(), User::new());
    other_tool(
        &user,
        &[
            "skills",
            "add",
            &format!("{url}#trunk"),
            "-s",
            "b",
            "-g",
            "-a",
            "claude-code",
            "codex",
            "-y",
        ],
    );
    user.run(&["migrate"]).exits(1).says("-g");
    user.run(&["migrate", "-g"])
        .succeeds()
        .never_says("local edits");
    user.run(&["remove", "b", "-g"]).succeeds();
    assert!(
        !user.home.join(".claude/skills/b").is_symlink()
            && !user.home.join(".agents/skills/b").exists()
    );

    user.write("skills/own/SKILL.md", skill_md("own", ""));
    other_tool(
        &user,
        &["skills", "add", "./skills/own", "-a", "codex", "-y"],
    );
    user.run(&["migrate"]).succeeds();
    assert_eq!(
        user.read("skillpkg.toml"),
        "[install]\ndirs = [\".agents/skills\"]\n\n[dependencies]\nown = { path = \"skills/own\" }\n"
    );
}

#[test]
#[ignore = "needs apm"]
fn from_apm() {
    let ((repository, _host, url), user) = (upstream(), User::new());
    other_tool(&user, &["git", "init", "--quiet"]);
    other_tool(
        &user,
        &["apm", "install", &url, "--allow-insecure", "-t", "claude"],
    );
    switch(
        &user,
        &repository,
        ".claude/skills/a/SKILL.md",
        "apm.lock.yaml",
    );
}

#[test]
fn what_cannot_be_migrated_is_named() {
    let (repository, user) = (Repository::of_skills(&["a"]), User::new());
    let entry = |source: &str, kind| serde_json::json!({ "source": source, "sourceType": kind });
    let skills = serde_json::json!({ "a": entry(&repository.url(), "git"), "gone": entry("file:///nowhere.git", "git"), "npm": entry("x", "node_modules") });
    user.write(
        "skills-lock.json",
        serde_json::json!({ "version": 1, "skills": skills }).to_string(),
    );
    user.run(&["migrate", "-y"])
        .exits(1)
        .says("`gone` was not migrated")
        .says("`npm` was not migrated");
    assert!(user.installed("a").contains("first"));
}
