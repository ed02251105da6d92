//! `export`: zips for claude.ai, and SBOMs.

use std::fs::{self, File};
use std::io::read_to_string;

use serde_json::json;
use skillpkg_tests::User;
use zip::ZipArchive;

use super::{DESCRIPTION, noise, skill_with};

#[test]
fn a_zip_has_one_folder_and_only_the_specifications_keys() {
    let user = User::new();
    user.write(
        "SKILL.md",
        skill_with("version: 1.10\nuser-invocable: true\n", "Go.").replace("demo", "My Demo"),
    );
    user.write("scripts/a.sh", "#!/bin/sh\n");
    user.write(".env", "PRIVATE=1");
    let export = || {
        user.run(&["export"])
            .succeeds()
            .says("`version`, `user-invocable`");
        fs::read(user.project.join("my-demo.zip")).unwrap()
    };
    assert_eq!(export(), export());

    let mut zip = ZipArchive::new(File::open(user.project.join("my-demo.zip")).unwrap()).unwrap();
    assert_eq!(zip.len(), 2);
    let text = read_to_string(zip.by_name("my-demo/SKILL.md").unwrap()).unwrap();
    assert_eq!(
        text,
        skill_with(
            "metadata:\n  version: \"1.10\"\n  user-invocable: \"true\"\n",
            "Go."
        )
        .replace("demo", "my-demo")
    );
    let mode = zip
        .by_name("my-demo/scripts/a.sh")
        .unwrap()
        .unix_mode()
        .unwrap();
    assert_eq!(mode & 0o100 != 0, cfg!(unix));
}

#[test]
fn what_claude_would_refuse_is_not_exported() {
    let user = User::new();
    let clean = skill_with("", "Go.");
    for (text, cause) in [
        (clean.replace("demo", "周报"), "--as NAME"),
        (clean.replace("sample", "<b>sample</b>"), "XML tags"),
        (clean.replace(DESCRIPTION, &DESCRIPTION.repeat(20)), "1,024"),
        (
            clean.replace("Go.", &format!("ghp_{}", noise(36))),
            "GitHub token",
        ),
        (clean.replace("demo", "claude-helper"), "--as NAME"),
    ] {
        user.write("demo/SKILL.md", text);
        user.run(&["export", "demo", "--out", "x.zip"])
            .exits(1)
            .says(cause);
        assert!(!user.has("x.zip"));
    }
    user.run(&["export", "demo", "--as", "helper"])
        .succeeds()
        .says("helper.zip");
    File::create(user.project.join("demo/big.bin"))
        .unwrap()
        .set_len(30_000_000)
        .unwrap();
    user.run(&["export", "demo", "--as", "helper"])
        .exits(1)
        .says("30 MB");
}

/// A project with a scoped release, its dependency and an unsigned folder.
pub fn project() -> User {
    let user = User::new();
    user.publish("lib", "1.0.0+build", &[]).succeeds();
    user.publish("@acme/app", "2.0.0", &[("lib", "^1")])
        .succeeds();
    user.write("one/SKILL.md", skill_with("", "Go."));
    user.write(
        "two/SKILL.md",
        skill_with("", "Go.")
            .replace("demo", "周报")
            .replace("MIT", "See LICENSE.txt"),
    );
    user.run(&["install", "@acme/app", "./one", "./two"])
        .succeeds();
    user
}

#[test]
fn the_sbom_lists_the_lock() {
    let user = project();
    let sbom = user
        .run(&["export", "--format", "cyclonedx"])
        .succeeds()
        .json();
    let components = &sbom["components"];
    assert_eq!(components[0]["purl"], "pkg:generic/%40acme/app@2.0.0");
    assert!(user.read("skillpkg.lock").contains(&format!(
        "blob = \"sha256:{}",
        components[0]["hashes"][0]["content"].as_str().unwrap()
    )));
    assert_eq!(
        components[1]["licenses"],
        json!([{ "license": { "id": "MIT" } }])
    );
    assert_eq!(
        components[3]["licenses"],
        json!([{ "license": { "name": "See LICENSE.txt" } }])
    );
    assert_eq!(
        sbom["dependencies"][0]["dependsOn"],
        json!(["@acme/app", "demo", "周报"])
    );
    assert_eq!(
        sbom["dependencies"][1],
        json!({ "ref": "@acme/app", "dependsOn": ["lib"] })
    );
    User::new()
        .run(&["export", "--format", "cyclonedx"])
        .exits(1)
        .says("skillpkg install");
}

#[test]
fn out_may_be_a_folder_that_does_not_exist_yet() {
    let user = User::new();
    user.run(&["install", &user.skill("a", &[]), "-y"])
        .succeeds();
    for (command, file) in [
        (["export", "a"], "a.zip"),
        (["export", "--format=sbom"], "sbom.json"),
        (["import", "a"], "a-adapter.yaml"),
    ] {
        user.run(&[&command[..], &["--out", "new/folder/"]].concat())
            .succeeds();
        assert!(user.has(&format!("new/folder/{file}")));
    }
}
