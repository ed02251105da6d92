//! Looking before an install or an update.

use skillpkg_tests::{Repository, Server, User, skill_md};

#[test]
fn a_pending_update_can_be_read_first() {
    let (repository, user) = (Repository::of_skills(&["tool"]), User::new());
    for command in ["outdated", "update"] {
        user.run(&[command])
            .succeeds()
            .says("No skills are installed in this project");
    }
    user.publish("app", "1.0.0", &[]).succeeds();
    user.run(&["install", "app", &repository.url()]).succeeds();
    user.run(&["diff", "--update"])
        .succeeds()
        .says("No differences");

    user.publish("lib", "1.0.0", &[]).succeeds();
    user.publish("app", "1.1.0", &[("lib", "^1")]).succeeds();
    user.publish("app", "2.0.0", &[]).succeeds();
    repository
        .write("skills/tool/SKILL.md", skill_md("tool", "second"))
        .commit();
    user.run_without_change(&["diff", "--update"])
        .succeeds()
        .says("-app 1.0.0\n+app 1.1.0")
        .says("+lib 1.0.0")
        .says("-first\n+second");
    user.run_without_change(&["diff", "app", "--latest"])
        .succeeds()
        .says("+app 2.0.0");
    user.run(&["diff", "tool", "--update"])
        .succeeds()
        .says("+second")
        .never_says("app");
}

#[test]
fn a_buyer_needs_no_account_to_look_or_to_check_their_machine() {
    let (server, buyer) = (Server::start(&[]), User::new());
    let seller = server.user("seller");
    seller
        .run(&["publish", &seller.skill("paid", &[]), "--licensed"])
        .succeeds();
    let issue = ["license", "issue", "paid", "--seats", "1", "--json"];
    let issued = seller.run(&issue).succeeds().json();
    let link = issued["link"].as_str().unwrap();

    let onlooker = User::new();
    onlooker
        .run_without_change(&["info", link])
        .succeeds()
        .says("paid 0.1.0");
    assert!(!onlooker.skillpkg_home().join("licenses.json").exists());
    buyer.run(&["install", link]).succeeds();
    buyer.run(&["doctor"]).succeeds().says("your licences");
    User::new()
        .clone_project(&buyer)
        .run(&["doctor"])
        .exits(1)
        .says("a token is needed");
}
