//! Times the steps of a scenario, each of which may change what the next finds.

use std::cell::RefCell;
use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::Stdio;
use std::time::Instant;

use serde_json::{Value, json};
use skillpkg_tests::{Outcome, User, binary};

#[derive(Clone)]
pub struct Lap {
    pub label: String,
    pub milliseconds: f64,
    pub peak_megabytes: u64,
}

#[derive(Default)]
pub struct Stopwatch(RefCell<Vec<Lap>>);

impl Stopwatch {
    /// Plays a scenario `rounds` times, and gives each step's median.
    pub fn medians(rounds: usize, scenario: impl Fn(&Self)) -> Vec<Lap> {
        let play = |_| {
            let stopwatch = Self::default();
            scenario(&stopwatch);
            stopwatch.0.into_inner()
        };
        let played: Vec<Vec<Lap>> = (0..rounds).map(play).collect();
        let median = |step: usize| {
            let mut laps: Vec<&Lap> = played.iter().map(|laps| &laps[step]).collect();
            laps.sort_by(|a, b| a.milliseconds.total_cmp(&b.milliseconds));
            laps[rounds / 2].clone()
        };
        (0..played[0].len()).map(median).collect()
    }

    pub fn time(&self, label: &str, user: &User, arguments: &[&str]) -> Outcome {
        self.time_program(label, user, binary(), arguments)
    }

    pub fn time_program(
        &self,
        label: &str,
        user: &User,
        program: &Path,
        arguments: &[&str],
    ) -> Outcome {
        let report = user.root.join("peak");
        let mut command = user.program("/usr/bin/time");
        command
            .args(["--format=%M", "--output"])
            .arg(&report)
            .arg(program)
            .args(arguments);
        crate::measure::settle();
        let started = Instant::now();
        let outcome = Outcome::from(command.output().unwrap());
        let (milliseconds, outcome) = (since(started), outcome.succeeds());
        let peak: u64 = fs::read_to_string(report).unwrap().trim().parse().unwrap();
        self.record(label.to_owned(), milliseconds, peak / 1024);
        outcome
    }

    /// Each command's words are separated by spaces.
    pub fn commands(&self, user: &User, commands: &[&str]) {
        for command in commands {
            self.time(command, user, &command.split(' ').collect::<Vec<_>>());
        }
    }

    /// The calls of one MCP session, after an `initialize` that includes the server's start.
    pub fn mcp(&self, user: &User, calls: &[(&str, Value)]) {
        let mut started = Instant::now();
        let mut command = user.command(&["mcp"]);
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        let mut server = command.spawn().unwrap();
        let mut replies = BufReader::new(server.stdout.take().unwrap()).lines();
        let send = |message: Value| writeln!(server.stdin.as_ref().unwrap(), "{message}").unwrap();
        let hello = json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": { "name": "bench", "version": "1" } });
        for (method, params) in [("initialize", hello)].iter().chain(calls) {
            send(json!({ "jsonrpc": "2.0", "id": method, "method": method, "params": params }));
            let (reply, milliseconds) = (replies.next().unwrap().unwrap(), since(started));
            let result = &serde_json::from_str::<Value>(&reply).unwrap()["result"];
            assert!(result.is_object() && result["isError"] != true, "{reply}");
            self.record(
                format!("mcp {method}"),
                milliseconds,
                crate::reads::peak_megabytes(server.id()),
            );
            if *method == "initialize" {
                send(json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }));
            }
            started = Instant::now();
        }
        assert!(server.wait().unwrap().success());
    }

    fn record(&self, label: String, milliseconds: f64, peak_megabytes: u64) {
        self.0.borrow_mut().push(Lap {
            label,
            milliseconds,
            peak_megabytes,
        });
    }
}

fn since(started: Instant) -> f64 {
    started.elapsed().as_secs_f64() * 1e3
}
