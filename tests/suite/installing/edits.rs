//! What the user wrote is never lost.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use skillpkg_tests::{User, files_under, skill_md};

const INSTALLED: &str = ".agents/skills/a/SKILL.md";
const BODY: &str = "one\n\ntwo\n\nthree\n\nfour";

fn publish(user: &User, body: &str, files: &[(&str, &str)]) {
    let text = skill_md("a", body);
    user.run(&[
        "publish",
        &user.skill("a", &[files, &[("SKILL.md", &text)]].concat()),
        "--bump",
        "patch",
        "--allow-breaking",
    ])
    .succeeds();
}

fn installed() -> User {
    let user = User::new();
    publish(&user, BODY, &[("old.md", "old")]);
    user.run(&["install", "a"]).succeeds();
    user
}

fn edit(user: &User, from: &str, to: &str) {
    user.write(INSTALLED, user.read(INSTALLED).replace(from, to));
}

#[test]
fn update_skips_an_edited_skill_names_the_files_and_goes_on() {
    let user = installed();
    user.publish("b", "1.0.0", &[]).succeeds();
    user.run(&["install", "b"]).succeeds();
    edit(&user, "one", "mine");
    user.write(".agents/skills/a/notes.txt", "notes");
    let mine = files_under(user.project.join(".agents/skills/a"));
    publish(&user, "new", &[]);
    user.publish("b", "1.1.0", &[]).succeeds();

    user.run(&["update"])
        .exits(1)
        .says("SKILL.md (modified), notes.txt (added)")
        .says("--merge")
        .says("b 1.0.0 -> 1.1.0");
    assert_eq!(files_under(user.project.join(".agents/skills/a")), mine);
    assert!(user.read("skillpkg.lock").contains("0.1.0"));
    user.run_without_change(&["remove", "a"])
        .exits(1)
        .says("notes.txt");
    user.run_without_change(&["install", "a@0.1.1"])
        .exits(1)
        .says("notes.txt");
    user.run(&["diff", "a"])
        .succeeds()
        .says("-one\n+mine")
        .says("+notes");
}

#[test]
fn merge_keeps_both_sides_again_and_again() {
    let user = installed();
    edit(&user, "one", "mine");
    user.write(".agents/skills/a/.env", "KEY=1");
    user.write(".agents/skills/a/node_modules/x/index.js", "x");
    fs::remove_file(user.project.join(".agents/skills/a/old.md")).unwrap();
    for theirs in ["theirs", "later"] {
        publish(
            &user,
            &BODY.replace("four", theirs),
            &[("old.md", "old"), ("new.md", "new")],
        );
        user.run(&["update"]).exits(1);
        user.run(&["update", "--merge"]).succeeds();
        assert!(
            user.installed("a")
                .ends_with(&format!("mine\n\ntwo\n\nthree\n\n{theirs}\n"))
        );
        assert_eq!(
            files_under(user.project.join(".agents/skills/a"))
                .keys()
                .collect::<Vec<_>>(),
            [".env", "SKILL.md", "new.md", "node_modules/x/index.js"]
        );
    }
    publish(
        &user,
        &BODY.replace("one", "clash"),
        &[("old.md", "changed")],
    );
    let mine = files_under(user.project.join(".agents"));
    user.run(&["update", "--merge"])
        .exits(1)
        .says("conflict with its new version in: SKILL.md, old.md");
    assert_eq!(files_under(user.project.join(".agents")), mine);
}

#[test]
fn force_backs_up_outside_the_skills_folder_and_says_where() {
    let user = installed();
    for (arguments, number) in [
        (&["install", "--force"][..], 1),
        (&["remove", "a", "--force"], 2),
    ] {
        edit(&user, "one", &format!("mine {number}"));
        let backup = format!(".skillpkg/backups/a-{number}");
        user.run(arguments).succeeds().says(&backup);
        assert!(
            user.read(&format!("{backup}/SKILL.md"))
                .contains(&format!("mine {number}"))
        );
    }
    assert!(!user.has(".agents/skills/a"));
    assert_eq!(user.read(".skillpkg/.gitignore"), "*\n");
}

#[test]
fn a_forced_install_that_fails_a_check_keeps_the_old_copy() {
    let user = User::new();
    let folder = user.skill("a", &[]);
    user.run(&["install", &folder]).succeeds();
    user.skill("a", &[("aux.md", "")]);
    user.run_without_change(&["install", &folder, "--force"])
        .exits(1);
}

#[test]
fn litter_and_line_ends_are_not_edits() {
    let user = installed();
    edit(&user, "\n", "\r\n");
    user.write(".agents/skills/a/__pycache__/x.pyc", "");
    user.write(".agents/skills/a/.DS_Store", "");
    user.run(&["install", "--locked"])
        .succeeds()
        .never_says("edits");
    user.run(&["verify"]).succeeds();
    publish(&user, "new", &[]);
    user.run(&["update"]).succeeds();
}

#[test]
fn any_change_is_noticed_even_with_its_size_and_time_kept() {
    let changes: [fn(&User); 4] = [
        |user| {
            let modified = user
                .project
                .join(INSTALLED)
                .metadata()
                .unwrap()
                .modified()
                .unwrap();
            edit(user, "one", "eno");
            fs::File::open(user.project.join(INSTALLED))
                .unwrap()
                .set_modified(modified)
                .unwrap();
        },
        |user| {
            fs::set_permissions(
                user.project.join(INSTALLED),
                fs::Permissions::from_mode(0o755),
            )
            .unwrap()
        },
        |user| user.write(".agents/skills/a/deep/added", ""),
        |user| fs::remove_file(user.project.join(".agents/skills/a/old.md")).unwrap(),
    ];
    for change in changes {
        let user = installed();
        user.run(&["install"]).succeeds();
        change(&user);
        user.run(&["install"]).succeeds().says("local edits");
        user.run(&["install", "--locked"])
            .exits(1)
            .says("local edits");
        user.run(&["list"]).succeeds().says("edited: ");
        user.run(&["verify"]).exits(3).says("differs from the lock");
    }
}

#[test]
fn a_folder_that_we_did_not_write_is_left_alone() {
    let user = User::new();
    user.publish("a", "1.0.0", &[]).succeeds();
    user.write(INSTALLED, skill_md("a", "handmade"));
    user.write(
        ".agents/skills/other/SKILL.md",
        skill_md("other", "handmade"),
    );
    user.run_without_change(&["install", "a", "-y", "--merge"])
        .exits(1)
        .says("did not install it")
        .says("--as");
    user.run(&["install", "a", "--as", "theirs"]).succeeds();
    user.run(&["remove", "--all"]).succeeds();
    user.run(&["prune"]).succeeds();
    assert_eq!(
        files_under(user.project.join(".agents/skills"))
            .keys()
            .collect::<Vec<_>>(),
        ["a/SKILL.md", "other/SKILL.md"]
    );
}

#[test]
fn committed_folders_are_adopted_with_no_registry() {
    let user = installed();
    let teammate = User::new().clone_project(&user);
    for (path, (content, _)) in files_under(user.project.join(".agents")) {
        teammate.write(&format!(".agents/{path}"), content);
    }
    teammate
        .run(&["install", "--locked", "--offline"])
        .succeeds();
    teammate.run(&["remove", "a"]).succeeds();
    assert!(!teammate.has(".agents/skills/a"));

    // Without a record, a folder that is not the lock's could be anything.
    edit(&user, "one", "committed");
    fs::remove_dir_all(user.project.join(".skillpkg")).unwrap();
    user.run(&["install"]).exits(1).says("SKILL.md (modified)");
    user.run(&["install", "--merge"]).succeeds();
    user.run(&["install"]).succeeds().says("were kept");
}

#[test]
fn an_update_that_adds_a_capability_needs_consent() {
    let user = installed();
    publish(
        &user,
        "!`git status`",
        &[("run.sh", "#!/bin/sh\ncurl https://api.example.org/\n")],
    );
    let refusal = user.run_without_change(&["update", "--quiet"]).exits(1);
    refusal
        .says("new scripts: run.sh")
        .says("git status")
        .says("api.example.org")
        .says("-y");
    user.run(&["update", "-y"]).succeeds();
    publish(
        &user,
        "Reworded. !`git status`",
        &[("run.sh", "#!/bin/sh\n")],
    );
    user.run(&["update"]).succeeds();

    user.run(&[
        "publish",
        &user.skill("helper", &[("x.py", "#!/usr/bin/env python3\n")]),
    ])
    .succeeds();
    publish(
        &user,
        "plain",
        &[("skillpkg.toml", "[dependencies]\nhelper = \"*\"")],
    );
    user.run_without_change(&["update"])
        .exits(1)
        .says("new scripts: x.py");
}
