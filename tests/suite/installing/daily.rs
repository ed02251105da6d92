//! `list`, `diff`, `--dev`, `prune`, `doctor` and the manuals.

use std::fs;
use std::process::Stdio;
use std::time::{Duration, Instant};

use skillpkg_tests::{Server, User, files_under, skill_md, write};

#[test]
fn list_shows_unmanaged_skills_shadows_and_cost() {
    let user = User::new();
    user.publish("a", "1.0.0", &[]).succeeds();
    user.run(&["install", "a", "-a", "claude-code,gemini-cli,dot-skills"])
        .succeeds();
    user.write(".claude/skills/handmade/SKILL.md", skill_md("handmade", ""));
    user.write(".skills/local/a/SKILL.md", skill_md("a", "mine"));
    for root in [".claude", ".gemini"] {
        write(
            &user.home.join(root).join("skills/a/SKILL.md"),
            skill_md("a", "personal"),
        );
    }
    let listing = user
        .run_without_change(&["list"])
        .succeeds()
        .says("1.0.0")
        .says("local")
        .says("SHA256:")
        .says("unmanaged")
        .says("tokens");
    listing
        .says("for claude-code, `~/.claude/skills/a` shadows `.claude/skills/a`")
        .says("for gemini-cli, `.agents/skills/a` shadows `~/.gemini/skills/a`")
        .says("for dot-skills, `.skills/local/a` shadows `.skills/a`");
    let skill = user.run(&["list", "--json"]).json()["skills"][0].take();
    assert_eq!(
        skill["agents"],
        serde_json::json!(["claude-code", "dot-skills", "gemini-cli"])
    );
    assert_eq!(skill["tokens"], 14);
}

#[test]
fn diff_compares_two_releases_without_installing() {
    let user = User::new();
    user.publish("a", "1.0.0", &[]).succeeds();
    user.publish("a", "1.1.0", &[]).succeeds();
    user.run_without_change(&["diff", "a", "1.0.0", "1.1"])
        .succeeds()
        .says("--- a@1.0.0/SKILL.md")
        .says("-a 1.0.0\n+a 1.1.0");
    user.run(&["diff", "a", "1.0.0", "3.0.0"])
        .exits(1)
        .says("3.0.0 was not found");
}

#[test]
fn a_working_copy_changes_no_committed_file() {
    let user = User::new();
    user.publish("@acme/a", "1.0.0", &[]).succeeds();
    user.run(&["install", "@acme/a"]).succeeds();
    let committed = || [user.read("skillpkg.toml"), user.read("skillpkg.lock")];
    let before = committed();
    let copy = user.skill("a", &[("SKILL.md", &skill_md("a", "working"))]);
    user.run(&["install", "--dev", &copy, &user.skill("new", &[])])
        .succeeds();
    user.run(&["install"]).succeeds();
    assert!(user.installed("a").contains("working") && user.has(".agents/skills/new"));
    user.run(&["list"]).succeeds().says("dev");
    user.run(&["remove", "--dev", "a"]).succeeds();
    assert!(user.installed("a").contains("@acme/a 1.0.0"));
    user.run(&["remove", "--dev"]).succeeds();
    assert!(!user.has(".agents/skills/new"));
    assert_eq!(committed(), before);
}

#[test]
fn watch_follows_the_working_copy_through_a_mistake() {
    let user = User::new();
    let copy = user.skill("a", &[]);
    let mut watcher = user
        .command(&["install", "--dev", &copy, "--watch"])
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let arrives = |text: &str| {
        let deadline = Instant::now() + Duration::from_secs(20);
        let has_arrived = || {
            fs::read_to_string(user.project.join(".agents/skills/a/SKILL.md"))
                .is_ok_and(|found| found.contains(text))
        };
        while !has_arrived() && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(20));
        }
        has_arrived()
    };
    let first = arrives("Do the task");
    fs::write(format!("{copy}/SKILL.md"), "---\nhalf saved").unwrap();
    std::thread::sleep(Duration::from_millis(700));
    fs::write(format!("{copy}/SKILL.md"), skill_md("a", "changed")).unwrap();
    let second = arrives("changed");
    watcher.kill().unwrap();
    watcher.wait().unwrap();
    assert!(first && second && !user.has("skillpkg.toml"));
}

#[test]
fn prune_keeps_what_any_project_needs() {
    let server = Server::start(&[]);
    let mut user = server.user("alice");
    for name in ["a", "b", "c"] {
        user.publish(name, "1.0.0", &[]).succeeds();
    }
    user.run(&["install", "a"]).succeeds();
    let first = std::mem::replace(&mut user.project, user.root.join("second"));
    user.write("skillpkg.toml", "");
    user.run(&["install", "b", "c"]).succeeds();
    user.write("skillpkg.toml", "[dependencies]\nb = \"1\"");
    let cache = files_under(&user.cache);
    user.run_without_change(&["prune", "--dry-run"])
        .succeeds()
        .says("- c");
    assert!(files_under(&user.cache) == cache);
    user.run(&["prune"])
        .succeeds()
        .says("- c")
        .says("Removed 2 unused files");
    user.project = first;
    fs::remove_dir_all(user.project.join(".agents")).unwrap();
    user.run(&["install", "--offline"]).succeeds();
}

#[test]
fn doctor_names_each_failing_layer_with_its_fix() {
    let mut server = Server::start(&[]);
    let user = server.user("alice");
    user.run(&["install", &user.skill("a", &[("run.sh", "#!/bin/sh\n")])])
        .succeeds();
    user.run(&["doctor"])
        .succeeds()
        .says("you are `alice`")
        .never_says("FAILED");

    let needy = [
        ("x.py", "#!/usr/bin/env no-such-python\n"),
        ("requirements.txt", "No_Such.Package>=1\n"),
        (
            "package.json",
            r#"{"dependencies": {"no-such-module": "1"}}"#,
        ),
    ];
    user.run(&["install", &user.skill("b", &needy)]).succeeds();
    user.write(".agents/skills/broken/SKILL.md", "no frontmatter");
    fs::remove_dir_all(user.project.join(".agents/skills/a")).unwrap();
    let user = user.with_env("SKILLPKG_TOKEN", "wrong");
    let failed = |user: &User| {
        let checks = user.run(&["doctor", "--json"]).exits(1).json()["checks"].take();
        let failed = checks
            .as_array()
            .unwrap()
            .iter()
            .filter(|check| check["result"] == "failed" && check["fix"].is_string());
        failed
            .map(|check| check["layer"].as_str().unwrap().to_owned())
            .collect::<Vec<_>>()
    };
    assert_eq!(
        failed(&user),
        [
            "token", "skills", "skills", "runtimes", "runtimes", "runtimes"
        ]
    );
    user.run(&["doctor"])
        .says("skillpkg login")
        .says("no-such-python")
        .says("pip install no-such-package")
        .says("npm install no-such-module");
    server.stop();
    write(&user.skillpkg_home().join("config.toml"), "nonsense");

    assert_eq!(
        failed(&user.with_env("PATH", ""))[..3],
        ["config", "network", "git"]
    );
}

#[test]
fn completions_and_the_man_page_cover_the_commands() {
    let user = User::new();
    for shell in ["bash", "zsh", "fish", "powershell"] {
        user.run(&["completions", shell])
            .succeeds()
            .says("with-linked");
    }
    user.run(&["man"])
        .succeeds()
        .says(".TH skillpkg")
        .says("SKILLPKG OWNER ADD")
        .says("with\\-linked");
}
