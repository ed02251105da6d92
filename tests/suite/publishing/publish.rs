use std::os::unix::fs::PermissionsExt;

use serde_json::Value;
use skillpkg_tests::{Outcome, Server, User, skill_md, write};

fn summary(outcome: &Outcome) -> Vec<String> {
    let line = |package: &Value| {
        ["name", "version", "action"]
            .map(|key| package[key].as_str().unwrap())
            .join(" ")
    };
    outcome.json()["packages"]
        .as_array()
        .unwrap()
        .iter()
        .map(line)
        .collect()
}

#[test]
fn the_first_publish_needs_no_set_up() {
    let user = User::new();
    let folder = user.skill("a", &[("notes.md", "notes")]);
    user.run(&["publish", &folder, "--dry-run"])
        .succeeds()
        .says("notes.md")
        .says("tree1:")
        .says("sha256:")
        .says("a new key");
    assert!(!user.skillpkg_home().exists());

    user.run(&["publish", &folder])
        .succeeds()
        .says("Back up")
        .says("Only this machine sees it");
    let key = user.skillpkg_home().join("signing-key");
    assert_eq!(key.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let fingerprint = user.run(&["key", "show", "--json"]).succeeds().json()["fingerprint"].take();
    user.run(&["publish", &folder, "--dry-run", "--version", "2.0.0"])
        .succeeds()
        .says(fingerprint.as_str().unwrap());
    user.run(&["install", "a"])
        .succeeds()
        .says("a 0.1.0 (signed by");
    assert!(user.read("skillpkg.lock").contains("source = \"local\""));
}

#[test]
fn a_release_is_immutable() {
    let user = User::new();
    let publish = |body: &str, version: &str| {
        user.run(&[
            "publish",
            &user.skill("a", &[("SKILL.md", &skill_md("a", body))]),
            "--version",
            version,
            "--json",
        ])
    };
    assert_eq!(
        summary(&publish("one", "1.2.0").succeeds()),
        ["a 1.2.0 published"]
    );
    assert_eq!(
        summary(&publish("one", "1.2.0").succeeds()),
        ["a 1.2.0 unchanged"]
    );
    assert_eq!(
        publish("two", "1.2.0").exits(1).json()["reason"],
        "version_exists"
    );
    assert_eq!(
        publish("two", "1.2.0+build").exits(1).json()["reason"],
        "version_exists"
    );
    user.run(&["install", "a"]).succeeds();
    assert!(user.installed("a").contains("one"));
}

#[test]
fn an_undeclared_version_follows_the_change() {
    let user = User::new();
    let publish = |files: &[(&str, &str)]| {
        summary(
            &user
                .run(&["publish", &user.skill("a", files), "--json"])
                .succeeds(),
        )
    };
    assert_eq!(publish(&[]), ["a 0.1.0 published"]);
    assert_eq!(publish(&[]), ["a 0.1.0 unchanged"]);
    assert_eq!(publish(&[("notes.md", "")]), ["a 0.1.1 published"]);
    assert_eq!(
        publish(&[("skillpkg.toml", "[package]\nhosts = [\"example.com\"]")]),
        ["a 1.0.0 published"]
    );
}

#[test]
fn a_repository_is_published_in_dependency_order_and_again_after_a_failure() {
    let user = User::new();
    for name in ["app", "base", "broken", "needs-broken"] {
        user.write(&format!("skills/{name}/SKILL.md"), skill_md(name, ""));
    }
    user.write(
        "skills/app/skillpkg.toml",
        "[dependencies]\nbase = { path = \"../base\" }",
    );
    user.write(
        "skills/needs-broken/skillpkg.toml",
        "[dependencies]\nbroken = \"*\"",
    );
    user.write("skills/broken/aux.md", "");
    let first = user
        .run(&["publish", "--scope", "@acme", "--json"])
        .exits(1)
        .says("aux.md")
        .says("needs-broken");
    assert_eq!(
        summary(&first),
        ["@acme/base 0.1.0 published", "@acme/app 0.1.0 published"]
    );

    std::fs::remove_file(user.project.join("skills/broken/aux.md")).unwrap();
    let second = user
        .run(&["publish", "--scope", "@acme", "--json"])
        .succeeds();
    assert_eq!(
        summary(&second),
        [
            "@acme/base 0.1.0 unchanged",
            "@acme/broken 0.1.0 published",
            "@acme/app 0.1.0 unchanged",
            "@acme/needs-broken 0.1.0 published"
        ]
    );
    user.run(&["install", "@acme/app"]).succeeds();
    assert!(user.has(".agents/skills/base"));
}

#[test]
fn dependencies_must_be_releases_that_exist() {
    let user = User::new();
    user.publish("a", "1.0.0", &[("missing", "^1")])
        .exits(1)
        .says("`missing` was not found");
    let git = user.skill(
        "a",
        &[(
            "skillpkg.toml",
            "[dependencies]\nb = { git = \"https://example.com/b.git\" }",
        )],
    );
    user.run(&["publish", &git])
        .exits(1)
        .says("only on releases");
    let many: String = (0..257)
        .map(|number| format!("d{number} = \"1\"\n"))
        .collect();
    user.run(&[
        "publish",
        &user.skill(
            "a",
            &[("skillpkg.toml", &format!("[dependencies]\n{many}"))],
        ),
    ])
    .exits(1)
    .says("256");
}

#[test]
fn a_key_can_be_an_existing_ssh_key_given_as_text_or_path() {
    let key = skillpkg_keys::SigningKey::generate();
    let text = key.to_openssh().replace('\n', "\r\n");
    let by_path = User::new();
    write(&by_path.home.join("id_ed25519"), &text);
    for user in [
        User::new().with_env("SKILLPKG_SIGNING_KEY", &text),
        by_path.with_env("SKILLPKG_SIGNING_KEY", "~/id_ed25519"),
    ] {
        let published = user
            .run(&["publish", &user.skill("a", &[]), "--json"])
            .succeeds()
            .json();
        assert_eq!(
            published["packages"][0]["signer"],
            key.public().fingerprint()
        );
    }
    let cut = text.lines().nth(2).unwrap();
    User::new()
        .with_env("SKILLPKG_SIGNING_KEY", cut)
        .publish("a", "1.0.0", &[])
        .exits(1)
        .never_says(cut);
}

#[test]
fn a_key_is_never_overwritten() {
    let user = User::new();
    let line = user.run(&["key", "new"]).succeeds().stdout;
    user.run(&["key", "new"]).exits(1).says("already a key");
    user.run(&["key", "new", "--out", "other"]).succeeds();
    user.run(&["key", "import", "other"]).exits(1);
    assert_eq!(user.run(&["key"]).succeeds().stdout, line);
}

#[test]
fn ci_makes_no_key_for_a_served_registry() {
    let server = Server::start(&[]);
    let job = server.user("ci").with_env("CI", "true");
    job.publish("a", "1.0.0", &[])
        .exits(1)
        .says("key new")
        .says("owner add")
        .says("SKILLPKG_SIGNING_KEY");
    assert!(!job.skillpkg_home().join("signing-key").exists());
}

#[test]
fn access_applies_to_an_unchanged_release_too() {
    let server = Server::start(&["--public"]);
    let user = server.user("alice");
    for (name, options) in [("a", &[][..]), ("paid", &["--licensed"])] {
        let folder = user.skill(name, &[]);
        let publish =
            |more: &[&str]| user.run(&[&["publish", &folder, "--json"], options, more].concat());
        let first = publish(&[]).succeeds().json()["packages"][0]["digest"].take();
        for (access, status) in [("private", 404), ("private", 404), ("public", 200)] {
            let _ = std::fs::remove_dir_all(&user.cache);
            let again = publish(&["--access", access]).succeeds();
            assert_eq!(summary(&again), [format!("{name} 0.1.0 unchanged")]);
            assert_eq!(again.json()["packages"][0]["digest"], first);
            assert_eq!(
                server.get(&format!("/v1/packages/{name}"), "").status,
                status
            );
        }
    }
}

#[test]
fn the_summary_counts_each_registry_apart() {
    let server = Server::start(&[]);
    let user = User::new().with_env("SKILLPKG_TOKEN", server.token("alice"));
    let config = format!("[registries]\n\"@acme\" = \"{}\"\n", server.url);
    write(&user.skillpkg_home().join("config.toml"), config);
    for name in ["@acme/a", "@acme/b", "c"] {
        user.run(&["new", name]).succeeds();
    }
    user.run(&["publish"])
        .succeeds()
        .says("Published 2 skills to the registry at")
        .says("Published 1 skill to this machine's registry");
}

#[test]
fn an_unchanged_skill_is_not_packed_again() {
    let user = User::new();
    let folder = user.skill("a", &[]);
    user.run(&["publish", &folder]).succeeds();
    std::fs::remove_dir_all(&user.cache).unwrap();
    user.run(&["publish", &folder]).succeeds().says("unchanged");
    assert!(skillpkg_tests::files_under(&user.cache).is_empty());
    user.run(&["publish", &folder, "--version", "1.0.0"])
        .succeeds();
    user.run(&["install", "a@1.0.0"]).succeeds();
}

#[test]
fn a_refusal_names_what_the_user_can_act_on() {
    let server = Server::start(&[]);
    server.user("alice").publish("a", "1.0.0", &[]).succeeds();
    let user = server.user("bob");
    let folder = user.skill("a", &[]);
    user.run(&["publish", &folder, "--dry-run"])
        .exits(3)
        .says("the key that a publish would create");
    user.run(&["publish", &folder, "--bump", "huge"])
        .exits(2)
        .says("hint: Use `auto`, `patch`");
    let refusal = user
        .run(&["publish", "--name", "My Skill", "--json"])
        .exits(2)
        .json();
    assert!(
        refusal["suggestion"].as_str().unwrap().contains("a-z"),
        "{refusal}"
    );
    user.run(&["new", "paid"]).succeeds();
    user.run(&["publish", "paid", "--licensed"])
        .succeeds()
        .says("lets its buyers pass it on");
}

#[test]
fn a_path_dependency_is_offered_the_range_that_exists() {
    let user = User::new();
    user.publish("lib", "0.3.1", &[]).succeeds();
    let manifest = "[dependencies]\nlib = { path = \"../lib\" }\n";
    user.run(&[
        "publish",
        &user.skill("app", &[("skillpkg.toml", manifest)]),
    ])
    .exits(1)
    .says("`version = \"^0.3.1\"`");
}
