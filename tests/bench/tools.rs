//! Linting beside `gh skill`, and running beside bubblewrap.

use skillpkg_tests::{Outcome, User};

use crate::Bench;
use crate::measure::{Contender, compare};

pub fn lint(bench: &Bench) {
    let user = User::new()
        .with_env("GH_TELEMETRY", "false")
        .with_env("GH_NO_UPDATE_NOTIFIER", "1");
    bench.skills.write_to(&user.project.join("skills"));
    let gh = |_| {
        let mut command = user.program("gh");
        command.args(["skill", "publish", ".", "--dry-run"]);
        command
    };
    let counted = format!("{} skill", bench.skills.0.len());
    let ours = Contender {
        name: "skillpkg",
        prepare: &|_| user.command(&["lint"]),
        check: &|_, outcome| drop(outcome.says(&counted)),
    };
    compare(
        "lint, every rule",
        bench.runs,
        &[
            ours,
            Contender {
                name: "gh skill",
                prepare: &gh,
                check: &|_, outcome| drop(outcome.says("Dry run complete")),
            },
        ],
    );
}

pub fn run(bench: &Bench) {
    let user = User::new();
    let card = "name: hi\ndescription: Says hi\noutputs: [{name: text, type: string}]\nexecution:\n  script: |\n    #!/bin/bash\n    echo hi\n";
    user.write("card/skill.yaml", card);
    user.run(&["install", "./card"]).succeeds();
    let bubblewrap = |_| {
        let mut command = user.program("bwrap");
        command
            .args(
                "--ro-bind / / --dev /dev --proc /proc --tmpfs /tmp --unshare-all bash -c"
                    .split(' '),
            )
            .arg("echo hi");
        command
    };
    let check = |_, outcome: Outcome| assert_eq!(outcome.stdout, "hi\n");
    let ours = Contender {
        name: "skillpkg",
        prepare: &|_| user.command(&["run", "hi"]),
        check: &check,
    };
    compare(
        "run a trivial card",
        5 * bench.runs,
        &[
            ours,
            Contender {
                name: "bubblewrap",
                prepare: &bubblewrap,
                check: &check,
            },
        ],
    );
}
