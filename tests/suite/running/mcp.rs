//! `skillpkg mcp`, by hand and through the official Python client.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use skillpkg_tests::{Outcome, User, binary, skill_md};

use super::support::{card, eventually, nap, sleepers, text_to_text};

struct Session {
    server: Child,
    replies: Receiver<Value>,
    /// Those that came before an answer, and are yet to be looked at.
    notifications: Vec<Value>,
}

impl Session {
    /// Starts the server, with no handshake.
    fn spawn(user: &User, options: &[&str]) -> Self {
        let mut command = user.command(&[&["mcp"], options].concat());
        let mut server = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let (sender, replies) = channel();
        let lines = BufReader::new(server.stdout.take().unwrap()).lines();
        std::thread::spawn(move || {
            let mut messages = lines.map(|line| serde_json::from_str(&line.unwrap()).unwrap());
            messages.try_for_each(|message| sender.send(message))
        });
        Self {
            server,
            replies,
            notifications: Vec::new(),
        }
    }

    fn start(user: &User, options: &[&str]) -> Self {
        let mut session = Self::spawn(user, options);
        session.initialize("2025-06-18");
        session
    }

    fn initialize(&mut self, version: &str) -> Value {
        let client = json!({"name": "test", "version": "1"});
        let params = json!({"protocolVersion": version, "capabilities": {}, "clientInfo": client});
        let result = self.ask("initialize", params)["result"].take();
        self.send(json!({"method": "notifications/initialized"}));
        result
    }

    fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        writeln!(self.server.stdin.as_ref().unwrap(), "{message}").unwrap();
    }

    fn receive(&mut self) -> Value {
        self.replies.recv_timeout(Duration::from_secs(45)).unwrap()
    }

    fn ask(&mut self, method: &str, params: Value) -> Value {
        self.send(json!({"id": 0, "method": method, "params": params}));
        loop {
            match self.receive() {
                message if message.get("id").is_some() => return message,
                notification => self.notifications.push(notification),
            }
        }
    }

    fn notification(&mut self) -> Value {
        match self.notifications.is_empty() {
            true => self.receive(),
            false => self.notifications.remove(0),
        }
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
fn installs_updates_and_removals_are_served_and_announced() {
    let user = User::new();
    let mut session = Session::start(&user, &[]);
    let listed = session.ask("tools/list", json!({}));
    assert_eq!(listed["result"]["tools"], json!([]));
    for word in ["one", "two"] {
        let folder = card(&user, "say", &format!("echo {word}"), json!({}));
        user.run(&["install", "-y", &folder]).succeeds();
        let said = session.call("say", json!({}))["content"][0]["text"].take();
        assert_eq!(said, format!("{word}\n"));
    }
    user.run(&["remove", "say"]).succeeds();
    let removed = session.ask("tools/call", json!({"name": "say"}));
    assert_eq!(removed["error"]["code"], -32602);

    // No request follows this one, so the server has to notice it by itself.
    user.run(&["install", &user.skill("guide", &[])]).succeeds();
    for list in ["tools", "tools", "prompts", "resources"] {
        let expected = format!("notifications/{list}/list_changed");
        assert_eq!(session.notification()["method"], expected);
    }
}

#[test]
fn a_client_with_no_handshake_hears_only_what_it_listens_for() {
    let user = User::new();
    let mut session = Session::spawn(&user, &[]);
    let meta = |version: &str| {
        json!({
            "io.modelcontextprotocol/protocolVersion": version,
            "io.modelcontextprotocol/clientCapabilities": {},
        })
    };
    let future = session.ask("server/discover", json!({"_meta": meta("2099-01-01")}));
    assert_eq!(future["error"]["code"], -32022);
    let wanted = json!({"resourcesListChanged": true});
    let params = json!({"_meta": meta("2026-07-28"), "notifications": wanted});
    session.send(json!({"id": 7, "method": "subscriptions/listen", "params": params}));
    assert_eq!(session.notification()["params"]["notifications"], wanted);

    user.run(&["install", &user.skill("guide", &[])]).succeeds();
    let heard = session.notification();
    assert_eq!(heard["method"], "notifications/resources/list_changed");
    assert_eq!(
        heard["params"]["_meta"]["io.modelcontextprotocol/subscriptionId"],
        7
    );
    let start = Instant::now();
    drop(session);
    assert!(start.elapsed() < Duration::from_secs(4));
}

#[test]
fn versions_are_negotiated_and_stdout_holds_only_messages() {
    let user = User::new();
    user.write(".agents/skills/broken/SKILL.md", "no frontmatter");
    for (asked, is_known) in [("2024-11-05", true), ("1999-01-01", false)] {
        let mut session = Session::spawn(&user, &["--json"]);
        let result = session.initialize(asked);
        assert_eq!(result["protocolVersion"] == asked, is_known, "{result}");
        assert_eq!(result["capabilities"]["tools"]["listChanged"], true);
        assert_eq!(session.ask("ping", json!({}))["result"], json!({}));
        assert_eq!(session.ask("no/such", json!({}))["error"]["code"], -32601);
    }
    let ended = user.run(&["mcp", "--json"]).succeeds();
    assert_eq!(ended.says("`broken` is not served").stdout, "");
}

#[test]
fn a_long_list_comes_in_pages() {
    let user = User::new();
    user.write(".agents/skills/a/SKILL.md", skill_md("a", ""));
    (0..5_000).for_each(|number| user.write(&format!(".agents/skills/a/{number}"), ""));
    let mut session = Session::start(&user, &[]);
    let first = session.ask("resources/list", json!({}))["result"].take();
    assert_eq!(first["resources"].as_array().unwrap().len(), 5_000);
    let last =
        session.ask("resources/list", json!({"cursor": first["nextCursor"]}))["result"].take();
    assert_eq!(last["resources"][0]["name"], "a/SKILL.md");
    assert!(last["resources"][1].is_null() && last["nextCursor"].is_null());
    let refused = session.ask("resources/list", json!({"cursor": "x"}));
    assert_eq!(refused["error"]["code"], -32602);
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
