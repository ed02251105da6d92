//! Skills get deleted, moved and renamed, branches get force-pushed, hosts go down and licences end.

use std::fs;

use skillpkg_tests::{Server, User, binary, skill_md};

use super::Scene;

/// Runs the command that a failure's hint gives.
#[track_caller]
fn follow_hint(user: &User, stderr: &str) {
    let hint = stderr
        .split("hint: ")
        .nth(1)
        .unwrap()
        .split('`')
        .nth(1)
        .unwrap();
    let script = hint.replace("skillpkg ", &format!("{} ", binary().display()));
    skillpkg_tests::Outcome::from(user.program("sh").args(["-c", &script]).output().unwrap())
        .succeeds();
}

#[test]
fn a_skill_that_has_gone_holds_up_no_other_and_its_hint_mends_it() {
    let changes: [(&[&str], &str, &str); 4] = [
        (&["rm", "-r", "skills/a"], "is gone", ""),
        (
            &["mv", "skills/a/SKILL.md", "skills/a/OLD.md"],
            "is gone",
            "",
        ),
        (&["mv", "skills/a", "a"], "has moved", "a"),
        (&["mv", "skills/a", "skills/z"], "has moved", "z"),
    ];
    for (change, cause, successor) in changes {
        let scene = Scene::of(&["a", "b"]);
        let user = &scene.user;
        scene.install(&["-s", "a", "b", "-a", "codex"]).succeeds();
        scene.install(&["-s", "b", "-a", "claude-code"]).succeeds();
        scene.repository.git(change);
        if successor == "z" {
            scene.release("z", "first");
        }
        scene.release("b", "second");
        let outdated = user.run_without_change(&["outdated"]).exits(1).says(cause);
        assert!(outdated.stdout.contains("\nb "), "{outdated}");
        user.run(&["diff", "--update"]).exits(1).says("+second");
        let update = user
            .run(&["update"])
            .exits(1)
            .says("`a` stays at")
            .says(cause);
        assert!(user.installed("a").contains("first") && user.installed("b").contains("second"));
        user.run(&["verify"]).succeeds();
        follow_hint(user, &update.stderr);
        user.run(&["update"]).succeeds();
        for name in ["a", "z"] {
            assert_eq!(
                user.has(&format!(".agents/skills/{name}")),
                name == successor
            );
            assert!(!user.has(&format!(".claude/skills/{name}")));
        }
        user.run(&["remove", "acme/skills"]).succeeds();
        assert!(!user.has(".agents/skills/b"));
    }
}

#[test]
fn a_deleted_branch_gets_the_command_for_the_default_one() {
    let scene = Scene::of(&["a"]);
    scene.repository.git(&["branch", "dev"]);
    scene
        .user
        .run(&["install", &format!("{}#dev", scene.url)])
        .succeeds();
    scene.repository.git(&["branch", "-D", "dev"]);
    follow_hint(&scene.user, &scene.user.run(&["update"]).exits(1).stderr);
    scene.user.run(&["update"]).succeeds();
}

#[test]
fn a_host_that_is_down_holds_up_only_its_own_skills() {
    let (scene, mut server) = (Scene::of(&["a"]), Server::start(&["--public"]));
    let author = server.user("alice");
    author.publish("base", "1.0.0", &[]).succeeds();
    author.publish("pdf", "1.0.0", &[("base", "^1")]).succeeds();
    let user = &scene.user;
    scene
        .install(&["pdf", "--registry", &server.url])
        .succeeds();
    let lock = user.read("skillpkg.lock");
    server.stop();
    let commit = scene.release("a", "second");
    user.run(&["outdated"]).exits(1).says(&commit[..8]);
    user.run(&["update"]).exits(1).says("`pdf` stays at 1.0.0");
    assert!(user.installed("a").contains("second"));
    assert_eq!(
        user.read("skillpkg.lock")
            .split_once("[skills.base]")
            .unwrap()
            .1,
        lock.split_once("[skills.base]").unwrap().1
    );
    let clone = User::new().clone_project(user);
    clone
        .run(&["install", "--locked"])
        .exits(1)
        .says("cannot connect");
    assert!(clone.has(".agents/skills/a") && !clone.has(".agents/skills/pdf"));
    clone
        .run(&["verify"])
        .exits(1)
        .says("`pdf` was not checked");
}

#[test]
fn a_revoked_licence_holds_up_no_other_skill() {
    for options in [&[][..], &["--public"]] {
        let (scene, server) = (Scene::of(&["a"]), Server::start(options));
        let (seller, user) = (server.user("alice"), &scene.user);
        let publish = |version| {
            let folder = seller.skill("pro", &[("SKILL.md", &skill_md("pro", version))]);
            seller
                .run(&["publish", &folder, "--licensed", "--version", version])
                .succeeds();
        };
        publish("1.0.0");
        let license = seller
            .run(&["license", "issue", "pro", "--json"])
            .succeeds()
            .json();

        scene
            .install(&[license["link"].as_str().unwrap()])
            .succeeds();
        seller
            .run(&["license", "revoke", license["id"].as_str().unwrap()])
            .succeeds();
        publish("1.1.0");
        let commit = scene.release("a", "second");
        user.run(&["outdated"]).says(&commit[..8]);
        user.run(&["diff", "--update"]).says("+second");
        user.run(&["update"]).exits(1).says("revoked");
        assert!(user.installed("a").contains("second") && user.installed("pro").contains("1.0.0"));
    }
}

#[test]
fn a_commit_that_a_force_push_dropped_is_replaced_in_the_lock() {
    let scene = Scene::of(&["a"]);
    let (user, repository) = (&scene.user, &scene.repository);
    scene.install(&[]).succeeds();
    repository.write("README.md", "Elsewhere.").commit();
    user.run_without_change(&["update"]).succeeds();
    repository.git(&["reset", "--hard", "HEAD~"]);
    repository.git(&["commit", "--amend", "--message=Amended"]);
    repository.git(&["reflog", "expire", "--expire=now", "--all"]);
    repository.git(&["gc", "--prune=now"]);
    let cold = || {
        User::new()
            .clone_project(user)
            .run(&["install", "--locked"])
    };
    cold().succeeds().says("skillpkg update a");
    user.run(&["outdated", "--exit-code"]).exits(1);
    user.run(&["update"])
        .succeeds()
        .says("Updated 1 skill in the lock");
    assert!(
        user.read("skillpkg.lock")
            .contains(&repository.git(&["rev-parse", "HEAD"]))
    );
    cold().succeeds().never_says("warning");
}

#[test]
fn a_beta_that_becomes_stable_with_the_same_files_is_an_update() {
    let scene = Scene::of(&["a"]);
    scene.repository.git(&["tag", "v1.0.0-beta.1"]);
    scene
        .user
        .run(&["install", &format!("{}@^1.0.0-beta.1", scene.url)])
        .succeeds();
    scene.repository.git(&["tag", "v1.0.0"]);
    let update = scene.user.run(&["update"]).succeeds();
    update
        .says("1.0.0-beta.1 -> 1.0.0")
        .never_says("up to date");
}

#[test]
fn a_star_follows_the_repository() {
    let scene = Scene::of(&["a", "b", "c"]);
    let user = &scene.user;
    scene.install(&["-s", "a"]).succeeds();
    assert!(user.read("skillpkg.lock").contains("\nversion = 1\n"));
    scene.install(&["-s", "*"]).succeeds();
    let entry = format!(
        "[dependencies]\nacme-skills = {{ git = \"{}\", skills = \"*\"",
        scene.url
    );
    assert!(
        user.read("skillpkg.toml")
            .ends_with(&format!("{entry} }}\n"))
    );
    assert!(user.read("skillpkg.lock").contains("\nversion = 2\n"));
    user.run(&["remove", "b"]).succeeds();
    assert!(user.read("skillpkg.toml").contains("exclude = [\"b\"]"));

    scene.repository.git(&["mv", "skills/c", "c"]);
    scene.release("d", "new");
    User::new()
        .clone_project(user)
        .run(&["install", "--locked"])
        .succeeds()
        .says("Installed 2 skills");
    user.run_without_change(&["install", "--offline"])
        .succeeds();
    user.run_without_change(&["update", "a"]).succeeds();
    user.run(&["outdated", "--exit-code"]).exits(1).says("\nd ");
    user.run_without_change(&["update"])
        .exits(1)
        .says("brings the new `d`");
    user.run(&["update", "acme-skills", "-y"]).succeeds();
    let names = || {
        Vec::from_iter(skillpkg_tests::files_under(user.project.join(".agents/skills")).into_keys())
    };
    assert_eq!(names(), ["a/SKILL.md", "c/SKILL.md", "d/SKILL.md"]);
    user.run(&["outdated", "--exit-code"]).succeeds();
    user.run(&["verify", "--strict"]).succeeds();

    // A new skill whose folder is taken holds up no other.
    user.write(".agents/skills/e/SKILL.md", skill_md("e", "mine"));
    scene.release("e", "theirs");
    scene.release("a", "second");
    user.run(&["update", "-y"])
        .exits(1)
        .says("in the way of `e`");
    assert!(user.installed("a").contains("second") && user.installed("e").contains("mine"));
    fs::remove_dir_all(user.project.join(".agents/skills/e")).unwrap();
    user.run(&["remove", "acme/skills"]).succeeds();
    assert!(names().is_empty() && !user.read("skillpkg.toml").contains("acme"));
}

#[test]
fn a_followed_range_of_tags_is_widened_as_one() {
    let scene = Scene::of(&["a", "b"]);
    scene.repository.git(&["tag", "v1.0.0"]);
    scene
        .user
        .run(&["install", &format!("{}@^1", scene.url), "-s", "*"])
        .succeeds();
    scene.release("a", "second");
    scene.repository.git(&["tag", "v2.0.0"]);
    scene
        .user
        .run(&["update", "--latest"])
        .succeeds()
        .says("1.0.0 -> 2.0.0");
    assert!(
        scene
            .user
            .read("skillpkg.toml")
            .contains("version = \"^2.0.0\", skills")
    );
    scene.user.run(&["verify"]).succeeds();
}

#[test]
fn an_update_writes_a_pull_requests_body() {
    let scene = Scene::of(&["a", "b", "same"]);
    scene.install(&["-s", "*"]).succeeds();
    scene.release("b", "second");
    fs::remove_dir_all(scene.user.project.join(".agents")).unwrap();
    scene
        .repository
        .write("skills/a/run.sh", "#!/bin/sh\n")
        .git(&["add", "."]);
    scene
        .repository
        .git(&["commit", "--message=Ping @all <img src=x> with `ticks`"]);
    let body = scene
        .user
        .run(&["update", "-y", "--format", "markdown"])
        .succeeds()
        .stdout;
    let (table, details) = body.split_once("### `a`").unwrap();
    let rows = Vec::from_iter(table.lines().filter(|line| line.starts_with("| `")));
    assert!(
        rows[0].ends_with("| **yes** |") && rows[1].ends_with("| no |"),
        "{body}"
    );
    assert_eq!(rows.len(), 2);
    let (own, others) = details.split_once("### `b`").unwrap();
    assert!(own.contains("- **New:** `scripts: run.sh`") && !others.contains("Ping"));
    assert!(
        own.contains(" Ping @all <img src=x> with `ticks` ``\n"),
        "{body}"
    );
}

#[test]
fn nothing_new_arrives_outside_an_update() {
    let scene = Scene::of(&["a"]);
    scene.install(&["-s", "*"]).succeeds();
    scene
        .user
        .run(&["install", "a", "-a", "claude-code"])
        .succeeds();
    scene.release("new", "");
    for command in [&["install"][..], &["install", "--locked"], &["verify"]] {
        scene.user.run_without_change(command).succeeds();
    }
    scene
        .user
        .run_without_change(&["update"])
        .exits(1)
        .says("brings the new `new`");
}

#[test]
fn a_new_skill_that_cannot_be_installed_holds_up_no_update() {
    for dependency in ["nope = \"^1\"", "x = { path = \"../../../out\" }"] {
        let scene = Scene::of(&["a"]);
        scene.install(&["-s", "*"]).succeeds();
        scene.repository.write(
            "skills/c/skillpkg.toml",
            format!("[dependencies]\n{dependency}\n"),
        );
        scene.release("c", "");
        scene.release("a", "second");
        scene
            .user
            .run(&["update", "-y"])
            .exits(1)
            .says("cannot add `c`")
            .says("`exclude`");
        assert!(scene.user.installed("a").contains("second"));
        scene.user.run(&["verify", "--strict"]).succeeds();
    }
}

#[test]
fn a_skill_that_the_latest_version_lacks_leaves_the_project_sound() {
    for choice in ["a,b", "*"] {
        let scene = Scene::of(&["a", "b"]);
        scene.repository.git(&["tag", "v1.0.0"]);
        scene
            .user
            .run(&["install", &format!("{}@^1", scene.url), "-s", choice])
            .succeeds();
        scene.repository.git(&["rm", "-r", "skills/b"]);
        scene.release("a", "second");
        scene.repository.git(&["tag", "v2.0.0"]);
        scene
            .user
            .run(&["update", "--latest"])
            .exits(1)
            .says("`b` stays at 1.0.0");
        scene.user.run(&["verify"]).succeeds();
        User::new()
            .clone_project(&scene.user)
            .run(&["install", "--locked"])
            .succeeds()
            .says("Installed 2 skills");
    }
}

#[test]
fn a_followed_skill_that_changes_its_name_is_installed_once() {
    let scene = Scene::of(&["a"]);
    scene.install(&["-s", "*"]).succeeds();
    scene
        .repository
        .write("skills/a/SKILL.md", skill_md("renamed", ""))
        .commit();
    scene
        .user
        .run(&["update", "-y"])
        .succeeds()
        .says(" - a ")
        .says(" + renamed ");
    assert!(!scene.user.has(".agents/skills/a"));
}

#[test]
fn a_hint_quotes_what_a_shell_would_read() {
    let scene = Scene::of(&["a"]);
    let (user, branch) = (&scene.user, "x;touch${IFS}made;");
    scene.repository.git(&["switch", "--create", branch]);
    user.run(&["install", &format!("{}#{branch}", scene.url)])
        .succeeds();
    scene.repository.git(&["mv", "skills/a", "a"]);
    scene.repository.commit();
    follow_hint(user, &user.run(&["update"]).exits(1).stderr);
    assert!(!user.has("made"));
}
