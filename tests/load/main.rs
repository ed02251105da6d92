//! Search and pages among 100,000 releases, each a package of its own, which is the most for search.
#![expect(clippy::print_stdout, reason = "the figures are this program's result")]

use std::time::Instant;

use rayon::prelude::*;
use skillpkg_formats::skill::{SKILL_MD, Skill};
use skillpkg_keys::SigningKey;
use skillpkg_tests::{Answer, Server, Upload};

const RELEASES: usize = 100_000;
const BATCH: usize = 500;
const SAMPLES: usize = 1000;

fn main() {
    let skills = real_skills();
    let (server, key) = (Server::start(&["--public"]), SigningKey::generate());
    let token = server.token("alice");
    let skill = |number: usize| &skills[number % skills.len()];
    let name = |number| {
        format!(
            "@team{}/{}-{number}",
            number / BATCH,
            skill(number).package_name().unwrap()
        )
    };
    let started = Instant::now();
    for first in (0..RELEASES).step_by(BATCH) {
        let upload = |number| {
            Upload::new(
                &name(number),
                "1.0.0",
                &format!("{}\n{number}\n", skill(number).text),
                &key,
            )
        };
        let uploads: Vec<Upload> = (first..first + BATCH).into_par_iter().map(upload).collect();
        let answer = Answer::to(
            server
                .request("POST", "/v1/publish", &token)
                .body(Upload::body(&uploads, &key)),
        );
        assert_eq!(answer.status, 200, "{}", answer.text());
    }
    println!(
        "packed and published {RELEASES} releases in {:.0?}",
        started.elapsed()
    );
    let started = Instant::now();
    assert_eq!(server.get("/v1/search", &token).json()["total"], RELEASES);
    println!("the first search: {:.1?}", started.elapsed());

    // Up to three words from the start of a real description, so many are very common ones.
    let words = |number: usize| {
        let words = skill(number)
            .description
            .split(|c: char| !c.is_alphanumeric())
            .filter(|word| !word.is_empty());
        Vec::from_iter(words.take(1 + number % 3)).join("+")
    };
    let report = |what: &str, path: &dyn Fn(usize) -> String| {
        let mut times = Vec::from_iter((0..SAMPLES).map(|sample| {
            let (path, started) = (path(sample * 97 % RELEASES), Instant::now());
            assert_eq!(server.get(&path, &token).status, 200, "{path}");
            started.elapsed()
        }));
        times.sort();
        println!(
            "{what}: p50 {:.1?}, p99 {:.1?}",
            times[SAMPLES / 2],
            times[SAMPLES * 99 / 100]
        );
    };
    report("search API", &|number| {
        format!("/v1/search?q={}", words(number))
    });
    report("search page", &|number| {
        format!("/search?q={}", words(number))
    });
    report("home page", &|_| "/".to_owned());
    report("package page, first view", &|number| {
        format!("/packages/{}", name(number))
    });
    for view in [
        "versions",
        "dependencies",
        "files",
        "files/SKILL.md",
        "raw/SKILL.md",
    ] {
        report(&format!("{view} page"), &|number| {
            format!("/packages/{}/{view}", name(number))
        });
    }
    report("package API", &|number| {
        format!("/v1/packages/{}", name((number + 1) % RELEASES))
    });
    report("whoami API", &|_| "/v1/whoami".to_owned());
    println!(
        "peak memory, publishing included: {:.0} MB",
        peak_memory(server.process_id())
    );
}

/// The corpus's skills that load and have a package name, in a fixed order.
fn real_skills() -> Vec<Skill> {
    let entries = walkdir::WalkDir::new(skillpkg_tests::corpus())
        .sort_by_file_name()
        .into_iter()
        .flatten();
    let texts = entries
        .filter(|entry| entry.file_name() == SKILL_MD)
        .filter_map(|entry| std::fs::read_to_string(entry.path()).ok());
    let skills = texts.filter_map(|text| Skill::parse(text, "skill").ok());
    skills
        .filter(|skill| {
            skill
                .package_name()
                .is_ok_and(|name| name.as_str().len() < 100)
        })
        .collect()
}

/// The most memory that a process has had resident, in MB.
fn peak_memory(pid: u32) -> f64 {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let line = status
        .lines()
        .find_map(|line| line.strip_prefix("VmHWM:"))
        .unwrap();
    line.trim().trim_end_matches(" kB").parse::<f64>().unwrap() * 1024.0 / 1e6
}
