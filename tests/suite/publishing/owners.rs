use skillpkg_tests::{Server, User};

use crate::licensing::new_key;

#[test]
fn a_colleagues_release_installs_in_a_pinned_project() {
    let server = Server::start(&[]);
    let [alice, bob, carol] = ["alice", "bob", "carol"].map(|name| server.user(name));
    alice.publish("@acme/a", "1.0.0", &[]).succeeds();
    carol.run(&["install", "@acme/a@^1"]).succeeds();

    let key = new_key(&bob);
    bob.publish("@acme/a", "1.1.0", &[])
        .exits(3)
        .says("owner add @acme");
    bob.run(&["owner", "add", "@acme", "--key", &key]).exits(3);
    alice
        .run(&["owner", "add", "@acme/a", "--key", &key])
        .succeeds();
    bob.publish("@acme/a", "1.1.0", &[]).succeeds();

    carol.run(&["update"]).succeeds();
    assert!(carol.installed("a").contains("@acme/a 1.1.0"));
    let fingerprint = bob.run(&["key", "--json"]).json()["fingerprint"].take();
    assert!(
        carol
            .read("skillpkg.lock")
            .contains(fingerprint.as_str().unwrap())
    );
}

#[test]
fn a_ci_key_publishes_but_cannot_change_the_owners() {
    let server = Server::start(&[]);
    let alice = server.user("alice");
    alice.run(&["key", "new", "--out", "ci-key"]).succeeds();
    alice
        .run(&[
            "owner",
            "add",
            "a",
            "--key",
            "ci-key.pub",
            "--role",
            "publish",
        ])
        .succeeds();

    let job = server
        .user("ci")
        .with_env("CI", "true")
        .with_env("SKILLPKG_SIGNING_KEY", alice.read("ci-key"));
    job.publish("a", "1.0.0", &[]).succeeds();
    job.run(&["owner", "add", "a", "--key", &new_key(&User::new())])
        .exits(3)
        .says("`owner` role");
    job.run(&["owner", "remove", "a", "--key", &alice.run(&["key"]).stdout])
        .exits(3);
    assert_eq!(
        alice
            .run(&["owner", "list", "a", "--json"])
            .succeeds()
            .json()["keys"]
            .as_array()
            .unwrap()
            .len(),
        2
    );
    alice
        .run(&["owner", "remove", "a", "--key", &alice.run(&["key"]).stdout])
        .exits(1)
        .says("no owner left");
}

#[test]
fn a_removed_keys_releases_stay_valid_unless_disowned() {
    let server = Server::start(&[]);
    let [alice, bob] = ["alice", "bob"].map(|name| server.user(name));
    let key = new_key(&bob);
    alice.run(&["owner", "add", "a", "--key", &key]).succeeds();
    bob.publish("a", "1.0.0", &[]).succeeds();
    bob.publish("a", "1.0.1", &[]).succeeds();
    let early = server.user("carol");
    early.run(&["install", "a"]).succeeds();

    alice
        .run(&["owner", "remove", "a", "--key", &key, "--disown", "a@1.0.1"])
        .succeeds()
        .says("stay valid: a@1.0.0");
    bob.publish("a", "1.0.2", &[]).exits(3);
    server
        .user("dave")
        .run(&["install", "a"])
        .succeeds()
        .says("a 1.0.0");
    server
        .user("erin")
        .clone_project(&early)
        .run_without_change(&["install", "--locked"])
        .exits(3);
}

#[test]
fn a_chain_can_be_pinned_before_first_use() {
    let server = Server::start(&[]);
    let [alice, carol] = ["alice", "carol"].map(|name| server.user(name));
    let chain = alice
        .run(&["publish", &alice.skill("a", &[]), "--json"])
        .succeeds()
        .json()["packages"][0]["chain"]
        .take();

    carol
        .run(&["trust", "add", "a", &format!("sha256:{}", "0".repeat(64))])
        .succeeds();
    carol
        .run_without_change(&["install", "a", "-y", "--force"])
        .exits(3)
        .says(chain.as_str().unwrap());
    carol
        .run_without_change(&["trust", "add", "a", "-y"])
        .exits(3);
    carol
        .run_without_change(&["trust", "add", "a", &new_key(&User::new())])
        .exits(3);
    carol
        .run(&["trust", "add", "a", &alice.run(&["key"]).stdout])
        .succeeds();
    carol.run(&["install", "a"]).succeeds();
    assert_eq!(
        carol.run(&["trust", "list", "--json"]).json()["pins"][0]["chain"],
        chain
    );
    carol.run(&["trust", "remove", "a"]).succeeds();
    assert_eq!(
        carol.run(&["trust", "--json"]).json()["pins"],
        serde_json::json!([])
    );
}

#[test]
fn a_scope_typed_without_its_at_sign_claims_no_name() {
    let user = User::new();
    user.run(&["publish", &user.skill("a", &[]), "--scope", "@acme"])
        .succeeds();
    user.run(&["key", "new", "--out", "ci"]).succeeds();
    user.run(&["owner", "add", "acme", "--key", "ci.pub"])
        .exits(1)
        .says("Write `@acme`");
    user.run(&["owner", "list", "acme"]).exits(1);
    user.run(&["owner", "add", "other", "--key", "ci.pub"])
        .succeeds()
        .says("Claiming `other`");
}
