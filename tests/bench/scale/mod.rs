//! Every command, on inputs of one size and of ten times that.

mod stopwatch;

use serde_json::json;
use skillpkg_formats::Digest;
use skillpkg_keys::SigningKey;
use skillpkg_tests::{Answer, Repository, Server, Upload, User, binary, skill_md};

use self::stopwatch::Stopwatch;
use crate::Bench;
use crate::skills::Skills;

const ROUNDS: usize = 3;
const POLICY: &str = "[[policy.rules]]\neffect = 'deny'\nwhen = { sideEffects = ['delete'] }\n";

type Scenario<'a> = (&'a str, usize, &'a dyn Fn(&Stopwatch, &Server, usize));

pub fn run(bench: &Bench) {
    let generated = |stopwatch: &Stopwatch, server: &Server, count| {
        many_skills(stopwatch, server, &Skills::generate(count))
    };
    let scenarios: [Scenario; 7] = [
        ("skills in a project", 1, &generated),
        ("skills in a project", 100, &generated),
        ("versions of a package", 200, &many_versions),
        ("versions to backtrack over", 30, &backtracking),
        ("files in a skill", 1_000, &many_files),
        ("MB in a skill", 40, &large_skill),
        ("commits, and MB of unrelated files", 30, &long_history),
    ];
    scenarios
        .into_iter()
        .for_each(|scenario| grow(bench, scenario));
}

/// Every command on a tenth of the given skills, and on all of them.
pub fn given(bench: &Bench) {
    let tenth = bench.skills.0.len() / 10;
    let sample = |stopwatch: &Stopwatch, server: &Server, count| {
        let skills = bench.skills.0.clone().into_iter();
        let step = if count == tenth { 10 } else { 1 };
        many_skills(
            stopwatch,
            server,
            &Skills(skills.step_by(step).take(count).collect()),
        )
    };
    grow(bench, ("given skills", tenth, &sample));
}

fn grow(bench: &Bench, (unit, size, scenario): Scenario) {
    let [small, large] = [size, 10 * size].map(|size| {
        let play = |stopwatch: &Stopwatch| scenario(stopwatch, &Server::start(&[]), size);
        Stopwatch::medians(bench.runs.min(ROUNDS), play)
    });
    println!("| **{unit}** | {size} | {} | |", 10 * size);
    for (few, many) in small.iter().zip(&large) {
        println!(
            "| {} | {:.0} ms, {} MB | {:.0} ms, {} MB | {:.1}× |",
            few.label,
            few.milliseconds,
            few.peak_megabytes,
            many.milliseconds,
            many.peak_megabytes,
            many.milliseconds / few.milliseconds
        );
    }
}

fn many_skills(stopwatch: &Stopwatch, server: &Server, skills: &Skills) {
    let (author, user) = (server.user("author"), server.user("reader"));
    skills.write_to(&author.project);
    author.write("a/SKILL.md", skill_md("a", ""));
    stopwatch.commands(
        &author,
        &["--version", "--help", "lint", "publish --version 1.0.0"],
    );
    stopwatch.time(
        "publish, unchanged",
        &author,
        &["publish", "--version", "1.0.0"],
    );
    let names = ["install", "a"]
        .into_iter()
        .chain(skills.0.keys().map(String::as_str));
    stopwatch.time("install NAME…", &user, &Vec::from_iter(names));
    skills.check(&user.project.join(".agents/skills"), "");
    stopwatch.commands(
        &user,
        &[
            "install",
            "list",
            "outdated",
            "update",
            "verify",
            "diff",
            "audit",
            "search skill",
            "info a",
            "prune",
            "export --format cyclonedx",
            "read a",
            "import a",
            "trust list",
            "trust approve a -y",
            "trust remove a",
            "trust add a -y",
            "owner list a",
            "completions bash",
            "man",
        ],
    );
    // Real skills may need programs that the machine lacks.
    stopwatch.time_program(
        "doctor",
        &user,
        "sh".as_ref(),
        &[
            "-c",
            "\"$0\" doctor | grep 'can be loaded'",
            binary().to_str().unwrap(),
        ],
    );
    let manifest = user.read("skillpkg.toml");
    user.write("skillpkg.toml", format!("{manifest}\n{POLICY}"));
    stopwatch.time("install, under a policy", &user, &["install"]);
    cards(stopwatch, &user);
    stopwatch.commands(&user, &["remove --all"]);
    maintenance(stopwatch, server, &author);
}

fn cards(stopwatch: &Stopwatch, user: &User) {
    let card = "name: hi\ndescription: Says hi\noutputs: [{name: text, type: string}]\nexecution:\n  script: |\n    #!/bin/sh\n    echo hi\ntests: [{name: greets}]\n";
    user.write("hi/skill.yaml", card);
    stopwatch.commands(user, &["register ./hi", "run hi", "test ./hi"]);
    let calls = [
        ("tools/list", json!({})),
        ("tools/call", json!({ "name": "hi" })),
        ("prompts/list", json!({})),
        ("prompts/get", json!({ "name": "a" })),
        ("resources/list", json!({})),
        ("resources/read", json!({ "uri": "skill://a/SKILL.md" })),
    ];
    stopwatch.mcp(user, &calls);
}

fn maintenance(stopwatch: &Stopwatch, server: &Server, author: &User) {
    stopwatch.commands(
        author,
        &[
            "key new --out ../key",
            "key show",
            "owner add a --key ../key.pub -y",
            "owner remove a --key ../key.pub -y",
            "deprecate a old",
            "yank a@1.0.0",
            "token create",
            "token list",
            "member add a reader",
            "member list a",
            "new b",
            "version minor ./b",
            "export ./b",
            "pack ./b --out ../out",
            "publish ./b --licensed",
            "license issue b",
            "license list b",
        ],
    );
    let token = server.token("author");
    stopwatch.time("login", author, &["login", &server.url, "--token", &token]);
    stopwatch.commands(author, &["logout"]);
}

/// Publishes many versions of `a` at once, and gives their author.
fn seed(server: &Server, releases: impl Iterator<Item = String>) -> User {
    let (key, text) = (SigningKey::generate(), skill_md("a", ""));
    let uploads = releases.map(|version| Upload::new("a", &version, &text, &key));
    let token = server.token("author");
    for batch in uploads.collect::<Vec<_>>().chunks(500) {
        let request = server.request("POST", "/v1/publish", &token);
        let answer = Answer::to(request.body(Upload::body(batch, &key)));
        assert_eq!(answer.status, 200, "{}", answer.text());
    }
    server
        .user("author")
        .with_env("SKILLPKG_SIGNING_KEY", &*key.to_openssh())
}

fn many_versions(stopwatch: &Stopwatch, server: &Server, count: usize) {
    let author = seed(server, (0..count).map(|number| format!("1.{number}.0")));
    let (folder, user) = (author.skill("a", &[]), server.user("reader"));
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
    stopwatch.commands(&user, &["install a", "install", "list", "verify", "info a"]);
    let copied = user.program("cp").args(["-r", ".agents", "copy"]).status();
    assert!(copied.unwrap().success());
    stopwatch.commands(&user, &["remove a"]);
    stopwatch.time_program("rm -r, of a copy", &user, "rm".as_ref(), &["-r", "copy"]);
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
