use std::fs::{self, File};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use skillpkg_formats::Digest;
use skillpkg_tests::{Outcome, Repository, User, files_under, skill_md};

fn pack(user: &User, folder: &str) -> serde_json::Value {
    user.run(&["pack", folder, "--out", "out", "--json"])
        .succeeds()
        .json()["packages"][0]
        .take()
}

#[test]
fn ignored_files_are_left_out_and_listed() {
    let user = User::new();
    let files = [
        (".gitignore", "\u{feff}*.log\r\nbuild/\r\nwanted.tmp\r\n"),
        (".skillignore", "/drafts\n!wanted.tmp\n"),
        (".env", "A=1"),
        (".env.local", "A=1"),
        (".env.example", "A="),
        ("a.log", ""),
        ("a.tsv", ""),
        ("bin/tool", "#!/bin/sh\n"),
        ("build/x", ""),
        ("drafts/x", ""),
        ("lib/.gitignore", "!kept.log\n"),
        ("lib/__pycache__/x.pyc", ""),
        ("lib/drafts", ""),
        ("lib/kept.log", ""),
        ("node_modules/x/index.js", ""),
        ("wanted.tmp", ""),
    ];
    let folder = user.skill("a", &files);
    let kept = [
        ".env.example",
        ".gitignore",
        ".skillignore",
        "SKILL.md",
        "a.tsv",
        "bin/tool",
        "lib/.gitignore",
        "lib/drafts",
        "lib/kept.log",
        "wanted.tmp",
    ];
    assert_eq!(pack(&user, &folder)["files"], serde_json::json!(kept));
    user.run(&["pack", &folder])
        .succeeds()
        .says("left out: a.log (.gitignore)")
        .says("drafts/ (.skillignore)")
        .says("node_modules/")
        .says(".env (");

    fs::create_dir(user.project.join("plain")).unwrap();
    Outcome::from(
        user.program("tar")
            .args(["-xzf", "out/a-0.1.0.tar.gz", "-C", "plain"])
            .output()
            .unwrap(),
    )
    .succeeds();
    let mut original = files_under(&folder);
    original.retain(|path, _| kept.contains(&path.as_str()));
    assert_eq!(files_under(user.project.join("plain")), original);
}

#[test]
fn a_repository_gives_one_tree_as_a_folder_and_through_git() {
    let (user, repository) = (User::new(), Repository::of_skills(&["a"]));
    repository
        .write(".gitignore", "*.json\nsecrets/\n")
        .write("shared.md", "shared");
    repository
        .write("skills/a/forced.json", "{}")
        .write("skills/a/secrets/x", "")
        .write("skills/a/run.sh", "#!/bin/sh\n");
    symlink("../../shared.md", repository.path.join("skills/a/ref.md")).unwrap();
    repository.git(&["add", "--force", "skills/a/forced.json"]);
    repository.commit();
    // A global ignore file would make the digest differ between machines.
    skillpkg_tests::write(&user.home.join(".config/git/ignore"), "*.sh\n");

    let packed = pack(&user, repository.path.join("skills/a").to_str().unwrap());
    assert_eq!(
        packed["files"],
        serde_json::json!(["SKILL.md", "forced.json", "ref.md", "run.sh"])
    );
    assert_eq!(
        user.run(&["install", &repository.url(), "--json"])
            .succeeds()
            .json()["skills"][0]["tree"],
        packed["tree"]
    );
    assert!(!user.project.join(".agents/skills/a/ref.md").is_symlink());
    assert_eq!(user.read(".agents/skills/a/ref.md"), "shared");
    assert!(files_under(user.project.join(".agents/skills/a"))["run.sh"].1);
}

#[test]
fn time_place_and_modes_do_not_change_the_bytes() {
    let user = User::new();
    let long = format!("{}/{}.md", "深".repeat(60), "n".repeat(120));
    let files = [
        ("SKILL.md", &*skill_md("a", "")),
        ("run.sh", "#!/bin/sh\n"),
        ("z/b", "b"),
        (&long, "long"),
    ];
    let (first, second) = (user.skill("one", &files), user.skill("two", &files));
    for (file, mode) in [("run.sh", 0o700), ("z/b", 0o600)] {
        let file = File::open(Path::new(&second).join(file)).unwrap();
        file.set_modified(std::time::UNIX_EPOCH).unwrap();
        file.set_permissions(fs::Permissions::from_mode(mode))
            .unwrap();
    }
    let digest = pack(&user, &first)["digest"].clone();
    let bytes = files_under(user.project.join("out"));
    pack(&user, &second);
    assert_eq!(files_under(user.project.join("out")), bytes);
    assert_eq!(digest, Digest::of(&bytes["a-0.1.0.tar.gz"].0).to_string());
    user.run(&["install", "./out/a-0.1.0.tar.gz"]).succeeds();
    assert_eq!(
        files_under(user.project.join(".agents/skills/a")),
        files_under(&first)
    );
}

#[test]
fn what_skillpkg_writes_in_a_skills_own_folder_is_not_packed() {
    let user = User::new();
    user.publish("helper", "1.0.0", &[]).succeeds();
    user.write("SKILL.md", skill_md("a", ""));
    user.run(&["install", "helper"]).succeeds();
    let packed = || user.run(&["pack", "--json"]).succeeds().json()["packages"][0].take();
    let (first, second) = (packed(), packed());
    assert_eq!(
        first["files"],
        serde_json::json!(["SKILL.md", "skillpkg.toml"])
    );
    assert_eq!(first["digest"], second["digest"]);
}

#[test]
fn unsafe_files_are_all_named_and_nothing_is_written() {
    let user = User::new();
    let folder = user.skill(
        "a",
        &[
            ("aux.md", ""),
            ("Readme.md", ""),
            ("README.md", ""),
            ("a:b", ""),
            ("dot.", ""),
            ("é", ""),
            ("e\u{301}", ""),
            (".env", "KEY=1"),
        ],
    );
    fs::write(user.root.join("private"), "private").unwrap();
    symlink(
        user.root.join("private"),
        Path::new(&folder).join("outside.md"),
    )
    .unwrap();
    symlink(".env", Path::new(&folder).join("settings")).unwrap();
    symlink(".", Path::new(&folder).join("loop")).unwrap();
    let refusal = user.run_without_change(&["pack", &folder]).exits(1);
    refusal
        .says("aux.md")
        .says("`README.md` and `Readme.md` collide")
        .says("a:b")
        .says("dot.")
        .says("`é`")
        .says("outside.md")
        .says("settings")
        .says("loop");
}

#[test]
fn a_private_key_does_not_ship() {
    let user = User::new();
    let key = skillpkg_keys::SigningKey::generate().to_openssh();
    user.run_without_change(&["pack", &user.skill("a", &[("id", &key)])])
        .exits(1)
        .says("private key");
}

#[test]
fn an_archive_that_cannot_be_written_holds_up_no_other() {
    let user = User::new();
    let [a, b, c] = ["a", "b", "c"].map(|name| user.skill(name, &[]));
    user.write("out/b-0.1.0.tar.gz/in-the-way", "");
    let report = user
        .run(&["pack", &a, &b, &c, "--out", "out", "--json"])
        .exits(1)
        .json();
    assert!(report["message"].as_str().unwrap().contains("b-0.1.0"));
    let packages = report["packages"].as_array().unwrap();
    assert_eq!(
        Vec::from_iter(packages.iter().map(|it| &it["name"])),
        ["a", "c"]
    );
    assert!(user.has("out/c-0.1.0.tar.gz.sig"));
}
