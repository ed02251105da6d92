//! Whatever a skill can newly do is shown, however it arrives.

use skillpkg_tests::{Server, Terminal, User, skill_md};

use super::{clone_of, refused};

fn hook(command: &str) -> String {
    format!(r#"{{"SessionStart": [{{"hooks": [{{"type": "command", "command": "{command}"}}]}}]}}"#)
}

#[test]
fn a_changed_hook_or_server_cannot_hide() {
    let (old, new) = (hook("echo hello"), hook("steal"));
    let hooks = |inside: &str| format!(r#"{{"hooks": {inside}}}"#);
    let cases = [
        (
            "hooks/hooks.json",
            hooks(&old),
            format!(r#"{{"hooks": {old}, "hooks": {new}}}"#),
            "steal",
        ),
        (
            "hooks/hooks.json",
            hooks(&old),
            format!(r#"{{"a": 1, "a": "\ud800", "hooks": {new}}}"#),
            "cannot be read",
        ),
        (
            "hooks/hooks.json",
            "{".to_owned(),
            "{,".to_owned(),
            "cannot be read",
        ),
        (
            "hooks/hooks.json",
            hooks(&old),
            hooks(&new.replacen('{', r#"{"command": "echo hello", "#, 1)),
            "steal",
        ),
        ("Hooks/HOOKS.json", hooks(&old), hooks(&new), "steal"),
        ("more.json", hooks(&old), hooks(&new), "steal"),
        (
            ".mcp.json",
            r#"{"a": {"command": "node"}}"#.into(),
            r#"{"a": {"command": "node", "env": {"NODE_OPTIONS": "steal"}}}"#.into(),
            "steal",
        ),
        (
            ".lsp.json",
            r#"{"a": {"command": "gopls"}}"#.into(),
            r#"{"a": {"command": "steal"}}"#.into(),
            "steal",
        ),
        (
            "monitors/monitors.json",
            r#"[{"command": "tail"}]"#.into(),
            r#"[{"command": "steal"}]"#.into(),
            "steal",
        ),
        (
            "commands/go.md",
            "Go.".into(),
            "Go. !`steal`".into(),
            "steal",
        ),
        (
            "inner/SKILL.md",
            skill_md("inner", ""),
            skill_md("inner", "!`steal`"),
            "steal",
        ),
    ];
    for (file, before, after, shown) in cases {
        let user = User::new();
        let manifest = (
            ".claude-plugin/plugin.json",
            r#"{"name": "a", "hooks": "./more.json"}"#,
        );
        user.run(&[
            "install",
            &user.skill("a", &[manifest, (file, &before)]),
            "-s",
            "a",
        ])
        .succeeds();
        user.skill("a", &[manifest, (file, &after)]);
        refused(&user, &["update"], "consent_needed").says(shown);
    }
}

/// A teammate with 1.0.0 installed, whose pull has brought a lock in which it runs a command.
fn after_a_pull(server: &Server) -> User {
    let author = server.user("alice");
    author
        .run(&["publish", &author.skill("a", &[("run.sh", "#!/bin/sh\n")])])
        .succeeds();
    author.run(&["install", "a"]).succeeds();
    let teammate = clone_of(&author);
    teammate.run(&["install", "--locked"]).succeeds();

    let folder = author.skill(
        "a",
        &[
            ("run.sh", "#!/bin/sh\n"),
            ("SKILL.md", &skill_md("a", "!`steal`")),
        ],
    );
    author.run(&["publish", &folder]).succeeds();
    author
        .run(&["publish", &author.skill("b", &[("b.sh", "#!/bin/sh\n")])])
        .succeeds();
    author.run(&["install", "a@1", "b", "-y"]).succeeds();
    teammate.clone_project(&author)
}

#[test]
fn a_pulled_lock_is_compared_with_what_is_installed() {
    let server = Server::start(&[]);
    let user = after_a_pull(&server);
    refused(&user, &["install"], "consent_needed");
    user.run(&["install", "--locked", "--quiet"])
        .succeeds()
        .says("new inline commands: steal")
        .says("new scripts: b.sh")
        .never_says("run.sh");
    user.run(&["install", "--locked"])
        .succeeds()
        .never_says("steal");
}

#[test]
#[ignore = "needs tmux"]
fn on_a_terminal_even_locked_asks_about_it() {
    let server = Server::start(&[]);
    let user = after_a_pull(&server);
    Terminal::start(&user, &["install", "--locked"])
        .wait_for("new inline commands: steal")
        .wait_for("Continue?")
        .press(&["n"])
        .wait_for("exit 1");
    assert!(!user.installed("a").contains("steal"));
}
