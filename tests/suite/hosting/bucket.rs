//! What the registry makes of a bucket's refusals.

use skillpkg_tests::http::{Response, Site};
use skillpkg_tests::{Server, User};

use super::noise;

/// A host whose registry has SQLite, and `site` for S3.
pub fn operator_on(site: &Site) -> User {
    User::new()
        .with_env("SKILLPKG_STORAGE", "s3://skills/registry")
        .with_env("AWS_ENDPOINT", &site.url)
        .with_env("AWS_ALLOW_HTTP", "true")
        .with_env("AWS_ACCESS_KEY_ID", "registry")
        .with_env("AWS_SECRET_ACCESS_KEY", "test-only")
}

pub fn accepted() -> Response {
    Response::new(200, "").with_header("etag", "\"1\"")
}

fn refused(status: u16, code: &str) -> Response {
    Response::new(status, format!("<Error><Code>{code}</Code></Error>"))
}

#[test]
fn a_registry_without_its_bucket_is_not_ready() {
    let bucket = Site::start(|_| refused(404, "NoSuchBucket"));
    let server = Server::start_as(operator_on(&bucket), &[]);
    let answer = server.get("/readyz", "");
    assert_eq!((answer.status, answer.header("retry-after")), (503, "2"));
    assert!(server.log().contains("NoSuchBucket"));
}

#[test]
fn an_archive_that_is_already_gone_can_be_purged() {
    let bucket = Site::start(|request| match &*request.method {
        "DELETE" => refused(404, "NoSuchKey"),
        _ => accepted(),
    });
    let server = Server::start_as(operator_on(&bucket), &[]);
    server.user("alice").publish("a", "1.0.0", &[]).succeeds();
    server.admin(&["purge", "a@1.0.0", "-y"]).succeeds();
}

#[test]
fn a_failed_upload_leaves_no_parts_behind() {
    let started =
        "<InitiateMultipartUploadResult><UploadId>7</UploadId></InitiateMultipartUploadResult>";
    let bucket = Site::start(move |request| match &*request.method {
        "POST" => Response::new(200, started),
        "PUT" if request.target.contains("partNumber") => refused(403, "AccessDenied"),
        _ => accepted(),
    });
    let server = Server::start_as(operator_on(&bucket), &[]);
    let alice = server.user("alice");
    // Three parts, so that the first fails while the last is still being read.
    let big = alice.skill("big", &[]);
    std::fs::write(format!("{big}/noise.bin"), noise(21 << 20)).unwrap();
    alice.run(&["publish", &big]).exits(1).says("operator");
    let requests = bucket.take_requests();
    let count = |method| requests.iter().filter(|r| r.method == method).count();
    assert!(count("POST") > 0);
    assert_eq!(count("DELETE"), count("POST"));
}

#[test]
fn a_restore_claims_the_prefix_before_it_stores_an_archive() {
    let old = Server::start_as(User::new(), &[]);
    let alice = old.user("alice");
    alice.publish("a", "1.0.0", &[]).succeeds();
    let backup = alice.root.join("backup");
    let backup = backup.to_str().unwrap();
    old.admin(&["backup", backup]).succeeds();

    let bucket = Site::start(|_| accepted());
    let new = Server::start_as(operator_on(&bucket), &[]);
    new.admin(&["restore", backup]).succeeds();
    let requests = bucket.take_requests();
    let first = requests.iter().find(|r| r.method == "PUT").unwrap();
    assert!(first.target.contains("/registries/"), "{}", first.target);
}
