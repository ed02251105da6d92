//! A card's inputs, outputs, failures and cases.

use serde_json::{Value, json};
use skillpkg_tests::User;

use super::support::{card, card_text, reason, text_to_text};

const ECHO: &str = r#"printf '%s\n' "$INPUT_text""#;

fn typed_card(user: &User) -> String {
    let inputs = json!({"inputs": [
        {"name": "Text", "required": true, "description": "What to show"},
        {"name": "count", "type": "integer", "default": 2},
        {"name": "dry-run", "type": "boolean"},
        {"name": "item", "type": "array"},
    ]});
    let script = r#"echo "$INPUT_Text|$INPUT_count|${INPUT_dry_run-unset}|$INPUT_item""#;
    card(user, "typed", script, inputs)
}

#[test]
fn inputs_arrive_typed_and_intact() {
    let user = User::new();
    let card = typed_card(&user);
    let run = |flags: &[&str]| {
        user.run(&[&["run", &card], flags].concat())
            .succeeds()
            .stdout
    };
    assert_eq!(
        run(&["--Text", "你好 $(id) `id`"]),
        "你好 $(id) `id`|2|unset|\n"
    );
    assert_eq!(
        run(&[
            "--item",
            "a",
            "--dry-run",
            "--Text=-",
            "--count",
            "-7",
            "--item",
            "乙"
        ]),
        "-|-7|true|[\"a\",\"乙\"]\n"
    );
    assert_eq!(run(&["--dry-run", "False", "--Text", "x"]), "x|2|false|\n");
}

#[test]
fn bad_inputs_are_refused_before_anything_runs() {
    let user = User::new();
    let card = typed_card(&user);
    for (flags, expected) in [
        (&[][..], "missing_input"),
        (&["--Text", ""], "missing_input"),
        (&["--text", "x"], "unknown_input"),
        (&["--Text", "x", "--count", "1.5"], "invalid_input"),
        (&["--Text", "x", "--dry-run=maybe"], "invalid_input"),
        (&["--Text", "x", "--Text", "y"], "usage"),
        (&["--Text", "--count", "1"], "usage"),
        (&["stray"], "usage"),
    ] {
        let outcome = user
            .run(&[&["--json", "run", &card], flags].concat())
            .exits(2);
        assert_eq!(outcome.json()["exit_code"], Value::Null);
        assert_eq!(reason(outcome), expected, "{flags:?}");
    }
    let large = "x".repeat(200_000);
    user.run_with_input(&["run", &card], &large)
        .exits(2)
        .says("128 KiB");
}

#[test]
fn values_come_from_pipes_and_json_files() {
    let user = User::new();
    let echo = card(&user, "echo", ECHO, text_to_text());
    let piped = |flags: &[&str], input: &str| {
        user.run_with_input(&[&["run", &echo], flags].concat(), input)
    };
    assert_eq!(piped(&[], "一\n二\n").succeeds().stdout, "一\n二\n");
    assert_eq!(piped(&["--text", "-"], "{\"a\": 1}").stdout, "{\"a\": 1}\n");
    assert_eq!(piped(&["--input-json", "-"], "{\"text\": 1}").stdout, "1\n");

    let result = user.run(&["run", &echo, "--text", "chained", "--json"]);
    assert_eq!(piped(&[], &result.stdout).succeeds().stdout, "chained\n");
    let failure = user.run(&["run", &echo, "--json"]);
    piped(&[], &failure.stdout)
        .exits(1)
        .says("an earlier command");

    user.write("in.json", "\u{feff}{\"text\": \"filed\"}\r\n");
    assert_eq!(piped(&["--input-json", "in.json"], "").stdout, "filed\n");
    assert_eq!(
        piped(&["--input-json", "in.json", "--text", "typed"], "").stdout,
        "typed\n"
    );
}

#[test]
fn own_options_go_on_either_side_and_never_collide_silently() {
    let user = User::new();
    let echo = card(&user, "echo", ECHO, text_to_text());
    for arguments in [
        &["--json", "run", &echo, "--text", "x"][..],
        &["run", "--timeout", "5", "--json", &echo, "--text", "x"],
        &[
            "run",
            &echo,
            "--timeout",
            "5",
            "--text",
            "x",
            "-q",
            "--json",
        ],
    ] {
        assert_eq!(
            user.run(arguments).succeeds().json()["outputs"],
            json!({"text": "x"})
        );
    }
    user.run(&["run", &echo, "--text", "x", "--timeout"])
        .exits(2)
        .says("--timeout");

    let inputs = json!({"inputs": [{"name": "timeout", "type": "integer"}]});
    let clash = card(&user, "clash", "echo $INPUT_timeout", inputs);
    user.run(&["run", &clash, "--timeout", "5"])
        .exits(2)
        .says("both an option");
    let both = user.run(&["run", "--timeout", "9", &clash, "--", "--timeout", "5"]);
    assert_eq!(both.succeeds().stdout, "5\n");
}

#[test]
fn the_reserved_names_are_the_options_of_run() {
    let help = User::new().run(&["run", "-h"]).succeeds().stdout;
    let options = help
        .lines()
        .map(str::trim)
        .filter(|line| line.starts_with('-'));
    let mut names: Vec<_> = options
        .filter_map(|line| line.split("--").nth(1)?.split(' ').next())
        .collect();
    // These two count as skillpkg's only before the card's name.
    names.retain(|name| !["project", "workspace"].contains(name));
    names.sort_unstable();
    assert_eq!(names, skillpkg_formats::package::card::RUN_OPTIONS);
}

#[test]
fn help_shows_the_inputs() {
    let user = User::new();
    let card = typed_card(&user);
    (user.run(&["run", &card, "--help"]).succeeds())
        .says("What to show (string, required)")
        .says("(integer, default 2)");
    let report = user.run(&["run", &card, "--help", "--json"]).json();
    assert_eq!(report["input_schema"]["required"], json!(["Text"]));
}

#[test]
fn outputs_must_match_what_the_card_declares() {
    let user = User::new();
    let one = |kind: &str| json!([{"name": "a", "type": kind}]);
    let two = json!([{"name": "a"}, {"name": "b", "type": "array"}]);
    for (outputs, printed, expected) in [
        (one("string"), "plain", Some("plain")),
        (one("string"), r#"{"a": "keyed"}"#, Some("keyed")),
        (one("string"), r#"{"other": 1}"#, Some(r#"{"other": 1}"#)),
        (one("string"), r#"{"a": 1}"#, None),
        (one("array"), "[1, 2]", Some("[1,2]")),
        (one("array"), "words", None),
        (one("object"), r#"{"a": 1}"#, Some(r#"{"a":1}"#)),
        (
            two.clone(),
            r#"{"b": [], "a": "x"}"#,
            Some(r#"{"a":"x","b":[]}"#),
        ),
        (two.clone(), r#"{"a": "x"}"#, None),
        (two.clone(), r#"{"a": "x", "b": "[]"}"#, None),
        (two.clone(), r#"{"a": "x", "b": [], "c": 1}"#, None),
        (two, "words", None),
    ] {
        let card = card(
            &user,
            "out",
            &format!("echo '{printed}'"),
            json!({"outputs": outputs}),
        );
        match expected {
            Some(text) => assert_eq!(
                user.run(&["run", &card]).succeeds().stdout,
                format!("{text}\n")
            ),
            None => assert_eq!(
                reason(user.run(&["run", &card, "--json"])),
                "invalid_output",
                "{printed}"
            ),
        }
    }
}

#[test]
fn failures_have_a_reason_and_show_stderr() {
    let user = User::new();
    let broken = card(&user, "broken", "echo 出错 >&2; exit 7", json!({}));
    user.run(&["run", &broken])
        .exits(1)
        .says("出错")
        .says("exit code 7");
    let report = user.run(&["run", &broken, "--json"]).exits(1).json();
    assert_eq!(
        (&report["reason"], &report["stderr"]),
        (&json!("script_failed"), &json!("出错\n"))
    );

    let script = r#"echo '{"status": "error", "reason": "no_stock", "suggestion": "Wait."}'"#;
    let own = card(&user, "own", script, json!({"outputs": [{"name": "a"}]}));
    let outcome = user
        .run(&["run", &own])
        .exits(1)
        .says("no_stock")
        .says("Wait.");
    assert_eq!(outcome.stdout, "");
    assert_eq!(reason(user.run(&["run", &own, "--json"])), "no_stock");
}

#[test]
fn a_faulty_card_is_refused_with_its_cause() {
    let user = User::new();
    let http = |url: &str| json!({"inputs": [{"name": "x"}], "execution": {"http": {"url": url}}});
    for (more, expected) in [
        (
            json!({"format": 2, "execution": {"wasm": "x"}}),
            "upgrade skillpkg",
        ),
        (json!({"skillpkg": "99.0"}), "needs skillpkg 99.0"),
        (json!({"execution": {"script": "echo"}}), "no shebang"),
        (
            json!({"execution": {"script": "#!/usr/bin/env no-such-tool"}}),
            "`no-such-tool`, which is not installed",
        ),
        (
            json!({"execution": {"script": "#!/bin/sh", "script_path": "x"}}),
            "more than one",
        ),
        (
            json!({"execution": {"script_path": "../x.sh"}}),
            "inside the card's folder",
        ),
        (
            json!({"execution": {"script_path": "x.sh"}}),
            "has no file `x.sh`",
        ),
        (
            json!({"inputs": [{"name": "a", "type": "float"}]}),
            "`float` is not a type",
        ),
        (
            json!({"inputs": [{"name": "a"}, {"name": "a"}]}),
            "two inputs",
        ),
        (json!({"inputs": [{"name": "a=b"}]}), "cannot be a name"),
        (
            json!({"inputs": [{"name": "a", "type": "integer", "default": "x"}]}),
            "`default` must be",
        ),
        (json!({"tests": [{"output": {}}]}), "unknown key `output`"),
        (http("http://{{INPUT_x}}/"), "change the URL's host"),
        (http("http://localhost{{INPUT_x}}"), "change the URL's host"),
        (http("http://localhost/{{INPUT_y}}"), "names nothing"),
        (http("file:///x"), "not an HTTP URL"),
    ] {
        user.run(&["run", &card(&user, "bad", "true", more)])
            .exits(1)
            .says(expected);
    }
}

#[test]
fn line_endings_and_a_byte_order_mark_change_nothing() {
    let user = User::new();
    let text = "name: a\ndescription: b\ninputs:\n  - {name: v, default: 1.10}\nexecution:\n  script: |\n    #!/bin/sh\n    echo $INPUT_v\n";
    for variant in [
        text.to_owned(),
        format!("\u{feff}{}", text.replace('\n', "\r\n")),
    ] {
        user.write("a.skill.yaml", variant);
        assert_eq!(
            user.run(&["run", "a.skill.yaml"]).succeeds().stdout,
            "1.10\n"
        );
    }
}

#[test]
fn test_runs_every_case_and_names_those_that_fail() {
    let user = User::new();
    let mut keys = text_to_text();
    user.write("echo.skill.json", card_text("echo", ECHO, keys.clone()));
    assert_eq!(reason(user.run(&["test", "--json"])), "no_tests");

    keys["tests"] = json!([
        {"inputs": {"text": "x"}, "outputs": {"text": "x"}},
        {"error": "missing_input"},
    ]);
    user.write("echo.skill.json", card_text("echo", ECHO, keys.clone()));
    user.run(&["test"]).succeeds().says("Passed 2 cases");

    keys["tests"] = json!([
        {"name": "differs", "inputs": {"text": "x"}, "outputs": {"text": "y"}},
        {"name": "no error", "inputs": {"text": "x"}, "error": "timeout"},
        {"name": "other error", "error": "timeout"},
    ]);
    user.write("more.skill.json", card_text("more", ECHO, keys));
    user.run(&["test"])
        .exits(1)
        .says(r#"expected "y", found "x""#);
    let report = user.run(&["test", "--json"]).exits(1).json();
    assert_eq!(
        (&report["passed"], &report["failed"]),
        (&json!(2), &json!(3))
    );
}
