//! Real file systems that are full, read-only or apart.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use skillpkg_tests::{Outcome, User, binary};

use super::scenario::Scenario;
use super::steps::Step;
use super::{figure, setting};

const PAGE: usize = 4096;

/// A file system in memory, until dropped.
struct Tmpfs(PathBuf);

impl Tmpfs {
    fn mount(folder: &Path) -> Self {
        assert!(
            std::env::var_os("SKILLPKG_TEST_MOUNTS").is_some(),
            "`.ci/suites/faults` gives this test a mount namespace"
        );
        fs::create_dir_all(folder).unwrap();
        let mount = Command::new("mount")
            .args(["-t", "tmpfs", "-o", "size=4m", "tmpfs"])
            .arg(folder)
            .output();
        Outcome::from(mount.unwrap()).succeeds();
        Self(folder.to_owned())
    }

    /// Fills all but `pages`, with a file that has no name.
    fn fill(&self, pages: usize) -> fs::File {
        let mut filler = tempfile::tempfile_in(&self.0).unwrap();
        std::io::copy(&mut std::io::repeat(0), &mut filler).unwrap_err();
        filler
            .set_len(filler.metadata().unwrap().len() - (pages * PAGE) as u64)
            .unwrap();
        filler
    }
}

impl Drop for Tmpfs {
    fn drop(&mut self) {
        let _ = Command::new("umount").arg(&self.0).status();
    }
}

const SCENARIOS: [fn(User) -> Scenario; 4] = [
    Scenario::install,
    |user| Scenario::change(user, &["update", "--force", "-y"]),
    |user| Scenario::change(user, &["remove", "a", "--force"]),
    Scenario::publish,
];

#[test]
#[ignore = "needs a mount namespace"]
fn a_disk_that_fills_at_any_point() {
    let stride = if setting("SKILLPKG_TEST_STEPS", 0) > 0 {
        1
    } else {
        5
    };
    for prepare in SCENARIOS {
        let scenario = prepare(User::new());
        let disk = Tmpfs::mount(&scenario.user.root);
        let attempts = (0..).step_by(stride).map(|pages| {
            scenario.reset();
            let filler = disk.fill(pages);
            let outcome = scenario.run();
            // Closing is not enough: a process that another test is starting may still hold the file.
            filler.set_len(0).unwrap();
            scenario
                .check(&outcome)
                .unwrap_or_else(|why| panic!("{pages} pages free: {why}"));
            outcome
        });
        let refusals = Vec::from_iter(attempts.take_while(|outcome| outcome.code != Some(0)));
        assert!(!refusals.is_empty());
        for refusal in &refusals {
            let names_the_cause = ["No space left", "disk is full"]
                .iter()
                .any(|cause| refusal.stderr.contains(cause));
            assert!(refusal.code == Some(1) && names_the_cause, "{refusal}");
        }
        figure(format!(
            "{}: {} full disks",
            scenario.name(),
            refusals.len()
        ));
    }
}

#[test]
#[ignore = "needs user namespaces"]
fn a_folder_that_an_ordinary_user_cannot_write() {
    let folders = [
        "project",
        "project/.skillpkg",
        "project/.agents/skills",
        "project/.claude/skills",
        "project/.agents/skills/a",
        "project/.agents/skills/a/notes",
        "cache",
        "home",
        "home/.skillpkg-home",
    ];
    for prepare in SCENARIOS {
        let (scenario, mut tried, mut refused) = (prepare(User::new()), 0, 0);
        for folder in folders.map(|folder| scenario.user.root.join(folder)) {
            scenario.reset();
            if fs::set_permissions(&folder, fs::Permissions::from_mode(0o555)).is_err() {
                continue;
            }
            let mut command = scenario.user.program("unshare");
            command
                .args(["--map-user=1000", "--map-group=1000"])
                .arg(binary());
            let outcome = Outcome::from(command.args(&scenario.arguments).output().unwrap());
            // The folder may have been replaced or removed.
            let _ = fs::set_permissions(&folder, fs::Permissions::from_mode(0o755));
            scenario
                .check(&outcome)
                .unwrap_or_else(|why| panic!("{}: {why}", folder.display()));
            tried += 1;
            if outcome.code != Some(0) {
                outcome.exits(1).says("Permission denied");
                refused += 1;
            }
        }
        assert!(refused > 0);
        figure(format!(
            "{}: {tried} read-only folders, {refused} refusals",
            scenario.name()
        ));
    }
}

#[test]
#[ignore = "needs strace and a mount namespace"]
fn kills_with_the_cache_and_a_skills_folder_on_other_file_systems() {
    for prepare in &SCENARIOS[..3] {
        let scenario = prepare(User::new());
        let _disks = ["cache", "project/.agents"]
            .map(|folder| Tmpfs::mount(&scenario.user.root.join(folder)));
        let mut kills = 0;
        for step in Step::all_of(&scenario)
            .iter()
            .filter(|step| step.call.starts_with("rename"))
        {
            if let Some(outcome) = step.run(&scenario, "signal=KILL") {
                scenario
                    .check(&outcome)
                    .unwrap_or_else(|why| panic!("{step:?}: {why}"));
                kills += 1;
            }
        }
        assert!(kills > 0);
        figure(format!(
            "{}: {kills} kills across file systems",
            scenario.name()
        ));
    }
}

#[test]
#[ignore = "needs a mount namespace"]
fn a_skills_folder_and_a_lock_that_are_mounts() {
    let user = User::new();
    let bind = |from: &Path, to: &str| {
        let to = user.project.join(to);
        Outcome::from(
            Command::new("mount")
                .arg("--bind")
                .args([from, &to])
                .output()
                .unwrap(),
        )
        .succeeds();
        Tmpfs(to)
    };
    let _other_device = Tmpfs::mount(&user.project.join(".claude/skills"));
    let (volume, lock) = (user.root.join("volume"), user.root.join("lock"));
    for folder in [&volume, &user.project.join(".agents/skills")] {
        fs::create_dir_all(folder).unwrap();
    }
    fs::write(&lock, "version = 1\n").unwrap();
    user.write("skillpkg.lock", "");
    let _same_device = [
        bind(&volume, ".agents/skills"),
        bind(&lock, "skillpkg.lock"),
    ];
    user.publish("a", "1.0.0", &[]).succeeds();
    user.run(&["install", "a", "-a", "codex,claude-code"])
        .succeeds();
    user.write(".claude/skills/a/.env", "KEY=1");
    user.publish("a", "1.1.0", &[]).succeeds();
    for command in [
        &["update"][..],
        &["disable", "a"],
        &["enable", "a"],
        &["verify", "--strict"],
    ] {
        user.run(command).succeeds();
    }
    assert!(
        user.has(".claude/skills/a/.env") && fs::read_to_string(&lock).unwrap().contains("1.1.0")
    );
    user.run(&["remove", "a"]).succeeds();
    assert_eq!(volume.read_dir().unwrap().count(), 0);
}

#[test]
#[ignore = "needs user namespaces"]
fn what_cannot_be_read_or_deleted_blocks_no_other_work() {
    let user = User::new();
    let run = |arguments: &[&str]| {
        let mut command = user.program("unshare");
        command
            .args(["--map-user=1000", "--map-group=1000"])
            .arg(binary());
        Outcome::from(command.args(arguments).output().unwrap())
    };
    let chmod = |path: &str, mode| {
        fs::set_permissions(user.project.join(path), fs::Permissions::from_mode(mode)).unwrap()
    };
    let [a, b] = ["a", "b"].map(|name| user.skill(name, &[("notes/one.md", "One.")]));
    run(&["install", &a, &b]).succeeds();
    user.write(".agents/skills/b/notes/.env", "KEY=1");
    user.write(".skillpkg/stage/1/old/file", "");
    chmod(".agents/skills/a/notes/one.md", 0);
    chmod(".agents/skills/b/notes", 0o555);
    chmod(".skillpkg/stage/1/old", 0o555);
    run(&["list"]).succeeds().says("edited: notes/one.md");
    run(&["verify", "b"]).succeeds();
    user.skill("b", &[("notes/one.md", "Two.")]);
    run(&["install"]).succeeds().never_says("cannot delete");
    assert_eq!(user.read(".agents/skills/b/notes/one.md"), "Two.");
    assert!(user.has(".agents/skills/b/notes/.env") && !user.has(".skillpkg/stage"));
    run(&["remove", "b"]).succeeds();
    run(&["remove", "a"]).exits(1).says("notes/one.md");
}

#[test]
#[ignore = "needs a mount namespace"]
fn a_registry_with_a_full_disk_is_not_ready() {
    let operator = User::new();
    let disk = Tmpfs::mount(&operator.root.join("data"));
    let server = skillpkg_tests::Server::start_as(operator, &[]);
    let filler = disk.fill(1);
    assert_eq!(
        ["/healthz", "/readyz"].map(|path| server.get(path, "").status),
        [200, 503]
    );
    drop(filler);
    assert_eq!(server.get("/readyz", "").status, 200);
}
