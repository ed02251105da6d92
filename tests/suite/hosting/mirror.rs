use skillpkg_keys::{Role, SigningKey};
use skillpkg_tests::http::Site;
use skillpkg_tests::{Server, User, write};

use super::{elsewhere, token};

fn mirror_of(url: &str) -> Server {
    Server::start(&["--public", "--upstream", url, "--upstream-refresh", "0"])
}

#[test]
fn a_mirror_changes_no_lock_and_outlives_its_upstream() {
    let mut upstream = Server::start(&["--public"]);
    let (alice, mirror) = (upstream.user("alice"), mirror_of(&upstream.url));
    alice.publish("b", "1.0.0", &[]).succeeds();
    alice.publish("@acme/a", "1.0.0", &[("b", "^1")]).succeeds();
    alice.run(&["install", "@acme/a"]).succeeds();
    let url = upstream.url.clone();
    let through_mirror = || {
        let user = User::new().with_env("SKILLPKG_REGISTRY", &url);
        write(
            &user.skillpkg_home().join("config.toml"),
            format!("[mirrors]\n\"{url}\" = \"{}\"\n", mirror.url),
        );
        user.run(&["install", "@acme/a"]).succeeds();
        user
    };
    let user = through_mirror();
    assert_eq!(user.read("skillpkg.lock"), alice.read("skillpkg.lock"));

    upstream.admin(&["advisory", "b", "Unsafe"]).succeeds();
    user.run(&["audit"]).exits(1).says("Unsafe");
    upstream.admin(&["advisory", "b", "--undo"]).succeeds();
    user.run(&["audit"]).succeeds();

    upstream.stop();
    assert_eq!(
        through_mirror().read("skillpkg.lock"),
        alice.read("skillpkg.lock")
    );
    assert_eq!(
        mirror.get("/v1/packages/unseen", "").json()["reason"],
        "upstream"
    );
    mirror.admin(&["check"]).succeeds();
}

#[test]
fn local_names_win_and_are_never_asked_for_upstream() {
    let upstream = Server::start(&["--public"]);
    let (alice, url) = (upstream.user("alice"), upstream.url.clone());
    alice.publish("a", "9.0.0", &[]).succeeds();
    alice.publish("b", "9.0.0", &[]).succeeds();
    let between = Site::start(move |request| request.forward(&url));
    let mirror = mirror_of(&between.url);
    let bob = mirror.user("bob");
    bob.publish("a", "1.0.0", &[]).succeeds();
    bob.run(&["install", "a"]).succeeds();
    assert!(bob.installed("a").contains("a 1.0.0") && between.take_requests().is_empty());

    // Once others may depend on the upstream's package, only an administrator hands its name over.
    elsewhere(&bob).run(&["install", "b"]).succeeds();
    assert_ne!(elsewhere(&bob).publish("b", "1.0.0", &[]).code, Some(0));
    mirror.admin(&["reset-chain", "b", "bob", "-y"]).succeeds();
    bob.publish("b", "1.0.0", &[]).succeeds();
    let gc = |grace| {
        mirror
            .admin(&["gc", "--grace", grace, "--json"])
            .succeeds()
            .json()["blobs"]
            .take()
    };
    assert_eq!([gc("3600"), gc("0"), gc("0")], [0, 1, 0]);
    bob.run(&["install", "b"]).succeeds();
    assert!(bob.installed("b").contains("b 1.0.0"));
}

#[test]
fn a_damaged_upstream_archive_is_not_kept() {
    let upstream = Server::start(&["--public"]);
    upstream.user("alice").publish("a", "1.0.0", &[]).succeeds();
    let url = upstream.url.clone();
    let between = Site::start(move |request| {
        let mut response = request.forward(&url);
        response.body[20] ^= u8::from(request.target.contains("/blobs/"));
        response
    });
    let mirror = mirror_of(&between.url);
    mirror.user("bob").run(&["install", "a"]).exits(3);
    mirror.admin(&["check"]).succeeds();
}

#[test]
fn what_needs_a_token_upstream_needs_one_on_the_mirror() {
    let upstream = Server::start(&[]);
    let alice = upstream.user("alice");
    alice.publish("a", "1.0.0", &[]).succeeds();
    let operator = Server::operator().with_env("SKILLPKG_UPSTREAM_TOKEN", token(&alice));
    let mirror = Server::start_as(operator, &["--public", "--upstream", &upstream.url]);
    mirror.user("bob").run(&["install", "a"]).succeeds();
    assert_eq!(mirror.get("/v1/packages/a", "").status, 404);
}

#[test]
fn a_mirror_follows_an_owner_chain_that_grows_and_no_other() {
    let upstream = Server::start(&["--public"]);
    let (mirror, alice) = (mirror_of(&upstream.url), upstream.user("alice"));
    let package = |server: &Server| server.get("/v1/packages/a", "").json();
    alice.publish("a", "1.0.0", &[]).succeeds();
    assert_eq!(package(&mirror), package(&upstream));

    let colleague = SigningKey::generate().member(Role::Publish).to_line();
    alice
        .run(&["owner", "add", "a", "--key", &colleague, "-y"])
        .succeeds();
    let extended = package(&upstream);
    assert_eq!(extended["chain"].as_array().unwrap().len(), 2);
    assert_eq!(package(&mirror), extended);

    let bob = upstream.user("bob");
    upstream
        .admin(&["reset-chain", "a", "bob", "-y"])
        .succeeds();
    bob.publish("a", "2.0.0", &[]).succeeds();
    assert_eq!(package(&mirror), extended);
}
