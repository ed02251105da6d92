//! Other installers.

use std::io::Cursor;

use skillpkg_formats::Digest;
use skillpkg_tests::{Outcome, Server, User};

use super::{describe, each};

fn registry() -> Server {
    let server = Server::start(&["--public"]);
    let alice = server.user("alice");
    alice
        .run(&[
            "publish",
            &alice.skill("tidy", &[("scripts/run.sh", "#!/bin/sh\n")]),
        ])
        .succeeds();
    describe(&alice, "@acme/notes", "Keeps notes.", "", &[]);
    describe(
        &alice,
        "@acme/secret",
        "Is private.",
        "",
        &["--access", "private"],
    );
    server
}

#[test]
fn the_indexes_list_public_packages_with_working_links() {
    let server = registry();
    for (base, names) in [("", vec!["acme-notes", "tidy"]), ("/@acme", vec!["notes"])] {
        let index = server
            .get(&format!("{base}/.well-known/agent-skills/index.json"), "")
            .json();
        assert_eq!(each(&index["skills"], "name"), names);
        for (url, digest) in each(&index["skills"], "url")
            .into_iter()
            .zip(each(&index["skills"], "digest"))
        {
            assert_eq!(Digest::of(server.get(url, "").body).to_string(), digest);
        }
        assert_eq!(
            each(
                &server.get(&format!("{base}/marketplace.json"), "").json()["plugins"],
                "name"
            ),
            names
        );
    }
    let marketplace = server.get("/marketplace.json", "").json();
    let url = marketplace["plugins"][1]["source"]["url"].as_str().unwrap();
    let mut zip = zip::ZipArchive::new(Cursor::new(
        server.get(url.strip_prefix(&server.url).unwrap(), "").body,
    ))
    .unwrap();
    assert!(zip.by_name("SKILL.md").is_ok());
    assert_eq!(
        zip.by_name("scripts/run.sh").unwrap().unix_mode().unwrap() & 0o777,
        0o755
    );
    let manifest: serde_json::Value =
        serde_json::from_reader(zip.by_name(".claude-plugin/plugin.json").unwrap()).unwrap();
    assert_eq!(manifest["name"], "tidy");
}

#[test]
#[ignore = "needs the `skills` npm package"]
fn the_skills_installer_installs_from_the_registry() {
    let server = registry();
    for (path, file) in [("", "tidy/scripts/run.sh"), ("/@acme", "notes/SKILL.md")] {
        let user = User::new()
            .with_env("CI", "1")
            .with_env("DO_NOT_TRACK", "1")
            .with_env("DISABLE_TELEMETRY", "1");
        let mut skills = user.program("skills");
        skills.args([
            "add",
            &format!("{}{path}", server.url),
            "-s",
            "*",
            "-a",
            "claude-code",
            "-y",
        ]);
        let outcome = Outcome::from(skills.output().unwrap())
            .succeeds()
            .never_says("secret");
        assert!(user.has(&format!(".claude/skills/{file}")), "{outcome}");
    }
}
