//! One skill for one agent, and skills that one person turns off.

use std::fs;

use skillpkg_tests::{User, files_under, skill_md};

use super::{Scene, state};

fn placed(user: &User) -> Vec<String> {
    let files = files_under(&user.project)
        .into_keys()
        .filter(|path| !path.starts_with(".skillpkg"));
    files
        .filter_map(|path| Some(path.strip_suffix("/SKILL.md")?.replace("/skills", "")))
        .collect()
}

#[test]
fn an_agent_named_with_a_spec_gets_only_those_skills_and_what_they_need() {
    let user = User::new();
    for (name, needs) in [
        ("base", &[][..]),
        ("a", &[("base", "^1")]),
        ("b", &[]),
        ("c", &[]),
    ] {
        user.publish(name, "1.0.0", needs).succeeds();
    }
    user.run(&["install", "a", "-a", "claude-code"]).succeeds();
    user.run(&["install", "b", "-a", "codex"])
        .succeeds()
        .says("`.agents/skills` is also read by");
    assert_eq!(placed(&user), [".agents/b", ".claude/a", ".claude/base"]);
    assert!(
        user.read("skillpkg.toml")
            .contains(r#"a = { version = "^1.0.0", agents = ["claude-code"] }"#)
    );
    user.run(&["install", "c"]).succeeds();
    let all = [
        ".agents/b",
        ".agents/c",
        ".claude/a",
        ".claude/base",
        ".claude/c",
    ];
    assert_eq!(placed(&user), all);
    user.run(&["verify", "--strict"]).succeeds();
    user.run(&["doctor"]).never_says("lacks");
    for folder in [".agents", ".claude", ".skillpkg"] {
        fs::remove_dir_all(user.project.join(folder)).unwrap();
    }
    user.run(&["install", "--locked"]).succeeds();
    assert_eq!(placed(&user), all);

    user.run(&["remove", "c", "-a", "codex"])
        .succeeds()
        .says("Removed 1 skill from `.agents/skills` only");
    user.run_without_change(&["remove", "c", "-a", "codex"])
        .exits(1)
        .says("is installed for claude-code");
    user.publish("b", "1.1.0", &[]).succeeds();
    user.run(&["install", "b", "-a", "claude-code"])
        .succeeds()
        .never_says("1.1.0");
    user.run(&["remove", "a", "-a", "claude-code"]).succeeds();
    assert_eq!(placed(&user), [".agents/b", ".claude/b", ".claude/c"]);
    user.run(&["install", "c", "-a", "*"]).succeeds();
    assert!(user.has(".agents/skills/c") && user.read("skillpkg.toml").contains("c = \"^1.0.0\""));
}

#[test]
fn one_skill_of_a_followed_repository_can_have_its_own_agents() {
    let scene = Scene::of(&["a", "b"]);
    let user = &scene.user;
    scene
        .install(&["-s", "*", "-a", "claude-code", "codex"])
        .succeeds();
    user.run(&["remove", "a", "-a", "codex"]).succeeds();
    scene.release("a", "second");
    user.run(&["update"]).succeeds().never_says("warning");
    assert_eq!(placed(user), [".agents/b", ".claude/a", ".claude/b"]);
    user.run(&["install", "a", "-a", "codex"]).succeeds();
    assert!(user.installed("a").contains("second"));
    user.run(&["remove", "a"]).succeeds();
    user.run(&["update"]).succeeds();
    assert_eq!(placed(user), [".agents/b", ".claude/b"]);
}

#[test]
fn a_users_own_skill_of_the_same_name_for_another_agent_is_left_alone() {
    let user = User::new();
    user.write(".agents/skills/a/SKILL.md", skill_md("a", "mine"));
    user.run(&["install", &user.skill("a", &[]), "-a", "claude-code"])
        .succeeds();
    user.run(&["install"]).succeeds();
    user.run(&["remove", "a"]).succeeds();
    assert_eq!(placed(&user), [".agents/a"]);
}

#[test]
fn an_agent_that_was_given_up_is_not_detected_again() {
    let user = User::new();
    for folder in [".claude", ".codex"] {
        fs::create_dir(user.home.join(folder)).unwrap();
    }
    user.run(&["install", &user.skill("a", &[])]).succeeds();
    user.run(&["remove", "-a", "codex"]).succeeds();
    user.run(&["install"]).succeeds();
    assert_eq!(placed(&user), [".claude/a"]);
    user.run(&["install", "-a", "codex"]).succeeds();
    assert_eq!(placed(&user), [".agents/a", ".claude/a"]);
}

#[test]
fn migrate_keeps_each_skill_with_its_agents() {
    let user = User::new();
    let entry = |name: &str, roots: &[&str]| {
        user.write(&format!("own/{name}/SKILL.md"), skill_md(name, ""));
        roots.iter().for_each(|root| {
            user.write(
                &format!("{root}/skills/{name}/SKILL.md"),
                skill_md(name, ""),
            )
        });
        serde_json::json!({ "source": format!("./own/{name}"), "sourceType": "local" })
    };
    let skills = serde_json::json!({ "a": entry("a", &[".claude"]), "b": entry("b", &[".agents"]), "c": entry("c", &[".agents", ".claude"]) });
    user.write(
        "skills-lock.json",
        serde_json::json!({ "version": 1, "skills": skills }).to_string(),
    );
    let before = placed(&user);
    user.run(&["migrate"]).succeeds();
    user.run(&["install"]).succeeds();
    assert_eq!(placed(&user), before);
}

#[test]
fn a_disabled_skill_keeps_its_edits_and_changes_no_shared_file() {
    let scene = Scene::of(&["a", "b"]);
    let user = &scene.user;
    scene.install(&["-s", "*"]).succeeds();
    user.write(".agents/skills/a/notes.md", "Mine.");
    user.write(".agents/skills/a/.env", "KEY=1");
    let shared = || ["skillpkg.toml", "skillpkg.lock"].map(|file| user.read(file));
    let before = shared();
    for _ in 0..2 {
        user.run(&["disable", "a"]).succeeds();
    }
    user.run(&["install", "--locked"])
        .succeeds()
        .says("skillpkg enable");
    assert!(placed(user) == [".agents/b"] && shared() == before);
    assert_eq!(state(user, "a"), "disabled");
    user.run(&["read", "a"]).exits(1);
    user.run(&["enable", "a"]).succeeds();
    assert_eq!(state(user, "a"), "edited: notes.md");

    user.run(&["disable", "acme-skills"]).succeeds();
    scene.release("a", "second");
    user.run_without_change(&["update"])
        .succeeds()
        .says("not updated while disabled");
    user.run(&["outdated", "--exit-code"]).succeeds();
    let teammate = User::new().clone_project(user);
    teammate.run(&["update"]).succeeds();
    user.write("skillpkg.lock", teammate.read("skillpkg.lock"));
    user.run(&["verify"]).succeeds();
    user.run(&["enable", "a", "--merge"]).succeeds();
    assert!(user.installed("a").contains("second") && user.has(".agents/skills/a/notes.md"));
    assert_eq!(user.read(".agents/skills/a/.env"), "KEY=1");
    user.run(&["verify", "b"]).succeeds();
    user.run(&["remove", "b"]).succeeds();
    assert!(files_under(user.project.join(".skillpkg/disabled")).is_empty());
}

#[test]
fn enabling_asks_for_what_an_update_added_meanwhile() {
    let scene = Scene::of(&["a"]);
    let user = &scene.user;
    scene.install(&[]).succeeds();
    user.run(&["disable", "a"]).succeeds();
    scene
        .repository
        .write("skills/a/run.sh", "#!/bin/sh\n")
        .commit();
    let teammate = User::new().clone_project(user);
    teammate.run(&["update", "-y"]).succeeds();
    user.write("skillpkg.lock", teammate.read("skillpkg.lock"));
    user.run(&["enable", "a"])
        .exits(1)
        .says("new scripts: run.sh");
    assert!(placed(user).is_empty());
    user.run(&["enable", "a", "-y"]).succeeds();
    assert!(user.has(".agents/skills/a/run.sh"));
}

#[test]
fn a_disabled_skill_stays_so_through_a_refusal_and_leaves_a_folder_that_is_given_up() {
    let scene = Scene::of(&["a", "b"]);
    let user = &scene.user;
    scene.install(&["-s", "a", "b"]).succeeds();
    user.run(&["install", "-a", "claude-code"]).succeeds();
    user.write(".agents/skills/a/notes.md", "Mine.");
    user.run(&["disable", "a"]).succeeds();
    user.run(&["remove", "a"]).exits(1);
    scene
        .install(&["-s", "a"])
        .exits(1)
        .says("skillpkg enable a");
    user.run(&["remove", "-a", "claude-code"]).succeeds();
    user.run(&["install"]).succeeds();
    assert_eq!(placed(user), [".agents/b"]);
    user.run(&["enable", "a"]).succeeds();
    assert_eq!(placed(user), [".agents/a", ".agents/b"]);
    assert!(user.has(".agents/skills/a/notes.md"));
}

#[test]
fn a_folder_made_for_one_skill_does_not_make_its_agent_look_in_use() {
    let user = User::new();
    std::fs::create_dir(user.home.join(".codex")).unwrap();
    user.run(&[
        "install",
        "-g",
        &user.skill("a", &[]),
        &user.skill("b", &[]),
    ])
    .succeeds();
    user.run(&["install", "-g", "a", "-a", "claude-code"])
        .succeeds();
    user.run(&["install", "-g"]).succeeds();
    assert_eq!(
        Vec::from_iter(files_under(user.home.join(".claude")).keys()),
        ["skills/a/SKILL.md"]
    );
}
