//! The manifest, the lock and the cache.

use std::fs;

use skillpkg_tests::http::Site;
use skillpkg_tests::{Outcome, Server, User, files_under};

#[test]
fn a_teammate_restores_the_locked_bytes_from_the_recorded_registry() {
    let server = Server::start(&["--public"]);
    let alice = server.user("alice");
    alice.publish("base", "1.0.0", &[]).succeeds();
    alice.publish("app", "1.0.0", &[("base", "^1")]).succeeds();
    alice.run(&["install", "app@^1"]).succeeds();
    alice.publish("base", "1.1.0", &[]).succeeds();
    alice.run(&["yank", "base@1.0.0"]).succeeds();
    let lock = alice.read("skillpkg.lock");
    assert!(!lock.contains("127.0.0.1") && !lock.contains(alice.root.to_str().unwrap()));

    let teammate = User::new().clone_project(&alice);
    teammate
        .run(&["install", "--locked"])
        .succeeds()
        .says("`base` 1.0.0 is yanked");
    assert_eq!(
        files_under(teammate.project.join(".agents")),
        files_under(alice.project.join(".agents"))
    );
    teammate.run(&["install"]).succeeds();
    assert_eq!(teammate.read("skillpkg.lock"), lock);
    User::new()
        .run(&["install", "base@1.0.0", "--registry", &server.url])
        .exits(1)
        .says("1.0.0 (yanked)");
}

#[test]
fn requests_are_few_and_a_warm_cache_needs_none() {
    let server = Server::start(&["--public"]);
    let alice = server.user("alice");
    alice.publish("c", "1.0.0", &[]).succeeds();
    alice.publish("b", "1.0.0", &[("c", "^1")]).succeeds();
    alice.publish("a", "1.0.0", &[("b", "^1")]).succeeds();
    let upstream = server.url.clone();
    let front = Site::start(move |request| request.forward(&upstream));
    let user = User::new().with_env("SKILLPKG_REGISTRY", &front.url);

    user.run_without_change(&["install", "a", "--offline"])
        .exits(1)
        .says("--offline");
    user.run(&["install", "a"]).succeeds();
    assert_eq!(front.take_requests().len(), 2);
    user.run(&["install"]).succeeds().says("up to date");
    fs::remove_dir_all(user.project.join(".agents")).unwrap();
    user.run(&["install"]).succeeds().says("Installed 3 skills");
    user.run(&["remove", "a"])
        .succeeds()
        .says("Removed 3 skills");
    user.run(&["install", "a", "--offline"])
        .succeeds()
        .says("Installed 3 skills");
    assert_eq!(front.take_requests().len(), 0);
}

#[test]
fn locked_fails_if_the_lock_would_change() {
    let user = User::new();
    user.publish("a", "1.0.0", &[]).succeeds();
    user.publish("a", "2.0.0", &[]).succeeds();
    user.run_without_change(&["install"])
        .exits(1)
        .says("no `skillpkg.toml`");
    user.write("skillpkg.toml", "[dependencies]\na = \"1\"\n");
    user.run_without_change(&["install", "--locked"]).exits(1);
    user.run(&["install"]).succeeds();
    for manifest in ["[dependencies]\na = \"2\"\n", ""] {
        user.write("skillpkg.toml", manifest);
        assert_eq!(
            user.run_without_change(&["install", "--locked", "--json"])
                .exits(1)
                .json()["reason"],
            "lock_out_of_date"
        );
    }
}

#[test]
fn a_bad_lock_is_never_read_as_empty() {
    let user = User::new();
    user.run(&["install", &user.skill("a", &[])]).succeeds();
    let lock = user.read("skillpkg.lock");
    let cases = [
        (
            format!("<<<<<<< HEAD\n{lock}>>>>>>> other\n"),
            "merge-conflict markers",
        ),
        (
            lock.replace("version = 1", "version = 9\nnovelty = true"),
            "upgrade skillpkg",
        ),
        (
            lock.replace("folder = \"a\"", "folder = \"../../a\""),
            "not a valid folder name",
        ),
        (String::new(), "missing field"),
    ];
    for (text, cause) in cases {
        user.write("skillpkg.lock", text);
        user.run_without_change(&["install"])
            .exits(1)
            .says("skillpkg.lock")
            .says(cause);
    }
    user.write(
        "skillpkg.lock",
        format!("\u{feff}{}", lock.replace('\n', "\r\n")),
    );
    user.run(&["install", "--locked"]).succeeds();
}

#[test]
fn edits_keep_the_manifests_comments_order_and_line_ends() {
    let user = User::new();
    for name in ["a", "m", "z"] {
        user.publish(name, "1.0.0", &[]).succeeds();
    }
    let manifest = "\u{feff}# Ours\r\n[install]\r\nagents = [\"codex\"]\r\n\r\n[dependencies]\r\n# Why z\r\nZ   = \"*\" # keep\r\nm = \"1\"\r\n";
    user.write("skillpkg.toml", manifest);
    user.run(&["install", "a", "z@^1"]).succeeds();
    assert_eq!(
        user.read("skillpkg.toml"),
        manifest
            .replace("\"*\"", "\"^1\"")
            .replace("# Why", "a = \"^1.0.0\"\r\n# Why")
    );
    user.run(&["remove", "a"]).succeeds();
    assert_eq!(
        user.read("skillpkg.toml"),
        manifest.replace("\"*\"", "\"^1\"")
    );
}

#[test]
fn the_project_is_found_from_a_subfolder_and_can_move() {
    let user = User::new();
    user.write("src/a/SKILL.md", skillpkg_tests::skill_md("a", ""));
    user.write("src/a/skillpkg.toml", "[package]\nversion = \"1.0.0\"");
    user.run(&["install", "./src/a"]).succeeds();
    assert!(
        user.read("skillpkg.toml")
            .contains("a = { path = \"src/a\" }")
    );
    let moved = user.root.join("moved");
    fs::rename(&user.project, &moved).unwrap();
    for place in ["src", ".agents/skills/a"] {
        Outcome::from(
            user.command(&["install", "--locked"])
                .current_dir(moved.join(place))
                .output()
                .unwrap(),
        )
        .succeeds()
        .says("Checked 1 skill");
    }
}

#[test]
fn remove_keeps_what_others_need() {
    let user = User::new();
    user.publish("base", "1.0.0", &[]).succeeds();
    user.publish("app", "1.0.0", &[("base", "^1")]).succeeds();
    user.run(&["install", "app", "base"]).succeeds();
    user.run_without_change(&["remove", "app", "--all"])
        .exits(2);
    user.run_without_change(&["remove", "app", "other"])
        .exits(1)
        .says("`other` is not installed");
    user.run_without_change(&["remove", "app", "--dry-run"])
        .succeeds()
        .says("- app");
    user.run(&["remove", "base"])
        .succeeds()
        .says("`base` stays");
    user.run_without_change(&["remove", "base"])
        .exits(1)
        .says("`app` needs it");
    user.run(&["remove", "app"]).succeeds();
    assert!(files_under(user.project.join(".agents")).is_empty());
}

#[test]
fn a_local_release_still_installs_once_a_registry_is_configured() {
    let (server, user) = (Server::start(&["--public"]), User::new());
    user.publish("a", "1.0.0", &[]).succeeds();
    user.run(&["install", "a"]).succeeds();
    let user = user
        .with_env("SKILLPKG_REGISTRY", &server.url)
        .with_env("SKILLPKG_TOKEN", server.token("alice"));
    fs::remove_dir_all(user.project.join(".agents")).unwrap();
    fs::remove_dir_all(&user.cache).unwrap();
    user.run(&["install", "--locked"]).succeeds();

    let teammate = server.user("bob").clone_project(&user);
    teammate
        .run_without_change(&["install", "--locked"])
        .exits(1)
        .says("not found");
    user.publish("a", "1.0.0", &[]).succeeds();
    teammate.run(&["install", "--locked"]).succeeds();
}

#[test]
fn errors_under_json_have_one_shape() {
    let user = User::new();
    for (arguments, code) in [
        (["install", "missing", "--json"], 1),
        (["install", "--nonsense", "--json"], 2),
    ] {
        let error = user.run(&arguments).exits(code).json();
        assert_eq!(error["status"], "error");
        assert!(
            ["reason", "message", "suggestion"]
                .iter()
                .all(|key| !error[key].as_str().unwrap().is_empty())
        );
    }
}
