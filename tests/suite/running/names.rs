//! Running by name: registered, installed and published skills.

use serde_json::json;
use skillpkg_tests::{Outcome, User, write};

use super::support::{card, card_text, configure, reason};

#[test]
fn a_registered_card_runs_by_name_from_where_it_is() {
    let user = User::new();
    assert_eq!(
        reason(user.run(&["run", "greet", "--json"])),
        "not_installed"
    );
    let first = card(&user, "greet", "echo one", json!({}));
    user.run(&["register", &first]).succeeds();
    card(&user, "greet", "echo edited", json!({}));
    assert_eq!(user.run(&["run", "greet"]).succeeds().stdout, "edited\n");

    user.write(
        "other.skill.json",
        card_text("greet", "echo two", json!({})),
    );
    assert_eq!(
        reason(user.run(&["register", "other.skill.json", "--json"])),
        "name_taken"
    );
    user.run(&["register", "other.skill.json", "--as", "问候"])
        .succeeds();
    assert_eq!(user.run(&["run", "问候"]).succeeds().stdout, "two\n");

    std::fs::remove_dir_all(first).unwrap();
    user.run(&["run", "greet"]).exits(1).says("which is gone");
}

#[test]
fn the_projects_skill_comes_before_a_registered_card_and_the_users() {
    let user = User::new();
    let says = |text: &str| {
        assert_eq!(
            user.run(&["run", "greet"]).succeeds().stdout,
            format!("{text}\n")
        )
    };
    user.run(&[
        "install",
        "-gy",
        &card(&user, "greet", "echo user", json!({})),
    ])
    .succeeds();
    says("user");
    user.write(
        "g.skill.json",
        card_text("greet", "echo registered", json!({})),
    );
    user.run(&["register", "g.skill.json"]).succeeds();
    says("registered");
    let own = card(&user, "greet", "echo project", json!({}));
    user.run(&["install", "-y", "--dir", "tools", &own])
        .succeeds();
    says("project");
}

#[test]
fn a_committed_skill_runs_in_a_fresh_clone_but_a_link_out_does_not() {
    let user = User::new();
    user.write(
        ".claude/skills/inside/skill.json",
        card_text("inside", "echo ran", json!({})),
    );
    assert_eq!(user.run(&["run", "inside"]).succeeds().stdout, "ran\n");
    let outside = card(&user, "outside", "echo ran", json!({}));
    std::os::unix::fs::symlink(outside, user.project.join(".claude/skills/outside")).unwrap();
    assert_eq!(
        reason(user.run(&["run", "outside", "--json"])),
        "not_installed"
    );
}

#[test]
fn a_release_runs_verified_under_policy_and_installs_nothing() {
    let user = User::new();
    for version in ["1.0.0", "1.2.0", "2.0.0"] {
        let card = card(
            &user,
            "tool",
            &format!("echo {version}"),
            json!({"version": version}),
        );
        user.run(&["publish", &card, "--scope", "acme"]).succeeds();
    }
    assert_eq!(
        user.run(&["run", "@acme/tool@^1"]).succeeds().stdout,
        "1.2.0\n"
    );
    assert_eq!(
        user.run(&["run", "@acme/tool@latest"]).succeeds().stdout,
        "2.0.0\n"
    );
    assert_eq!(
        reason(user.run(&["run", "@acme/tool", "--json"])),
        "not_installed"
    );
    assert_eq!(user.project.read_dir().unwrap().count(), 0);

    user.run(&["install", "-y", "@acme/tool@1.0.0"]).succeeds();
    for name in ["tool", "@acme/tool"] {
        assert_eq!(user.run(&["run", name]).succeeds().stdout, "1.0.0\n");
    }
    assert!(
        user.read(".agents/skills/tool/SKILL.md")
            .contains("skillpkg run tool")
    );

    configure(&user, "[[policy.rules]]\neffect = \"deny\"");
    assert_eq!(
        reason(user.run(&["run", "@acme/tool@2", "--json"]).exits(3)),
        "policy_denied"
    );
}

#[test]
fn a_card_runs_straight_from_git() {
    let user = User::new();
    let repository = user.root.join("repository.git");
    for name in ["one", "two"] {
        let text = card_text(name, &format!("echo {name}"), json!({}));
        write(&repository.join(format!("{name}.skill.json")), text);
    }
    let identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"];
    for step in [&["init"][..], &["add", "."], &["commit", "-m", "Add cards"]] {
        let mut git = user.program("git");
        Outcome::from(
            git.current_dir(&repository)
                .args(identity)
                .args(step)
                .output()
                .unwrap(),
        )
        .succeeds();
    }
    let url = format!("file://{}", repository.display());
    user.run(&["run", &url]).exits(2).says("one, two");
    assert_eq!(
        user.run(&["run", &format!("{url}@two")]).succeeds().stdout,
        "two\n"
    );
    assert_eq!(user.project.read_dir().unwrap().count(), 0);

    configure(&user, "[policy]\nrequire-signatures = true");
    assert_eq!(
        reason(user.run(&["run", &format!("{url}@two"), "--json"])),
        "policy_unsigned"
    );
}

#[test]
fn a_mistyped_path_is_not_taken_for_a_repository() {
    let user = User::new();
    user.write("cards/other.txt", "");
    for word in ["scripts/tool.py", "cards/missing"] {
        let outcome = user.run(&["run", word, "--offline"]).exits(1);
        outcome.says(&format!("there is no `{word}` here"));
    }
}
