//! Many commands at once.

use std::time::{Duration, Instant};

use serde_json::Value;
use skillpkg_tests::{Server, User};

use super::{at_once, figure, setting};

#[test]
fn sixteen_commands_share_one_project_and_one_cache() {
    let server = Server::start(&["--public"]);
    let author = server.user("alice");
    let names = Vec::from_iter((0..10).map(|n| format!("s{n}")));
    let publish = |version: &str| {
        for name in &names {
            author.skill(name, &[("version.md", version)]);
        }
        author
            .run(&["publish", "../skills", "--version", version])
            .succeeds();
    };
    let rounds = setting("SKILLPKG_TEST_ROUNDS", 2);
    for round in 0..rounds {
        let user = User::new().with_env("SKILLPKG_REGISTRY", &server.url);
        publish(&format!("1.{round}.0"));
        user.run(&["install", "s0", "s1", "s2", "s3"]).succeeds();
        let newer = format!("1.{round}.1");
        publish(&newer);
        let commands = [
            "remove s0",
            "remove s1",
            "update s2",
            "update",
            "install s4",
            "install s5",
            "install s6 s7",
            "install s7 s6",
            "install -g s8",
            "install -g s9 s4",
            "install",
            "install --locked",
            "prune",
            "verify",
            "list",
            "outdated",
        ];
        at_once(commands.len(), |n| {
            user.run(&Vec::from_iter(commands[n].split(' '))).succeeds()
        });
        for name in &names[2..8] {
            assert_eq!(
                user.read(&format!(".agents/skills/{name}/version.md")),
                newer
            );
        }
        assert_eq!(
            user.project
                .join(".agents/skills")
                .read_dir()
                .unwrap()
                .count(),
            6
        );
        assert_eq!(
            user.home.join(".agents/skills").read_dir().unwrap().count(),
            3
        );
        user.run(&["install", "--locked"]).succeeds();
        user.run(&["verify"]).succeeds();
        user.run(&["verify", "-g"]).succeeds();
    }
    figure(format!("{rounds} rounds of 16 commands"));
}

fn resident_mib(server: &Server) -> usize {
    let status = std::fs::read_to_string(format!("/proc/{}/status", server.process_id())).unwrap();
    let line = status
        .lines()
        .find_map(|line| line.strip_prefix("VmRSS:"))
        .unwrap();
    line.trim_end_matches("kB").trim().parse::<usize>().unwrap() / 1024
}

#[test]
#[ignore = "needs the machine to itself"]
fn clients_publish_and_install_with_no_error_and_flat_memory() {
    let server = Server::start(&[]);
    let (clients, seconds) = (
        setting("SKILLPKG_TEST_CLIENTS", 20),
        setting("SKILLPKG_TEST_SECONDS", 10),
    );
    let users = Vec::from_iter((0..clients).map(|n| server.user(&format!("user{n}"))));
    at_once(clients, |n| {
        users[n].publish(&format!("s{n}"), "1.0.0", &[]).succeeds()
    });
    let (started, duration) = (Instant::now(), Duration::from_secs(seconds as u64));
    let work = |n: usize| {
        let rounds = (1..)
            .take_while(|_| started.elapsed() < duration)
            .map(|round| {
                users[n]
                    .publish(&format!("s{n}"), &format!("1.0.{round}"), &[])
                    .succeeds();
                for offset in 0..3 {
                    let mut machine = User::new();
                    machine.env = users[n].env.clone();
                    let name = format!("s{}", (n + round + offset) % clients);
                    machine.run(&["install", &name]).succeeds();
                    assert!(machine.installed(&name).contains(&format!("{name} 1.0.")));
                }
            });
        rounds.count()
    };
    let (rounds, memory) = std::thread::scope(|scope| {
        let working = scope.spawn(|| at_once(clients, work).iter().sum::<usize>());
        let memory = [(); 10].map(|()| {
            std::thread::sleep(duration / 10);
            resident_mib(&server)
        });
        (working.join().unwrap(), memory)
    });
    let log = server.log();
    let writes = log
        .lines()
        .filter_map(|line| serde_json::from_str::<Value>(line).ok());
    let slowest = writes.filter_map(|write| write["ms"].as_u64()).max();
    figure(format!(
        "{clients} clients, {seconds} s: {rounds} publishes, {} installs, MiB resident {memory:?}, slowest upload {} ms, {} told to try again",
        3 * rounds,
        slowest.unwrap(),
        log.matches(r#""status":503"#).count(),
    ));
    assert_eq!(
        server.admin(&["check", "--json"]).succeeds().json()["releases"],
        clients + rounds
    );
    let (early, late) = memory.split_at(5);
    assert!(
        *late.iter().max().unwrap() <= early.iter().max().unwrap() * 5 / 4 + 16,
        "memory grows"
    );
}
