use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};

use skillpkg_tests::{Answer, Server, User, binary, skill_md};

use super::session::Session;
use super::{describe, token};

const MARKUP: &str =
    "<script>document.title='ran'</script><img src=x onerror=\"document.title='ran'\">";

/// Two versions of `markup`, with HTML wherever a skill can put text.
fn publish_markup(user: &User) {
    for version in ["one", "two"] {
        let body = format!(
            "{MARKUP}\n\n[link](javascript:alert(1)) ![picture](https://example.com/{version}.png)"
        );
        let text = format!(
            "---\nname: markup\ndescription: >-\n  {MARKUP}\nlicense: <script>\ntags: <script>\n---\n{body}\n"
        );
        let files = [
            ("SKILL.md", &*text),
            ("page.html", MARKUP),
            ("a&b #1.svg", MARKUP),
        ];
        user.run(&["publish", &user.skill("markup", &files)])
            .succeeds();
    }
    user.run(&["deprecate", "markup", MARKUP]).succeeds();
}

#[test]
fn a_skills_text_stays_text() {
    let server = Server::start(&["--public"]);
    publish_markup(&server.user("alice"));
    let views = [
        "",
        "/versions",
        "/diff",
        "/files",
        "/files/page.html",
        "/files/a%26b%20%231.svg",
    ];
    let others = ["/", "/search?q=%3Cscript%3E", "/packages/%3Cscript%3E"].map(str::to_owned);
    for path in views
        .map(|view| format!("/packages/markup{view}"))
        .into_iter()
        .chain(others)
    {
        let page = server.get(&path, "");
        assert!(
            page.header("content-security-policy")
                .starts_with("default-src 'none'")
        );
        let text = page.text();
        assert!(text.contains("&lt;script&gt;"), "{path}: {text}");
        for live in [
            "<script>",
            "<img src=x",
            "href=\"javascript",
            "src=\"https:",
        ] {
            assert!(!text.contains(live), "{path}: {live}");
        }
    }
    for file in ["page.html", "a%26b%20%231.svg"] {
        let raw = server.get(&format!("/packages/markup/raw/{file}"), "");
        assert_eq!(
            (raw.header("content-type"), &*raw.text()),
            ("text/plain; charset=utf-8", MARKUP)
        );
        assert_eq!(raw.header("x-content-type-options"), "nosniff");
        assert!(raw.header("content-security-policy").contains("sandbox"));
    }
}

#[test]
fn a_form_needs_its_token_and_a_session_ends_with_the_token_that_began_it() {
    let server = Server::start(&[]);
    let alice = server.user("alice");
    let (session, other) = (
        Session::new(&server, token(&alice)),
        Session::new(&server, ""),
    );
    let post = |site: &str, csrf: &str| {
        let request = session.request("POST", "/tokens");
        let form = format!("csrf={csrf}&label=&right=read&packages=&expires=7d");
        Answer::to(request.header("sec-fetch-site", site).body(form))
    };
    for (site, csrf) in [
        ("same-origin", ""),
        ("same-origin", &other.csrf),
        ("same-site", &session.csrf),
    ] {
        assert_eq!(post(site, csrf).status, 403);
    }
    assert!(post("same-origin", &session.csrf).text().contains("skp_"));
    assert_eq!(session.get("/v1/whoami").status, 401);
    alice.run(&["token", "revoke", "current"]).succeeds();
    assert_eq!(
        session.get("/tokens").header("location"),
        "/login?next=/tokens"
    );
}

#[test]
fn the_tables_of_versions_and_users_show_their_standing() {
    let server = Server::start(&[]);
    let root = server.user_with("root", &["--admin"]);
    root.publish("a", "1.0.0", &[]).succeeds();
    let session = Session::new(&server, token(&root));
    for path in ["/packages/a/versions", "/users"] {
        let page = session.get(path).text();
        assert!(page.contains(">Standing</th>"), "{page}");
    }
}

#[test]
#[ignore = "needs Chromium, and Node with playwright-core, axe-core and oidc-provider"]
fn people_use_the_pages_in_a_browser() {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/suite/hosting/browser.cjs");
    let mut node = Command::new("node")
        .arg(script)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let issuer = BufReader::new(node.stdout.take().unwrap())
        .lines()
        .next()
        .unwrap()
        .unwrap();
    let operator = Server::operator().with_env("SKILLPKG_OIDC_CLIENT_SECRET", "secret");
    let options = [
        "--oidc-issuer",
        &issuer,
        "--oidc-client-id",
        "registry",
        "--oidc-domain",
        "example.com",
    ];
    let server = Server::start_as(operator, &options);

    let (alice, terminal) = (
        server.user_with("alice@example.com", &["--admin"]),
        User::new(),
    );
    server.token("bob");
    publish_markup(&alice);
    describe(&alice, "@acme/tables", "从文档中提取表格", "pdf", &[]);
    let manifest = (
        "skillpkg.toml",
        "[package]\nname = \"@acme/tidy\"\n[dependencies]\n\"@acme/tables\" = \"*\"\n",
    );
    let text = skill_md(
        "tidy",
        "# Tidy\n\nRun [the script](run.sh).\n\n| A | B |\n|---|---|\n| 1 | 2 |",
    );
    alice
        .run(&["publish", &alice.skill("tidy", &[manifest])])
        .succeeds();
    let files = [
        manifest,
        ("SKILL.md", &text),
        ("run.sh", "#!/bin/sh\necho tidy\n"),
    ];
    alice
        .run(&["publish", &alice.skill("tidy", &files)])
        .succeeds();

    let setup = serde_json::json!({ "url": server.url, "binary": binary(), "home": terminal.skillpkg_home() });
    write!(node.stdin.take().unwrap(), "{setup}").unwrap();
    assert!(node.wait().unwrap().success(), "{}", server.log());
    terminal.run(&["install", "@acme/tables"]).succeeds();
    assert!(!server.log().contains("code="));
}
