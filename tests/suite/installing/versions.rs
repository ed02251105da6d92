//! Choosing versions.

use skillpkg_tests::User;

fn locked(user: &User) -> Vec<String> {
    let skills = user.run(&["list", "--json"]).succeeds().json()["skills"].take();
    skills
        .as_array()
        .unwrap()
        .iter()
        .map(|skill| {
            format!(
                "{} {}",
                skill["name"].as_str().unwrap(),
                skill["version"].as_str().unwrap()
            )
        })
        .collect()
}

fn with_conflict() -> User {
    let user = User::new();
    user.publish("base", "1.0.0", &[]).succeeds();
    user.publish("base", "2.0.0", &[]).succeeds();
    user.publish("app", "1.0.0", &[("base", "^1")]).succeeds();
    user.publish("app", "1.1.0", &[("base", "^2")]).succeeds();
    user.publish("tool", "1.0.0", &[("base", "~1.0")])
        .succeeds();
    user
}

#[test]
fn the_solver_backtracks() {
    let user = with_conflict();
    user.run(&["install", "app@^1", "tool"]).succeeds();
    assert_eq!(locked(&user), ["app 1.0.0", "base 1.0.0", "tool 1.0.0"]);
    user.run(&["list", "--tree"])
        .succeeds()
        .says("app 1.0.0 (wanted as ^1)\n└── base 1.0.0 (wanted as ^1)");
}

#[test]
fn an_unranged_install_takes_the_newest_version_that_fits() {
    let user = with_conflict();
    user.run(&["install", "tool"]).succeeds();
    user.run(&["install", "app", "base"]).succeeds();
    assert_eq!(locked(&user), ["app 1.0.0", "base 1.0.0", "tool 1.0.0"]);
    assert!(user.read("skillpkg.toml").contains("app = \"^1.0.0\""));
}

#[test]
fn a_conflict_says_who_wants_what() {
    let refusal = with_conflict()
        .run_without_change(&["install", "app@1.1.0", "tool"])
        .exits(1);
    refusal
        .says("the project wants `app` 1.1.0")
        .says("`app` 1.1.0 wants `base` ^2")
        .says("`tool` 1.0.0 wants `base` ~1.0");
}

#[test]
fn a_range_that_nothing_matches_lists_the_versions() {
    let user = with_conflict();
    user.run_without_change(&["install", "base@^3"])
        .exits(1)
        .says("2.0.0, 1.0.0");
    user.run_without_change(&["install", "base@one"])
        .exits(1)
        .says("not a version range");
}

#[test]
fn prereleases_are_taken_only_on_request_or_as_the_last_resort() {
    let user = User::new();
    user.publish("a", "1.0.0-rc.1", &[]).succeeds();
    user.run(&["install", "a", "--dry-run"])
        .succeeds()
        .says("a 1.0.0-rc.1");
    user.publish("a", "1.0.0", &[]).succeeds();
    user.publish("a", "1.1.0-beta.1", &[]).succeeds();
    user.run(&["install", "a", "--dry-run"])
        .succeeds()
        .says("a 1.0.0 ");
    user.run(&["install", "a@^1.1.0-beta"])
        .succeeds()
        .says("a 1.1.0-beta.1");
}

#[test]
fn only_update_moves_a_locked_version() {
    let user = User::new();
    for name in ["a", "b", "c"] {
        user.publish(name, "1.0.0", &[]).succeeds();
    }
    user.run(&["install", "a", "b"]).succeeds();
    for (name, version) in [("a", "1.1.0"), ("a", "2.0.0"), ("b", "1.0.1")] {
        user.publish(name, version, &[]).succeeds();
    }
    user.run(&["install", "c"]).succeeds();
    assert_eq!(locked(&user), ["a 1.0.0", "b 1.0.0", "c 1.0.0"]);

    let outdated = user
        .run_without_change(&["outdated", "--json"])
        .succeeds()
        .json()["skills"]
        .take();
    assert_eq!(
        ["current", "wanted", "latest"].map(|key| outdated[0][key].as_str().unwrap()),
        ["1.0.0", "1.1.0", "2.0.0"]
    );
    assert_eq!(outdated.as_array().unwrap().len(), 2);
    user.run(&["update", "a"])
        .succeeds()
        .says("a 1.0.0 -> 1.1.0");
    assert_eq!(locked(&user), ["a 1.1.0", "b 1.0.0", "c 1.0.0"]);
    user.run(&["update", "--latest"]).succeeds();
    assert_eq!(locked(&user), ["a 2.0.0", "b 1.0.1", "c 1.0.0"]);
    assert!(user.read("skillpkg.toml").contains("a = \"^2.0.0\""));
}

#[test]
fn update_does_not_downgrade_from_a_yanked_version() {
    let user = User::new();
    user.publish("a", "1.0.0", &[]).succeeds();
    user.publish("a", "1.1.0", &[]).succeeds();
    user.run(&["install", "a@^1"]).succeeds();
    user.run(&["yank", "a@1.1.0"]).succeeds();
    user.run(&["update", "--latest"]).succeeds().says("yanked");
    assert_eq!(locked(&user), ["a 1.1.0"]);
    user.run(&["install", "a@1.0.0"]).succeeds();
    assert_eq!(locked(&user), ["a 1.0.0"]);
}

#[test]
fn two_packages_cannot_share_a_folder() {
    let user = User::new();
    user.publish("@one/review", "1.0.0", &[]).succeeds();
    user.publish("@two/review", "1.0.0", &[]).succeeds();
    user.run(&["install", "@one/review"]).succeeds();
    user.run_without_change(&["install", "@two/review"])
        .exits(1)
        .says("@one/review")
        .says("@two/review")
        .says("--as");
    user.run(&["install", "@two/review", "--as", "other"])
        .succeeds();
    assert!(user.installed("other").contains("@two/review"));
    user.run(&["verify"]).succeeds();
    user.run(&["remove", "review"]).succeeds();
    user.write("skillpkg.toml", "[dependencies]\n\"@two/review\" = \"1\"");
    user.run(&["install"]).succeeds();
    assert!(user.installed("review").contains("@two/review") && !user.has(".agents/skills/other"));
}

#[test]
fn the_largest_version_numbers_install_and_update() {
    let most = u64::MAX;
    let user = User::new();
    for version in [
        format!("0.0.{most}"),
        format!("0.{most}.0"),
        format!("{most}.0.0"),
    ] {
        user.publish("a", &version, &[]).succeeds();
        let command: &[&str] = if user.has("skillpkg.lock") {
            &["update", "--latest"]
        } else {
            &["install", "a"]
        };
        user.run(command).succeeds();
        assert!(user.installed("a").contains(&version));
    }
}
