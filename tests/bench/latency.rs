//! Counts round trips, through a relay that adds 50 ms to each.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use skillpkg_tests::{Outcome, Server, TlsProxy, User};

use crate::Bench;
use crate::measure::{Contender, clear, race};

const ROUND_TRIP: Duration = Duration::from_millis(50);
const DEPTH: usize = 5;

pub fn run(bench: &Bench) {
    let server = Server::start(&[]);
    let author = server.user("author");
    bench.skills.write_to(&author.project);
    // Each skill depends on one of the next layer.
    let names: Vec<&str> = bench.skills.0.keys().map(String::as_str).collect();
    let width = names.len().div_ceil(DEPTH);
    for (name, dependency) in names.iter().zip(&names[width..]) {
        author.write(
            &format!("{name}/skillpkg.toml"),
            format!("[dependencies]\n{dependency} = {{ path = \"../{dependency}\" }}"),
        );
    }
    author.run(&["publish"]).succeeds();

    let (tls, token) = (TlsProxy::start(&server.url), server.token("reader"));
    for (protocol, near) in [("HTTP/1.1", &server.url), ("TLS and HTTP/2", &tls.url)] {
        let far = delayed(near);
        let users = [near, &far].map(|url| {
            User::new()
                .with_env("SKILLPKG_REGISTRY", url)
                .with_env("SKILLPKG_TOKEN", &token)
                .with_env("SSL_CERT_FILE", &tls.authority)
        });
        for (job, arguments) in [
            ("add a graph 5 deep", &names[..width]),
            ("restore from the lock", &["--locked"][..]),
        ] {
            let prepare = |user: &User| {
                clear(
                    &user.root,
                    &["cache", "project/.agents", "project/.skillpkg"],
                );
                clear(
                    &user.project,
                    if job.starts_with("add") {
                        &["skillpkg.toml", "skillpkg.lock"]
                    } else {
                        &[]
                    },
                );
                user.command(&[&["install"], arguments].concat())
            };
            let check = |user: &User, _: Outcome| {
                bench.skills.check(&user.project.join(".agents/skills"), "")
            };
            let figures = race(
                bench.runs,
                &[
                    Contender {
                        name: "near",
                        prepare: &|_| prepare(&users[0]),
                        check: &|_, outcome| check(&users[0], outcome),
                    },
                    Contender {
                        name: "far",
                        prepare: &|_| prepare(&users[1]),
                        check: &|_, outcome| check(&users[1], outcome),
                    },
                ],
            );
            let trips = figures[1]
                .median()
                .saturating_sub(figures[0].median())
                .div_duration_f64(ROUND_TRIP);
            println!(
                "| {job}, {protocol} | {} | delayed: {} | {trips:.1} round trips |",
                figures[0], figures[1]
            );
        }
    }
}

/// Starts a relay to `url`, which lasts as long as this program, and gives the URL through it.
fn delayed(url: &str) -> String {
    let (start, port) = url.rsplit_once(':').unwrap();
    let (listener, target) = (
        TcpListener::bind("127.0.0.1:0").unwrap(),
        format!("127.0.0.1:{port}"),
    );
    let relayed = format!("{start}:{}", listener.local_addr().unwrap().port());
    std::thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let server = TcpStream::connect(&target).unwrap();
            // A real client could send nothing until TCP's handshake had gone there and back.
            relay(
                client.try_clone().unwrap(),
                server.try_clone().unwrap(),
                Instant::now() + ROUND_TRIP,
            );
            relay(server, client, Instant::now());
        }
    });
    relayed
}

fn relay(mut from: TcpStream, mut to: TcpStream, not_before: Instant) {
    let (in_flight, arrivals) = mpsc::channel::<(Instant, Vec<u8>)>();
    to.set_nodelay(true).unwrap();
    std::thread::spawn(move || {
        let mut buffer = vec![0; 256 * 1024];
        while let Ok(count @ 1..) = from.read(&mut buffer) {
            let _ = in_flight.send((
                Instant::now().max(not_before) + ROUND_TRIP / 2,
                buffer[..count].to_vec(),
            ));
        }
    });
    std::thread::spawn(move || {
        for (due, bytes) in arrivals {
            std::thread::sleep(due.saturating_duration_since(Instant::now()));
            let _ = to.write_all(&bytes);
        }
        let _ = to.shutdown(Shutdown::Write);
    });
}
