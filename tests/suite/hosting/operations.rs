use std::fs;
use std::io::{Read, Write};

use skillpkg_keys::SigningKey;
use skillpkg_tests::{Answer, Server, Upload, User, skill_md};

use super::{blob, each, elsewhere, noise, token};

/// Backs up a running registry on `from`, and serves the backup on `to`.
fn move_registry(from: User, to: User) {
    let old = Server::start_as(from, &[]);
    let (alice, root) = (old.user("alice"), old.user_with("root", &["--admin"]));
    // Large enough to be streamed and to go to S3 in parts.
    let big = alice.skill("big", &[]);
    fs::write(format!("{big}/noise.bin"), noise(11 << 20)).unwrap();
    alice.run(&["publish", &big]).succeeds();
    alice
        .publish("@acme/a", "1.0.0", &[("big", "*")])
        .succeeds();
    alice.run(&["deprecate", "big", "很大"]).succeeds();
    alice.run(&["member", "add", "@acme", "root"]).succeeds();
    alice.run(&["install", "@acme/a"]).succeeds();
    let backup = alice.root.join("backup");
    let backup = backup.to_str().unwrap();
    old.admin(&["backup", backup]).succeeds();
    old.admin(&["backup", backup]).exits(1).says("not empty");

    let new = Server::start_as(to, &[]);
    new.admin(&["restore", alice.root.to_str().unwrap()])
        .exits(1)
        .says("not a finished backup");
    new.admin(&["restore", backup]).succeeds();
    new.admin(&["restore", backup]).exits(1).says("already has");
    assert_eq!(
        new.admin(&["check", "--json"]).succeeds().json()["releases"],
        2
    );
    for path in [
        "/v1/packages/big",
        "/v1/search?q=tidies",
        "/v1/members/@acme",
        "/v1/events?namespace=@acme",
    ] {
        let (before, after) = (old.get(path, token(&root)), new.get(path, token(&root)));
        assert_eq!((after.status, after.text()), (200, before.text()));
    }
    let moved = elsewhere(&alice)
        .with_env("SKILLPKG_REGISTRY", &new.url)
        .clone_project(&alice);
    moved.run(&["install", "--locked"]).succeeds();
    alice
        .with_env("SKILLPKG_REGISTRY", &new.url)
        .publish("@acme/a", "1.1.0", &[])
        .succeeds();
}

#[test]
fn a_backup_restores_into_sqlite() {
    move_registry(Server::operator(), User::new());
}

#[test]
#[ignore = "needs PostgreSQL and S3"]
fn a_sqlite_backup_restores_into_postgres_and_s3() {
    move_registry(User::new(), Server::operator_on_services());
}

#[test]
fn check_names_each_damaged_release_and_no_damage_is_backed_up() {
    let server = Server::start_as(User::new(), &[]);
    let alice = server.user("alice");
    let files = ["a", "b", "c"].map(|name| {
        alice.publish(name, "1.0.0", &[]).succeeds();
        server
            .data
            .join("blobs")
            .join(&blob(&server, name, token(&alice))["sha256:".len()..])
    });
    fs::write(&files[0], "damaged").unwrap();
    server
        .admin(&["backup", "backup"])
        .exits(3)
        .says("admin check");
    fs::remove_file(&files[2]).unwrap();
    let report = server.admin(&["check", "--json"]).exits(3).json();
    assert_eq!(each(&report["problems"], "release"), ["a@1.0.0", "c@1.0.0"]);

    let data = server.data.to_str().unwrap();
    elsewhere(&alice)
        .run(&["install", "c"])
        .exits(1)
        .says("operator")
        .never_says(data);
    assert!(server.log().contains(&format!("cannot read `{data}")));
    alice
        .run(&["admin", "gc", "--data", "typo"])
        .exits(1)
        .says("no registry");
}

#[test]
fn rates_are_limited_and_the_client_waits() {
    let server = Server::start(&["--sign-in-limit", "2", "--write-limit", "30"]);
    let alice = server.user("alice");
    let answers = [(); 3].map(|()| server.get("/v1/whoami", "skp_wrong"));
    assert_eq!(
        answers.each_ref().map(|answer| answer.status),
        [401, 401, 429]
    );
    assert!((1..=31).contains(&answers[2].header("retry-after").parse::<u32>().unwrap()));
    assert!((0..50).all(|_| server.get("/v1/whoami", token(&alice)).status == 200));

    let write = || Answer::to(server.request("POST", "/v1/changes", token(&alice))).status;
    assert!((0..100).any(|_| write() == 429));
    alice.publish("a", "1.0.0", &[]).succeeds();
}

#[test]
fn a_path_prefix_is_kept_in_every_link() {
    let server = Server::start(&["--public", "--public-url", "https://example.com/skills/"]);
    let alice = server
        .user("alice")
        .with_env("SKILLPKG_REGISTRY", format!("{}/skills", server.url));
    alice.publish("a", "1.0.0", &[]).succeeds();
    alice.run(&["install", "a"]).succeeds();
    for path in [
        "/skills",
        "/",
        "/skills/packages/a",
        "/packages/a/files",
        "/skills/login",
    ] {
        let page = server.get(path, "");
        assert_eq!(page.status, 200, "{path}");
        assert!(
            page.text()
                .split("=\"/")
                .skip(1)
                .all(|link| link.starts_with("skills/")),
            "{path}"
        );
    }
    assert!(
        server
            .get("/login", "")
            .header("set-cookie")
            .contains("Path=/skills/; Max-Age=604800; HttpOnly; SameSite=Lax; Secure")
    );
    assert!(
        server
            .get("/marketplace.json", "")
            .text()
            .contains("\"https://example.com/skills/v1/packages/a/")
    );
    assert!(
        server
            .get("/.well-known/agent-skills/index.json", "")
            .text()
            .contains("\"/skills/v1/packages/a/")
    );
}

#[cfg(unix)]
#[test]
fn a_stop_finishes_the_upload_under_way_and_stores_the_download_counts() {
    let (mut server, key) = (Server::start(&["--public"]), SigningKey::generate());
    let (other, alice) = (server.replica(&["--public"]), server.user("alice"));
    alice.publish("a", "1.0.0", &[]).succeeds();
    elsewhere(&alice).run(&["install", "a"]).succeeds();
    let metrics = server.get("/metrics", "").text();
    assert!(
        metrics.contains("skillpkg_requests_total{route=\"publish\",status=\"200\"} 1\n"),
        "{metrics}"
    );

    let body = Upload::body(
        &[Upload::new("b", "1.0.0", &skill_md("b", "text"), &key)],
        &key,
    );
    let address = server.url.trim_start_matches("http://").to_owned();
    let mut socket = std::net::TcpStream::connect(&address).unwrap();
    let (secret, length) = (token(&alice), body.len());
    let head = format!(
        "authorization: Bearer {secret}\r\ncontent-length: {length}\r\nexpect: 100-continue"
    );
    write!(
        socket,
        "POST /v1/publish HTTP/1.1\r\nhost: {address}\r\n{head}\r\n\r\n"
    )
    .unwrap();
    socket
        .read_exact(&mut [0; "HTTP/1.1 100 Continue\r\n\r\n".len()])
        .unwrap();
    let rest = std::thread::spawn(move || {
        while std::net::TcpStream::connect(&address).is_ok() {
            std::thread::sleep(std::time::Duration::from_millis(10));
        }
        socket.write_all(&body).unwrap();
        std::io::read_to_string(socket).unwrap()
    });
    assert_eq!(server.terminate(), Some(0));
    assert!(rest.join().unwrap().starts_with("HTTP/1.1 200"));
    assert!(
        other
            .get("/packages/a", "")
            .text()
            .contains("<strong class=\"figure\">1</strong>")
    );
    let logged = server
        .log()
        .lines()
        .filter_map(|line| serde_json::from_str(line).ok())
        .collect();
    assert_eq!(
        each(&serde_json::Value::Array(logged), "message"),
        ["request", "stopping", "request"]
    );
}

#[test]
fn metrics_count_a_refused_download_with_the_downloads() {
    let server = Server::start(&["--public"]);
    let path = format!("/v1/packages/a/blobs/sha256:{}", "0".repeat(64));
    assert_eq!(server.get(&path, "").status, 404);
    let metrics = server.get("/metrics", "").text();
    let line = "skillpkg_requests_total{route=\"blobs\",status=\"404\"} 1\n";
    assert!(metrics.contains(line), "{metrics}");
}
