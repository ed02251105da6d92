//! The first view of each page of the costliest skills that can be published, each on a new registry.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use skillpkg_tests::costly::{self, Costly, body, numbered};
use skillpkg_tests::{Server, skill_md};

const MB: usize = 1_000_000;

/// At the limits of size, which the tests leave out for their time.
fn largest() -> Vec<Costly> {
    let skill = |name, files| Costly { name, files };
    vec![
        skill("long-commands", |_| {
            body(
                (0..1_500_000)
                    .map(|number| format!(" !`{number}`"))
                    .collect(),
            )
        }),
        skill("long-hosts", |_| {
            vec![(
                "a.sh".into(),
                (0..700_000)
                    .map(|number| format!("http://h{number}.org "))
                    .collect(),
            )]
        }),
        skill("long-frontmatter", |_| {
            let list = format!("\nlist: [{}]\n---", "a,".repeat(200_000));
            vec![(
                "SKILL.md".into(),
                skill_md("a", &"x".repeat(15 * MB)).replacen("\n---", &list, 1),
            )]
        }),
        skill("long-paths", |is_new| {
            numbered(19_000, |number| {
                (
                    format!("{0}/{0}/{number}.sh", "é".repeat(120)),
                    is_new.to_string(),
                )
            })
        }),
        skill("shuffled", |is_new| {
            let line = |at: usize| format!("{}\n", (at * at / if is_new { 7 } else { 11 }) % 13);
            numbered(20, |number| {
                (format!("data{number}"), (0..50_000).map(line).collect())
            })
        }),
        skill("huge", |is_new| {
            numbered(33, |number| {
                (
                    format!("{number}.py"),
                    format!("print({is_new})\n").repeat(1_200_000),
                )
            })
        }),
    ]
}

pub fn run() {
    println!(
        "| Skill | Slowest answer, ms | Until all is shown, ms | Slowest /healthz, ms | Added memory, MB |"
    );
    println!("| --- | --- | --- | --- | --- |");
    for skill in costly::skills().into_iter().chain(largest()) {
        let publishing = Server::start(&["--public"]);
        skill.publish(&publishing.user("mallory"));
        let (mut answer, mut shown, mut health, mut memory) =
            (Duration::ZERO, Duration::ZERO, Duration::ZERO, 0);
        for path in skill.pages() {
            let server = publishing.replica(&["--public"]);
            let timed = |path: &str| {
                let (started, reply) = (Instant::now(), server.get(path, ""));
                assert_eq!(reply.status, 200, "{path}");
                (started.elapsed(), reply.headers.contains_key("refresh"))
            };
            let (before, started, is_done) =
                (server.peak_memory(), Instant::now(), AtomicBool::new(false));
            std::thread::scope(|scope| {
                scope.spawn(|| {
                    while !is_done.load(Ordering::Relaxed) && started.elapsed().as_secs() < 60 {
                        health = health.max(timed("/healthz").0);
                        std::thread::sleep(Duration::from_millis(20));
                    }
                });
                let mut is_waiting = true;
                while is_waiting && started.elapsed().as_secs() < 60 {
                    let (took, reloads) = timed(&path);
                    (answer, is_waiting) = (answer.max(took), reloads);
                }
                shown = shown.max(started.elapsed());
                is_done.store(true, Ordering::Relaxed);
            });
            memory = memory.max(server.peak_memory() - before);
        }
        let [answer, shown, health] = [answer, shown, health].map(|time| time.as_millis());
        println!(
            "| {} | {answer} | {shown} | {health} | {} |",
            skill.name,
            memory / MB as u64
        );
    }
}
