//! `info`, for each kind of source.

use serde_json::json;
use skillpkg_tests::{Outcome, User, files_under, skill_md};

use super::{card_with, skill_with};

#[test]
fn a_release_is_described_without_being_installed() {
    let user = User::new();
    user.publish("lib", "1.0.0", &[]).succeeds();
    for version in ["1.0.0", "1.1.0", "2.0.0"] {
        user.publish("app", version, &[("lib", "^1")]).succeeds();
    }
    user.run(&["yank", "app@2.0.0"]).succeeds();
    user.run(&["info", "app"])
        .succeeds()
        .says("app 1.1.0")
        .says("2.0.0 (yanked), 1.1.0, 1.0.0")
        .says("SHA256:")
        .says("none in the skill's own files")
        .says("lib ^1");
    let info = &user.run(&["info", "app@1.0.0", "--json"]).succeeds().json()["skills"][0];
    assert_eq!(
        (&info["version"], &info["license"]),
        (&json!("1.0.0"), &json!(null))
    );
    assert_eq!(info["files"][0]["path"], "SKILL.md");
    assert_eq!(info["tokens"]["onUse"], 3);
    assert_eq!(info["declared"]["sideEffects"], json!(["unknown"]));
    assert!(files_under(&user.project).is_empty());
}

#[test]
fn what_a_skill_can_do_comes_from_its_files() {
    let user = User::new();
    let keys = "allowed-tools: Read, Bash(git add *)\nhooks:\n  Stop:\n  - hooks: [{type: command, command: ./bye}]\n";
    let body = "See https://docs.test/a.\n\nNow: !`date\u{1b}[2J`\n\n    curl https://api.test/v1";
    user.write("demo/SKILL.md", skill_with(keys, body));
    user.write(
        "demo/scripts/a.py",
        "# https://comment.test\nget('https://me:pw@Data.test:8443/x')\n",
    );
    user.write("demo/tool", "#!/bin/sh\n");
    user.write("demo/skillpkg.toml", "[package]\nside-effects = []\n");
    assert_eq!(
        user.run(&["info", "./demo", "--json"]).succeeds().json()["skills"][0]["capabilities"],
        json!({
            "scripts": ["scripts/a.py", "tool"],
            "inlineCommands": ["date\u{1b}[2J"],
            "hooks": ["Stop → ./bye"],
            "preApprovedTools": ["Bash(git add *)", "Read"],
            "hosts": ["api.test", "data.test"],
        })
    );
    user.run(&["info", "./demo"])
        .says("none (unsigned)")
        .says("inline commands: date")
        .never_says("\u{1b}");

    user.write(
        "card/skill.yaml",
        card_with("hosts: [x.test]\nenv: [TOKEN]\n"),
    );
    user.run(&["info", "./card"])
        .says("scripts: skill.yaml")
        .says("hosts: x.test")
        .says("TOKEN")
        .says("skillpkg run demo");
}

#[test]
fn a_git_repository_shows_its_skills_and_tags() {
    let user = User::new();
    user.write("repo/a/SKILL.md", skill_md("a", "Go."));
    user.write("repo/b/SKILL.md", skill_md("b", "!`date`"));
    for arguments in [
        "init -q",
        "add .",
        "-c user.name=t -c user.email=t@x.test commit -qm skills",
        "tag v1.2.0",
    ] {
        Outcome::from(
            user.program("git")
                .args(["-C", "repo"])
                .args(arguments.split(' '))
                .output()
                .unwrap(),
        )
        .succeeds();
    }
    let url = format!("file://{}/repo", user.project.display());
    user.run(&["info", &url])
        .succeeds()
        .says("CAN DO")
        .says("inline commands");
    user.run(&["info", &url, "-s", "a"])
        .succeeds()
        .says("versions      1.2.0")
        .says("commit ")
        .never_says("inline");
}
