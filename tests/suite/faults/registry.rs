//! The registry, or its database, dies while many publish. `.ci/suites/faults` repeats this on PostgreSQL and S3.

use std::collections::BTreeSet;
use std::process::Command;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use skillpkg_keys::SigningKey;
use skillpkg_tests::{Outcome, Server, Upload, User, client, skill_md};

use super::{Dice, at_once, figure, setting};

const PUBLISHERS: usize = 6;
const MOST_EACH: usize = 50;

struct Trial {
    token: String,
    key: SigningKey,
    dice: Dice,
    sent: BTreeSet<String>,
    acknowledged: BTreeSet<String>,
}

impl Trial {
    fn new(server: &Server) -> Self {
        Self {
            token: server.token("alice"),
            key: SigningKey::generate(),
            dice: Dice::new(),
            sent: BTreeSet::new(),
            acknowledged: BTreeSet::new(),
        }
    }

    fn publish(&self, url: &str, name: &str) -> bool {
        let upload = Upload::new(name, "1.0.0", &skill_md(name, name), &self.key);
        let request = client()
            .post(format!("{url}/v1/publish"))
            .bearer_auth(&self.token);
        let reply = request.body(Upload::body(&[upload], &self.key)).send();
        reply.is_ok_and(|reply| reply.status() == 200)
    }

    /// Calls `fault` at a random moment, while each publisher goes on until it is first refused.
    fn publish_through(&mut self, url: &str, fault: impl FnOnce()) {
        let (first, head_start) = (self.sent.len(), 1 + self.dice.below(12));
        let delay = Duration::from_micros(self.dice.below(10_000) as u64);
        let (sender, replies) = mpsc::channel();
        let trial = &*self;
        let replies = std::thread::scope(|scope| {
            scope.spawn(move || {
                at_once(PUBLISHERS, |publisher| {
                    (0..MOST_EACH)
                        .map(|n| format!("s{first}-{publisher}-{n}"))
                        .all(|name| {
                            let is_acknowledged = trial.publish(url, &name);
                            sender.send((name, is_acknowledged)).unwrap();
                            is_acknowledged
                        })
                })
            });
            let early = Vec::from_iter(replies.iter().take(head_start));
            std::thread::sleep(delay);
            fault();
            assert!(
                early.iter().all(|reply| reply.1),
                "the registry failed before the fault"
            );
            Vec::from_iter(replies.into_iter().chain(early))
        });
        for (name, is_acknowledged) in replies {
            self.acknowledged
                .extend(is_acknowledged.then(|| name.clone()));
            self.sent.insert(name);
        }
    }

    /// Every acknowledged release is listed, every listed one installs, and the rest can be sent again.
    fn audit(&self, server: &Server, faults: String) {
        let is_listed = |name: &&String| {
            server
                .get(&format!("/v1/packages/{name}"), &self.token)
                .status
                == 200
        };
        let (listed, absent): (Vec<_>, Vec<_>) = self.sent.iter().partition(is_listed);
        assert!(!absent.is_empty(), "no publish was interrupted");
        assert!(
            absent.iter().all(|name| !self.acknowledged.contains(*name)),
            "a release is lost"
        );
        assert_eq!(
            server.admin(&["check", "--json"]).succeeds().json()["releases"],
            listed.len()
        );
        for names in listed.chunks(200) {
            let user = User::new()
                .with_env("SKILLPKG_REGISTRY", &server.url)
                .with_env("SKILLPKG_TOKEN", &self.token);
            let arguments = ["install"]
                .into_iter()
                .chain(names.iter().map(|name| name.as_str()));
            user.run(&Vec::from_iter(arguments)).succeeds();
            assert!(
                names
                    .iter()
                    .all(|name| user.installed(name) == skill_md(name, name))
            );
        }
        assert!(absent.iter().all(|name| self.publish(&server.url, name)));
        let (sent, acknowledged) = (self.sent.len(), self.acknowledged.len());
        figure(format!(
            "{faults}: {sent} sent, {acknowledged} acknowledged, {} kept",
            listed.len()
        ));
    }
}

#[test]
fn killed_servers_keep_every_release_that_they_acknowledged() {
    let mut first = Server::start(&[]);
    let (mut trial, kills) = (Trial::new(&first), setting("SKILLPKG_TEST_ROUNDS", 3));
    first.stop();
    for _ in 0..kills {
        let mut server = first.replica(&[]);
        trial.publish_through(&server.url.clone(), || server.stop());
    }
    trial.audit(&first.replica(&[]), format!("{kills} server kills"));
}

#[test]
#[ignore = "needs S3, and a PostgreSQL that no other test is using"]
fn a_server_outlives_crashes_of_its_database() {
    let server = Server::start_as(Server::operator_on_services(), &[]);
    let (mut trial, crashes) = (
        Trial::new(&server),
        setting("SKILLPKG_TEST_ROUNDS", 2).min(10),
    );
    let restart =
        std::env::var("SKILLPKG_TEST_POSTGRES_RESTART").expect("a command that restarts it");
    for _ in 0..crashes {
        trial.publish_through(&server.url, || {
            Outcome::from(Command::new("sh").args(["-c", &restart]).output().unwrap()).succeeds();
        });
        let deadline = Instant::now() + Duration::from_secs(60);
        while server.get("/v1/whoami", &trial.token).status != 200 {
            assert!(Instant::now() < deadline, "{}", server.log());
            std::thread::sleep(Duration::from_millis(100));
        }
    }
    trial.audit(&server, format!("{crashes} database crashes"));
}
