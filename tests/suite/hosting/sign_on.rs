//! Single sign-on, with the ways in which providers differ. `web` has it with a real one.

use serde_json::{Value, json};
use skillpkg_tests::{Answer, Server, User};

use super::each;
use super::provider::{Provider, now};

fn users(server: &Server) -> Vec<String> {
    let listed = server.admin(&["users", "--json"]).succeeds().json();
    let names = each(&listed["users"], "name");
    names.into_iter().map(str::to_owned).collect()
}

#[test]
fn a_token_counts_only_if_it_is_current_and_was_issued_to_this_sign_in() {
    let provider = Provider::start("client_secret_basic");
    let server = provider.registry(&[]);
    let cases = [
        (json!({}), 303),
        (json!({ "exp": now() - 5 }), 303),
        (
            json!({ "aud": ["project", "registry"], "azp": "registry" }),
            303,
        ),
        (json!({ "updated_at": "2026-01-01T00:00:00.000Z" }), 303),
        (json!({ "exp": now() - 120 }), 502),
        (json!({ "aud": ["project", "registry"] }), 502),
        (json!({ "aud": "other", "azp": "registry" }), 502),
        (json!({ "azp": "other" }), 502),
        (json!({ "iss": "https://example.com" }), 502),
        (json!({ "nonce": "other" }), 502),
        (json!({ "sub": "not that of the UserInfo" }), 502),
    ];
    for (claims, status) in cases {
        let answer = Answer::to(provider.sign_in(&server, claims.clone(), json!({ "sub": "1" })));
        assert_eq!(answer.status, status, "{claims}: {}", server.log());
    }
    let refused = server.get("/login/callback?error=invalid_scope", "");
    assert!(refused.text().contains("<code>invalid_scope</code>"));
}

#[test]
fn only_a_verified_address_becomes_a_name() {
    let provider = Provider::start("client_secret_post");
    let server = provider.registry(&[]);
    let sign_in = |claims: Value, user_info: Value| {
        let answer = Answer::to(provider.sign_in(&server, claims, user_info));
        assert_eq!(answer.status, 303, "{}", server.log());
    };
    sign_in(
        json!({ "sub": "a", "email": "a@example.com" }),
        json!({ "sub": "a", "email": "a@example.com", "email_verified": true }),
    );
    sign_in(
        json!({ "sub": "b" }),
        json!({ "sub": "b", "email": "b@example.com", "email_verified": "true" }),
    );
    sign_in(
        json!({ "sub": "c", "email": "c@example.com", "email_verified": false, "preferred_username": "c@example.com" }),
        Value::Null,
    );
    assert_eq!(
        users(&server),
        ["a@example.com", "b@example.com", "c-example.com"]
    );
}

#[test]
fn a_provider_that_anyone_can_join_needs_a_domain() {
    let serve = [
        "serve",
        "--data",
        "data",
        "--oidc-client-id",
        "x",
        "--listen",
        "none",
        "--oidc-issuer",
    ];
    for issuer in ["https://accounts.google.com", "https://GitLab.com/"] {
        User::new()
            .run(&[&serve[..], &[issuer]].concat())
            .exits(2)
            .says("--oidc-domain");
    }
    let provider = Provider::start("client_secret_basic");
    let server = provider.registry(&["--oidc-domain", "*"]);
    let answer = Answer::to(provider.sign_in(&server, json!({}), json!({ "sub": "1" })));
    assert_eq!(answer.status, 303);
}
