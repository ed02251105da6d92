//! `skillpkg mcp`, by hand and through the official Python client.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Stdio};

use serde_json::{Value, json};
use skillpkg_tests::{Outcome, User, binary};

use super::support::{card, eventually, nap, sleepers, text_to_text};

struct Session {
    server: Child,
    replies: BufReader<ChildStdout>,
}

impl Session {
    fn start(user: &User, options: &[&str]) -> Self {
        let mut command = user.command(&[&["mcp"], options].concat());
        let mut server = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let replies = BufReader::new(server.stdout.take().unwrap());
        let mut session = Self { server, replies };
        let client = json!({"name": "test", "version": "1"});
        session.ask(
            "initialize",
            json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}),
        );
        session.send(json!({"method": "notifications/initialized"}));
        session
    }

    fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        writeln!(self.server.stdin.as_ref().unwrap(), "{message}").unwrap();
    }

    fn receive(&mut self) -> Value {
        let mut line = String::new();
        self.replies.read_line(&mut line).unwrap();
        serde_json::from_str(&line).unwrap()
    }

    fn ask(&mut self, method: &str, params: Value) -> Value {
        self.send(json!({"id": 0, "method": method, "params": params}));
        self.receive()
    }

    fn call(&mut self, name: &str, arguments: Value) -> Value {
        self.ask("tools/call", json!({"name": name, "arguments": arguments}))["result"].take()
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        let status = self.server.wait().unwrap();
        assert!(status.success() || std::thread::panicking());
    }
}

fn user_with_skills() -> User {
    let user = User::new();
    let echo = card(&user, "echo", r#"echo "$INPUT_text""#, text_to_text());
    let guide = user.skill("指南", &[("参考 一.md", "细节")]);
    user.run(&["install", "-y", &echo, &guide]).succeeds();
    user
}

#[test]
fn cards_are_tools_and_other_skills_are_prompts_and_resources() {
    let user = user_with_skills();
    let mut session = Session::start(&user, &[]);
    let tools = session.ask("tools/list", json!({}));
    assert_eq!(
        tools["result"]["tools"][0]["inputSchema"]["required"],
        json!(["text"])
    );
    assert_eq!(
        session.call("echo", json!({"text": "文"}))["structuredContent"],
        json!({"text": "文"})
    );
    assert_eq!(session.call("echo", json!({}))["isError"], true);
    assert_eq!(
        session.ask("tools/call", json!({"name": "other"}))["error"]["code"],
        -32602
    );

    let prompts = session.ask("prompts/list", json!({}))["result"]["prompts"].take();
    assert_eq!(
        (prompts.as_array().unwrap().len(), &prompts[0]["name"]),
        (1, &json!("指南"))
    );
    assert!(
        session
            .ask("prompts/get", json!({"name": "指南"}))
            .to_string()
            .contains("Do the task.")
    );
    let uri = session.ask("resources/list", json!({}))["result"]["resources"][1]["uri"].take();
    assert_eq!(
        session.ask("resources/read", json!({"uri": uri}))["result"]["contents"][0]["text"],
        "细节"
    );
    let outside = json!({"uri": "skill://指南/../../../skillpkg.toml"});
    assert_eq!(
        session.ask("resources/read", outside)["error"]["code"],
        -32002
    );
}

#[test]
fn a_model_opens_no_file_and_a_variable_goes_only_where_it_is_asked_for() {
    let user = User::new().with_env("TOKEN", "sesame");
    user.write("secret.txt", "hidden");
    for card in [
        card(
            &user,
            "show",
            r#"echo $TOKEN >&2; cat "$INPUT_text""#,
            text_to_text(),
        ),
        card(&user, "asks", "echo $TOKEN", json!({"env": ["TOKEN"]})),
    ] {
        user.run(&["register", &card]).succeeds();
    }
    let mut session = Session::start(&user, &["--allow-env", "TOKEN"]);
    let result = session
        .call("show", json!({"text": user.project.join("secret.txt")}))
        .to_string();
    assert!(
        result.contains("Permission denied") && !result.contains("sesame"),
        "{result}"
    );
    assert_eq!(
        session.call("asks", json!({}))["content"][0]["text"],
        "sesame\n"
    );
}

#[test]
fn calls_run_side_by_side_and_can_be_cancelled() {
    let user = user_with_skills();
    let nap = nap(&user);
    user.run(&[
        "register",
        &card(&user, "slow", &format!("sleep {nap}"), json!({})),
    ])
    .succeeds();
    let mut session = Session::start(&user, &[]);
    session.send(json!({"id": "slow", "method": "tools/call", "params": {"name": "slow"}}));
    eventually("it starts", || sleepers(&nap) == 1);
    for id in 1..=20 {
        let params = json!({"name": "echo", "arguments": {"text": id}});
        session.send(json!({"id": id, "method": "tools/call", "params": params}));
    }
    for _ in 1..=20 {
        let reply = session.receive();
        assert_eq!(
            reply["result"]["structuredContent"]["text"],
            reply["id"].to_string()
        );
    }
    session.send(json!({"method": "notifications/cancelled", "params": {"requestId": "slow"}}));
    eventually("it ends", || sleepers(&nap) == 0);
}

#[test]
#[ignore = "needs a Python with the mcp package in SKILLPKG_MCP_PYTHON"]
fn the_official_client_works() {
    let user = user_with_skills();
    let mut client = user.program(std::env::var("SKILLPKG_MCP_PYTHON").expect("it is set"));
    client.arg(concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/suite/running/mcp_client.py"
    ));
    Outcome::from(client.arg(binary()).output().unwrap()).succeeds();
}
