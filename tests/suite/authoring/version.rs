//! `version`, and how `publish` versions a change.

use serde_json::json;
use skillpkg_tests::{Server, User, skill_md};

use super::{card_with, skill_with};

#[test]
fn the_version_is_edited_where_it_lives() {
    let json_card = r##"{"name": "demo", "description": "Count lines", "version": @, "execution": {"script": "#!/bin/sh"}}"##;
    for (file, text, before, after) in [
        (
            "skillpkg.toml",
            "\u{feff}# 1.2.3\r\n[package]\r\nversion  = '@' # kept\n".to_owned(),
            "1.2.3",
            "1.3.0",
        ),
        (
            "skillpkg.toml",
            "package = { version = \"@\" }".to_owned(),
            "v1.2",
            "1.3.0",
        ),
        (
            "SKILL.md",
            skill_with(
                "version: 9.0.0\nmetadata:\n  version: \"@\"  # kept\n",
                "1.2.3",
            ),
            "1.2.3",
            "1.3.0",
        ),
        (
            "SKILL.md",
            skill_with("metadata: {作者: 我, version: @}\n", ""),
            "1.10",
            "1.11.0",
        ),
        (
            "SKILL.md",
            format!(
                "\u{feff}{}",
                skill_with("x: a: b\nversion: @\n", "").replace('\n', "\r\n")
            ),
            "1.0",
            "1.1.0",
        ),
        (
            "skill.yaml",
            card_with("version: @\n"),
            "1.3.0-rc.1",
            "1.3.0",
        ),
        ("skill.json", json_card.to_owned(), "1.0", "\"1.1.0\""),
    ] {
        let user = User::new();
        if file == "skillpkg.toml" {
            user.write("SKILL.md", skill_with("version: 5.0.0\n", ""));
        }
        user.write(file, text.replace('@', before));
        user.run(&["version", "major", "--dry-run"]).succeeds();
        assert_eq!(
            user.run(&["version", "minor"]).succeeds().stdout.trim(),
            after.trim_matches('"')
        );
        assert_eq!(user.read(file), text.replace('@', after));
    }
}

#[test]
fn a_first_version_goes_in_the_manifest_or_the_card() {
    let user = User::new();
    user.write("a/SKILL.md", skill_with("", "Go."));
    user.run(&["publish", "a", "--version", "1.4.0"]).succeeds();
    user.run(&["version", "patch", "a"]).succeeds();
    assert_eq!(
        user.read("a/skillpkg.toml"),
        "[package]\nversion = \"1.4.1\"\n"
    );
    assert_eq!(user.read("a/SKILL.md"), skill_with("", "Go."));

    user.write("b/x.skill.yaml", card_with(""));
    user.write(
        "b/y.skill.json",
        r##"{"name": "y", "description": "Count", "execution": {"script": "#!/bin/sh"}}"##,
    );
    user.run(&["version", "2.0.0", "b"])
        .exits(2)
        .says("has 2 skills");
    user.run(&["version", "2.0.0", "b/x.skill.yaml"]).succeeds();
    user.run(&["version", "2.0.0", "b/y.skill.json"]).succeeds();
    assert_eq!(
        user.read("b/x.skill.yaml"),
        card_with("").replace("demo\n", "demo\nversion: 2.0.0\n")
    );
    assert!(
        user.read("b/y.skill.json")
            .starts_with(r#"{"name": "y", "version": "2.0.0", "description""#)
    );
    user.run(&["version", "next", "a"])
        .exits(2)
        .says("major, minor, patch");
}

#[test]
fn auto_follows_the_change_since_the_highest_release() {
    let user = User::new();
    let base = "version: 1.2.3\nside-effects: [read]\ninputs:\n- {name: a, type: string}\noutputs:\n- {name: b, type: string}\n";
    user.write("skill.yaml", card_with(base));
    assert_eq!(user.run(&["version", "auto"]).succeeds().stdout, "1.2.3\n");
    user.run(&["publish"]).succeeds();
    user.run(&["version", "auto"]).says("unchanged since 1.2.3");
    for (from, to, version, reason) in [
        ("[read]", "[]", "1.2.4", "a patch change"),
        (
            "outputs:",
            "- {name: c, type: integer}\noutputs:",
            "1.3.0",
            "adds the input `c`",
        ),
        (
            "outputs:",
            "outputs:\n- {name: c, type: array}",
            "1.3.0",
            "adds the output `c`",
        ),
        (
            "outputs:",
            "- {name: c, type: string, required: true}\noutputs:",
            "2.0.0",
            "requires the input `c`",
        ),
        (
            "a, type: string",
            "a, type: string, required: true",
            "2.0.0",
            "requires the input `a`",
        ),
        (
            "a, type: string",
            "a, type: integer",
            "2.0.0",
            "from string to integer",
        ),
        (
            "b, type: string",
            "b, type: array",
            "2.0.0",
            "changes the output `b`",
        ),
        ("name: a", "name: z", "2.0.0", "removes the input `a`"),
        ("name: b", "name: z", "2.0.0", "removes the output `b`"),
        ("[read]", "[read, delete]", "2.0.0", "side effect `delete`"),
        (
            "[read]",
            "[read]\nhosts: [x.test]",
            "2.0.0",
            "host `x.test`",
        ),
        (
            "[read]",
            "[read]\nenv: [TOKEN]",
            "2.0.0",
            "variable `TOKEN`",
        ),
        ("1.2.3", "1.5.0", "1.5.0", "Kept"),
    ] {
        let changed = card_with(&base.replace(from, to));
        user.write("skill.yaml", &changed);
        user.run(&["version", "auto"]).succeeds().says(reason);
        user.run(&["version", "auto"]).succeeds().says("Kept");
        assert_eq!(user.read("skill.yaml"), changed.replace("1.2.3", version));
    }
}

#[test]
fn publish_refuses_a_version_that_hides_a_major_change() {
    let user = User::new();
    let write = |version: &str, tools: &str| {
        user.write(
            "SKILL.md",
            skill_with(
                &format!("allowed-tools: {tools}\nmetadata:\n  version: {version}\n"),
                "Go.",
            ),
        )
    };
    write("1.0.0", "Bash");
    user.run(&["publish"]).succeeds();
    write("1.0.1", "Bash(git *)");
    user.run(&["publish"]).succeeds();
    write("1.1.0", "Bash(git *) Write");
    user.run(&["publish", "-y"])
        .exits(1)
        .says("hides a major change")
        .says("`Write`");
    user.run(&["publish", "--allow-breaking"]).succeeds();
}

#[test]
fn ci_publishes_only_changed_skills_without_a_commit() {
    let server = Server::start(&[]);
    let user = server.user("ci");
    user.write("skills/app/SKILL.md", skill_md("app", "Go."));
    user.write(
        "skills/app/skillpkg.toml",
        "[package]\nversion = \"1.0.0\"\n[dependencies]\nlib = \"^0.1\"\n",
    );
    user.write("skills/lib/SKILL.md", skill_md("lib", "Go."));
    user.write("skills/odd/SKILL.md", "no frontmatter");
    let publish = |code| {
        let report = user
            .run(&[
                "publish", "skills", "--bump", "auto", "--scope", "acme", "--json",
            ])
            .exits(code)
            .json();
        let packages = report["packages"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|package| package["action"] == "published");
        Vec::from_iter(packages.map(|package| json!([package["name"], package["version"]])))
    };
    assert_eq!(
        publish(1),
        [json!(["@acme/lib", "0.1.0"]), json!(["@acme/app", "1.0.0"])]
    );
    user.write("skills/odd/SKILL.md", skill_md("odd", "Go."));
    assert_eq!(publish(0), [json!(["@acme/odd", "0.1.0"])]);
    for (body, version) in [("Go on.", "1.0.1"), ("Now: !`date`", "2.0.0")] {
        user.write("skills/app/SKILL.md", skill_md("app", body));
        assert_eq!(publish(0), [json!(["@acme/app", version])]);
        assert!(publish(0).is_empty());
    }
    assert!(user.read("skills/app/skillpkg.toml").contains("1.0.0"));
}
