//! Every command, on inputs of one size and of ten times that.

use std::cell::RefCell;
use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;
use std::time::Instant;

use serde_json::json;
use skillpkg_formats::Digest;
use skillpkg_tests::{Outcome, Repository, Server, User, skill_md};

use crate::Bench;
use crate::skills::Skills;

/// Times single runs, since most steps change what the next would find.
struct Stopwatch(RefCell<Vec<(String, f64, u64)>>);

impl Stopwatch {
    fn time(&self, label: &str, user: &User, arguments: &[&str]) -> Outcome {
        let report = user.root.join("peak");
        let mut command = user.program("/usr/bin/time");
        command
            .args(["--format=%M", "--output"])
            .arg(&report)
            .arg(skillpkg_tests::binary())
            .args(arguments);
        assert!(user.program("sync").status().unwrap().success());
        let started = Instant::now();
        let outcome = Outcome::from(command.output().unwrap());
        let (elapsed, outcome) = (started.elapsed().as_secs_f64() * 1e3, outcome.succeeds());
        self.0.borrow_mut().push((
            label.to_owned(),
            elapsed,
            fs::read_to_string(report)
                .unwrap()
                .trim()
                .parse::<u64>()
                .unwrap()
                / 1024,
        ));
        outcome
    }

    fn commands(&self, user: &User, commands: &[&str]) {
        for command in commands {
            self.time(command, user, &command.split(' ').collect::<Vec<_>>());
        }
    }
}

type Scenario = (&'static str, usize, fn(&Stopwatch, &Server, usize));

pub fn run(_: &Bench) {
    let scenarios: [Scenario; 7] = [
        ("skills in a project", 1, many_skills),
        ("skills in a project", 100, many_skills),
        ("versions of a package", 200, many_versions),
        ("versions to backtrack over", 30, backtracking),
        ("files in a skill", 1_000, many_files),
        ("MB in a skill", 40, large_skill),
        ("commits, and MB of unrelated files", 30, long_history),
    ];
    for (unit, size, scenario) in scenarios {
        let [small, large] = [size, 10 * size].map(|size| {
            let stopwatch = Stopwatch(RefCell::default());
            scenario(&stopwatch, &Server::start(&[]), size);
            stopwatch.0.into_inner()
        });
        println!("| **{unit}** | {size} | {} | |", 10 * size);
        for ((label, few, few_peak), (_, many, many_peak)) in small.iter().zip(&large) {
            println!(
                "| {label} | {few:.0} ms, {few_peak} MB | {many:.0} ms, {many_peak} MB | {:.1}× |",
                many / few
            );
        }
    }
}

fn many_skills(stopwatch: &Stopwatch, server: &Server, count: usize) {
    let (author, user, skills) = (
        server.user("author"),
        server.user("reader"),
        Skills::generate(count),
    );
    skills.write_to(&author.project);
    stopwatch.commands(&author, &["--version", "--help", "lint", "publish"]);
    stopwatch.time("publish, unchanged", &author, &["publish"]);
    stopwatch.time(
        "install NAME…",
        &user,
        &["install"]
            .into_iter()
            .chain(skills.0.keys().map(String::as_str))
            .collect::<Vec<_>>(),
    );
    skills.check(&user.project.join(".agents/skills"), "");
    let commands = [
        "install",
        "list",
        "outdated",
        "update",
        "verify",
        "diff",
        "audit",
        "search skill",
        "info skill-0",
        "doctor",
        "prune",
        "export --format cyclonedx",
        "read skill-0",
        "trust list",
        "owner list skill-0",
    ];
    stopwatch.commands(&user, &commands);
    mcp(stopwatch, &user);
    stopwatch.commands(&user, &["remove --all"]);
}

/// Each call of one MCP session, the first of which includes the server's start.
fn mcp(stopwatch: &Stopwatch, user: &User) {
    let mut started = Instant::now();
    let mut server = user
        .command(&["mcp"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let mut replies = BufReader::new(server.stdout.take().unwrap()).lines();
    let hello = json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": { "name": "bench", "version": "1" } });
    let calls = [
        ("initialize", hello),
        ("tools/list", json!({})),
        ("prompts/list", json!({})),
        ("prompts/get", json!({ "name": "skill-0" })),
        ("resources/list", json!({})),
    ];
    for (method, params) in calls {
        let mut input = server.stdin.as_ref().unwrap();
        writeln!(
            input,
            "{}",
            json!({ "jsonrpc": "2.0", "id": method, "method": method, "params": params })
        )
        .unwrap();
        assert!(
            replies.next().unwrap().unwrap().contains("\"result\""),
            "{method}"
        );
        stopwatch.0.borrow_mut().push((
            format!("mcp {method}"),
            started.elapsed().as_secs_f64() * 1e3,
            crate::reads::peak_megabytes(server.id()),
        ));
        if method == "initialize" {
            writeln!(
                input,
                "{}",
                json!({ "jsonrpc": "2.0", "method": "notifications/initialized" })
            )
            .unwrap();
        }
        started = Instant::now();
    }
    assert!(server.wait().unwrap().success());
}

fn many_versions(stopwatch: &Stopwatch, server: &Server, count: usize) {
    let (author, user) = (server.user("author"), server.user("reader"));
    let folder = author.skill("a", &[]);
    for number in 0..count {
        author
            .run(&["publish", &folder, "--version", &format!("1.{number}.0")])
            .succeeds();
    }
    stopwatch.time(
        "publish",
        &author,
        &["publish", &folder, "--version", "2.0.0"],
    );
    stopwatch.commands(
        &user,
        &["install a@^1", "outdated", "info a@^1", "update --latest"],
    );
}

/// Every version of `app` but the first needs a `base` that `tool` rules out.
fn backtracking(stopwatch: &Stopwatch, server: &Server, count: usize) {
    let (author, user) = (server.user("author"), server.user("reader"));
    for major in 1..=count {
        author
            .publish("base", &format!("{major}.0.0"), &[])
            .succeeds();
        author
            .publish(
                "middle",
                &format!("{major}.0.0"),
                &[("base", &format!("^{major}"))],
            )
            .succeeds();
        author
            .publish(
                "app",
                &format!("{major}.0.0"),
                &[("middle", &format!("^{major}"))],
            )
            .succeeds();
    }
    author
        .publish("tool", "1.0.0", &[("base", "^1")])
        .succeeds();
    stopwatch
        .time("install", &user, &["install", "app", "tool"])
        .says("app 1.0.0");
}

fn one_skill(stopwatch: &Stopwatch, server: &Server, fill: impl Fn(&User)) {
    let (author, user) = (server.user("author"), server.user("reader"));
    author.write("SKILL.md", skill_md("a", ""));
    fill(&author);
    stopwatch.commands(&author, &["lint", "pack --out ../out", "publish"]);
    stopwatch.commands(
        &user,
        &[
            "install a",
            "install",
            "list",
            "verify",
            "info a",
            "remove a",
        ],
    );
}

fn many_files(stopwatch: &Stopwatch, server: &Server, count: usize) {
    one_skill(stopwatch, server, |author| {
        (0..count).for_each(|n| {
            author.write(
                &format!("part-{}/{n}.md", n % 100),
                crate::skills::prose(n, 1_000),
            )
        })
    });
}

fn large_skill(stopwatch: &Stopwatch, server: &Server, megabytes: usize) {
    one_skill(stopwatch, server, |author| {
        author.write("model.bin", noise(0, megabytes * 1_000_000))
    });
}

fn long_history(stopwatch: &Stopwatch, _: &Server, count: usize) {
    let (repository, user) = (Repository::of_skills(&["a", "b"]), User::new());
    for number in 0..count {
        repository.write("log", number.to_string());
        if number % 10 == 0 {
            repository.write(&format!("assets/{number}.bin"), noise(number, 10_000_000));
        }
        repository.commit();
    }
    repository.git(&["repack", "-ad", "--window=0"]);
    let host = repository.serve(|_| true);
    stopwatch.time(
        "install URL -s a",
        &user,
        &[
            "install",
            &format!("{}/acme/skills.git", host.url),
            "-s",
            "a",
        ],
    );
    stopwatch.commands(&user, &["update"]);
}

/// Repeatable bytes that do not compress.
fn noise(seed: usize, bytes: usize) -> Vec<u8> {
    let mut state = u64::from_str_radix(&Digest::of(seed.to_be_bytes()).hex()[..16], 16).unwrap();
    let words = std::iter::repeat_with(|| {
        state = state
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1);
        ((state >> 32) as u32).to_le_bytes()
    });
    words.flatten().take(bytes).collect()
}
