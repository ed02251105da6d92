//! Every route against every role.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use skillpkg_formats::protocol::license::REQUEST_TYPE;
use skillpkg_formats::protocol::{PROOF_TYPE, Proof};
use skillpkg_keys::{SigningKey, dsse};
use skillpkg_tests::{Answer, Server, Upload, skill_md};

use super::session::Session;
use super::{blob, describe, token};

/// The columns of each expectation.
const ROLES: [&str; 9] = [
    "nobody",
    "outsider",
    "reader",
    "publisher",
    "scope admin",
    "its read token",
    "its token for another package",
    "its publish token",
    "registry admin",
];

const ANYONE: [u16; 9] = [200; 9];
const USERS: [u16; 9] = [401, 200, 200, 200, 200, 200, 200, 200, 200];
const READERS: [u16; 9] = [401, 404, 200, 200, 200, 200, 404, 200, 200];
const ACCOUNTS: [u16; 9] = [401, 200, 200, 200, 200, 403, 403, 403, 200];
const PUBLISHERS: [u16; 9] = [401, 403, 403, 200, 200, 403, 403, 200, 200];
const SCOPE_WRITERS: [u16; 9] = [401, 403, 403, 403, 200, 403, 403, 200, 200];
const SCOPE_ADMINS: [u16; 9] = [401, 403, 403, 403, 200, 403, 403, 403, 200];
const ADMINS: [u16; 9] = [401, 403, 403, 403, 403, 403, 403, 403, 200];

/// A private registry whose `@acme` is limited to its members.
struct Company {
    server: Server,
    tokens: [String; 9],
    key: SigningKey,
    upload: Vec<u8>,
}

/// The outsider is not told that the package exists.
fn hidden(mut statuses: [u16; 9]) -> [u16; 9] {
    statuses[1] = 404;
    statuses
}

fn company() -> Company {
    let (server, key) = (Server::start(&[]), SigningKey::generate());
    let tokens = [
        String::new(),
        server.token("outsider"),
        server.token("reader"),
        server.token("publisher"),
        server.token("admin"),
        server.token_with("admin", &["--right", "read"]),
        server.token_with("admin", &["--package", "other"]),
        server.token_with("admin", &["--right", "publish"]),
        server.token_with("root", &["--admin"]),
    ];
    let upload = Upload::body(
        &[Upload::new(
            "@acme/a",
            "1.0.0",
            &skill_md("a", "text"),
            &key,
        )],
        &key,
    );
    assert_eq!(
        Answer::to(
            server
                .request("POST", "/v1/publish", &tokens[3])
                .body(upload.clone())
        )
        .status,
        200
    );
    for role in ["admin", "reader", "publisher"] {
        let change = json!({ "change": { "action": "member", "namespace": "@acme", "user": role, "role": role } });
        assert_eq!(
            Answer::to(
                server
                    .request("POST", "/v1/changes", &tokens[8])
                    .json(&change)
            )
            .status,
            200
        );
    }
    Company {
        server,
        tokens,
        key,
        upload,
    }
}

#[test]
fn every_api_route() {
    let Company {
        server,
        tokens,
        key,
        upload,
    } = company();
    let digest = blob(&server, "@acme/a", &tokens[8]);
    let chain = server.get("/v1/owners/@acme", &tokens[8]).json()["chain"].take();
    let body = |value: Value| value.to_string().into_bytes();
    let unsigned = |change: Value| body(json!({ "change": change }));
    let signed = |change: Value| {
        let time = std::time::UNIX_EPOCH.elapsed().unwrap().as_secs() as i64;
        let proof = Proof {
            change: serde_json::from_value(change.clone()).unwrap(),
            time,
        };
        body(json!({ "change": change, "proof": dsse::sign(PROOF_TYPE, &proof, &key) }))
    };
    let ordered = |request: Value| {
        let time = std::time::UNIX_EPOCH.elapsed().unwrap().as_secs();
        let order = json!({ "time": time, "request": request });
        body(json!({ "order": dsse::sign(REQUEST_TYPE, &order, &key) }))
    };
    let unyank = json!({ "action": "yank", "name": "@acme/a", "version": "1.0.0", "undo": true });
    let deprecate = json!({ "action": "deprecate", "name": "@acme/a", "message": "old" });
    let access = json!({ "action": "access", "name": "@acme/a", "access": "private" });
    let member =
        json!({ "action": "member", "namespace": "@acme", "user": "reader", "role": "reader" });
    let cases = [
        ("GET /healthz", vec![], ANYONE),
        ("GET /readyz", vec![], ANYONE),
        ("GET /v1/login", vec![], ANYONE),
        ("POST /v1/login", body(json!({ "secret": "x" })), ANYONE),
        ("GET /metrics", vec![], USERS),
        ("GET /v1/whoami", vec![], USERS),
        ("GET /v1/search", vec![], USERS),
        ("GET /marketplace.json", vec![], USERS),
        ("GET /.well-known/agent-skills/index.json", vec![], USERS),
        (
            "POST /v1/resolve",
            body(json!({ "packages": [{ "name": "@acme/a" }] })),
            USERS,
        ),
        ("GET /{scope}/marketplace.json", vec![], READERS),
        (
            "GET /{scope}/.well-known/agent-skills/index.json",
            vec![],
            READERS,
        ),
        ("GET /v1/packages/{name}", vec![], READERS),
        ("GET /v1/packages/{name}/blobs/{digest}", vec![], READERS),
        ("GET /v1/packages/{name}/plugins/{hex}.zip", vec![], READERS),
        (
            "POST /v1/fetch",
            body(json!({ "blobs": [{ "name": "@acme/a", "digest": digest }] })),
            READERS,
        ),
        ("GET /v1/owners/{namespace}", vec![], READERS),
        ("GET /v1/members/{namespace}", vec![], READERS),
        ("GET /v1/tokens", vec![], ACCOUNTS),
        (
            "POST /v1/tokens",
            body(json!({ "right": "read" })),
            ACCOUNTS,
        ),
        ("GET /v1/tokens?all=true", vec![], ADMINS),
        ("GET /v1/events", vec![], ADMINS),
        ("GET /v1/events?namespace=@acme", vec![], SCOPE_ADMINS),
        ("POST /v1/publish", upload, PUBLISHERS),
        (
            "POST /v1/licensing/sign-in",
            body(json!({ "holders": [digest] })),
            ANYONE,
        ),
        (
            "POST /v1/licensing/key",
            body(json!({ "name": "@acme/a", "version": "1.0.0", "holder": digest, "seat": "a" })),
            [401, 403, 403, 403, 403, 403, 403, 403, 403],
        ),
        (
            "POST /v1/licensing/ledger",
            ordered(json!({ "name": "@acme/a", "which": "all" })),
            PUBLISHERS,
        ),
        // Only a caller who may commit learns that the counter is stale.
        (
            "POST /v1/licensing/commit",
            ordered(
                json!({ "name": "@acme/a", "counter": 7, "licenses": [], "wraps": {}, "freed_seats": [] }),
            ),
            PUBLISHERS.map(|status| if status == 200 { 409 } else { status }),
        ),
        (
            "PUT /v1/owners/{namespace}",
            body(json!({ "chain": chain })),
            PUBLISHERS,
        ),
        (
            "POST /v1/changes",
            signed(unyank.clone()),
            hidden(PUBLISHERS),
        ),
        ("POST /v1/changes", unsigned(unyank), hidden(SCOPE_WRITERS)),
        (
            "POST /v1/changes",
            signed(deprecate.clone()),
            hidden(PUBLISHERS),
        ),
        (
            "POST /v1/changes",
            unsigned(deprecate),
            hidden(SCOPE_WRITERS),
        ),
        (
            "POST /v1/changes",
            signed(access.clone()),
            hidden(PUBLISHERS),
        ),
        ("POST /v1/changes", unsigned(access), hidden(SCOPE_ADMINS)),
        ("POST /v1/changes", unsigned(member), SCOPE_ADMINS),
        (
            "POST /v1/changes",
            signed(json!({ "action": "advisory", "name": "@acme/a", "reason": "x" })),
            ADMINS,
        ),
        (
            "POST /v1/changes",
            signed(
                json!({ "action": "purge", "name": "@acme/a", "version": "1.0.0", "reason": "x" }),
            ),
            ADMINS,
        ),
        (
            "POST /v1/changes",
            signed(json!({ "action": "reset_chain", "namespace": "@acme", "user": "root" })),
            ADMINS,
        ),
        (
            "DELETE /v1/tokens/{id}",
            vec![],
            [401, 404, 404, 404, 404, 403, 403, 403, 200],
        ),
    ];
    let someones = server.admin(&["token", "someone", "--json"]).json()["id"].take();
    let values = [
        ("{scope}", "@acme"),
        ("{namespace}", "@acme"),
        ("{name}", "@acme/a"),
        ("{digest}", &digest),
        ("{hex}", &digest["sha256:".len()..]),
        ("{id}", someones.as_str().unwrap()),
    ];
    for (route, body, expected) in &cases {
        let (method, path) = route.split_once(' ').unwrap();
        let path = values.iter().fold(path.to_owned(), |path, (key, value)| {
            path.replace(key, value)
        });
        for ((role, token), status) in ROLES.iter().zip(&tokens).zip(expected) {
            let request = server
                .request(method, &path, token)
                .header("content-type", "application/json");
            let answer = Answer::to(request.body(body.clone()));
            assert_eq!(
                answer.status,
                *status,
                "{route} as {role}: {}",
                answer.text()
            );
        }
    }

    let document = server.get("/openapi.json", "").json();
    let documented = document["paths"]
        .as_object()
        .unwrap()
        .iter()
        .flat_map(|(path, methods)| {
            methods
                .as_object()
                .unwrap()
                .keys()
                .map(move |method| format!("{} {path}", method.to_uppercase()))
        });
    let tested = cases
        .iter()
        .map(|case| case.0.split('?').next().unwrap().to_owned());
    assert_eq!(BTreeSet::from_iter(documented), BTreeSet::from_iter(tested));
    for reference in document.to_string().split("\"$ref\":\"#").skip(1) {
        let pointer = reference.split('"').next().unwrap();
        assert!(document.pointer(pointer).is_some(), "{pointer}");
    }
}

#[test]
fn every_page() {
    let Company { server, tokens, .. } = company();
    let code = format!("sha256:{}", "0".repeat(64));
    let (terminal, approval) = (
        format!("/login/terminal?code={code}"),
        format!("code={code}"),
    );
    let cases = [
        ("/login", None, ANYONE),
        ("/l/lic-00000000000000000000/@acme/a", None, ANYONE),
        ("/", None, USERS),
        ("/search?q=a", None, USERS),
        ("/scopes/@acme", None, READERS),
        ("/packages/@acme/a", None, READERS),
        ("/packages/@acme/a/versions", None, READERS),
        ("/packages/@acme/a/dependencies", None, READERS),
        ("/packages/@acme/a/diff?from=1.0.0", None, READERS),
        ("/packages/@acme/a/files", None, READERS),
        ("/packages/@acme/a/files/SKILL.md", None, READERS),
        ("/packages/@acme/a/raw/SKILL.md", None, READERS),
        ("/tokens", None, ACCOUNTS),
        (&terminal, None, ACCOUNTS),
        ("/log?namespace=@acme", None, SCOPE_ADMINS),
        ("/log", None, ADMINS),
        ("/users", None, ADMINS),
        (
            "/tokens",
            Some("label=&right=read&packages=&expires=7d"),
            ACCOUNTS,
        ),
        (
            "/tokens/revoke",
            Some("id=0"),
            [401, 404, 404, 404, 404, 403, 403, 403, 404],
        ),
        ("/login/terminal", Some(&*approval), ACCOUNTS),
        (
            "/scopes/@acme",
            Some("user=reader&role=reader"),
            SCOPE_ADMINS,
        ),
        ("/users", Some("name=reader&admin=false"), ADMINS),
        ("/logout", Some(""), ANYONE),
    ];
    let sessions = tokens.map(|token| Session::new(&server, &token));
    for (path, form, expected) in cases {
        for ((role, session), status) in ROLES.iter().zip(&sessions).zip(expected) {
            let answer = form.map_or_else(|| session.get(path), |form| session.post(path, form));
            let meaning = match answer.status {
                303 if answer.header("location").starts_with("/login?") => 401,
                303 => 200,
                status => status,
            };
            assert_eq!(
                meaning,
                status,
                "{path} {form:?} as {role}: {}",
                answer.text()
            );
        }
    }
}

#[test]
fn a_private_package_looks_like_a_missing_one() {
    let server = Server::start(&["--public"]);
    let (alice, outsider) = (server.user("alice"), server.token("outsider"));
    describe(&alice, "open", "A public skill.", "", &[]);
    describe(&alice, "@acme/shown", "A public skill.", "", &[]);
    alice
        .run(&["member", "add", "@acme", "alice", "--role", "admin"])
        .succeeds();
    let manifest = "[package]\nname = \"@acme/hidden\"\n[dependencies]\nopen = \"*\"\n";
    let folder = alice.skill("hidden", &[("skillpkg.toml", manifest)]);

    let observe = |digest: &str| {
        let paths = [
            "/v1/packages/@acme/hidden".to_owned(),
            format!("/v1/packages/@acme/hidden/blobs/{digest}"),
            format!("/v1/packages/open/blobs/{digest}"),
            "/v1/owners/@acme".into(),
            "/v1/search?q=hidden".into(),
            "/v1/search".into(),
            "/marketplace.json".into(),
            "/@acme/.well-known/agent-skills/index.json".into(),
            "/packages/@acme/hidden".into(),
            "/packages/open/dependencies".into(),
            "/scopes/@acme".into(),
            "/".into(),
        ];
        let resolve = json!({ "packages": [{ "name": "@acme/hidden" }], "dependencies": true });
        let fetch = json!({ "blobs": [{ "name": "@acme/hidden", "digest": digest }] });
        let as_seen_by = |token: &str| {
            let posts = [("/v1/resolve", &resolve), ("/v1/fetch", &fetch)]
                .map(|(path, body)| Answer::to(server.request("POST", path, token).json(body)));
            let answers = paths
                .iter()
                .map(|path| server.get(path, token))
                .chain(posts);
            Vec::from_iter(
                answers.map(|answer| (answer.status, answer.text().replace(digest, "DIGEST"))),
            )
        };
        [as_seen_by(""), as_seen_by(&outsider)]
    };
    let before = observe(&format!("sha256:{}", "0".repeat(64)));
    alice
        .run(&["publish", &folder, "--access", "private"])
        .succeeds();
    let digest = blob(&server, "@acme/hidden", token(&alice));
    assert_eq!(observe(&digest), before);

    alice.run(&["access", "@acme/hidden", "public"]).succeeds();
    assert_eq!(server.get("/v1/packages/@acme/hidden", "").status, 200);
}

#[test]
fn serving_in_public_opens_no_existing_package() {
    let server = Server::start(&[]);
    let alice = server.user("alice");
    alice.publish("a", "1.0.0", &[]).succeeds();
    let public = server.replica(&["--public"]);
    let alice = alice.with_env("SKILLPKG_REGISTRY", &public.url);
    alice.publish("a", "1.1.0", &[]).succeeds();
    alice.publish("b", "1.0.0", &[]).succeeds();
    assert_eq!(public.get("/v1/packages/a", "").status, 404);
    assert_eq!(public.get("/v1/packages/b", "").status, 200);
    assert_eq!(server.get("/v1/packages/b", "").status, 401);
}
