//! Several projects in one repository.

use skillpkg_tests::Outcome;

use super::Scene;

#[test]
fn a_workspace_covers_nested_projects_under_the_roots_policy() {
    let scene = Scene::of(&["a", "b"]);
    let user = &scene.user;
    user.commit();
    scene.install(&["-s", "a"]).succeeds();
    scene
        .install(&["-s", "b", "--project", "apps/web"])
        .succeeds()
        .says("into `apps/web/.agents/skills`");
    assert!(user.has("apps/web/skillpkg.lock") && !user.has(".agents/skills/b"));
    user.write(
        "apps/api/skillpkg.toml",
        "[dependencies]\nbroken = { path = \"gone\" }\n",
    );
    scene.release("a", "second");
    scene.release("b", "second");
    let update = user
        .run(&["update", "--workspace", "--json"])
        .exits(1)
        .json();
    let projects = update["projects"].as_array().unwrap().iter();
    let results = Vec::from_iter(
        projects.map(|it| format!("{} {}", it["project"], it["status"]).replace('"', "")),
    );
    assert_eq!(results, [". ok", "apps/api error", "apps/web ok"]);
    assert!(
        user.read("apps/web/.agents/skills/b/SKILL.md")
            .contains("second")
    );
    std::fs::remove_file(user.project.join("apps/api/skillpkg.toml")).unwrap();
    user.write(
        "apps/skillpkg.toml",
        "[policy]\nminimum-release-age = \"1d\"\n",
    );
    user.run(&["verify", "--workspace"]).succeeds();
    user.run(&["update", "b", "--workspace"]).succeeds();
    user.run(&["update", "nobody", "--workspace"]).exits(1);
    user.write("apps/web/.agents/skills/b/notes.md", "");
    user.run(&["verify", "a", "b", "--workspace"]).exits(3);
    user.run(&["remove", "a", "--workspace"]).exits(2);

    let from = |folder: &str, arguments: &[&str]| {
        Outcome::from(
            user.command(arguments)
                .current_dir(user.project.join(folder))
                .output()
                .unwrap(),
        )
    };
    std::fs::remove_file(user.project.join("apps/skillpkg.toml")).unwrap();
    user.write(".agents/skills/a/notes.md", "");
    from("apps/api", &["verify"])
        .exits(3)
        .says("in `../../.agents/skills/a`");
    user.write(
        "skillpkg.toml",
        user.read("skillpkg.toml") + "[policy]\nrequire-signatures = true\n",
    );
    for command in [&["install"][..], &["verify"], &["read", "b"]] {
        from("apps/web", command)
            .exits(3)
            .says("the policy in `../../skillpkg.toml`");
    }
}
