//! Registries that are down, slow, moved or behind something.

use std::io::Read;
use std::net::TcpListener;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, mpsc};
use std::time::Duration;

use skillpkg_tests::http::{Request, Response, Site};
use skillpkg_tests::{Server, TlsProxy, User};

fn registry(options: &[&str]) -> Server {
    let server = Server::start(options);
    let alice = server.user("alice");
    alice.publish("a", "1.0.0", &[]).succeeds();
    alice.publish("b", "1.0.0", &[]).succeeds();
    server
}

#[test]
fn a_failure_names_its_layer() {
    type Handler = fn(&Request) -> Response;
    let cases: [(Handler, &str); 5] = [
        (
            |_| {
                Response::new(200, "<html>Sign in</html>")
                    .with_header("content-type", "text/html; charset=utf-8")
            },
            "an HTML page",
        ),
        (
            |_| Response::new(200, "{\"packages\": 3"),
            "other than the expected JSON",
        ),
        (|_| Response::new(503, "busy"), "HTTP 503"),
        (
            |_| Response {
                cut_at: Some(3),
                ..Response::new(200, "{\"packages\": {}}")
            },
            "lost the connection",
        ),
        (
            |_| {
                (
                    std::thread::sleep(Duration::from_secs(5)),
                    Response::new(200, ""),
                )
                    .1
            },
            "stalled for 1 seconds",
        ),
    ];
    for (handler, cause) in cases {
        let (site, user) = (
            Site::start(handler),
            User::new().with_env("SKILLPKG_TIMEOUT", "1"),
        );
        user.run_without_change(&["install", "a", "--registry", &site.url])
            .exits(1)
            .says(cause)
            .says(&site.url);
        assert!(site.take_requests().len() <= 4);
    }
    let mut server = Server::start(&[]);
    server.stop();
    User::new()
        .run_without_change(&["install", "a", "--registry", &server.url])
        .exits(1)
        .says("cannot connect");
}

#[test]
fn passing_faults_are_retried() {
    let server = registry(&["--public"]);
    let (upstream, count) = (server.url.clone(), AtomicUsize::new(0));
    let flaky = Site::start(move |request| {
        let response = request.forward(&upstream);
        match count.fetch_add(1, Ordering::SeqCst) {
            0 => Response::new(429, "").with_header("retry-after", "0"),
            1 => Response::new(502, ""),
            2 | 4 => Response {
                cut_at: Some(response.body.len() - 10),
                ..response
            },
            _ => response,
        }
    });
    User::new()
        .run(&["install", "a", "b", "--registry", &flaky.url])
        .succeeds();
    assert_eq!(flaky.take_requests().len(), 6);
}

#[test]
fn a_registry_that_asks_for_a_long_wait_is_not_asked_again() {
    for wait in ["3600", "Fri, 01 Jan 2100 00:00:00 GMT"] {
        let busy = Site::start(move |_| Response::new(503, "").with_header("retry-after", wait));
        User::new()
            .run(&["install", "a", "--registry", &busy.url])
            .exits(1)
            .says("HTTP 503");
        assert_eq!(busy.take_requests().len(), 1);
    }
}

#[test]
fn a_restore_asks_for_archives_without_waiting_for_their_signatures() {
    let server = registry(&["--public"]);
    let (upstream, (fetching, fetched)) = (server.url.clone(), mpsc::channel());
    let fetched = Mutex::new(fetched);
    let site = Site::start(move |request| {
        if request.target == "/v1/fetch" {
            fetching.send(()).unwrap();
        } else if fetched
            .lock()
            .unwrap()
            .recv_timeout(Duration::from_secs(20))
            .is_err()
        {
            return Response::new(400, "");
        }
        request.forward(&upstream)
    });
    let user = User::new();
    user.run(&["install", "a", "b", "--registry", &server.url])
        .succeeds();
    let teammate = User::new().clone_project(&user);
    teammate
        .run(&["install", "--locked", "--registry", &site.url])
        .succeeds();
    assert_eq!(site.take_requests().len(), 2);
}

#[test]
fn a_name_that_is_not_found_gets_the_likely_remedy() {
    let server = registry(&[]);
    let user = server.user("bob");
    user.run(&["install", "c"])
        .exits(1)
        .says("skillpkg search c");
    user.write("c/SKILL.md", "");
    user.run(&["install", "c"]).exits(1).says("write `./c`");
}

#[test]
fn a_registry_behind_a_prefix_or_a_proxy() {
    let server = registry(&["--public"]);
    let upstream = server.url.clone();
    let front = Site::start(move |request| match request.target.split_once("/skills") {
        Some((_, target)) => Request {
            target: target.to_owned(),
            ..request.clone()
        }
        .forward(&upstream),
        None => Response::new(404, ""),
    });
    User::new()
        .run(&[
            "install",
            "a",
            "--registry",
            &format!("{}/skills/", front.url),
        ])
        .succeeds();
    front.take_requests();

    let proxied = || User::new().with_env("HTTP_PROXY", &front.url);
    proxied()
        .run(&[
            "install",
            "a",
            "--registry",
            &format!("{}/skills", server.url),
        ])
        .succeeds();
    assert_eq!(front.take_requests().len(), 2);
    proxied()
        .with_env("NO_PROXY", "127.0.0.1")
        .run(&["install", "a", "--registry", &server.url])
        .succeeds();
    assert!(front.take_requests().is_empty());
}

#[test]
fn a_token_does_not_follow_a_redirect_to_another_origin() {
    let server = registry(&[]);
    let upstream = server.url.clone();
    let target = Site::start(move |request| match request.target.strip_prefix("/again") {
        Some(rest) => Response::new(307, "").with_header("location", rest),
        None => request.forward(&upstream),
    });
    let location = target.url.clone();
    let moved = Site::start(move |request| {
        Response::new(307, "")
            .with_header("location", &format!("{location}/again{}", request.target))
    });
    let user = server.user("bob").with_env("SKILLPKG_REGISTRY", &moved.url);
    user.run_without_change(&["install", "a"])
        .exits(1)
        .says("redirect")
        .says(&target.url);
    assert!(
        moved.take_requests()[0]
            .headers
            .contains_key("authorization")
    );
    let followed = target.take_requests();
    assert!(
        followed.len() == 2
            && followed
                .iter()
                .all(|request| !request.headers.contains_key("authorization"))
    );
}

#[test]
#[ignore = "needs nginx and openssl"]
fn a_private_ca_is_trusted_only_when_named() {
    let server = registry(&[]);
    let tls = TlsProxy::start(&server.url);
    let user = server.user("bob").with_env("SKILLPKG_REGISTRY", &tls.url);
    user.run_without_change(&["install", "a"])
        .exits(1)
        .says("certificate")
        .says("SSL_CERT_FILE");
    let user = user.with_env("SSL_CERT_FILE", &tls.authority);
    user.publish("c", "1.0.0", &[("a", "^1")]).succeeds();
    user.run(&["install", "c"]).succeeds();
}

#[test]
fn the_first_tls_message_has_the_key_that_servers_prefer() {
    // RFC 8446, 4.2.8: a `key_share` extension with one X25519 key of 32 bytes.
    const X25519_SHARE: [u8; 10] = [0, 51, 0, 38, 0, 36, 0, 29, 0, 32];
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("https://{}", listener.local_addr().unwrap());
    let (sender, received) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        let (mut client, mut header) = (listener.accept().unwrap().0, [0; 5]);
        client.read_exact(&mut header).unwrap();
        let mut hello = vec![0; u16::from_be_bytes([header[3], header[4]]).into()];
        client.read_exact(&mut hello).unwrap();
        sender.send(hello).unwrap();
    });
    User::new()
        .run(&["install", "a", "--registry", &url])
        .exits(1);
    let hello = received.try_recv().unwrap();
    assert!(
        hello
            .windows(X25519_SHARE.len())
            .any(|bytes| bytes == X25519_SHARE)
    );
}
