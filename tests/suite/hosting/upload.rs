//! What the registry makes of uploads that our own client would not send.

use skillpkg_keys::{OwnerChain, SigningKey};
use skillpkg_tests::{Answer, Server, Upload, skill_md};

fn upload(name: &str, body: &str, key: &SigningKey) -> Upload {
    Upload::new(name, "1.0.0", &skill_md("a", body), key)
}

fn send(server: &Server, token: &str, body: Vec<u8>) -> (u16, String) {
    let answer = Answer::to(server.request("POST", "/v1/publish", token).body(body));
    (
        answer.status,
        answer.json()["reason"].as_str().unwrap_or("").to_owned(),
    )
}

#[test]
fn a_bad_release_refuses_its_whole_batch() {
    let (server, key) = (Server::start(&[]), SigningKey::generate());
    let token = server.token("alice");
    type Spoil = fn(&mut Upload);
    let cases: [(Spoil, u16, &str); 7] = [
        (|u| u.archive[20] ^= 1, 422, "digest_mismatch"),
        (|u| u.archive.push(0), 422, "digest_mismatch"),
        (
            |u| u.claims.tree = skillpkg_formats::package::Tree::default().digest(),
            422,
            "digest_mismatch",
        ),
        (|u| u.claims.version.major = 2, 422, "wrong_release"),
        (|u| u.claims.chain = u.claims.blob, 422, "wrong_chain"),
        (
            |u| {
                u.chain = OwnerChain::start(u.chain.namespace().clone(), &SigningKey::generate());
                u.claims.chain = u.chain.id();
            },
            422,
            "untrusted_signature",
        ),
        (
            |u| {
                u.archive.truncate(30);
                (u.claims.blob, u.claims.size) = (skillpkg_formats::Digest::of(&u.archive), 30);
            },
            400,
            "invalid_archive",
        ),
    ];
    for (spoil, status, reason) in cases {
        let mut bad = upload("bad", "text", &key);
        spoil(&mut bad);
        let body = Upload::body(&[upload("good", "other", &key), bad], &key);
        assert_eq!(send(&server, &token, body), (status, reason.to_owned()));
    }
    let whole = Upload::body(&[upload("good", "other", &key)], &key);
    for length in [0, 4, 40, whole.len() - 1] {
        assert_eq!(send(&server, &token, whole[..length].to_vec()).0, 400);
    }
    assert_eq!(send(&server, &token, vec![0xff; 8]).0, 413);
    let version = format!("1.0.0-{}", "a".repeat(995));
    let long = Upload::new("good", &version, &skill_md("a", "text"), &key);
    assert_eq!(send(&server, &token, Upload::body(&[long], &key)).0, 413);
    assert_eq!(
        server.get("/v1/owners/good", &token).json()["reason"],
        "not_found"
    );
    assert_eq!(send(&server, &token, whole).0, 200);
}

#[test]
fn a_version_keeps_its_first_content() {
    let (server, key) = (Server::start(&[]), SigningKey::generate());
    let token = server.token("alice");
    let first = upload("@acme/a", "first", &key);
    let path = format!("/v1/packages/@acme%2Fa/blobs/{}", first.claims.blob);
    let (archive, body) = (first.archive.clone(), Upload::body(&[first], &key));
    for created in [true, false] {
        let answer = Answer::to(
            server
                .request("POST", "/v1/publish", &token)
                .body(body.clone()),
        );
        assert_eq!(answer.json()["created"][0], created);
    }
    for version in ["1.0.0", "1.0.0+build"] {
        let second = Upload::new("@acme/a", version, &skill_md("a", "second"), &key);
        assert_eq!(
            send(&server, &token, Upload::body(&[second], &key)),
            (409, "version_exists".into())
        );
    }
    assert_eq!(server.get(&path, &token).body, archive);

    let package = server.get("/v1/packages/@acme/a", &token);
    let again = server.request("GET", "/v1/packages/@acme%2Fa", &token);
    assert_eq!(
        Answer::to(again.header("if-none-match", package.header("etag"))).status,
        304
    );
    for path in ["/v1/search", "/v1/packages/missing", "/marketplace.json"] {
        let answer = server.get(path, &token);
        assert_eq!(answer.header("cache-control"), "private, no-store");
    }
}

#[test]
fn the_default_limits_let_a_thousand_skills_through_and_the_upload_limit_is_named() {
    let (server, key) = (Server::start(&[]), SigningKey::generate());
    let uploads = Vec::from_iter((0..1000).map(|n| upload(&format!("@acme/s{n}"), "text", &key)));
    let (token, body) = (server.token("alice"), Upload::body(&uploads, &key));
    let small = server.replica(&["--upload-limit", "1"]);
    let refused = Answer::to(
        small
            .request("POST", "/v1/publish", &token)
            .body(body.clone()),
    );
    assert!(
        refused.status == 413 && refused.text().contains("1 MiB"),
        "{}",
        refused.text()
    );
    assert_eq!(send(&server, &token, body).0, 200);
    assert_eq!(
        server.get("/v1/search?q=tidies", &token).json()["total"],
        1000
    );
}
