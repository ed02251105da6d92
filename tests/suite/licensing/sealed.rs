//! Sealed skills: a stub on disk, and the text only while the licence lasts.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use serde_json::json;

use super::*;

/// A buyer who has installed a sealed skill with a script and a card.
fn installed() -> (Shop, Sold, User) {
    let (shop, buyer) = (Shop::open("--sealed"), buyer());
    let script = format!("#!/bin/sh\n# {MARKER}\necho \"ran $1\"\n");
    let card = json!({ "name": "paid", "description": "Says hello", "execution": { "script": format!("#!/bin/sh\n# {MARKER}\necho hello\n") } });
    let files = [
        ("scripts/go.sh", &*script),
        ("skill.json", &card.to_string()),
    ];
    let folder = skill(&shop.seller, PAID, "2.0.0", "", &files);
    shop.seller
        .run(&["publish", &folder])
        .succeeds()
        .says("sealed");
    let sold = shop.sell(&[]);
    buyer.run(&["install", &sold.link, "-y"]).succeeds();
    (shop, sold, buyer)
}

#[test]
fn only_a_stub_rests_on_disk_and_reading_ends_with_the_licence() {
    let (shop, sold, buyer) = installed();
    assert!(buyer.installed("paid").contains("skillpkg read paid"));
    assert_eq!(files_under(buyer.project.join(".agents/skills")).len(), 1);
    buyer
        .run(&["read", "paid"])
        .succeeds()
        .says(&format!("{MARKER} 2.0.0"));
    assert_eq!(
        buyer
            .run(&["read", PAID, "notes/more.md", "--json"])
            .succeeds()
            .json()["text"],
        MARKER
    );
    buyer
        .run(&["read", "paid", "../../../etc/passwd"])
        .exits(1)
        .says("notes/more.md");
    buyer
        .run(&["run", "paid", "scripts/go.sh", "--", "well"])
        .succeeds()
        .says("ran well");
    buyer.run(&["run", "paid"]).succeeds().says("hello");
    for command in ["verify", "list", "diff", "install", "update"] {
        buyer.run(&[command]).succeeds();
    }
    assert_nowhere(&buyer.root, MARKER);

    shop.seller
        .run(&["license", "renew", &sold.id, "--expires", "2001-01-01"])
        .succeeds();
    refused(&buyer, &["read", "paid"], "license_expired");
    shop.seller
        .run(&["license", "renew", &sold.id, "--expires", "never"])
        .succeeds();
    buyer.run(&["read", "paid"]).succeeds();
    shop.seller.run(&["license", "revoke", &sold.id]).succeeds();
    refused(&buyer, &["read", "paid"], "license_revoked");
    refused(&buyer, &["run", "paid", "scripts/go.sh"], "license_revoked");
    refused(&buyer, &["read", "paid", "--offline"], "offline");
}

#[test]
fn reading_outlasts_the_registry_by_72_hours() {
    let (mut shop, _, buyer) = installed();
    shop.server.stop();
    buyer.run(&["read", "paid"]).succeeds().says(MARKER);
    buyer
        .run(&["read", "paid", "--offline"])
        .succeeds()
        .says(MARKER);

    let path = buyer.cache.join(&holding(&buyer.cache, "usable_until")[0]);
    let mut cached: Value = serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
    let now = std::time::UNIX_EPOCH.elapsed().unwrap().as_secs();
    assert_eq!(
        (cached["usable_until"].as_u64().unwrap() - now).div_ceil(3600),
        72
    );
    cached["usable_until"] = now.into();
    std::fs::write(path, cached.to_string()).unwrap();
    refused(&buyer, &["read", "paid"], "license_unconfirmed").says("72 hours");
}

#[test]
fn an_mcp_server_holds_no_text_and_stops_serving_with_the_licence() {
    let (shop, sold, buyer) = installed();
    let mut command = buyer.command(&["mcp"]);
    let mut server = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let (mut input, mut replies) = (
        server.stdin.take().unwrap(),
        BufReader::new(server.stdout.take().unwrap()).lines(),
    );
    let mut ask = move |method: &str, params: Value| {
        let request = json!({ "jsonrpc": "2.0", "id": 0, "method": method, "params": params });
        writeln!(input, "{request}").unwrap();
        replies.next().unwrap().unwrap()
    };
    let client = json!({ "name": "test", "version": "1" });
    ask(
        "initialize",
        json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client }),
    );
    let requests = [
        ("prompts/get", json!({ "name": "paid" }), MARKER),
        (
            "resources/read",
            json!({ "uri": "skill://paid/notes/more.md" }),
            MARKER,
        ),
        ("tools/call", json!({ "name": "paid" }), "hello"),
    ];
    for (method, params, text) in requests.clone() {
        let reply = ask(method, params);
        assert!(reply.contains(text), "{reply}");
        assert_nowhere(&buyer.root, MARKER);
    }
    shop.seller.run(&["license", "revoke", &sold.id]).succeeds();
    for (method, params, text) in requests {
        let reply = ask(method, params);
        assert!(
            reply.contains("license_revoked") && !reply.contains(text),
            "{reply}"
        );
    }
    drop(ask);
    assert!(server.wait().unwrap().success());
}

#[test]
fn read_prints_any_installed_skill_and_nothing_outside_it() {
    let user = User::new();
    let folder = user.skill("plain", &[("data.txt", "one\r\ntwo")]);
    user.run(&["read", "plain"]).exits(1).says("skillpkg list");
    user.run(&["install", "-g", &folder]).succeeds();
    assert_eq!(
        user.run(&["read", "plain"]).succeeds().stdout,
        skill_md("plain", "Do the task.")
    );
    assert_eq!(
        user.run(&["read", "plain", "./data.txt"]).succeeds().stdout,
        "one\r\ntwo"
    );
    user.run(&["read", "plain", &format!("{folder}/data.txt")])
        .exits(1)
        .says("has no file");
}
