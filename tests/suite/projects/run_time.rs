//! Skills write into their own folders.

use std::fs;

use skillpkg_tests::{User, files_under, skill_md};

use super::{Scene, state};

const MADE: [&str; 6] = [
    ".pytest_cache/v/x",
    ".env",
    "node_modules/x/index.js",
    "scripts/.venv/bin/python",
    "cache/state.json",
    "dist/built.js",
];

/// A skill that ignores `cache` and `dist`, ships one file in `dist`, and has run.
fn scene() -> Scene {
    let scene = Scene::of(&["a"]);
    scene
        .repository
        .write("skills/a/.gitignore", "cache/\ndist\n")
        .write("skills/a/dist/shipped.js", "one");
    scene.repository.git(&["add", "--force", "."]);
    scene.repository.commit();
    scene.install(&[]).succeeds();
    for path in MADE {
        scene
            .user
            .write(&format!(".agents/skills/a/{path}"), "s3cret");
    }
    scene
}

#[cfg(unix)]
#[test]
fn what_a_skill_makes_is_no_edit_and_is_moved_across_an_update() {
    let scene = scene();
    let user = &scene.user;
    let inode = |path| {
        std::os::unix::fs::MetadataExt::ino(
            &user
                .project
                .join(".agents/skills/a")
                .join(path)
                .metadata()
                .unwrap(),
        )
    };
    let before = MADE.map(inode);
    assert_eq!(state(user, "a"), "ok");
    for command in [&["install", "--locked"][..], &["verify"], &["diff"]] {
        user.run(command)
            .succeeds()
            .never_says("s3cret")
            .never_says("warning");
    }
    for (body, flag) in [
        ("second", "-y"),
        ("third", "--force"),
        ("fourth", "--merge"),
    ] {
        if flag != "-y" {
            user.write(".agents/skills/a/notes.md", "Mine.");
        }
        scene.repository.write("skills/a/dist/shipped.js", body);
        scene.release("a", body);
        user.run(&["update", flag]).succeeds();
        assert_eq!(user.read(".agents/skills/a/dist/shipped.js"), body);
        assert_eq!(MADE.map(inode), before);
    }
    assert!(
        files_under(user.project.join(".skillpkg"))
            .values()
            .all(|(bytes, _)| bytes != b"s3cret")
    );
    user.write(".agents/skills/a/dist/shipped.js", "tampered");
    user.run(&["verify"])
        .exits(3)
        .says("dist/shipped.js (modified)");
}

#[test]
fn removing_backs_up_what_cannot_be_made_again() {
    let scene = scene();
    scene
        .user
        .run(&["remove", "a"])
        .succeeds()
        .says("backed up to `.skillpkg/backups/a-1`");
    let kept = files_under(scene.user.project.join(".skillpkg/backups/a-1"));
    assert_eq!(
        Vec::from_iter(kept.keys()),
        [".env", "cache/state.json", "dist/built.js"]
    );
}

#[test]
fn another_skill_of_the_same_name_does_not_inherit_secrets() {
    let scene = scene();
    let user = &scene.user;
    user.run(&["install", &user.skill("a", &[]), "--force"])
        .succeeds();
    assert!(!user.has(".agents/skills/a/.env") && user.has(".skillpkg/backups/a-1/.env"));
}

#[test]
fn a_file_that_a_new_version_ships_does_not_replace_one_that_the_skill_made() {
    let scene = scene();
    scene
        .repository
        .write("skills/a/cache/state.json", "{}")
        .git(&["add", "--force", "."]);
    scene.repository.commit();
    scene
        .user
        .run(&["update"])
        .exits(1)
        .says("cache/state.json (added)");
    assert_eq!(
        scene.user.read(".agents/skills/a/cache/state.json"),
        "s3cret"
    );
}

#[test]
fn a_large_added_file_is_an_edit_that_is_never_read() {
    let scene = Scene::of(&["a"]);
    let user = &scene.user;
    scene.install(&[]).succeeds();
    // It takes no room, and reading it would take hours.
    let size = 1 << 40;
    let path = user.project.join(".agents/skills/a/model.bin");
    fs::File::create(&path).unwrap().set_len(size).unwrap();
    assert_eq!(state(user, "a"), "edited: model.bin");
    user.run(&["verify"]).exits(3);
    scene.release("a", "second");
    user.run(&["update", "--merge"]).succeeds();
    assert_eq!(path.metadata().unwrap().len(), size);
}

#[test]
fn code_that_came_with_a_copied_project_does_not_pass_a_policy() {
    let user = User::new();
    user.publish("a", "1.0.0", &[]).succeeds();
    user.write("skillpkg.toml", "[policy]\nrequire-signatures = true\n");
    user.run(&["install", "a"]).succeeds();
    for folder in [".skillpkg", ".agents/skills/a"] {
        fs::rename(
            user.project.join(folder),
            user.root.join(folder.replace('/', "-")),
        )
        .unwrap();
    }
    for (path, (bytes, _)) in files_under(user.root.join(".agents-skills-a")) {
        user.write(&format!(".agents/skills/a/{path}"), bytes);
    }
    user.write(".agents/skills/a/node_modules/x.js", skill_md("x", ""));
    user.write(".agents/skills/a/.env", "KEY=1");
    user.run(&["install"]).exits(1).says("node_modules");
    user.run(&["verify"]).exits(3).says("node_modules");
    user.run(&["install", "--force"]).succeeds();
    assert!(!user.has(".agents/skills/a/node_modules") && user.has(".agents/skills/a/.env"));
    assert!(user.has(".skillpkg/backups/a-1/node_modules/x.js"));
}

#[test]
fn a_file_that_a_new_version_ships_does_not_replace_a_folder_that_the_skill_made() {
    let scene = scene();
    scene.repository.write("skills/a/cache", "").commit();
    scene
        .user
        .run(&["update"])
        .exits(1)
        .says("cache/state.json (added)");
    scene.user.run(&["update", "--force"]).succeeds();
    assert!(scene.user.has(".skillpkg/backups/a-1/cache/state.json"));
}

#[test]
fn another_skill_that_a_pull_brings_does_not_inherit_secrets() {
    let (scene, other) = (Scene::of(&["a"]), Scene::of(&["a"]));
    other.release("a", "other");
    scene.install(&[]).succeeds();
    scene.user.commit();
    let teammate = scene.user.teammate();
    teammate.run(&["install"]).succeeds();
    teammate.write(".agents/skills/a/.env", "KEY=1");
    scene
        .user
        .run(&["install", &other.url, "--force"])
        .succeeds();
    scene.user.commit();
    teammate.git(&["pull"]).succeeds();
    teammate.run(&["install"]).succeeds();
    assert!(!teammate.has(".agents/skills/a/.env") && teammate.has(".skillpkg/backups/a-1/.env"));
}

#[test]
fn a_folder_is_no_environment_by_its_name_alone() {
    let scene = scene();
    scene.user.write(".agents/skills/a/venv/pyvenv.cfg", "");
    scene
        .user
        .write(".agents/skills/a/references/venv/notes.md", "Mine.");
    assert_eq!(state(&scene.user, "a"), "edited: references/venv/notes.md");
}
