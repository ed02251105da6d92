//! What needs a real terminal.

use skillpkg_tests::http::Site;
use skillpkg_tests::{Repository, Server, Terminal, User};

#[test]
#[ignore = "needs tmux"]
fn the_picker_and_the_consent_prompt() {
    let (repository, user) = (Repository::of_skills(&["a", "b", "c"]), User::new());
    Terminal::start(&user, &["install", &repository.url()])
        .wait_for("Tidies")
        .press(&["Down", "Space", "Enter"])
        .wait_for("exit 0");
    assert!(user.has(".agents/skills/b") && !user.has(".agents/skills/a"));
    repository.write("skills/b/run.sh", "#!/bin/sh\n").commit();
    for (answer, code) in [("n", "exit 1"), ("y", "exit 0")] {
        assert!(!user.has(".agents/skills/b/run.sh"));
        Terminal::start(&user, &["update"])
            .wait_for("new scripts: run.sh")
            .wait_for("Continue?")
            .press(&[answer])
            .wait_for(code);
    }
    assert!(user.has(".agents/skills/b/run.sh"));
}

#[test]
#[ignore = "needs tmux"]
fn gits_password_prompt_is_usable() {
    let (repository, user) = (Repository::of_skills(&["a"]), User::new());
    let host = repository.serve(|request| request.headers.contains_key("authorization"));
    let terminal = Terminal::start(
        &user,
        &["install", &format!("{}/acme/skills.git", host.url)],
    );
    terminal
        .wait_for("Username")
        .press(&["u", "Enter"])
        .wait_for("Password")
        .press(&["p", "Enter"])
        .wait_for("exit 0");
}

#[test]
#[ignore = "needs tmux"]
fn slow_work_shows_progress() {
    let (server, user) = (Server::start(&["--public"]), User::new());
    server.user("alice").publish("a", "1.0.0", &[]).succeeds();
    let upstream = server.url.clone();
    let slow = Site::start(move |request| {
        std::thread::sleep(std::time::Duration::from_secs(2));
        request.forward(&upstream)
    });
    Terminal::start(&user, &["install", "a", "--registry", &slow.url])
        .wait_for("Asking the registry")
        .wait_for("Downloading")
        .wait_for("exit 0");
}

#[test]
#[ignore = "needs tmux"]
fn leaving_the_picker_with_ctrl_c_shows_the_cursor_again() {
    let (repository, user) = (Repository::of_skills(&["a", "b"]), User::new());
    let terminal = Terminal::start(&user, &["install", &repository.url()]);
    terminal
        .wait_for("Tidies")
        .press(&["C-c"])
        .wait_for("exit 130");
    let shown = terminal.tmux(&["display", "-p", "#{cursor_flag}"]);
    assert_eq!(shown.stdout, "1\n");
}
