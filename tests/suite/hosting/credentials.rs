//! No credential lives on, or grows, as a side effect.

use serde_json::{Value, json};
use skillpkg_formats::Digest;
use skillpkg_tests::{Answer, Server, User};

use super::provider::{Provider, now};
use super::session::Session;
use super::token;

fn make(server: &Server, maker: &str) -> Value {
    let request = server.request("POST", "/v1/tokens", maker);
    Answer::to(request.json(&json!({ "right": "manage", "seconds": null }))).json()
}

fn works(server: &Server, created: &Value) -> bool {
    server
        .get("/v1/whoami", created["token"].as_str().unwrap())
        .status
        == 200
}

fn revoke(server: &Server, id: &Value, token: &str) {
    let path = format!("/v1/tokens/{}", id.as_str().unwrap());
    assert_eq!(
        Answer::to(server.request("DELETE", &path, token)).status,
        200
    );
}

#[test]
fn a_token_ends_no_later_than_the_one_that_made_it() {
    let server = Server::start(&[]);
    let brief = server
        .admin(&["token", "alice", "--expires", "1h", "--json"])
        .json();
    let child = make(&server, brief["token"].as_str().unwrap());
    let grandchild = make(&server, child["token"].as_str().unwrap());
    assert_eq!(grandchild["expires"], brief["expires"]);
    let user = server.user_with("alice", &["--expires", "1h"]);
    user.run(&["token", "create", "--expires", "never"])
        .succeeds()
        .says("cannot outlast");

    // Whoever holds it cannot cut its descendants loose by logging out.
    let path = "/v1/tokens/current?logout=true";
    Answer::to(server.request("DELETE", path, brief["token"].as_str().unwrap()));
    server.admin(&["gc"]).succeeds();
    assert!(!works(&server, &brief) && works(&server, &grandchild));
    revoke(&server, &brief["id"], token(&user));
    assert!(!works(&server, &child) && !works(&server, &grandchild));
}

/// Signs in through the provider, and gives the session's secret or the refusal.
fn sign_on(provider: &Provider, server: &Server, claims: Value) -> Result<String, String> {
    let user_info = json!({ "sub": claims["sub"] });
    let answer = Answer::to(provider.sign_in(server, claims, user_info));
    if answer.status != 303 {
        return Err(answer.text());
    }
    Ok(answer
        .header("set-cookie")
        .split([';', '='])
        .nth(1)
        .unwrap()
        .to_owned())
}

fn verified(subject: &str, email: &str) -> Value {
    json!({ "sub": subject, "email": email, "email_verified": true })
}

#[test]
fn a_sign_on_session_makes_no_lasting_token() {
    let provider = Provider::start("client_secret_basic");
    let server = provider.registry(&[]);
    let session = sign_on(&provider, &server, verified("1", "ann@example.com")).unwrap();
    let made = make(&server, &session);
    assert!(made["expires"].as_u64().unwrap() <= now() + 90 * 86_400);
    revoke(&server, &json!("current"), &session);
    assert!(!works(&server, &made));
}

#[test]
fn a_second_browser_login_ends_the_first_token() {
    let (server, user) = (Server::start(&[]), User::new());
    let session = Session::new(&server, &server.token("alice"));
    let log_in = || {
        let mut login = user.command(&["login", &server.url, "--browser"]);
        let mut login = login.stderr(std::process::Stdio::piped()).spawn().unwrap();
        let lines =
            std::io::BufRead::lines(std::io::BufReader::new(login.stderr.as_mut().unwrap()));
        let code = (lines.map(Result::unwrap))
            .find_map(|line| Some(line.split_once("?code=")?.1.to_owned()));
        session.post("/login/terminal", &format!("code={}", code.unwrap()));
        assert!(login.wait().unwrap().success());
        let stored = std::fs::read(user.skillpkg_home().join("credentials.json")).unwrap();
        json!({ "token": serde_json::from_slice::<Value>(&stored).unwrap()["tokens"][&server.url] })
    };
    let (first, second) = (log_in(), log_in());
    session.post("/logout", "");
    assert!(!works(&server, &first) && works(&server, &second));
}

#[test]
fn whoever_only_the_star_admits_is_a_guest() {
    let provider = Provider::start("client_secret_basic");
    let before = provider.registry(&[]);
    before
        .user("alice")
        .publish("@acme/secret", "1.0.0", &[])
        .succeeds();
    let earlier = sign_on(&provider, &before, verified("0", "old@elsewhere.org")).unwrap();

    let founder = sign_on(&provider, &before, verified("3", "flo@elsewhere.org")).unwrap();
    let user = User::new()
        .with_env("SKILLPKG_REGISTRY", &before.url)
        .with_env("SKILLPKG_TOKEN", &founder);
    user.publish("@flo/own", "1.0.0", &[]).succeeds();

    let options = ["--oidc-domain", "*", "--oidc-domain", "example.com"];
    let server = before.replica(&provider.options(&options));
    let reads =
        |token: &str, name: &str| server.get(&format!("/v1/packages/{name}"), token).status == 200;
    let colleague = sign_on(&provider, &server, verified("1", "ann@example.com")).unwrap();
    let stranger = sign_on(&provider, &server, verified("2", "eve@elsewhere.org")).unwrap();
    assert!(reads(&colleague, "@acme/secret"));
    assert!(reads(&founder, "@flo/own") && !reads(&founder, "@acme/secret"));
    assert!(!reads(&stranger, "@acme/secret") && !reads(&earlier, "@acme/secret"));
    assert_eq!(
        server.get("/v1/search?q=secret", &stranger).json()["total"],
        0
    );

    let guest = User::new()
        .with_env("SKILLPKG_REGISTRY", &server.url)
        .with_env("SKILLPKG_TOKEN", &stranger);
    for version in ["1.0.0", "1.1.0"] {
        guest.publish("@eve/own", version, &[]).succeeds();
    }
    assert!(reads(&stranger, "@eve/own") && !reads(&earlier, "@eve/own"));
    server
        .admin(&["user", "eve@elsewhere.org", "--guest", "false"])
        .succeeds();
    let _restarted = server.replica(&provider.options(&options));
    sign_on(&provider, &server, verified("2", "eve@elsewhere.org")).unwrap();
    assert!(reads(&stranger, "@acme/secret"));

    // An address that looks like a colleague's, whose account the provider no longer counts as one.
    let mut personal = verified("1", "ann@example.com");
    personal["hd"] = "elsewhere.org".into();
    sign_on(&provider, &server, personal).unwrap();
    assert!(!reads(&colleague, "@acme/secret"));
}

#[test]
fn googles_and_microsofts_own_claims_are_read() {
    let provider = Provider::start("client_secret_basic");
    let server = provider.registry(&["--oidc-domain", "example.com"]);
    for (subject, (more, is_admitted)) in [
        (json!({ "email_verified": true, "hd": "example.com" }), true),
        (
            json!({ "email_verified": true, "hd": "elsewhere.org" }),
            false,
        ),
        (json!({ "xms_edov": true }), true),
        (json!({ "xms_edov": "1" }), true),
        (json!({ "xms_edov": false }), false),
        (json!({}), false),
    ]
    .into_iter()
    .enumerate()
    {
        let mut claims =
            json!({ "sub": subject.to_string(), "email": format!("u{subject}@example.com") });
        claims
            .as_object_mut()
            .unwrap()
            .extend(more.as_object().unwrap().clone());
        assert_eq!(
            sign_on(&provider, &server, claims).is_ok(),
            is_admitted,
            "{more}"
        );
    }

    let google = Provider::start_as("http://accounts.google.com", "client_secret_basic");
    let server = google.registry(&["--oidc-domain", "example.com"]);
    let mut claims = verified("1", "ann@example.com");
    assert!(sign_on(&google, &server, claims.clone()).is_err());
    claims["hd"] = "example.com".into();
    assert!(sign_on(&google, &server, claims).is_ok());
}

#[test]
fn a_changed_subject_is_mended_by_the_command_that_its_refusal_gives() {
    let provider = Provider::start("client_secret_basic");
    let server = provider.registry(&[]);
    let attempt = |subject| sign_on(&provider, &server, verified(subject, "ann@example.com"));
    attempt("old").unwrap();
    let refusal = attempt("new").unwrap_err();
    let account: Digest = refusal.split("--link ").nth(1).unwrap()[..71]
        .parse()
        .unwrap();
    server
        .admin(&["user", "ann@example.com", "--link", &account.to_string()])
        .succeeds();
    assert!(attempt("other").is_err() && attempt("old").is_err());
    assert!(attempt("new").is_ok() && attempt("new").is_ok());
}

#[test]
fn a_stolen_keys_licences_can_be_told_apart_and_dropped() {
    for (revokes_all, states) in [
        (false, ["active", "revoked"]),
        (true, ["revoked", "revoked"]),
    ] {
        let server = Server::start(&[]);
        let (seller, shop) = (server.user("seller"), server.user("shop"));
        seller
            .run(&["publish", "--licensed", &seller.skill("paid", &[])])
            .succeeds();
        let key = shop.run(&["key", "new", "--json"]).json();
        let line = key["key"].as_str().unwrap();
        let role = |options: &[&str]| {
            seller
                .run(&[&["owner", "add", "paid", "--key", line, "--json"], options].concat())
                .json()["keys"][1]["role"]
                .clone()
        };
        assert_eq!(
            [role(&[]), role(&["--role", "license"]), role(&[])],
            ["publish", "license", "license"]
        );
        let issue = |user: &User, order| {
            user.run(&["license", "issue", "paid", "--order", order, "--json"])
                .succeeds()
                .json()
        };
        let (_, _, stolen) = (issue(&seller, "0"), issue(&shop, "1"), issue(&shop, "2"));
        let field = |name: &str| {
            let mut all = seller.run(&["license", "list", "paid", "--json"]).json()["licenses"]
                .as_array()
                .unwrap()
                .clone();
            all.sort_by_key(|license| license["order"].to_string());
            Vec::from_iter(all.iter().map(|license| license[name].clone()))
        };
        assert!(
            field("signer")[0] != key["fingerprint"] && field("signer")[2] == key["fingerprint"]
        );

        let remove = |options: &[&str]| {
            seller.run(&[&["owner", "remove", "paid", "--key", line], options].concat())
        };
        remove(&[]).exits(1).says("--revoke-licenses");
        match revokes_all {
            true => remove(&["--revoke-licenses"]),
            false => remove(&["--disown", stolen["id"].as_str().unwrap()]),
        }
        .succeeds();
        assert_eq!(field("state"), ["active", states[0], states[1]]);
        User::new()
            .run(&["install", stolen["link"].as_str().unwrap()])
            .exits(1)
            .says("revoked");
    }
}
