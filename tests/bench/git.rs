//! Installing from git over HTTP, beside the `skills` CLI.

use skillpkg_tests::{Repository, User};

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
}
