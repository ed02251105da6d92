//! The API's routes.

use serde_json::{Value, json};
use skillpkg_formats::protocol::license::REQUEST_TYPE;
use skillpkg_keys::{OwnerChain, Role, SigningKey, dsse, unverified_license};
use skillpkg_tests::{Answer, User};

use crate::provider::now;
use crate::registry::{LONG, Registry, succeed};
use crate::{time, time_at_most};

pub fn reads(registry: &Registry) {
    let get = |route: &str, path: &dyn Fn(usize) -> String| {
        time(&format!("GET {route}"), 200, |n| {
            registry.request("GET", &path(n))
        });
    };
    for path in [
        "/healthz",
        "/readyz",
        "/metrics",
        "/openapi.json",
        "/v1/whoami",
        "/v1/login",
        "/v1/events",
        "/v1/search",
        "/.well-known/agent-skills/index.json",
        "/marketplace.json",
    ] {
        get(path, &|_| path.to_owned());
    }
    get("/v1/search?q=WORDS", &|n| {
        format!("/v1/search?q={}", registry.words(n))
    });
    for route in [
        "/SCOPE/.well-known/agent-skills/index.json",
        "/SCOPE/marketplace.json",
        "/v1/owners/SCOPE",
        "/v1/members/SCOPE",
        "/v1/events?namespace=SCOPE",
    ] {
        get(route, &|n| route.replace("SCOPE", &registry.scope(n)));
    }
    let routes = [
        "/v1/packages/NAME",
        "/v1/packages/NAME/blobs/sha256:HEX",
        "/v1/packages/NAME/plugins/HEX.zip",
    ];
    for (offset, route) in routes.into_iter().enumerate() {
        get(route, &|n| {
            let number = registry.pick(n + 1000 * offset);
            let path = route.replace("NAME", &registry.name(number));
            path.replace("HEX", &registry.blob(number).hex())
        });
    }
    let (long, versions) = (format!("/v1/packages/{LONG}"), registry.versions);
    get(
        &format!("/v1/packages/NAME, of {versions} versions"),
        &|_| long.clone(),
    );
    let held = Answer::to(registry.request("GET", &long));
    time("The same, with its ETag", 304, |_| {
        registry
            .request("GET", &long)
            .header("if-none-match", held.header("etag"))
    });

    let hundred = |sample: usize| {
        let numbers = (0..100).map(|n| registry.pick(100 * sample + n));
        Vec::from_iter(
            numbers.map(|n| json!({ "name": registry.name(n), "digest": registry.blob(n) })),
        )
    };
    time("POST /v1/resolve, 100 packages", 200, |n| {
        registry.post(
            "/v1/resolve",
            json!({ "packages": hundred(n), "dependencies": true }),
        )
    });
    time("POST /v1/fetch, 100 archives", 200, |n| {
        registry.post("/v1/fetch", json!({ "blobs": hundred(n) }))
    });
}

pub fn accounts(registry: &Registry) {
    time("POST /v1/tokens", 200, |_| {
        registry.post("/v1/tokens", json!({ "right": "read" }))
    });
    time("GET /v1/tokens, with all those", 200, |_| {
        registry.request("GET", "/v1/tokens")
    });
    time("DELETE /v1/tokens/ID", 200, |_| {
        registry.request("DELETE", &format!("/v1/tokens/{}", registry.spare_token()))
    });
    time("POST /v1/login", 200, |n| {
        registry.post("/v1/login", json!({ "secret": n.to_string() }))
    });
    time("GET /v1/whoami, after a write", 200, |_| {
        registry.spare_token();
        registry.request("GET", "/v1/whoami")
    });
}

pub fn licensing(registry: &Registry) {
    let seller = User::new()
        .with_env("SKILLPKG_REGISTRY", &registry.server.url)
        .with_env("SKILLPKG_TOKEN", &registry.token)
        .with_env("SKILLPKG_SIGNING_KEY", &*registry.key.to_openssh());
    let folder = seller.skill("paid", &[]);
    seller
        .run(&["publish", &folder, "--version", "1.0.0", "--licensed"])
        .succeeds();
    seller.run(&["license", "issue", "paid"]).succeeds();
    let order = |route: &str, request: Value| {
        let order = json!({ "time": now(), "request": request });
        let order = dsse::sign(REQUEST_TYPE, &order, &registry.key);
        registry.post(&format!("/v1/licensing/{route}"), json!({ "order": order }))
    };
    let read = |_| order("ledger", json!({ "name": "paid", "which": "all" }));
    let ledger = succeed(read(0));
    let envelope = serde_json::from_value(ledger["licenses"][0]["envelope"].clone());
    let license = unverified_license(&envelope.unwrap()).unwrap();

    time("POST /v1/licensing/ledger", 200, read);
    time("POST /v1/licensing/commit", 200, |n| {
        let counter = ledger["counter"].as_u64().unwrap() + n as u64;
        order(
            "commit",
            json!({ "name": "paid", "counter": counter, "licenses": [], "wraps": {}, "freed_seats": [] }),
        )
    });
    time("POST /v1/licensing/sign-in", 200, |_| {
        registry.post(
            "/v1/licensing/sign-in",
            json!({ "holders": [license.holder()] }),
        )
    });
    let holder = registry.key.member(Role::Owner).holder();
    time("POST /v1/licensing/key, as an owner", 200, |_| {
        registry.post(
            "/v1/licensing/key",
            json!({ "name": "paid", "version": "1.0.0", "holder": holder, "seat": "a" }),
        )
    });
    time("GET /l/ID/NAME", 200, |_| {
        registry.request("GET", &format!("/l/{}/paid", license.id))
    });
}

/// These come last, since they end by spoiling some packages.
pub fn writes(registry: &Registry) {
    let versions = registry.versions;
    time("POST /v1/publish, a new package", 200, |n| {
        registry.publish(&[registry.upload_as(&format!("new-{n}"), "1.0.0", n)])
    });
    time("POST /v1/publish, a second version", 200, |n| {
        registry.publish(&[registry.upload(registry.pick(n), "1.1.0")])
    });
    time(
        &format!("POST /v1/publish, after {versions} versions"),
        200,
        |n| registry.publish(&[registry.upload_as(LONG, &format!("2.{n}.0"), n)]),
    );
    time(
        &format!("POST /v1/resolve, {versions} versions, after a write"),
        200,
        |_| {
            registry.spare_token();
            registry.post("/v1/resolve", json!({ "packages": [{ "name": LONG }] }))
        },
    );
    for (action, fields) in [
        ("yank", json!({ "version": "1.0.0" })),
        ("deprecate", json!({ "message": "old" })),
        ("access", json!({ "access": "private" })),
        ("advisory", json!({ "reason": "unsafe" })),
        ("purge", json!({ "version": "1.0.0", "reason": "leak" })),
    ] {
        time(&format!("POST /v1/changes, {action}"), 200, |n| {
            let mut change = fields.clone();
            (change["action"], change["name"]) =
                (action.into(), registry.name(registry.pick(n)).into());
            registry.change(change)
        });
    }
    let scopes = registry.scopes;
    time_at_most(scopes, "PUT /v1/owners/SCOPE", 200, |n| {
        let (scope, key) = (registry.scope(n), &registry.key);
        let colleague = SigningKey::generate().member(Role::Publish);
        let chain = OwnerChain::start(scope.parse().unwrap(), key).with_key(colleague, key, &[]);
        let request = registry.request("PUT", &format!("/v1/owners/{scope}"));
        request.json(&json!({ "chain": chain.unwrap().envelopes() }))
    });
    time("POST /v1/changes, member", 200, |n| {
        registry.change(json!({ "action": "member", "namespace": registry.scope(n), "user": "bob", "role": "admin" }))
    });
    time_at_most(scopes, "POST /v1/changes, reset_chain", 200, |n| {
        registry.change(
            json!({ "action": "reset_chain", "namespace": registry.scope(n), "user": "bob" }),
        )
    });
}
