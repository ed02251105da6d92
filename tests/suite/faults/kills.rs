//! Each command is killed, and then refused disk space, at the steps where it writes.

use skillpkg_tests::User;

use super::scenario::{Scenario, require};
use super::steps::Step;
use super::{Dice, figure, setting};

/// Tries every rename and `rmdir`, and as many other steps as `SKILLPKG_TEST_STEPS` says.
fn interrupt(scenario: Scenario) {
    let (steps, mut dice) = (Step::all_of(&scenario), Dice::new());
    let (name, total) = (scenario.name(), steps.len());
    let (mut chosen, mut others): (Vec<_>, Vec<_>) = steps
        .into_iter()
        .partition(|step| step.call.starts_with("rename") || step.call == "rmdir");
    for _ in 0..setting("SKILLPKG_TEST_STEPS", 10).min(others.len()) {
        chosen.push(others.swap_remove(dice.below(others.len())));
    }
    let mut complaints = Vec::new();
    for fault in ["signal=KILL", "error=ENOSPC"] {
        let mut struck = 0;
        for step in &chosen {
            let Some(outcome) = step.run(&scenario, fault) else {
                continue;
            };
            struck += 1;
            let is_explained = match outcome.code {
                None => fault == "signal=KILL",
                Some(0) => true,
                Some(code) => code == 1 && outcome.stderr.contains("hint:"),
            };
            let checked = require(is_explained, format!("it ended badly\n{outcome}"))
                .and_then(|()| scenario.check(&outcome));
            complaints.extend(
                checked
                    .err()
                    .map(|why| format!("{fault} at {step:?}: {why}")),
            );
        }
        figure(format!("{name}: {fault} at {struck} of {total} steps"));
        assert!(struck > chosen.len() / 2, "most faults missed their step");
    }
    assert!(complaints.is_empty(), "{}", complaints.join("\n"));
}

#[test]
#[ignore = "needs strace"]
fn install() {
    interrupt(Scenario::install(User::new()));
}

#[test]
#[ignore = "needs strace"]
fn restore() {
    interrupt(Scenario::restore(User::new()));
}

#[test]
#[ignore = "needs strace"]
fn install_another_version() {
    interrupt(Scenario::change(User::new(), &["install", "a@1.1.0", "-y"]));
}

#[test]
#[ignore = "needs strace"]
fn install_from_git() {
    interrupt(Scenario::install_from_git(User::new()));
}

#[test]
#[ignore = "needs strace"]
fn update() {
    interrupt(Scenario::change(User::new(), &["update", "-y"]));
}

#[test]
#[ignore = "needs strace"]
fn update_with_a_merge() {
    interrupt(Scenario::change(User::new(), &["update", "--merge", "-y"]));
}

#[test]
#[ignore = "needs strace"]
fn update_with_a_backup() {
    interrupt(Scenario::change(User::new(), &["update", "--force", "-y"]));
}

#[test]
#[ignore = "needs strace"]
fn remove() {
    interrupt(Scenario::change(User::new(), &["remove", "b"]));
}

#[test]
#[ignore = "needs strace"]
fn remove_with_a_backup() {
    interrupt(Scenario::change(User::new(), &["remove", "a", "--force"]));
}

#[test]
#[ignore = "needs strace and a mount namespace"]
fn changes_in_a_container() {
    for arguments in [
        &["update", "--merge", "-y"][..],
        &["remove", "a", "--force"],
    ] {
        let scenario = Scenario::change(User::new(), arguments).in_a_container();
        scenario.reset();
        let folder = scenario.user.project.join(".agents/skills/a");
        let refusal = std::fs::rename(&folder, folder.with_extension("x")).unwrap_err();
        assert_eq!(refusal.kind(), std::io::ErrorKind::CrossesDevices);
        interrupt(scenario);
    }
}

#[test]
#[ignore = "needs strace"]
fn publish() {
    interrupt(Scenario::publish(User::new()));
}
