//! A cloned project is untrusted.

use std::fs;
use std::os::unix::fs::symlink;

use skillpkg_formats::Digest;
use skillpkg_tests::http::{Response, Site};
use skillpkg_tests::{Server, User, files_under, skill_md, write};

fn with_local_skill() -> User {
    let user = User::new();
    user.write("src/a/SKILL.md", skill_md("a", "honest"));
    user.write(
        "skillpkg.toml",
        "[dependencies]\na = { path = \"src/a\" }\n",
    );
    user
}

#[test]
fn it_gets_no_token_and_cannot_remap_the_users_scope() {
    let (server, theirs) = (Server::start(&[]), Site::start(|_| Response::new(404, "")));
    let user = server.user("alice");
    user.publish("@acme/a", "1.0.0", &[]).succeeds();
    write(
        &user.skillpkg_home().join("config.toml"),
        format!("[registries]\n\"@acme\" = \"{}\"", server.url),
    );
    user.write(
        "skillpkg.toml",
        format!(
            "[registries]\n\"@acme\" = \"{0}\"\n\"@other\" = \"{0}\"\n",
            theirs.url
        ),
    );
    user.run(&["install", "@acme/a"]).succeeds();
    assert!(theirs.take_requests().is_empty());
    user.run(&["install", "@other/b"]).exits(1);
    assert!(
        !theirs.take_requests()[0]
            .headers
            .contains_key("authorization")
    );
}

#[test]
fn it_reads_outside_itself_only_with_consent() {
    let user = User::new();
    let private = user.skill("private", &[]);
    symlink(&private, user.project.join("link")).unwrap();
    for path in [&*private, "../skills/private", "link"] {
        user.write(
            "skillpkg.toml",
            format!("[dependencies]\nprivate = {{ path = \"{path}\" }}"),
        );
        user.run_without_change(&["install"])
            .exits(1)
            .says("outside the project")
            .says("-y");
    }
    user.run(&["install", "-y"]).succeeds();
    user.run(&["install", "--locked"]).succeeds();
}

#[test]
fn it_writes_outside_itself_only_with_consent() {
    let plants: [fn(&User); 6] = [
        |user| symlink(&user.home, user.project.join(".agents")).unwrap(),
        |user| symlink(user.home.join("missing"), user.project.join(".agents")).unwrap(),
        |user| symlink(&user.home, user.project.join(".skillpkg")).unwrap(),
        |user| symlink(user.home.join("file"), user.project.join("skillpkg.lock")).unwrap(),
        |user| {
            user.write(
                "skillpkg.toml",
                user.read("skillpkg.toml") + "[install]\ndirs = [\"~/.claude/skills\"]",
            )
        },
        |user| {
            user.write(
                "skillpkg.toml",
                user.read("skillpkg.toml") + "[install]\ndirs = [\"new/../../home\"]",
            )
        },
    ];
    for plant in plants {
        let user = with_local_skill();
        plant(&user);
        user.run_without_change(&["install"])
            .exits(1)
            .says("outside the project");
        assert!(files_under(&user.home).is_empty());
    }
}

#[test]
fn its_record_deletes_nothing_outside_and_vouches_for_nothing() {
    let user = with_local_skill();
    user.run(&["install"]).succeeds();
    let record = user.read(".skillpkg/installed.json");
    write(&user.home.join("a/SKILL.md"), skill_md("a", "honest"));
    user.write(
        ".skillpkg/installed.json",
        record.replace("\".agents/skills\"", "\"../home\""),
    );
    user.run(&["prune"]).succeeds();
    assert!(user.home.join("a/SKILL.md").exists());

    let [honest, forged] = ["honest", "forged"].map(|body| skill_md("a", body));
    user.write(".agents/skills/a/SKILL.md", &forged);
    user.write(
        ".skillpkg/installed.json",
        record.replace(&Digest::of(&honest).hex(), &Digest::of(&forged).hex()),
    );
    user.run(&["install", "--locked"]).succeeds();
    assert_eq!(user.installed("a"), honest);
}

#[test]
fn its_archives_and_lock_set_no_pin_in_the_trust_store() {
    let (author, user) = (User::new(), User::new());
    author.run(&["pack", &author.skill("a", &[])]).succeeds();
    author.run(&["install", "./a-0.1.0.tar.gz"]).succeeds();
    for file in ["a-0.1.0.tar.gz", "a-0.1.0.tar.gz.sig"] {
        fs::copy(author.project.join(file), user.project.join(file)).unwrap();
    }
    let user = user.clone_project(&author);
    user.run(&["install", "--locked"]).succeeds();
    assert_eq!(
        user.run(&["trust", "--json"]).json()["pins"],
        serde_json::json!([])
    );
}

#[test]
fn its_text_reaches_the_terminal_as_text() {
    let user = User::new();
    let folder = user.skill(
        "a",
        &[(
            "SKILL.md",
            "---\nname: a\ndescription: \"\\e[2J\\u202e\\x9b\"\n---\n!`\x1b[31m`",
        )],
    );
    for arguments in [
        &["install", &folder, "--list"][..],
        &["install", &folder],
        &["list", "--json"],
    ] {
        user.run(arguments)
            .succeeds()
            .never_says("\x1b")
            .never_says("\u{202e}")
            .never_says("\u{9b}");
    }
}
