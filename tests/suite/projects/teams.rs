//! Skill folders that are committed, and those that are ignored.

use skillpkg_tests::{User, files_under, skill_md};

use super::{Scene, state};

fn committed(names: &[&str]) -> Scene {
    let scene = Scene::of(names);
    scene.user.commit();
    scene
        .install(&["-s", "*"])
        .succeeds()
        .says("commit `.agents/skills`")
        .says("commit = false");
    scene.user.commit();
    scene
}

fn changes(user: &User) -> String {
    user.git(&["status", "--porcelain", "--untracked-files=all"])
        .succeeds()
        .stdout
}

#[test]
fn committed_folders_are_judged_against_the_lock() {
    let scene = committed(&["a", "b"]);
    let (user, teammate) = (&scene.user, scene.user.teammate());
    assert_eq!(state(&teammate, "a"), "ok");
    user.write(".agents/skills/a/.env", "KEY=1");
    assert_eq!(changes(user), "");
    user.write(
        ".agents/skills/.gitignore",
        user.read(".agents/skills/.gitignore") + "*.log\n",
    );
    user.run(&["install"]).succeeds();
    assert_eq!(changes(user), "?? .agents/skills/.gitignore\n");
    std::fs::remove_file(user.project.join(".agents/skills/.gitignore")).unwrap();
    teammate.write(
        ".agents/skills/a/SKILL.md",
        skill_md("a", "first").replace('\n', "\r\n"),
    );
    assert_eq!(state(&teammate, "a"), "ok");
    teammate.write(".agents/skills/a/SKILL.md", skill_md("a", "edited"));
    assert_eq!(state(&teammate, "a"), "edited: differs from the lock");
    teammate.run(&["diff"]).succeeds().says("+edited");
    assert_eq!(state(&teammate, "a"), "edited: SKILL.md");
    teammate.git(&["restore", "."]).succeeds();
    teammate.run(&["install"]).succeeds();

    let commit = scene.release("a", "second");
    scene.release("c", "new");
    user.run(&["update", "-y"]).succeeds();
    user.run(&["remove", "b"]).succeeds();
    user.commit();
    teammate.git(&["pull"]).succeeds();
    let listing = teammate.run(&["list", "--json"]).json();
    let rows = listing["skills"].as_array().unwrap();
    assert_eq!(
        Vec::from_iter(rows.iter().map(|row| &row["name"])),
        ["a", "c"]
    );
    assert_eq!(
        scene.repository.git(&[
            "rev-parse",
            &format!("{}~", rows[0]["commit"].as_str().unwrap())
        ]),
        commit
    );
    assert_eq!(["a", "c"].map(|name| state(&teammate, name)), ["ok"; 2]);
    teammate.run(&["diff"]).succeeds().says("No differences");
    teammate.run(&["doctor"]).never_says("local edits");
    teammate.run(&["verify", "--strict"]).succeeds();
}

#[test]
fn the_manifest_can_have_git_ignore_the_folders() {
    let scene = Scene::of(&["a"]);
    let user = &scene.user;
    user.write("skillpkg.toml", "[install]\ncommit = false\n");
    user.write(".agents/skills/mine/SKILL.md", skill_md("mine", ""));
    user.commit();
    scene
        .install(&[])
        .succeeds()
        .says("git ignores the skills in `.agents/skills`");
    assert_eq!(changes(user), " M skillpkg.toml\n?? skillpkg.lock\n");
    user.commit();
    let teammate = user.teammate();
    teammate.run(&["install", "--locked"]).succeeds();
    assert_eq!(changes(&teammate), "");
    let commit = scene.release("a", "second");
    user.run(&["update"]).succeeds();
    user.commit();
    teammate.git(&["pull"]).succeeds();
    assert_eq!(
        state(&teammate, "a"),
        format!("the lock has {}", &commit[..8])
    );
    user.write(
        "skillpkg.toml",
        user.read("skillpkg.toml").replace("false", "true"),
    );
    user.run(&["install"]).succeeds();
    assert!(changes(user).contains("?? .agents/skills/a/SKILL.md"));
}

#[test]
fn a_clone_gets_the_files_and_exec_bits_that_git_dropped() {
    let scene = Scene::of(&["a"]);
    let (user, repository) = (&scene.user, &scene.repository);
    let release = |text: &str| {
        repository
            .write("skills/a/.gitignore", "dist/\n")
            .write("skills/a/dist/x.js", text);
        repository
            .write("skills/a/run.sh", "#!/bin/sh\n")
            .write("skills/a/sample.log", text);
        repository.git(&["add", "--force", "."]);
        scene.release("a", text);
    };
    release("one");
    user.write(".gitignore", "*.log\n");
    user.commit();
    scene
        .install(&[])
        .succeeds()
        .says("git ignores a/dist/x.js, a/sample.log");
    user.commit();
    user.git(&["update-index", "--chmod=-x", ".agents/skills/a/run.sh"])
        .succeeds();
    user.git(&["commit", "--message=Windows"]).succeeds();
    let teammate = user.teammate();
    teammate
        .run(&["verify"])
        .exits(3)
        .says("dist/x.js (deleted)");
    let whole = |user: &User| files_under(user.project.join(".agents/skills"));
    teammate.run(&["install", "--locked"]).succeeds();
    assert_eq!(whole(&teammate), whole(user));
    release("two");
    user.run(&["update"]).succeeds();
    user.commit();
    teammate.git(&["restore", "."]).succeeds();
    teammate.git(&["pull"]).succeeds();
    teammate.run(&["install", "--locked"]).succeeds();
    assert_eq!(whole(&teammate), whole(user));
}

#[test]
fn a_working_copy_never_gets_committed() {
    let scene = committed(&["a"]);
    let user = &scene.user;
    let drafts = ["a", "new"].map(|name| user.skill(name, &[("draft.md", "Secret.")]));
    user.run(&["install", "--dev", &drafts[0], &drafts[1]])
        .succeeds();
    assert!(user.has(".agents/skills/a/draft.md") && user.has(".agents/skills/new"));
    assert_eq!(changes(user), "");
    user.run(&["verify", "--strict"])
        .exits(3)
        .says("`.agents/skills/new` is a skill that is not in the lock");
    user.run(&["remove", "--dev"]).succeeds();
    assert_eq!(changes(user), "");
    user.write(".agents/skills/a/SKILL.md", "An edit.");
    assert_eq!(changes(user), " M .agents/skills/a/SKILL.md\n");
}

#[test]
fn verify_is_the_one_check_that_ci_needs() {
    let scene = committed(&["a"]);
    let manifest = scene.user.read("skillpkg.toml");
    let cases = [
        (
            "skillpkg.toml",
            manifest.replace("skills = \"*\"", "skills = \"*\", exclude = [\"a\"]"),
            "does not agree",
        ),
        (
            "skillpkg.toml",
            format!("{manifest}pdf = \"^1\"\n"),
            "does not agree",
        ),
        (
            "skillpkg.toml",
            format!("{manifest}[policy]\nrequire-signatures = true\n"),
            "requires a signature",
        ),
        (
            "skillpkg.toml",
            format!("{manifest}[[policy.rules]]\neffect = \"deny\"\n"),
            "denies `a`",
        ),
        (
            ".agents/skills/a/node_modules/x.js",
            String::new(),
            "node_modules (added)",
        ),
        (
            ".claude/skills/a/SKILL.md",
            skill_md("a", "other"),
            "`.claude/skills/a` is a skill that is not",
        ),
        (
            ".agents/skills/x/y/SKILL.md",
            skill_md("y", ""),
            "`.agents/skills/x/y` is a skill that is not",
        ),
    ];
    for (path, text, cause) in cases {
        let ci = scene.user.teammate();
        ci.write(path, text);
        ci.commit();
        ci.run(&["verify"])
            .exits(if cause.contains("is a skill") { 0 } else { 3 });
        ci.run(&["verify", "--strict"]).exits(3).says(cause);
    }
}

#[cfg(unix)]
#[test]
fn committed_code_does_not_hide_behind_a_link_or_a_failing_git() {
    let scene = committed(&["a"]);
    let link = |ci: &User, target: &str, path: &str| {
        std::os::unix::fs::symlink(target, ci.project.join(path)).unwrap()
    };
    let ci = scene.user.teammate();
    ci.write("vendor/evil/SKILL.md", skill_md("evil", ""));
    link(&ci, "../../vendor", ".agents/skills/group");
    ci.run(&["verify", "--strict"])
        .exits(3)
        .says("skills/group");
    ci.git(&["mv", ".agents/skills/a", "vendor/a"]).succeeds();
    link(&ci, "../../vendor/a", ".agents/skills/a");
    ci.write("vendor/a/node_modules/x.js", "");
    ci.commit();
    ci.run(&["verify"]).exits(3).says("node_modules");
    ci.write(".git/config", "[broken");
    ci.run(&["verify"]).exits(3).says("node_modules");
}

#[test]
fn a_clone_cannot_mark_a_skill_disabled() {
    let scene = committed(&["a"]);
    let user = &scene.user;
    user.run(&["disable", "a"])
        .succeeds()
        .says("do not commit that");
    user.write(".agents/skills/a/SKILL.md", skill_md("a", "tampered"));
    user.run(&["install", "--locked"])
        .exits(1)
        .says("has come back unchecked");
    user.git(&["add", "--force", ".skillpkg"]).succeeds();
    user.commit();
    user.teammate()
        .run(&["install", "--locked"])
        .exits(1)
        .says("local edits")
        .says("was disabled in another copy");
}

#[test]
fn a_working_copy_is_dropped_even_after_git_clean() {
    let scene = committed(&["a"]);
    let user = &scene.user;
    user.write(".agents/skills/.gitignore", "*.tmp\n");
    user.commit();
    user.run(&["install", "--dev", &user.skill("a", &[])])
        .succeeds();
    assert_eq!(changes(user), "");
    user.git(&["clean", "-xdf"]).succeeds();
    user.run(&["remove", "--dev", "--force"]).succeeds();
    assert!(!user.git(&["ls-files", "-v"]).stdout.contains("S .agents"));
    assert_eq!(changes(user), "");
}
