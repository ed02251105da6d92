//! Resets, and a real proxy. `installing/network.rs` has the faults that HTTP itself can show.

use std::fs::File;
use std::io::Read;
use std::net::{TcpListener, TcpStream};
use std::process::Child;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use skillpkg_tests::{Server, TlsProxy, User};

#[test]
fn a_connection_that_is_always_reset_is_tried_a_few_times() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (url, (sender, attempts)) = (
        format!("http://{}", listener.local_addr().unwrap()),
        mpsc::channel(),
    );
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten().take(20) {
            // Closing with the rest of the request unread sends a reset.
            let _ = (sender.send(()), stream.read(&mut [0]));
        }
    });
    User::new()
        .run_without_change(&["install", "a", "--registry", &url])
        .exits(1)
        .says("reset")
        .says(&url);
    assert!((2..=4).contains(&attempts.try_iter().count()));
}

struct Tinyproxy(Child);

impl Drop for Tinyproxy {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

#[test]
#[ignore = "needs tinyproxy, nginx and openssl"]
fn tls_with_a_private_ca_goes_through_a_proxy_that_wants_a_password() {
    let (server, operator) = (Server::start(&[]), User::new());
    let tls = TlsProxy::start(&server.url);
    let address = TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap();
    operator.write(
        "conf",
        format!(
            "Listen 127.0.0.1\nPort {}\nTimeout 60\nLogLevel Connect\nBasicAuth bob hunter2\n",
            address.port()
        ),
    );
    let log = File::create(operator.project.join("log")).unwrap();
    let started = operator
        .program("tinyproxy")
        .args(["-d", "-c", "conf"])
        .stdout(log)
        .spawn();
    let _proxy = Tinyproxy(started.expect("tinyproxy is installed"));
    let deadline = Instant::now() + Duration::from_secs(30);
    while TcpStream::connect(address).is_err() {
        assert!(Instant::now() < deadline, "tinyproxy did not start");
        std::thread::sleep(Duration::from_millis(20));
    }

    let user = server
        .user("bob")
        .with_env("SKILLPKG_REGISTRY", &tls.url)
        .with_env("SSL_CERT_FILE", &tls.authority);
    let user = user.with_env("HTTPS_PROXY", format!("http://bob:mistyped@{address}"));
    user.run_without_change(&["install", "a"])
        .exits(1)
        .says("proxy")
        .never_says("mistyped");
    let refused = operator.read("log").len();
    let user = user.with_env("HTTPS_PROXY", format!("http://bob:hunter2@{address}"));
    user.publish("a", "1.0.0", &[]).succeeds();
    user.run(&["install", "a"]).succeeds();
    assert!(operator.read("log")[refused..].contains(&format!(
        "CONNECT {}",
        tls.url.trim_start_matches("https://")
    )));
}
