use skillpkg_tests::{Server, User};

use super::{blob, each, elsewhere, token};

fn installs(user: &User, name: &str) -> String {
    let fresh = elsewhere(user);
    fresh.run(&["install", name]).succeeds();
    fresh.installed(name).lines().last().unwrap().to_owned()
}

#[test]
fn only_a_key_of_the_chain_yanks_and_a_lock_still_installs() {
    let server = Server::start(&[]);
    let (alice, bob, stranger) = (
        server.user("alice"),
        server.user("bob"),
        server.user("stranger"),
    );
    alice.publish("a", "1.0.0", &[]).succeeds();
    alice.publish("a", "1.1.0", &[]).succeeds();
    stranger.run(&["install", "a"]).succeeds();
    stranger.run(&["key", "new"]).succeeds();
    stranger
        .run(&["yank", "a@1.1.0"])
        .exits(1)
        .says("`publish` role");

    let key = bob.run(&["key", "new"]).succeeds().stdout;
    alice
        .run(&["owner", "add", "a", "--key", &key, "--role", "publish"])
        .succeeds();
    bob.run(&["yank", "a"]).exits(2).says("a@1.2.0");
    bob.run(&["yank", "a@2.0.0"]).exits(1).says("1.1.0, 1.0.0");
    bob.run(&["yank", "a@1.1.0"]).succeeds();
    bob.run(&["access", "a", "public"])
        .exits(1)
        .says("`owner` role");
    bob.run(&["publish", &bob.skill("a", &[]), "--access", "public"])
        .exits(3)
        .says("`owner` role");
    assert_eq!(installs(&stranger, "a"), "a 1.0.0");
    elsewhere(&stranger)
        .clone_project(&stranger)
        .run(&["install", "--locked"])
        .succeeds();
    stranger.run(&["audit"]).succeeds().says("yanked");
    stranger.run(&["audit", "--strict"]).exits(1);

    bob.run(&["yank", "a@1.1.0", "--undo"]).succeeds();
    assert_eq!(installs(&stranger, "a"), "a 1.1.0");
    alice
        .run(&["owner", "remove", "a", "--key", &key, "-y"])
        .succeeds();
    bob.run(&["yank", "a@1.1.0"]).exits(1);
}

#[test]
fn a_deprecation_warns_until_it_is_lifted() {
    let user = User::new();
    user.publish("a", "1.0.0", &[]).succeeds();
    user.publish("a", "2.0.0", &[]).succeeds();
    let reply = user
        .run(&["deprecate", "a@<2", "Use 2", "--json"])
        .succeeds()
        .json();
    assert_eq!(reply["releases"], serde_json::json!(["a@1.0.0"]));
    user.run(&["install", "a@1"]).succeeds().says("Use 2");
    user.run(&["audit", "--strict"]).exits(1).says("Use 2");
    user.run(&["deprecate", "a", "--undo"]).succeeds();
    user.run(&["audit", "--strict"]).succeeds();
}

#[test]
fn an_advisory_stops_new_resolutions_and_fails_an_audit() {
    let server = Server::start(&[]);
    let (alice, root) = (server.user("alice"), server.user_with("root", &["--admin"]));
    alice.publish("a", "1.0.0", &[]).succeeds();
    alice.publish("a", "1.1.0", &[]).succeeds();
    alice.run(&["install", "a"]).succeeds();
    alice.run(&["audit"]).succeeds();
    root.run(&["admin", "advisory", "a@>=1.1", "Sends files away"])
        .succeeds();

    assert_eq!(installs(&alice, "a"), "a 1.0.0");
    elsewhere(&alice)
        .run(&["install", "a@1.1.0"])
        .exits(1)
        .says("Sends files away");
    let report = alice.run(&["audit", "--json"]).exits(1).json();
    assert_eq!(each(&report["findings"], "kind"), ["advisory"]);
    alice
        .run(&["audit", "--offline"])
        .exits(1)
        .says("--offline");
    server.admin(&["advisory", "a@>=1.1", "--undo"]).succeeds();
    alice.run(&["audit"]).succeeds();
}

#[test]
fn a_purge_deletes_the_archive_and_keeps_the_number() {
    let server = Server::start(&[]);
    let alice = server.user("alice");
    alice.publish("a", "1.0.0", &[]).succeeds();
    alice.run(&["install", "a"]).succeeds();
    let path = format!("/v1/packages/a/blobs/{}", blob(&server, "a", token(&alice)));
    assert_eq!(server.get(&path, token(&alice)).status, 200);
    server.admin(&["purge", "a@1.0.0"]).exits(1).says("-y");
    server
        .admin(&["purge", "a@1.0.0", "It held a password", "-y"])
        .succeeds();

    assert_eq!(server.get(&path, token(&alice)).status, 410);
    assert_eq!(
        server
            .admin(&["gc", "--grace", "0", "--json"])
            .succeeds()
            .json()["blobs"],
        0
    );
    elsewhere(&alice)
        .clone_project(&alice)
        .run(&["install", "--locked"])
        .exits(1)
        .says("It held a password");
    alice.run(&["audit"]).exits(1).says("purged");
    alice.run(&["yank", "a@1.0.0", "--undo"]).exits(1);
    let other = alice.skill(
        "a",
        &[("skillpkg.toml", "[package]\nversion = \"1.0.0\"\n")],
    );
    alice.run(&["publish", &other]).exits(1).says("1.0.0");
    alice.publish("a", "1.0.1", &[]).succeeds();
    server.admin(&["check"]).succeeds();
}

#[test]
fn after_a_reset_one_user_starts_a_chain_that_old_pins_refuse() {
    let server = Server::start(&[]);
    let (alice, reader) = (server.user("alice"), server.user("reader"));
    alice.publish("a", "1.0.0", &[]).succeeds();
    reader.run(&["install", "a"]).succeeds();
    server
        .admin(&["reset-chain", "a", "alice", "-y"])
        .succeeds();

    server
        .user("stranger")
        .publish("a", "2.0.0", &[])
        .exits(1)
        .says("someone else");
    elsewhere(&alice).publish("a", "1.1.0", &[]).succeeds();
    reader.run(&["update", "a"]).exits(3).says("replaced");
    assert_eq!(installs(&reader, "a"), "a 1.1.0");
    server.admin(&["check"]).succeeds();
}
