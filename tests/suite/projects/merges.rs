//! Two branches change the manifest and the lock.

use skillpkg_tests::{Terminal, User};

use super::Scene;

/// Runs each side on a branch of its own, and merges them. Says whether git managed alone.
fn merge(user: &User, theirs: impl FnOnce(), ours: impl FnOnce()) -> bool {
    user.commit();
    user.git(&["switch", "--create", "theirs"]).succeeds();
    theirs();
    user.commit();
    user.git(&["switch", "trunk"]).succeeds();
    user.run(&["install", "--locked"]).succeeds();
    ours();
    user.commit();
    user.git(&["merge", "theirs"]).code == Some(0)
}

fn scene(names: &[&str], installed: &str) -> Scene {
    let scene = Scene::of(names);
    scene
        .user
        .write("skillpkg.toml", "[install]\ncommit = false\n");
    scene.install(&["-s", installed]).succeeds();
    scene
}

#[test]
fn both_sides_entries_and_pins_are_kept() {
    for (style, line_end) in [("merge", "false"), ("zdiff3", "true")] {
        let scene = scene(&["a", "b", "c", "d"], "a,d");
        let user = &scene.user;
        user.commit();
        user.git(&["config", "merge.conflictStyle", style])
            .succeeds();
        user.git(&["config", "core.autocrlf", line_end]).succeeds();
        let theirs = || {
            scene.install(&["-s", "b"]).succeeds();
            user.run(&["remove", "d"]).succeeds();
            user.run(&["install", "-a", "cursor"]).succeeds();
        };
        let ours = || {
            scene.release("c", "reviewed");
            scene.install(&["-s", "c"]).succeeds();
            user.run(&["install", "-a", "claude-code"]).succeeds();
        };
        assert!(!merge(user, theirs, ours));
        scene.release("b", "unreviewed");
        scene.release("c", "unreviewed");
        for command in [
            &["list"][..],
            &["install", "--locked"],
            &["install", "--dry-run"],
        ] {
            user.run_without_change(command)
                .exits(1)
                .says("Run `skillpkg install`");
        }
        user.run(&["install"]).succeeds().says("`git add`");
        assert!(
            user.installed("b").contains("first") && user.installed("c").contains("\nreviewed")
        );
        assert!(!user.has(".agents/skills/d") && !user.read("skillpkg.toml").contains("\nd ="));
        assert!(
            user.read("skillpkg.toml")
                .contains(r#"agents = ["claude-code", "cursor"]"#)
        );
        user.run(&["verify", "--strict"]).succeeds();
    }
}

#[test]
fn new_entries_are_sorted_so_that_git_merges_them() {
    let scene = scene(&["a", "m", "z"], "m");
    let add = |name| drop(scene.install(&["-s", name]).succeeds());
    assert!(merge(&scene.user, || add("z"), || add("a")));
    scene.user.run(&["install", "--locked"]).succeeds();
}

fn clash() -> Scene {
    let scene = scene(&["a"], "a");
    let update = |body| {
        scene.release("a", body);
        scene.user.run(&["update"]).succeeds();
    };
    assert!(!merge(&scene.user, || update("theirs"), || update("ours")));
    scene.release("a", "unreviewed");
    scene
}

#[test]
fn a_true_clash_is_never_settled_by_taking_upstreams_head() {
    let scene = clash();
    let user = &scene.user;
    user.run_without_change(&["install", "-y"])
        .exits(1)
        .says("both sides changed `a`")
        .says("--prefer");
    user.run(&["install", "--prefer", "theirs"]).succeeds();
    assert!(user.installed("a").contains("theirs"));
}

#[test]
#[ignore = "needs tmux"]
fn a_true_clash_is_asked_about_on_a_terminal() {
    let scene = clash();
    let terminal = Terminal::start(&scene.user, &["install"]);
    terminal
        .wait_for("Keep ours or theirs?")
        .press(&["theirs", "Enter"])
        .wait_for("exit 0");
    assert!(scene.user.installed("a").contains("theirs"));
}

#[test]
fn no_markers_are_left_in_a_committed_skill() {
    let scene = Scene::of(&["a"]);
    let user = &scene.user;
    scene.install(&[]).succeeds();
    let update = |body| {
        scene.release("a", body);
        user.run(&["update"]).succeeds();
    };
    assert!(!merge(user, || update("theirs"), || update("ours")));
    let mixed = user.installed("a");
    user.run(&["install", "--prefer", "ours"])
        .succeeds()
        .says("backed up");
    assert_eq!(user.installed("a"), skillpkg_tests::skill_md("a", "ours"));
    user.commit();
    user.write(".agents/skills/a/SKILL.md", mixed);
    user.run(&["install"])
        .exits(1)
        .says("merge-conflict markers in: SKILL.md");
}

#[test]
fn the_later_head_of_an_owner_chain_is_kept_whichever_side_has_it() {
    let user = User::new();
    user.write("skillpkg.toml", "[install]\ncommit = false\n");
    let add = |name: &str| {
        let key = User::new().run(&["key", "new", "--json"]).succeeds().json()["key"].take();
        user.publish(name, "1.0.0", &[]).succeeds();
        user.run(&["owner", "add", "@acme", "--key", key.as_str().unwrap()])
            .succeeds();
        user.run(&["install", name]).succeeds();
    };
    add("@acme/a");
    assert!(!merge(&user, || add("@acme/b"), || add("@acme/c")));
    user.git(&["merge", "--abort"]).succeeds();
    let head = user
        .run(&["owner", "list", "@acme", "--json"])
        .succeeds()
        .json()["head"]
        .take();
    for (ours, theirs) in [("trunk", "theirs"), ("theirs", "trunk")] {
        user.git(&["switch", "--force", ours]).succeeds();
        user.git(&["merge", theirs]).exits(1);
        let before = user.read("skillpkg.lock");
        user.run(&["install", "--offline", "--registry", "http://127.0.0.1:9"])
            .exits(1)
            .says("both sides changed `@acme`");
        assert_eq!(user.read("skillpkg.lock"), before);
        user.run(&["install"]).succeeds();
        assert!(
            user.read("skillpkg.lock")
                .contains(&format!("head = {head}"))
        );
        user.git(&["reset", "--hard"]).succeeds();
    }
}

#[test]
fn a_mixed_folder_is_mended_by_a_later_run_and_an_ignored_one_keeps_its_edits() {
    let ignored = clash();
    ignored.user.write(".agents/skills/a/notes.md", "Mine.");
    ignored
        .user
        .run(&["install", "--prefer", "ours"])
        .succeeds();
    assert!(ignored.user.has(".agents/skills/a/notes.md"));

    let scene = Scene::of(&["a"]);
    let user = &scene.user;
    scene.install(&[]).succeeds();
    let update = |file: &str| {
        scene
            .repository
            .git(&["rm", "--ignore-unmatch", "skills/a/*.sh"]);
        scene
            .repository
            .write(&format!("skills/a/{file}"), "#!/bin/sh\n")
            .commit();
        user.run(&["update", "-y"]).succeeds();
    };
    assert!(!merge(user, || update("theirs.sh"), || update("ours.sh")));
    user.run(&["install", "--prefer", "theirs"])
        .exits(1)
        .says("`-y`");
    user.run(&["install", "-y"]).succeeds();
    user.run(&["verify"]).succeeds();
}
