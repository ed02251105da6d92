use skillpkg_tests::{Repository, Server, User, write};

use super::{describe, each};

fn specs(user: &User, arguments: &[&str]) -> Vec<String> {
    let found = user
        .run(&[&["search", "--json"], arguments].concat())
        .succeeds()
        .json();
    each(&found["hits"], "spec")
        .into_iter()
        .map(str::to_owned)
        .collect()
}

#[test]
fn search_ranks_pages_and_follows_changes() {
    let server = Server::start(&[]);
    let alice = server.user("alice");
    describe(&alice, "notes", "Keeps notes from a PDF.", "", &[]);
    describe(&alice, "pdf", "Reads documents.", "", &[]);
    describe(&alice, "forms", "Fills in forms.", "pdf", &[]);
    describe(&alice, "tables", "从文档中提取表格并整理数据", "", &[]);
    assert_eq!(specs(&alice, &["PDF"]), ["pdf", "forms", "notes"]);
    assert_eq!(
        specs(&alice, &["pdf", "--limit", "2", "--page", "2"]),
        ["notes"]
    );
    for query in ["表格", "表格提取", "表"] {
        assert_eq!(specs(&alice, &[query]), ["tables"]);
    }
    assert!(specs(&alice, &["'%&"]).is_empty());

    alice.run(&["yank", "pdf@0.1.0"]).succeeds();
    describe(&alice, "notes", "Keeps notes.", "", &[]);
    assert_eq!(specs(&alice, &["pdf"]), ["forms"]);
}

#[test]
fn each_hit_of_each_registry_has_the_spec_that_installs_it() {
    let (main, mut team) = (Server::start(&["--public"]), Server::start(&["--public"]));
    describe(&main.user("alice"), "a", "Reads a PDF.", "", &[]);
    let bob = team.user("bob");
    describe(&bob, "@team/b", "Reads a PDF.", "", &[]);
    describe(&bob, "c", "Reads a PDF.", "", &[]);
    let user = User::new();
    let config = format!(
        "[registries]\ndefault = \"{}\"\n\"@team\" = \"{}\"\n",
        main.url, team.url
    );
    write(&user.skillpkg_home().join("config.toml"), config);

    let mut found = specs(&user, &["pdf"]);
    found.sort();
    assert_eq!(
        found,
        [
            "@team/b".to_owned(),
            "a".to_owned(),
            format!("c --registry {}", team.url)
        ]
    );
    for (number, spec) in found.iter().enumerate() {
        let project = user.root.join(number.to_string());
        std::fs::create_dir(&project).unwrap();
        let mut install = user.command(&["install"]);
        skillpkg_tests::Outcome::from(
            install
                .args(spec.split(' '))
                .current_dir(project)
                .output()
                .unwrap(),
        )
        .succeeds();
    }
    team.stop();
    user.run(&["search", "pdf"])
        .exits(1)
        .says("skillpkg install a")
        .says(&team.url);
}

#[test]
fn a_git_repository_is_searched_too() {
    let (repository, user) = (Repository::of_skills(&["pdf-tools", "notes"]), User::new());
    let found = specs(&user, &["pdf", "--in", &repository.url()]);
    assert_eq!(found.len(), 1);
    let mut install = user.program("sh");
    install
        .args(["-c", &format!("\"$0\" install {}", found[0])])
        .arg(skillpkg_tests::binary());
    skillpkg_tests::Outcome::from(install.output().unwrap()).succeeds();
    assert!(user.has(".agents/skills/pdf-tools") && !user.has(".agents/skills/notes"));
}
