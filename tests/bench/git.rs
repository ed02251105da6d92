//! Installing from git over HTTP, beside the `skills` CLI.

use std::cell::Cell;

use skillpkg_tests::{Outcome, Repository, User};

use crate::Bench;
use crate::measure::{Contender, clear, compare};
use crate::skills::Skills;

pub fn run(bench: &Bench) {
    let repository = Repository::default();
    bench.skills.write_to(&repository.path.join("skills"));
    repository.commit();
    repository.git(&["repack", "-ad"]);
    let host = repository.serve(|_| true);
    let url = format!("{}/acme/skills.git", host.url);
    let (name, files) = bench.skills.0.iter().nth(bench.skills.0.len() / 2).unwrap();
    let one = Skills([(name.clone(), files.clone())].into());

    for (job, choice, expected) in [
        ("all from git", "*", &bench.skills),
        ("one from git", name, &one),
    ] {
        let user = User::new()
            .with_env("CI", "1")
            .with_env("DO_NOT_TRACK", "1")
            .with_env("DISABLE_TELEMETRY", "1");
        let install = |program: &std::path::Path| {
            clear(&user.root, &["cache", "project"]);
            std::fs::create_dir(&user.project).unwrap();
            let mut command = user.program(program);
            command.args(["add", &url, "-s", choice, "-a", "claude-code", "-y"]);
            command
        };
        let check = |_, _| expected.check(&user.project.join(".claude/skills"), "");
        let ours = Contender {
            name: "skillpkg",
            prepare: &|_| install(skillpkg_tests::binary()),
            check: &check,
        };
        let clone = |_| {
            clear(&user.root, &["clone"]);
            let mut command = user.program("git");
            command.args(["clone", "--quiet", "--bare", "--depth=1", &url, "../clone"]);
            command
        };
        let floor = Contender {
            name: "a bare shallow clone",
            prepare: &clone,
            check: &|_, _| assert!(user.root.join("clone/shallow").exists()),
        };
        compare(
            job,
            bench.runs,
            &[
                ours,
                Contender {
                    name: "skills",
                    prepare: &|_| install("skills".as_ref()),
                    check: &check,
                },
                floor,
            ],
        );
    }
    update(bench, &repository, &url, name);
}

/// Before each run, upstream commits a change to one skill of those that are installed.
fn update(bench: &Bench, repository: &Repository, url: &str, changed: &str) {
    let programs = [skillpkg_tests::binary(), "skills".as_ref()];
    let users = programs.map(|program| {
        let user = User::new()
            .with_env("CI", "1")
            .with_env("DO_NOT_TRACK", "1");
        let add = user
            .program(program)
            .args(["add", url, "-s", "*", "-a", "claude-code", "-y"])
            .output();
        Outcome::from(add.unwrap()).succeeds();
        user
    });
    let (file, revision) = (format!("skills/{changed}/revision.md"), Cell::new(0));
    let update = |who: usize, arguments: &[&str]| {
        revision.set(revision.get() + 1);
        repository.write(&file, revision.get().to_string()).commit();
        let mut command = users[who].program(programs[who]);
        command.args(arguments);
        command
    };
    let check = |who: usize| {
        let copies = [".claude", ".agents"]
            .map(|root| std::fs::read_to_string(users[who].project.join(root).join(&file)));
        assert!(
            copies
                .into_iter()
                .flatten()
                .any(|text| text == revision.get().to_string())
        );
    };
    let contenders = [
        Contender {
            name: "skillpkg",
            prepare: &|_| update(0, &["update", "-y"]),
            check: &|_, _| check(0),
        },
        Contender {
            name: "skills",
            prepare: &|_| update(1, &["update", "-p", "-y"]),
            check: &|_, _| check(1),
        },
    ];
    compare(
        "update from git, one changed",
        bench.runs.min(5),
        &contenders,
    );
}
