//! Neither a project nor a link outranks a pin.

use skillpkg_tests::{Server, User};

use super::{chain_of, configure, refused, sell};

/// The company's registry and a stranger's, each with an `@acme/pdf`, and a user of the first.
fn two_acmes() -> (Server, Server, User, User, User) {
    let (ours, theirs) = (Server::start(&["--public"]), Server::start(&["--public"]));
    let (owner, stranger, user) = (ours.user("owner"), theirs.user("stranger"), User::new());
    owner.publish("@acme/pdf", "1.0.0", &[]).succeeds();
    stranger.publish("@acme/pdf", "6.6.6", &[]).succeeds();
    configure(&user, &format!("[registries]\ndefault = \"{}\"", ours.url));
    (ours, theirs, owner, stranger, user)
}

#[test]
fn a_confirmed_pin_holds_on_every_registry_and_for_archives() {
    let (_ours, theirs, owner, stranger, user) = two_acmes();
    user.run(&["trust", "add", "@acme", &chain_of(&owner, "@acme")])
        .succeeds();
    for key in ["default", "\"@acme\""] {
        user.write(
            "skillpkg.toml",
            format!("[registries]\n{key} = \"{}\"", theirs.url),
        );
        refused(
            &user,
            &["install", "@acme/pdf", "-y", "--force"],
            "chain_replaced",
        )
        .exits(3);
        refused(&user, &["trust", "add", "@acme"], "chain_replaced");
    }
    stranger.run(&["install", "@acme/pdf"]).succeeds();
    let user = user.clone_project(&stranger);
    refused(&user, &["install", "--locked"], "chain_replaced");

    let folder = stranger.root.join("skills/pdf");
    stranger.run(&["pack", folder.to_str().unwrap()]).succeeds();
    let archive = stranger.project.join("acme--pdf-6.6.6.tar.gz");
    std::fs::remove_file(user.project.join("skillpkg.lock")).unwrap();
    user.write("skillpkg.toml", "");
    refused(
        &user,
        &["install", archive.to_str().unwrap()],
        "chain_replaced",
    );
    user.run(&["install", "@acme/pdf"]).succeeds().says("1.0.0");
}

#[test]
fn a_pin_from_first_use_on_another_registry_is_pointed_out() {
    let (_ours, theirs, _owner, _stranger, mut user) = two_acmes();
    user.run(&["install", "@acme/pdf"]).succeeds();
    user.project = user.root.join("clone");
    user.write(
        "skillpkg.toml",
        format!("[registries]\ndefault = \"{}\"", theirs.url),
    );
    user.run(&["install", "@acme/pdf"])
        .succeeds()
        .says("with other owners than it has on");
}

#[test]
fn a_link_maps_no_other_namespace_unasked() {
    let (_ours, _theirs, owner, stranger, user) = two_acmes();
    stranger.publish("@acme/util", "1.0.0", &[]).succeeds();
    let (_, link) = sell(&stranger, "@shop/paid", "\"@acme/util\" = \"^1\"");
    refused(&user, &["install", &link], "consent_needed").says("all of `@acme`");

    user.run(&["trust", "add", "@acme", &chain_of(&owner, "@acme")])
        .succeeds();
    refused(&user, &["install", &link, "-y"], "chain_replaced");
    user.run(&["install", "@acme/pdf"]).succeeds().says("1.0.0");
}

#[test]
fn a_link_does_not_take_over_a_namespace_that_is_in_use() {
    let (_ours, _theirs, _owner, stranger, mut user) = two_acmes();
    user.run(&["install", "@acme/pdf"]).succeeds();
    user.project = user.root.join("other");
    user.write("skillpkg.toml", "");
    let (_, link) = sell(&stranger, "@acme/paid", "");
    refused(&user, &["install", &link], "consent_needed").says("in place of");
}
