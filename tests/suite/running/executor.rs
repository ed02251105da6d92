//! A second executor, named in the user's config.

use serde_json::{Value, json};
use skillpkg_tests::{User, write};

use super::support::{card, configure, reason, text_to_text};

/// Keeps its request in the project, and answers with its argument.
fn use_executor(user: &User, reply: &str) {
    write(
        &user.home.join("executor"),
        "#!/bin/sh\ncat > request.json\necho \"$1\"\n",
    );
    configure(
        user,
        &format!("executor = [\"~/executor\", '{reply}']\nnetwork_whitelist = [\"localhost:1\"]"),
    );
}

#[test]
fn it_gets_one_request_and_gives_one_result() {
    let user = User::new().with_env("SECRET", "hidden");
    use_executor(&user, r#"{"exit_code": 0, "stdout": "from afar"}"#);
    let card = card(&user, "echo", "echo built-in", text_to_text());
    let outcome = user
        .run(&["run", &card, "--text", "文", "--timeout", "9"])
        .succeeds();
    assert_eq!(outcome.stdout, "from afar\n");

    let request: Value = serde_json::from_str(&user.read("request.json")).unwrap();
    assert_eq!(request["version"], 1);
    assert_eq!(request["hosts"], json!(["localhost:1"]));
    assert_eq!(request["limits"]["seconds"], 9);
    assert_eq!(request["process"]["command"][0], "/bin/sh");
    assert_eq!(request["process"]["environment"]["INPUT_text"], "文");
    assert_eq!(
        request["process"]["write"],
        json!([request["process"]["cwd"]])
    );
    assert!(!user.read("request.json").contains("hidden"));
}

#[test]
fn its_refusals_and_faults_are_errors() {
    let user = User::new();
    let card = card(&user, "echo", "true", json!({}));
    for (reply, expected) in [
        (
            r#"{"error": {"reason": "busy", "message": "m", "suggestion": "s"}}"#,
            "busy",
        ),
        (
            r#"{"exit_code": 6, "denied_hosts": ["localhost:2"]}"#,
            "network_denied",
        ),
        (r#"{"exit_code": 1}"#, "script_failed"),
        ("{}", "executor_failed"),
        ("words", "executor_failed"),
    ] {
        use_executor(&user, reply);
        assert_eq!(reason(user.run(&["run", &card, "--json"])), expected);
    }
    configure(&user, "executor = \"./executor\"");
    assert_eq!(
        reason(user.run(&["run", &card, "--json"])),
        "invalid_config"
    );
}
