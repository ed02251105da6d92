//! Skills that are cheap to publish and costly to show. `tests/load` times their pages.

use std::io::{Read, Write};
use std::net::TcpStream;

use skillpkg_tests::{Answer, Server, costly};

/// The page, once the registry has read the release.
fn page(server: &Server, path: &str) -> Answer {
    let mut answers = (0..60).map(|_| server.get(path, ""));
    let answer = answers
        .find(|answer| !answer.headers.contains_key("refresh"))
        .unwrap();
    assert_eq!(answer.status, 200, "{path}");
    answer
}

#[test]
fn every_page_of_a_costly_skill_is_small() {
    let server = Server::start(&["--public"]);
    let user = server.user("mallory");
    for skill in costly::skills() {
        skill.publish(&user);
        for path in skill.pages() {
            let size = page(&server, &path).body.len();
            assert!(size < 4_000_000, "{path} has {size} bytes");
            assert_eq!(server.get("/healthz", "").status, 200);
        }
    }
    assert!(
        page(&server, "/packages/lists")
            .text()
            .contains("shown as written")
    );

    // What does not fit one page is on the next.
    let (mut path, mut files) = (Some("/packages/repeats/diff".to_owned()), 0);
    while let Some(text) = path.map(|path| page(&server, &path).text()) {
        files += text.matches("<ins>+ new").count() / 10_000;
        let next = text
            .split_once("rel=\"next\" href=\"")
            .and_then(|(_, rest)| rest.split('"').next());
        path = next.map(|url| url.replace("&amp;", "&"));
    }
    assert_eq!(files, 25);
    assert!(
        page(&server, "/packages/many/files?start=17000")
            .text()
            .contains("9999.md")
    );
}

#[cfg(target_os = "linux")]
#[test]
#[ignore = "waits for the 30-second time-out"]
fn stalled_readers_hold_little_memory_and_are_dropped() {
    let server = Server::start(&["--public"]);
    let user = server.user("mallory");
    user.run(&[
        "publish",
        &user.skill("a", &[("data.txt", &"x".repeat(16_000_000))]),
    ])
    .succeeds();
    let stall = |_| {
        let mut reader = TcpStream::connect(server.url.trim_start_matches("http://")).unwrap();
        reader
            .write_all(b"GET /packages/a/raw/data.txt HTTP/1.1\r\nhost: x\r\n\r\n")
            .unwrap();
        reader.read_exact(&mut [0]).unwrap();
        reader
    };
    let mut readers = Vec::from_iter((0..100).map(stall));
    assert!(
        server.peak_memory() < 150_000_000,
        "{}",
        server.peak_memory()
    );
    std::thread::sleep(std::time::Duration::from_secs(33));
    let received = std::io::copy(&mut readers[0], &mut std::io::sink()).unwrap_or(0);
    assert!(received < 16_000_000);
}

#[cfg(target_os = "linux")]
#[test]
fn serve_raises_its_limit_of_open_files() {
    let user = skillpkg_tests::User::new();
    let mut shell = user.program("sh");
    shell
        .args([
            "-c",
            "ulimit -S -n 64; exec \"$0\" serve --data data --listen 0",
        ])
        .arg(skillpkg_tests::binary());
    let mut server = shell.stderr(std::process::Stdio::piped()).spawn().unwrap();
    server
        .stderr
        .as_mut()
        .unwrap()
        .read_exact(&mut [0])
        .unwrap();
    let limits = std::fs::read_to_string(format!("/proc/{}/limits", server.id())).unwrap();
    server.kill().and_then(|()| server.wait()).unwrap();
    let line = limits
        .lines()
        .find(|line| line.starts_with("Max open files"))
        .unwrap();
    let numbers = Vec::from_iter(line.split_whitespace().skip(3).take(2));
    assert_eq!(numbers[0], numbers[1]);
}
