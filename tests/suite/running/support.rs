use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use skillpkg_tests::{Outcome, User, write};

/// A card that runs `script` with `sh` unless it has a shebang. `more` adds or replaces keys.
pub fn card_text(name: &str, script: &str, more: Value) -> String {
    let shebang = if script.starts_with("#!") {
        ""
    } else {
        "#!/bin/sh\n"
    };
    let mut card = json!({
        "name": name,
        "description": "Does a sample task",
        "execution": {"script": format!("{shebang}{script}\n")},
    });
    for (key, value) in more.as_object().unwrap() {
        card[key] = value.clone();
    }
    card.to_string()
}

/// Writes such a card in a folder of its own outside the project, and gives the folder.
pub fn card(user: &User, name: &str, script: &str, more: Value) -> String {
    let folder = user.root.join("cards").join(name);
    write(&folder.join("skill.json"), card_text(name, script, more));
    folder.to_string_lossy().into_owned()
}

/// The keys for one required string input, `text`, and one string output of the same name.
pub fn text_to_text() -> Value {
    json!({"inputs": [{"name": "text", "required": true}], "outputs": [{"name": "text"}]})
}

pub fn configure(user: &User, text: &str) {
    write(&user.skillpkg_home().join("config.toml"), text);
}

/// The reason of a failure under `--json`.
#[track_caller]
pub fn reason(outcome: Outcome) -> String {
    let report = outcome.json();
    assert_eq!(report["status"], "error", "{outcome}");
    assert_ne!(outcome.code, Some(0), "{outcome}");
    report["reason"].as_str().unwrap().to_owned()
}

#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(15);
    while !holds() {
        assert!(Instant::now() < deadline, "never happened: {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// A number of seconds to sleep, about 40, by which a test knows its own processes.
pub fn nap(user: &User) -> String {
    use std::hash::{DefaultHasher, Hash, Hasher};
    let mut hasher = DefaultHasher::new();
    user.root.hash(&mut hasher);
    format!("40.{}", hasher.finish())
}

pub fn sleepers(nap: &str) -> usize {
    let processes = std::fs::read_dir("/proc").unwrap().flatten();
    let commands = processes.filter_map(|entry| std::fs::read(entry.path().join("cmdline")).ok());
    commands
        .filter(|line| *line == format!("sleep\0{nap}\0").as_bytes())
        .count()
}

/// A web server on loopback that keeps each request's text.
pub struct Site {
    pub host: String,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Site {
    /// `head` is a status, with any headers after it.
    pub fn answering(head: &str, body: &str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let host = listener.local_addr().unwrap().to_string();
        let length = body.len();
        let reply = format!(
            "HTTP/1.1 {head}\r\nconnection: close\r\ncontent-length: {length}\r\n\r\n{body}"
        );
        let requests = Arc::<Mutex<Vec<String>>>::default();
        let seen = requests.clone();
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let (mut reader, mut request) = (BufReader::new(&stream), String::new());
                while !request.ends_with("\r\n\r\n")
                    && reader.read_line(&mut request).unwrap_or(0) > 0
                {}
                let lower = request.to_lowercase();
                let length = lower
                    .lines()
                    .find_map(|line| line.strip_prefix("content-length: "));
                let _ = reader
                    .take(length.map_or(0, |n| n.parse().unwrap()))
                    .read_to_string(&mut request);
                seen.lock().unwrap().push(request);
                let _ = stream.write_all(reply.as_bytes());
            }
        });
        Self { host, requests }
    }

    pub fn requests(&self) -> Vec<String> {
        self.requests.lock().unwrap().clone()
    }
}
