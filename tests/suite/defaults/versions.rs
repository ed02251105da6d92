//! `--bump auto` makes no release that its author did not mean.

use skillpkg_tests::{User, skill_md};

fn publish(
    user: &User,
    name: &str,
    declared: Option<&str>,
    body: &str,
    options: &[&str],
) -> String {
    let version = declared.map_or(String::new(), |version| format!("version = \"{version}\""));
    let manifest = format!("[package]\nname = \"a\"\n{version}");
    let folder = user.skill(
        "a",
        &[
            ("SKILL.md", &skill_md(name, body)),
            ("skillpkg.toml", &manifest),
        ],
    );
    let report = user
        .run(&[&["publish", &folder, "--json"], options].concat())
        .succeeds()
        .json();
    let field = |key: &str| report["packages"][0][key].as_str().unwrap().to_owned();
    format!("{} {}", field("action"), field("version"))
}

const AUTO: &[&str] = &["--bump", "auto"];

#[test]
fn stable_releases_and_prereleases_each_follow_their_own() {
    for declared in [Some("1.0.0"), None] {
        let user = User::new();
        publish(&user, "a", declared, "stable", &["--version", "1.0.0"]);
        publish(&user, "a", Some("2.0.0-beta.1"), "beta", &[]);
        assert_eq!(
            publish(&user, "a", declared, "stable", AUTO),
            "unchanged 1.0.0"
        );
        assert_eq!(
            publish(&user, "a", declared, "typo fixed", AUTO),
            "published 1.0.1"
        );
        assert_eq!(
            publish(&user, "a", Some("1.1.0"), "more", AUTO),
            "published 1.1.0"
        );
        assert_eq!(
            publish(&user, "a", Some("2.0.0-beta.1"), "beta", AUTO),
            "unchanged 2.0.0-beta.1"
        );
        assert_eq!(
            publish(&user, "a", Some("2.0.0-beta.1"), "newer", AUTO),
            "published 2.0.0-beta.2"
        );
        assert_eq!(
            publish(&user, "a", Some("2.0.0"), "newer", AUTO),
            "published 2.0.0"
        );
        assert_eq!(
            publish(&user, "a", Some("2.0.0-beta.1"), "beta", AUTO),
            "unchanged 2.0.0-beta.1"
        );
        let manifest = "[package]\nname = \"a\"\nversion = \"2.0.0-beta.1\"";
        let changed = user.skill("a", &[("skillpkg.toml", manifest), ("new.md", "")]);
        user.run(&["publish", &changed, "--bump", "auto"])
            .exits(1)
            .says("Declare the next version");
    }
}

#[test]
fn a_new_name_is_a_major_change() {
    let user = User::new();
    publish(&user, "a", Some("1.0.0"), "", &[]);
    publish(&user, "renamed", Some("1.1.0-rc.1"), "", &[]);
    let manifest = (
        "skillpkg.toml",
        "[package]\nname = \"a\"\nversion = \"1.1.0\"",
    );
    let folder = user.skill("a", &[("SKILL.md", &skill_md("renamed", "")), manifest]);
    user.run(&["publish", &folder])
        .exits(1)
        .says("changes its name");
    assert_eq!(
        publish(&user, "renamed", Some("1.0.0"), "", AUTO),
        "published 2.0.0"
    );
}

#[test]
fn a_pinned_prerelease_hears_of_the_next() {
    let user = User::new();
    for version in ["1.0.0", "2.0.0-beta.1", "2.0.0-beta.2"] {
        publish(&user, "a", Some(version), version, &[]);
    }
    user.run(&["install", "a@=2.0.0-beta.1"]).succeeds();
    user.run(&["outdated"]).says("2.0.0-beta.2");
    user.run(&["update", "--latest"]).succeeds();
    assert!(user.installed("a").contains("2.0.0-beta.2"));
}
