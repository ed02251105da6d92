//! Policy holds for every command that connects, runs or serves.

use skillpkg_tests::http::{Response, Site};
use skillpkg_tests::{Server, User, skill_md};

use super::{configure, refused};

#[test]
fn no_command_contacts_a_registry_that_policy_leaves_out() {
    let server = Server::start(&[]);
    let url = server.url.clone();
    let front = Site::start(move |request| request.forward(&url));
    let user = server
        .user("alice")
        .with_env("SKILLPKG_REGISTRY", &front.url);
    user.publish("a", "1.0.0", &[]).succeeds();
    user.run(&["install", "a"]).succeeds();
    front.take_requests();

    configure(&user, "[policy]\nallowed-sources = []");
    for arguments in [
        &["audit"][..],
        &["search", "a"],
        &["outdated"],
        &["owner", "list", "a"],
        &["trust", "add", "a"],
        &["yank", "a@1.0.0"],
        &["token", "list"],
        &["member", "list", "a"],
        &["log"],
        &["login", "--token", "x"],
        &["license", "list", "a"],
    ] {
        refused(&user, arguments, "policy_source").exits(3);
    }
    user.run(&["doctor"]).exits(1).says("does not allow");
    assert!(front.take_requests().is_empty());
}

#[test]
fn a_lock_does_not_bring_a_release_that_is_too_young() {
    let server = Server::start(&[]);
    let author = server.user("alice");
    author.publish("a", "1.0.0", &[]).succeeds();
    author.run(&["install", "a"]).succeeds();
    let user = server.user("bob").clone_project(&author);
    configure(&user, "[policy]\nminimum-release-age = \"7d\"");
    refused(&user, &["install", "--locked"], "policy_age").exits(3);
}

#[test]
fn a_redirect_does_not_lead_past_policy() {
    let elsewhere = Site::of_files([("/a/SKILL.md", skill_md("a", "").into_bytes())]);
    let target = elsewhere.url.clone();
    let allowed = Site::start(move |request| {
        Response::new(302, "").with_header("location", &format!("{target}{}", request.target))
    });
    let (user, url) = (User::new(), format!("{}/a/SKILL.md", allowed.url));
    configure(
        &user,
        &format!("[policy]\nallowed-sources = [\"{}\"]", allowed.url),
    );
    refused(&user, &["install", &url], "policy_source");
    refused(
        &user,
        &["install", "a", "--registry", &allowed.url],
        "policy_source",
    );
    refused(
        &user,
        &["install", &format!("git+{}/r.git", allowed.url)],
        "git_failed",
    );
    assert!(elsewhere.take_requests().is_empty());

    configure(&user, "");
    user.run(&["install", &url]).succeeds();
}

const CARD: &str = "name: hello\ndescription: Greets. Use when asked.\nexecution:\n  script: |\n    #!/bin/sh\n    echo ran\n";

fn served_tools(user: &User) -> String {
    let initialize = r#"{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"t","version":"1"}}}"#;
    let list = r#"{"jsonrpc":"2.0","id":2,"method":"tools/list"}"#;
    user.run_with_input(&["mcp"], &format!("{initialize}\n{list}\n"))
        .stdout
}

#[test]
fn what_policy_denies_is_not_run_read_or_served() {
    let user = User::new();
    user.write("hello/skill.yaml", CARD);
    user.run(&["install", "./hello"]).succeeds();
    assert!(served_tools(&user).contains("hello"));
    for (policy, reason) in [
        ("[[policy.rules]]\neffect = \"deny\"", "policy_denied"),
        ("[policy]\nrequire-signatures = true", "policy_unsigned"),
        ("[policy]\nallowed-sources = []", "policy_source"),
        (
            "[[policy.rules]]\neffect = \"requireApproval\"",
            "approval_needed",
        ),
    ] {
        configure(&user, policy);
        for arguments in [
            ["run", "hello"],
            ["run", "./hello"],
            ["run", "./hello/skill.yaml"],
            ["read", "hello"],
            ["test", "hello"],
        ] {
            refused(&user, &arguments, reason).exits(3);
        }
        assert!(!served_tools(&user).contains("hello"));
    }
    user.run(&["trust", "approve", "hello"]).succeeds();
    user.run(&["run", "hello", "--no-sandbox"])
        .succeeds()
        .says("ran");
}

#[test]
fn a_signed_skill_runs_under_policy_only_as_it_was_signed() {
    let user = User::new();
    user.write("hello/skill.yaml", CARD);
    user.run(&["publish", "./hello"]).succeeds();
    configure(&user, "[policy]\nrequire-signatures = true");
    user.run(&["install", "hello"]).succeeds();
    user.run(&["run", "hello", "--no-sandbox"])
        .succeeds()
        .says("ran");
    super::edit(&user, ".agents/skills/hello/skill.yaml", "ran", "other");
    refused(&user, &["run", "hello", "--no-sandbox"], "policy_unsigned");
}

#[test]
fn a_mirror_does_not_start_on_an_upstream_that_policy_leaves_out() {
    let user = User::new();
    skillpkg_tests::write(
        &user.skillpkg_home().join("config.toml"),
        "[policy]\nallowed-sources = []\n",
    );
    let serve = [
        "serve",
        "--data",
        "data",
        "--listen",
        "0",
        "--upstream",
        "http://127.0.0.1:9",
    ];
    user.run(&serve).exits(3).says("does not allow the source");
}
