//! Publishes that wait for the turn to write, which a purge holds for as long as its bucket stalls.

use std::sync::{Mutex, mpsc};
use std::time::Duration;

use skillpkg_keys::SigningKey;
use skillpkg_tests::http::Site;
use skillpkg_tests::{Answer, Server, Upload, User, skill_md};

use super::bucket::{accepted, operator_on};
use super::{each, token};

struct Registry {
    server: Server,
    root: User,
    /// The method of each request to the bucket.
    requests: mpsc::Receiver<String>,
    release: mpsc::Sender<()>,
    _bucket: Site,
}

impl Registry {
    fn start() -> Self {
        let ((seen, requests), (release, held)) = (mpsc::channel(), mpsc::channel());
        let held = Mutex::new(held);
        let bucket = Site::start(move |request| {
            let _ = seen.send(request.method.clone());
            if request.method == "DELETE" {
                let _ = held.lock().unwrap().recv_timeout(Duration::from_secs(25));
            }
            accepted()
        });
        let server = Server::start_as(operator_on(&bucket), &[]);
        Self {
            root: server.user_with("root", &["--admin"]),
            server,
            requests,
            release,
            _bucket: bucket,
        }
    }

    fn wait_for(&self, method: &str, count: usize) {
        let next = || self.requests.recv_timeout(Duration::from_secs(60)).unwrap();
        let requests = std::iter::repeat_with(next).filter(|seen| seen == method);
        requests.take(count).for_each(drop);
    }

    /// Holds the turn until `work` has made that many `uploads`.
    fn hold_the_turn<T: Send>(&self, uploads: usize, work: impl FnOnce() -> T + Send) -> T {
        let root = &self.root;
        root.publish("purged", "1.0.0", &[]).succeeds();
        std::thread::scope(|scope| {
            scope.spawn(|| {
                root.run(&["admin", "purge", "purged@1.0.0", "-y"])
                    .succeeds()
            });
            self.wait_for("DELETE", 1);
            let working = scope.spawn(work);
            self.wait_for("PUT", uploads);
            std::thread::sleep(Duration::from_secs(1));
            self.release.send(()).unwrap();
            working.join().unwrap()
        })
    }

    fn get(&self, path: &str) -> Answer {
        self.server.get(path, token(&self.root))
    }

    fn revision(&self) -> usize {
        let metrics = self.get("/metrics").text();
        let revision = (metrics.lines()).find_map(|line| line.strip_prefix("skillpkg_revision "));
        revision.unwrap().parse().unwrap()
    }
}

#[test]
fn waiting_publishes_share_one_commit_and_each_is_judged_alone() {
    let registry = Registry::start();
    let (server, key, rival) = (
        &registry.server,
        SigningKey::generate(),
        SigningKey::generate(),
    );
    let (alice, bob) = (server.token("alice"), server.token("bob"));
    let publishes = [
        (&alice, &key, "@acme/a", "1.0.0", "one"),
        (&alice, &key, "@acme/a", "2.0.0", "two"),
        (&bob, &key, "@acme/b", "1.0.0", "one"),
        (&alice, &key, "twice", "1.0.0", "same"),
        (&alice, &key, "twice", "1.0.0", "same"),
        (&alice, &key, "clash", "1.0.0", "one"),
        (&alice, &key, "clash", "1.0.0+build", "two"),
        (&alice, &key, "claim", "1.0.0", "one"),
        (&bob, &rival, "claim", "2.0.0", "two"),
    ];
    let before = registry.revision();
    let answers = registry.hold_the_turn(publishes.len(), || {
        let sent = publishes.map(|(token, key, name, version, text)| {
            let upload = Upload::new(name, version, &skill_md("a", text), key);
            let request = server.request("POST", "/v1/publish", token);
            let request = request.body(Upload::body(&[upload], key));
            std::thread::spawn(|| Answer::to(request).json())
        });
        sent.map(|thread| thread.join().unwrap())
    });
    let mut words = answers.map(|answer| match answer["reason"].as_str() {
        Some(reason) => reason.to_owned(),
        None => answer["created"][0].to_string(),
    });
    words[3..].chunks_mut(2).for_each(<[_]>::sort);
    assert_eq!(
        words.join(" "),
        "true true true false true true version_exists name_taken true"
    );
    // The registry's identity in the bucket, the purged release, its purge, and all of these.
    assert_eq!(registry.revision(), before + 4);

    let hits = registry.get("/v1/search?q=@acme/a").json();
    assert_eq!(hits["hits"][0]["version"], "2.0.0");
    for name in ["twice", "clash", "claim"] {
        let package = registry.get(&format!("/v1/packages/{name}")).json();
        assert_eq!(each(&package["releases"], "version").len(), 1, "{name}");
    }
    let events = &registry.get("/v1/events?namespace=@acme").json()["events"];
    let mut logged = Vec::from_iter(
        each(events, "subject")
            .into_iter()
            .zip(each(events, "actor")),
    );
    assert_eq!(logged.pop().unwrap().0, "@acme");
    logged.sort();
    assert_eq!(
        logged,
        [
            ("@acme/a@1.0.0", "alice"),
            ("@acme/a@2.0.0", "alice"),
            ("@acme/b@1.0.0", "bob")
        ]
    );
}

#[test]
fn a_publish_that_gets_no_turn_is_told_so_and_the_client_tries_again() {
    let registry = Registry::start();
    let alice = registry.server.user("alice");
    let published = registry.hold_the_turn(2, || alice.publish("a", "1.0.0", &[]));
    published.succeeds();
    assert!(registry.server.log().contains(r#""status":503"#));
    assert_eq!(registry.get("/v1/packages/a").status, 200);
}
