use rayon::prelude::*;
use skillpkg_keys::SigningKey;
use skillpkg_tests::{Answer, Outcome, Server, Upload, User, skill_md};

use super::{elsewhere, token};

/// Sends the bodies at once, to the servers in turn, and gives the sorted statuses.
fn race(servers: [&Server; 2], token: &str, bodies: Vec<Vec<u8>>) -> Vec<u16> {
    let pool = rayon::ThreadPoolBuilder::new()
        .num_threads(bodies.len())
        .build()
        .unwrap();
    let send = |(n, body): (usize, Vec<u8>)| {
        Answer::to(
            servers[n % 2]
                .request("POST", "/v1/publish", token)
                .body(body),
        )
        .status
    };
    let mut statuses: Vec<u16> = pool.install(|| {
        bodies
            .into_par_iter()
            .with_max_len(1)
            .enumerate()
            .map(send)
            .collect()
    });
    statuses.sort();
    statuses
}

#[test]
fn a_change_on_one_replica_holds_on_the_other_at_once_and_outlives_it() {
    let mut first = Server::start(&[]);
    let (second, alice) = (first.replica(&[]), first.user("alice"));
    let reader = second.user("reader");
    for version in ["1.0.0", "1.1.0", "1.2.0"] {
        alice.publish("a", version, &[]).succeeds();
        reader.run(&["install", &format!("a@{version}")]).succeeds();
        assert_eq!(
            second.get("/v1/search?q=a", token(&reader)).json()["hits"][0]["version"],
            version
        );
    }
    assert_eq!(second.get("/v1/whoami", token(&alice)).status, 200);
    alice.run(&["token", "revoke", "current"]).succeeds();
    assert_eq!(second.get("/v1/whoami", token(&alice)).status, 401);
    first.stop();
    elsewhere(&reader)
        .clone_project(&reader)
        .run(&["install", "--locked"])
        .succeeds();
}

#[test]
fn a_package_that_is_cached_is_as_the_database_has_it() {
    let first = Server::start(&[]);
    let (second, root) = (first.replica(&[]), first.user_with("root", &["--admin"]));
    let remote = |arguments: &[&str]| second.admin(arguments).succeeds();
    let steps: [&dyn Fn() -> Outcome; 7] = [
        &|| root.publish("a", "1.0.0", &[]),
        &|| remote(&["advisory", "a@^1", "unsafe"]),
        &|| root.publish("a", "1.1.0", &[]),
        &|| root.publish("b", "1.0.0", &[]),
        &|| root.run(&["yank", "a@1.1.0"]),
        &|| remote(&["advisory", "a@^1", "--undo"]),
        &|| remote(&["purge", "a@1.0.0", "-y"]),
    ];
    for step in steps {
        step().succeeds();
        let [cached, other, fresh] = [&first, &second, &first.replica(&[])]
            .map(|server| server.get("/v1/packages/a", token(&root)).json());
        assert!(fresh["releases"].is_array());
        assert_eq!((&cached, &other), (&fresh, &fresh));
    }
}

#[test]
fn races_have_one_winner() {
    let first = Server::start(&[]);
    let (second, token, key) = (
        first.replica(&[]),
        first.token("alice"),
        SigningKey::generate(),
    );
    let body = |name, version: &str, n: usize, key: &SigningKey| {
        Upload::body(
            &[Upload::new(
                name,
                version,
                &skill_md("a", &n.to_string()),
                key,
            )],
            key,
        )
    };
    let one_winner = [200, 409, 409, 409, 409, 409];
    let same_version = (0..6).map(|n| body("a", "1.0.0", n, &key)).collect();
    assert_eq!(race([&first, &second], &token, same_version), one_winner);
    let first_owners = (0..6)
        .map(|n| body("b", &format!("1.0.{n}"), n, &SigningKey::generate()))
        .collect();
    assert_eq!(race([&first, &second], &token, first_owners), one_winner);
    let other_versions = (0..6)
        .map(|n| body("c", &format!("1.0.{n}"), n, &key))
        .collect();
    assert_eq!(race([&first, &second], &token, other_versions), [200; 6]);
    assert_eq!(
        second.admin(&["check", "--json"]).succeeds().json()["releases"],
        8
    );
}

#[test]
fn a_kill_amid_publishes_loses_none_that_was_acknowledged() {
    let mut first = Server::start(&[]);
    let (second, token, key) = (
        first.replica(&[]),
        first.token("alice"),
        SigningKey::generate(),
    );
    let requests = Vec::from_iter((0..200).map(|n| {
        let upload = Upload::new(
            "a",
            &format!("1.0.{n}"),
            &skill_md("a", &n.to_string()),
            &key,
        );
        first
            .request("POST", "/v1/publish", &token)
            .body(Upload::body(&[upload], &key))
    }));
    let (sender, acknowledged) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        for response in requests
            .into_iter()
            .map_while(|request| request.send().ok())
        {
            sender.send(response.status().as_u16()).unwrap();
        }
    });
    let mut statuses = Vec::from_iter(acknowledged.iter().take(5));
    first.stop();
    statuses.extend(acknowledged);
    assert!(statuses.iter().all(|status| *status == 200));
    let kept = second.admin(&["check", "--json"]).succeeds().json()["releases"]
        .as_u64()
        .unwrap() as usize;
    assert!((statuses.len()..=statuses.len() + 1).contains(&kept));
}

#[test]
fn many_processes_open_a_new_embedded_registry_at_once() {
    let user = User::new();
    let publishes = Vec::from_iter((0..6).map(|n| {
        let mut command = user.command(&["publish", "-q", &user.skill(&format!("s{n}"), &[])]);
        command.stdout(std::process::Stdio::null()).spawn().unwrap()
    }));
    assert!(
        publishes
            .into_iter()
            .all(|mut child| child.wait().unwrap().success())
    );
    assert_eq!(
        user.run(&["search", "--json"]).succeeds().json()["total"],
        6
    );
}

#[test]
#[ignore = "needs PostgreSQL and S3"]
fn gc_spares_a_storage_that_another_database_also_uses() {
    let first = Server::operator_on_services();
    let second =
        Server::operator_on_services().with_env("SKILLPKG_STORAGE", &first.env["SKILLPKG_STORAGE"]);
    let [first, second] = [first, second].map(|operator| Server::start_as(operator, &[]));
    first.user("alice").publish("a", "1.0.0", &[]).succeeds();
    first.admin(&["gc", "--grace", "0"]).succeeds();
    second.user("bob").publish("b", "1.0.0", &[]).succeeds();
    for server in [&first, &second] {
        server
            .admin(&["gc", "--grace", "0"])
            .exits(1)
            .says("another registry");
        server.admin(&["check"]).succeeds();
    }
}
