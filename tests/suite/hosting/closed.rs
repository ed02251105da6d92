//! Nothing becomes readable as a side effect.

use serde_json::{Value, json};
use skillpkg_formats::Digest;
use skillpkg_tests::{Answer, Server, User};

use super::session::Session;
use super::{blob, token};

fn reads(server: &Server, user: &User, name: &str) -> bool {
    server
        .get(&format!("/v1/packages/{name}"), token(user))
        .status
        == 200
}

/// Alice has published the private `@acme/a`.
fn company(options: &[&str]) -> (Server, [User; 4]) {
    let server = Server::start(options);
    let [alice, bob, mallory] = ["alice", "bob", "mallory"].map(|name| server.user(name));
    let root = server.user_with("root", &["--admin"]);
    super::describe(&alice, "@acme/a", "Secret", "", &["--access", "private"]);
    (server, [alice, bob, mallory, root])
}

#[test]
fn a_scope_stays_closed_until_someone_opens_it() {
    let (server, [alice, bob, mallory, root]) = company(&[]);
    root.run(&["member", "add", "@acme", "bob"]).succeeds();
    let members = alice.run(&["member", "list", "@acme", "--json"]).json();
    assert_eq!(
        members["members"],
        json!({ "alice": "admin", "bob": "reader" })
    );
    alice.publish("@acme/a", "2.0.0", &[]).succeeds();

    for user in ["bob", "alice"] {
        root.run(&["member", "remove", "@acme", user]).succeeds();
    }
    assert!(
        [alice, bob]
            .iter()
            .chain([&mallory])
            .all(|user| !reads(&server, user, "@acme/a"))
    );
    mallory.run(&["member", "open", "@acme", "-y"]).exits(1);
    root.run(&["member", "open", "@acme"])
        .exits(1)
        .says("consent");
    root.run(&["member", "open", "@acme", "-y"]).succeeds();
    assert!(reads(&server, &mallory, "@acme/a"));
}

#[test]
fn a_disabled_user_is_not_the_remaining_admin() {
    let (server, [alice, ..]) = company(&[]);
    alice
        .run(&["member", "add", "@acme", "bob", "--role", "admin"])
        .succeeds();
    server
        .admin(&["user", "bob", "--disabled", "true"])
        .succeeds();
    alice
        .run(&["member", "remove", "@acme", "alice"])
        .exits(1)
        .says("no admin left");
}

#[test]
fn only_an_owner_or_a_managing_admin_changes_access() {
    let (server, [alice, bob, mallory, _]) = company(&["--public"]);
    let release = &server.get("/v1/packages/@acme/a", token(&mallory)).json()["releases"][0];
    let path = format!(
        "/v1/packages/@acme/a/blobs/{}",
        blob(&server, "@acme/a", token(&mallory))
    );
    let archive = server.get(&path, token(&mallory)).body;
    let resend = |token: &str, access: &str| {
        let upload = json!({ "name": "@acme/a", "version": release["version"], "envelope": release["envelope"], "access": access });
        let header = json!({ "releases": [upload], "chains": {} })
            .to_string()
            .into_bytes();
        let frame = |bytes: &Vec<u8>| [&(bytes.len() as u64).to_be_bytes()[..], bytes].concat();
        let request = server.request("POST", "/v1/publish", token);
        Answer::to(request.body([frame(&header), frame(&archive)].concat())).status
    };
    let is_public = || server.get("/v1/packages/@acme/a", "").status == 200;
    assert_eq!(
        (
            resend(token(&mallory), "private"),
            resend(token(&mallory), "public")
        ),
        (200, 403)
    );
    assert!(!is_public());
    alice.run(&["access", "@acme/a", "public"]).succeeds();
    assert_eq!(resend(token(&mallory), "private"), 403);

    alice
        .run(&["member", "add", "@acme", "bob", "--role", "admin"])
        .succeeds();
    let job = server.user_with("bob", &["--right", "publish"]);
    job.run(&["access", "@acme/a", "private"])
        .exits(1)
        .says("`manage` token");
    assert_eq!(resend(token(&job), "private"), 403);
    assert!(is_public());
    bob.run(&["access", "@acme/a", "private"]).succeeds();
    assert!(!is_public());
}

#[test]
fn a_licence_loses_what_its_publisher_has_lost() {
    let removals: [&[&str]; 2] = [
        &["member", "remove", "@acme", "mallory"],
        &["admin", "user", "mallory", "--disabled", "true"],
    ];
    for (paid, removal) in ["@acme/paid", "@mallory/paid"]
        .into_iter()
        .flat_map(|paid| removals.map(|removal| (paid, removal)))
    {
        let (server, [alice, _, mallory, root]) = company(&[]);
        let key = mallory.run(&["key", "new"]).stdout;
        alice
            .run(&[
                "owner",
                "add",
                "@acme",
                "--key",
                key.trim(),
                "--role",
                "owner",
            ])
            .succeeds();
        alice
            .run(&["member", "add", "@acme", "mallory", "--role", "publisher"])
            .succeeds();
        let manifest = format!("[package]\nname = \"{paid}\"\n[dependencies]\n\"@acme/a\" = \"*\"");
        mallory
            .run(&[
                "publish",
                "--licensed",
                &mallory.skill("paid", &[("skillpkg.toml", &manifest)]),
            ])
            .succeeds();
        let issued = mallory.run(&["license", "issue", paid, "--json"]).json();
        let install = || User::new().run(&["install", issued["link"].as_str().unwrap(), "-y"]);
        install().succeeds();

        match removal {
            ["admin", rest @ ..] => server.admin(rest),
            _ => root.run(removal),
        }
        .succeeds();
        alice.publish("@acme/a", "2.0.0", &[]).succeeds();
        install().exits(1).never_says("2.0.0");
    }
}

#[test]
fn a_limited_token_names_no_private_dependency_beyond_it() {
    let (server, _) = company(&[]);
    let key = skillpkg_keys::SigningKey::generate();
    let mut upload =
        skillpkg_tests::Upload::new("mine", "1.0.0", &skillpkg_tests::skill_md("mine", ""), &key);
    let dependency = json!({ "@acme/a": { "range": "*", "chain": Digest::of("") } });
    upload.claims.dependencies = serde_json::from_value(dependency).unwrap();
    let limited = server.token_with("bob", &["--package", "mine"]);
    let request = server.request("POST", "/v1/publish", &limited);
    assert_eq!(
        Answer::to(request.body(skillpkg_tests::Upload::body(&[upload], &key))).status,
        403
    );
}

#[test]
fn a_private_name_looks_like_a_missing_one() {
    let (server, [alice, _, mallory, _]) = company(&[]);
    alice.run(&["member", "add", "@acme", "bob"]).succeeds();
    mallory.run(&["key", "new"]).succeeds();
    let session = Session::new(&server, token(&mallory));
    let answers = |scope: &str| {
        let get = |path: &str| server.get(&format!("{path}/{scope}"), token(&mallory));
        let pages = [
            get("/v1/members"),
            get("/v1/owners"),
            session.get(&format!("/scopes/{scope}")),
        ];
        let mut all =
            Vec::from_iter(pages.map(|answer| format!("{} {}", answer.status, answer.text())));
        for command in [
            "yank NS/a@0.1.0",
            "deprecate NS/a old",
            "access NS/a public",
            "member add NS mallory",
            "member open NS -y",
            "license list NS/a",
            "log NS",
        ] {
            let command = command.replace("NS", scope);
            all.push(
                mallory
                    .run(&Vec::from_iter(command.split(' ')))
                    .exits(1)
                    .to_string(),
            );
        }
        Vec::from_iter(all.iter().map(|text| text.replace(scope, "NS")))
    };
    assert_eq!(answers("@acme"), answers("@none"));
}

#[test]
fn a_mirror_stops_serving_what_its_upstream_made_private() {
    let (upstream, [alice, ..]) = company(&["--public"]);
    let mirror = Server::start(&[
        "--public",
        "--upstream",
        &upstream.url,
        "--upstream-refresh",
        "0",
    ]);
    let digest = blob(&upstream, "@acme/a", token(&alice));
    let (archive, user) = (
        format!("/v1/packages/@acme/a/blobs/{digest}"),
        mirror.token("bob"),
    );
    let plugin = format!("/v1/packages/@acme/a/plugins/{}.zip", &digest[7..]);
    for path in [
        &archive,
        &plugin,
        "/v1/packages/@acme/a",
        "/packages/@acme/a",
        "/v1/search?q=secret",
        "/marketplace.json",
    ] {
        alice.run(&["access", "@acme/a", "public"]).succeeds();
        assert_eq!(mirror.get(&archive, "").status, 200);
        alice.run(&["access", "@acme/a", "private"]).succeeds();
        let answer = mirror.get(path, &user);
        assert!(
            answer.status == 404
                || (answer.status == 200 && answer.json().to_string().matches("acme").count() == 0),
            "{path}"
        );
    }
}

#[test]
fn a_mirror_follows_a_purge() {
    let (upstream, [alice, ..]) = company(&["--public"]);
    alice.run(&["access", "@acme/a", "public"]).succeeds();
    let mirror = Server::start(&[
        "--public",
        "--upstream",
        &upstream.url,
        "--upstream-refresh",
        "0",
    ]);
    let archive = format!(
        "/v1/packages/@acme/a/blobs/{}",
        blob(&upstream, "@acme/a", "")
    );
    assert_eq!(mirror.get(&archive, "").status, 200);
    upstream.admin(&["purge", "@acme/a@0.1.0", "-y"]).succeeds();
    assert_eq!(mirror.get(&archive, "").status, 410);
}

#[test]
fn a_made_up_header_gets_no_allowance_of_its_own() {
    let server = Server::start(&[
        "--public",
        "--read-limit",
        "3",
        "--write-limit",
        "3",
        "--sign-in-limit",
        "0",
    ]);
    let valid = server.token("alice");
    for method in ["GET", "POST"] {
        let send = |header: String| {
            Answer::to(
                server
                    .request(method, "/v1/login", "")
                    .header("authorization", header)
                    .json(&Value::Null),
            )
            .status
        };
        let made_up = Vec::from_iter((0..5).map(|number| send(format!("Bearer {number}"))));
        let respelled = Vec::from_iter(
            (1..6).map(|spaces| send(format!("Bearer{}{valid}", " ".repeat(spaces)))),
        );
        for statuses in [made_up, respelled] {
            assert!(statuses[2] != 429 && statuses[4] == 429, "{statuses:?}");
        }
    }
}

#[test]
fn a_purge_holds_even_if_its_archive_cannot_be_deleted() {
    let server = Server::start_as(User::new(), &[]);
    let root = server.user_with("root", &["--admin"]);
    root.publish("a", "1.0.0", &[]).succeeds();
    let digest = blob(&server, "a", token(&root));
    let file = server.data.join("blobs").join(&digest[7..]);
    std::fs::remove_file(&file).unwrap();
    skillpkg_tests::write(&file.join("inside"), "");
    server
        .admin(&["purge", "a@1.0.0", "-y"])
        .exits(1)
        .says("still in storage");
    assert_eq!(
        server
            .get(&format!("/v1/packages/a/blobs/{digest}"), token(&root))
            .status,
        410
    );
}
