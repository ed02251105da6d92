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
