//! The scripts of `SKILL.md` skills, and the paths that a user types.

use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Stdio};

use serde_json::json;
use skillpkg_tests::{User, skill_md, write};

use super::support::{card, card_text, eventually, nap, sleepers, text_to_text};

#[test]
fn a_script_runs_by_its_shebang_or_extension_with_arguments_and_stdin() {
    let user = User::new();
    let files = [
        (
            "scripts/plain.sh",
            "printf '[%s]' \"$@\"; cat; cat \"$SKILL_DIR/data.txt\"",
        ),
        ("scripts/tool", "#!/bin/sh\necho findings; exit 3"),
        ("scripts/crlf.sh", "#!/bin/sh\r\ntrue\r\n"),
        ("data.txt", "data"),
    ];
    let skill = user.skill("tools", &files);
    let arguments = [
        "run",
        &skill,
        "scripts/plain.sh",
        "--",
        "--json",
        "两 个",
        "--",
    ];
    assert_eq!(
        user.run_with_input(&arguments, "in|").succeeds().stdout,
        "[--json][两 个][--]in|data"
    );
    assert_eq!(
        user.run(&["run", &skill, "scripts/tool"]).exits(1).stdout,
        "findings\n"
    );
    let report = user
        .run(&["run", &skill, "scripts/tool", "--json"])
        .exits(1)
        .json();
    assert_eq!(
        (&report["exit_code"], &report["stdout"]),
        (&json!(3), &json!("findings\n"))
    );

    user.run(&["run", &skill]).exits(2).says("scripts/plain.sh");
    user.run(&["run", &skill, "scripts/tool", "x"])
        .exits(2)
        .says("after `--`");
    user.run(&["run", &skill, "scripts/tool", "--help"])
        .exits(2)
        .never_says("findings");
    user.run(&["run", &skill, "data.txt"])
        .exits(1)
        .says("no shebang");
    user.run(&["run", &skill, "scripts/crlf.sh"])
        .exits(1)
        .says("line endings");
    user.write("outside.sh", "echo ran");
    std::os::unix::fs::symlink(user.project.join("outside.sh"), format!("{skill}/link.sh"))
        .unwrap();
    for outside in ["link.sh", "../../project/outside.sh"] {
        user.run(&["run", &skill, outside])
            .exits(1)
            .says("has no file");
    }
}

#[test]
fn a_typed_path_opens_inside_and_keeps_its_spelling() {
    let user = User::new();
    user.write("资料/销售.csv", "内容");
    user.write("secret.txt", "hidden");
    write(&user.root.join("above.txt"), "above");
    let script =
        r#"echo "$INPUT_text"; find -L "$INPUT_text" -type f -exec cat {} +; cat secret.txt; true"#;
    let show = card(&user, "show", script, text_to_text());
    let absolute = user
        .project
        .join("资料/销售.csv")
        .to_string_lossy()
        .into_owned();
    for (path, content) in [
        ("资料/销售.csv", "内容"),
        ("./资料/销售.csv", "内容"),
        (&absolute, "内容"),
        ("资料", "内容"),
        ("../above.txt", "above"),
    ] {
        let outcome = user.run(&["run", &show, "--text", path]).succeeds();
        assert_eq!(outcome.stdout, format!("{path}\n{content}\n"));
    }
    let elsewhere = [
        "run",
        &show,
        "--text",
        "资料/销售.csv",
        "--cwd",
        user.cache.to_str().unwrap(),
    ];
    std::fs::create_dir_all(&user.cache).unwrap();
    assert_eq!(
        user.run(&elsewhere).succeeds().stdout,
        format!("{absolute}\n内容\n")
    );
}

#[test]
fn a_typed_word_never_opens_the_home_folder_or_follows_a_link_out() {
    let user = User::new();
    let secret = user.home.join("secret.txt");
    write(&secret, "hidden");
    std::os::unix::fs::symlink(&secret, user.project.join("data.csv")).unwrap();
    let peek = card(
        &user,
        "peek",
        &format!("cat {}", secret.display()),
        text_to_text(),
    );
    user.run(&["run", &peek, "--text", "/"])
        .exits(1)
        .never_says("hidden");
    for word in ["..", "data.csv", user.home.to_str().unwrap()] {
        user.run(&["run", &peek, "--text", word])
            .exits(1)
            .says("stays closed")
            .never_says("hidden");
    }
}

#[test]
fn a_script_writes_where_it_is_granted() {
    let user = User::new();
    let skill = user.skill("copy", &[("copy.sh", r#"cp "${1#*=}" "$2""#)]);
    user.write("in.txt", "text");
    user.write("out/.keep", "");
    let run = |grant: &[&str], to: &str| {
        user.run(
            &[
                &["run", &skill, "copy.sh"],
                grant,
                &["--", "--from=in.txt", to],
            ]
            .concat(),
        )
    };
    run(&["--allow-write", "out"], "out/a.txt").succeeds();
    run(&["--cwd", "."], "b.txt").succeeds();
    assert_eq!(
        [user.read("out/a.txt"), user.read("b.txt")],
        ["text", "text"]
    );
    run(&[], "lost.txt")
        .succeeds()
        .says("lost.txt")
        .says("--cwd");
    assert!(!user.has("lost.txt"));
}

#[test]
fn a_card_in_the_project_does_not_open_the_project() {
    let user = User::new();
    user.write("secret.txt", "hidden");
    user.write(".env", "hidden");
    let script = format!(
        "cat {0}/secret.txt {0}/.env \"$SKILL_DIR/.env\" \"$SKILL_DIR/data.txt\"",
        user.project.display()
    );
    user.write("lone.skill.json", card_text("lone", &script, json!({})));
    user.run(&["run", "./lone.skill.json"])
        .exits(1)
        .never_says("hidden");

    user.write("SKILL.md", skill_md("lone", "Run the card."));
    user.write("data.txt", "its own");
    user.run(&["run", "."])
        .exits(1)
        .says("its own")
        .never_says("hidden");
}

#[test]
fn ctrl_c_takes_effect_once_what_a_script_printed_is_shown() {
    let user = User::new();
    let nap = nap(&user);
    let script = format!("echo findings; echo progress >&2; sleep {nap}");
    let skill = user.skill("slow", &[("scripts/slow.sh", &script)]);
    let mut command = user.command(&["run", &skill, "scripts/slow.sh"]);
    command.stdout(Stdio::piped()).stderr(Stdio::piped());
    let child = command.stdin(Stdio::null()).spawn().unwrap();
    eventually("the script starts", || sleepers(&nap) == 1);
    let kill = format!("kill -2 {}", child.id());
    Command::new("sh").args(["-c", &kill]).status().unwrap();

    let output = child.wait_with_output().unwrap();
    assert_eq!(output.status.signal(), Some(2));
    assert_eq!(String::from_utf8_lossy(&output.stdout), "findings\n");
    assert_eq!(String::from_utf8_lossy(&output.stderr), "progress\n");
}
