//! Only what skillpkg wrote, and nobody else needs, is its to delete.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};

use skillpkg_tests::{Server, User, skill_md};

use super::{edit, refused, with_local_skill};

#[test]
fn a_skill_that_is_written_in_a_skills_folder_stays_its_authors() {
    for (source, agent) in [
        (".claude/skills/mine", "claude-code"),
        ("skills/mine", "openclaw"),
    ] {
        for removal in [&["remove", "mine"][..], &["remove", "--all", "--force"]] {
            let (user, file) = (User::new(), format!("{source}/SKILL.md"));
            user.write(&file, skill_md("mine", "one"));
            user.write(&format!("{source}/.env"), "KEY=1");
            user.run(&[
                "install",
                &format!("./{source}"),
                "-a",
                agent,
                "--dir",
                "other",
            ])
            .succeeds();
            edit(&user, &file, "one", "two");
            user.run(&["install", "--force"])
                .succeeds()
                .never_says("edits");
            user.run(&["verify"]).succeeds();
            assert!(user.read("other/mine/SKILL.md").contains("two"));

            user.run(removal).succeeds().says("was left alone");
            user.run(&["prune"]).succeeds();
            assert!(user.read(&file).contains("two") && user.has(&format!("{source}/.env")));
            assert!(!user.has("other/mine"));
        }
    }
}

#[test]
fn so_does_one_that_is_reached_by_a_link_or_with_dev_or_g() {
    let mine = ".agents/skills/mine/SKILL.md";
    type Commands = [&'static [&'static str]; 2];
    let ways: [fn(&User) -> Commands; 4] = [
        |user| {
            symlink(".agents/skills/mine", user.project.join("link")).unwrap();
            user.write(
                "skillpkg.toml",
                "[dependencies]\nmine = { path = \"link\" }",
            );
            [&["install"], &["remove", "mine"]]
        },
        |user| {
            user.write(".git/HEAD", "");
            fs::create_dir(user.project.join("src")).unwrap();
            symlink(
                "../.agents/skills/mine/SKILL.md",
                user.project.join("src/SKILL.md"),
            )
            .unwrap();
            [&["install", "./src"], &["remove", "mine"]]
        },
        |_| {
            [
                &["install", "--dev", "./.agents/skills/mine"],
                &["remove", "--dev"],
            ]
        },
        |_| {
            [
                &[
                    "install",
                    "-g",
                    "./.agents/skills/mine",
                    "--dir",
                    ".agents/skills",
                ],
                &["remove", "-g", "mine"],
            ]
        },
    ];
    for way in ways {
        let user = User::new();
        user.write(mine, skill_md("mine", "only copy"));
        for command in way(&user) {
            user.run(command).succeeds();
        }
        assert!(user.read(mine).contains("only copy"));
    }
}

#[test]
fn a_source_and_a_copy_do_not_nest() {
    let user = User::new();
    user.write(".agents/skills/mine/inner/SKILL.md", skill_md("mine", ""));
    refused(
        &user,
        &["install", "./.agents/skills/mine/inner", "--force"],
        "folder_conflict",
    );

    let user = User::new();
    user.write("SKILL.md", skill_md("mine", ""));
    refused(
        &user,
        &["install", "./", "-a", "openclaw"],
        "folder_conflict",
    );
    user.run(&["install", "./", "-a", "claude-code"]).succeeds();
}

#[test]
fn a_folder_that_another_project_needs_stays() {
    for (first, second) in [("-g", "-y"), ("-y", "-g")] {
        let user = User::new();
        let (source, shared) = (user.skill("a", &[]), user.home.join(".agents/skills"));
        for scope in [first, second] {
            user.run(&["install", &source, "--dir", shared.to_str().unwrap(), scope])
                .succeeds();
        }
        user.run(&["remove", "a", first])
            .succeeds()
            .says("is also installed by");
        user.run(&["verify", second]).succeeds();
        user.run(&["remove", "a", second]).succeeds();
        assert!(!shared.join("a").exists());
    }

    let mut user = User::new();
    user.publish("a", "1.0.0", &[]).succeeds();
    user.run(&["install", "a"]).succeeds();
    user.project.push("inner");
    user.write("skillpkg.toml", "");
    user.run(&["install", "a", "--dir", "../.agents/skills"])
        .succeeds();
    user.publish("a", "1.1.0", &[]).succeeds();
    user.run(&["update"])
        .exits(1)
        .says("is also installed by the project");
    user.run(&["remove", "a"]).succeeds();
    user.project.pop();
    user.run(&["verify"]).succeeds();
}

#[test]
fn a_merge_keeps_all_that_is_in_the_folder() {
    let user = with_local_skill();
    let folder = user.project.join(".agents/skills/a");
    let latin = folder.join(OsStr::from_bytes(b"caf\xe9.txt"));
    edit(&user, ".agents/skills/a/SKILL.md", "one", "mine");
    user.write(".agents/skills/a/.git/HEAD", "first");
    user.write(".agents/skills/a/private/key", "");
    fs::create_dir_all(folder.join("empty/inside")).unwrap();
    fs::write(&latin, "latin").unwrap();
    user.write(".agents/skills/a/work/.git/HEAD", "");
    symlink("SKILL.md", folder.join("link")).unwrap();
    for private in [&folder, &folder.join("private"), &folder.join("work")] {
        fs::set_permissions(private, PermissionsExt::from_mode(0o700)).unwrap();
    }
    let repository = folder.join(".git").metadata().unwrap().ino();

    edit(&user, "src/a/SKILL.md", "two", "theirs");
    user.run(&["update", "--merge"]).succeeds();
    assert!(user.installed("a").contains("mine\n\n\n\ntheirs"));
    // The very folder, so that nothing written to it meanwhile can be missing.
    assert_eq!(folder.join(".git").metadata().unwrap().ino(), repository);
    assert!(folder.join("empty/inside").is_dir() && folder.join("link").is_symlink());
    assert_eq!(fs::read(latin).unwrap(), b"latin");
    for private in [&folder, &folder.join("private"), &folder.join("work")] {
        assert_eq!(private.metadata().unwrap().mode() & 0o777, 0o700);
    }
    assert!(!user.has(".skillpkg/stage"));
}

#[test]
fn a_stage_that_came_with_a_clone_plants_nothing() {
    let user = with_local_skill();
    let root = user.project.join(".agents/skills");
    let hash = skillpkg_formats::Digest::of(root.to_str().unwrap()).hex();
    let planted = format!(".skillpkg/stage/2.kept/{}/a/node_modules/x.js", &hash[..8]);
    user.write(&planted, "");
    user.run(&["install"])
        .succeeds()
        .says("an interrupted update left files");
    assert!(user.has(&planted) && !user.has(".agents/skills/a/node_modules"));
}

#[test]
fn an_update_keeps_a_folder_private() {
    let user = with_local_skill();
    let folder = user.project.join(".agents/skills/a");
    fs::set_permissions(&folder, PermissionsExt::from_mode(0o700)).unwrap();
    edit(&user, "src/a/SKILL.md", "two", "theirs");
    user.run(&["update"]).succeeds();
    assert_eq!(folder.metadata().unwrap().mode() & 0o777, 0o700);
}

#[test]
fn an_export_neither_ships_nor_follows_a_link() {
    let user = User::new();
    user.write("SKILL.md", skill_md("a", ""));
    user.write("../home/notes", "mine");
    symlink("../home/notes", user.project.join("sbom.json")).unwrap();
    user.write(".skillignore", "sbom.json");
    user.write("data.zip", "PK an author's own");
    user.run(&["export"]).succeeds();
    user.run(&["export", "--out", "other.zip"]).succeeds();
    let report = user.run(&["publish", ".", "--json"]).succeeds().json();
    let files = report["packages"][0]["files"].to_string();
    assert!(
        files.contains("data.zip") && !files.contains("\"a.zip") && !files.contains("other.zip"),
        "{files}"
    );

    user.run(&["install", "a"]).succeeds();
    user.run(&["export", "--format", "cyclonedx", "--out", "."])
        .succeeds();
    assert_eq!(user.read("../home/notes"), "mine");
}

#[test]
fn a_folder_that_replaces_a_file_can_be_entered() {
    let user = with_local_skill();
    user.write("src/a/ref", "");
    user.run(&["update"]).succeeds();
    fs::remove_file(user.project.join("src/a/ref")).unwrap();
    user.write("src/a/ref/one.md", "");
    user.run(&["update"]).succeeds();
    let mode = |path| user.project.join(path).metadata().unwrap().mode();
    assert_eq!(mode(".agents/skills/a/ref"), mode("src/a/ref"));
}

#[test]
fn edits_to_a_pulled_folder_are_edits_to_the_pulled_version() {
    let server = Server::start(&[]);
    let author = server.user("alice");
    let release = |version: &str, body: &str, extra: &[(&str, &str)]| {
        let text = skill_md("a", body);
        let folder = author.skill("a", &[&[("SKILL.md", &*text)], extra].concat());
        author
            .run(&["publish", &folder, "--version", version])
            .succeeds();
    };
    release("1.0.0", "one\n", &[]);
    author.run(&["install", "a"]).succeeds();
    let user = super::clone_of(&author);
    user.run(&["install"]).succeeds();
    release("1.1.0", "one\nunwanted\n", &[("extra.md", "")]);
    author.run(&["update"]).succeeds();

    // What a pull writes, less the line and the file that the user then deletes.
    user.write("skillpkg.lock", author.read("skillpkg.lock"));
    user.write(".agents/skills/a/SKILL.md", skill_md("a", "mine\n"));
    for arguments in [&["init", "-q"][..], &["add", ".agents"]] {
        assert!(
            user.program("git")
                .args(arguments)
                .status()
                .unwrap()
                .success()
        );
    }
    user.run(&["install"]).exits(1).says("extra.md (deleted)");
    user.run(&["install", "--merge"]).succeeds();
    assert!(!user.has(".agents/skills/a/extra.md") && !user.installed("a").contains("unwanted"));
}
