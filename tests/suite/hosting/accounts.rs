use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::time::Duration;

use skillpkg_tests::{Server, User};

use super::session::Session;
use super::{each, elsewhere, token};

#[test]
fn login_checks_and_stores_a_token_and_sets_the_first_default() {
    let (server, other, user) = (Server::start(&[]), Server::start(&[]), User::new());
    assert!(server.log().contains("admin token YOUR_NAME --admin"));
    user.run(&["login", &server.url]).exits(2).says("--token");
    user.run(&["login", &server.url, "--token", "skp_wrong"])
        .exits(1)
        .says("unknown or revoked");
    let credentials = user.skillpkg_home().join("credentials.json");
    assert!(!credentials.exists());

    let piped = format!("\u{feff}{}\r\n", server.token("Alice"));
    user.run_with_input(&["login", &format!("{}/", server.url)], &piped)
        .succeeds()
        .says("as alice");
    #[cfg(unix)]
    assert_eq!(
        std::os::unix::fs::MetadataExt::mode(&credentials.metadata().unwrap()) & 0o777,
        0o600
    );
    let second = user.run(&[
        "login",
        &other.url,
        "--token",
        &other.token("alice"),
        "--json",
    ]);
    assert_eq!(second.succeeds().json()["default"], false);
    user.publish("a", "1.0.0", &[]).succeeds().says(&server.url);
    user.run(&["logout"]).succeeds();
    user.run(&["search"]).exits(1).says("skillpkg login");
}

#[test]
fn a_token_is_limited_listed_and_revoked() {
    let server = Server::start(&[]);
    let alice = server.user("alice");
    let create = |options: &[&str]| {
        alice
            .run(&[&["token", "create", "--json"], options].concat())
            .succeeds()
            .json()
    };
    let (read, narrow) = (
        create(&[]),
        create(&["--right", "publish", "--package", "@acme", "--label", "job"]),
    );
    let listed = alice
        .run(&["token", "list", "--json"])
        .succeeds()
        .never_says("skp_")
        .json();
    assert!(each(&listed["tokens"], "label").contains(&"job"));

    let full = token(&alice).to_owned();
    let alice = alice.with_env("SKILLPKG_TOKEN", read["token"].as_str().unwrap());
    alice
        .publish("@acme/a", "1.0.0", &[])
        .exits(1)
        .says("`publish` right");
    let alice = alice.with_env("SKILLPKG_TOKEN", narrow["token"].as_str().unwrap());
    alice.publish("@acme/a", "1.0.0", &[]).succeeds();
    alice
        .publish("@acme-labs/a", "1.0.0", &[])
        .exits(1)
        .says("limited to @acme");
    alice
        .run(&["token", "create"])
        .exits(1)
        .says("`manage` right");

    let owner = elsewhere(&alice).with_env("SKILLPKG_TOKEN", &full);
    owner
        .run(&["token", "revoke", &full])
        .exits(2)
        .never_says(&full);
    owner
        .run(&["token", "revoke", narrow["id"].as_str().unwrap()])
        .succeeds();
    alice.run(&["search"]).exits(1).says("revoked");
    assert!(!server.log().contains("skp_"));
}

#[test]
fn an_expired_token_and_a_disabled_user_are_refused() {
    let server = Server::start(&[]);
    let (brief, lasting) = (
        server.token_with("bob", &["--expires", "1s"]),
        server.token("bob"),
    );
    std::thread::sleep(Duration::from_millis(1100));
    assert!(server.get("/v1/whoami", &brief).text().contains("expired"));
    for (disabled, status) in [("false", 200), ("true", 401), ("false", 401)] {
        server
            .admin(&["user", "bob", "--disabled", disabled])
            .succeeds();
        assert_eq!(server.get("/v1/whoami", &lasting).status, status);
    }
}

#[test]
fn members_close_a_scope_and_each_change_is_logged() {
    let server = Server::start(&[]);
    let (alice, bob) = (server.user("alice"), server.user("bob"));
    let carol = server.user("carol");
    alice.publish("@acme/a", "1.0.0", &[]).succeeds();
    elsewhere(&carol).run(&["install", "@acme/a"]).succeeds();
    carol
        .run(&["member", "add", "@acme", "carol", "--role", "admin"])
        .exits(1)
        .says("`owner` role");
    alice
        .run(&["member", "add", "@acme", "bobb"])
        .exits(1)
        .says("`bobb` was not found");

    let members = alice
        .run(&["member", "add", "@acme", "bob", "--json"])
        .succeeds()
        .json();
    assert_eq!(
        members["members"],
        serde_json::json!({ "alice": "admin", "bob": "reader" })
    );
    bob.run(&["install", "@acme/a"]).succeeds();
    carol
        .run(&["install", "@acme/a"])
        .exits(1)
        .says("not found");
    alice
        .run(&["member", "remove", "@acme", "alice"])
        .exits(1)
        .says("no admin left");
    alice.run(&["member", "remove", "@acme", "bob"]).succeeds();
    elsewhere(&bob).run(&["install", "@acme/a"]).exits(1);

    let log = alice.run(&["log", "@acme", "--json"]).succeeds().json();
    assert_eq!(
        each(&log["events"], "action"),
        ["member", "member", "member", "publish", "claim"]
    );
    assert_eq!(each(&log["events"], "actor"), ["alice"; 5]);
}

#[test]
fn logout_ends_a_token_from_a_browser_and_spares_one_that_was_pasted() {
    let (server, user) = (Server::start(&[]), User::new());
    let pasted = server.token("alice");
    let is_valid = |token: &str| server.get("/v1/whoami", token).status == 200;
    user.run(&["login", &server.url, "--token", &pasted])
        .succeeds();
    user.run(&["logout"]).succeeds();
    assert!(is_valid(&pasted));

    let mut login = user
        .command(&["login", "--browser"])
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(login.stderr.take().unwrap()).lines();
    let link = lines.nth(1).unwrap().unwrap();
    let (_, code) = link.split_once('?').unwrap();
    Session::new(&server, &pasted).post("/login/terminal", code);
    assert!(login.wait().unwrap().success());
    let stored = std::fs::read(user.skillpkg_home().join("credentials.json")).unwrap();
    let stored: serde_json::Value = serde_json::from_slice(&stored).unwrap();
    let minted = stored["tokens"][&server.url].as_str().unwrap();
    assert!(is_valid(minted));
    user.run(&["logout"]).succeeds();
    assert!(!is_valid(minted) && is_valid(&pasted));
}
