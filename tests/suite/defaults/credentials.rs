//! A token, a licence's proof or a password goes only where the user has sent it.

use skillpkg_tests::http::{Response, Site};
use skillpkg_tests::{Repository, Server, TlsProxy, User, files_under, write};

use super::{configure, refused, sell};

fn name_registry(user: &User, url: &str) {
    user.write(
        "skillpkg.toml",
        format!("[registries]\ndefault = \"{url}\"\n"),
    );
}

fn relay_to(server: &Server) -> Site {
    let url = server.url.clone();
    Site::start(move |request| request.forward(&url))
}

#[test]
fn login_needs_a_url_where_a_project_names_the_registry() {
    let (server, user) = (Server::start(&[]), User::new());
    let (theirs, token) = (relay_to(&server), server.token("alice"));
    name_registry(&user, &theirs.url);
    user.run_with_input(&["login"], &token)
        .exits(2)
        .says("named by this project");
    user.run_with_input(&["login", &server.url], &token)
        .succeeds();
    user.run_with_input(&["login"], &token).exits(2);
    assert!(theirs.take_requests().is_empty());

    name_registry(&user, &server.url);
    user.run_with_input(&["login"], &token).succeeds();
}

#[test]
fn a_projects_registry_gets_no_upload_or_signed_request_without_a_login() {
    let (server, user) = (Server::start(&["--public"]), User::new());
    let theirs = relay_to(&server);
    name_registry(&user, &theirs.url);
    refused(&user, &["key", "show"], "no_signing_key");
    user.run(&["publish", &user.skill("secret", &[])])
        .exits(1)
        .says("skillpkg login");
    refused(&user, &["yank", "a@1.0.0"], "unauthorized");
    refused(
        &user,
        &["license", "revoke", "lic-00000000000000000000"],
        "unauthorized",
    );
    let requests = theirs.take_requests();
    assert!(
        requests
            .iter()
            .all(|request| request.target.starts_with("/v1/resolve"))
    );
}

#[test]
fn a_relay_that_a_project_names_gets_no_download_token() {
    let (server, buyer) = (Server::start(&[]), User::new());
    let (code, link) = sell(&server.user("seller"), "@acme/paid", "");
    buyer.run(&["install", &link]).succeeds();
    let relay = relay_to(&server);

    for secret in [&code, &link] {
        let job = User::new()
            .with_env("SKILLPKG_LICENSE", secret)
            .clone_project(&buyer);
        job.run(&["install", "--locked"]).succeeds();

        let job = User::new()
            .with_env("SKILLPKG_LICENSE", secret)
            .clone_project(&buyer);
        job.write(
            "skillpkg.toml",
            job.read("skillpkg.toml").replace(&server.url, &relay.url),
        );
        job.run(&["install", "--locked"]);
        job.run(&["install", "--license", &code])
            .exits(3)
            .says("you have not named");
        job.run(&["audit"]);
        job.run(&["license", "list"]);
        assert!(!job.has(".agents/skills/paid"));
        let requests = relay.take_requests();
        assert!(!requests.is_empty());
        assert!(
            requests
                .iter()
                .all(|request| !request.headers.contains_key("cookie"))
        );
    }
}

#[test]
fn a_token_goes_over_plain_http_only_where_the_user_allowed_it() {
    let server = Server::start(&[]);
    let (url, target) = ("http://registry.test", server.url.clone());
    // The proxy stands for the network, so that nothing leaves this machine.
    let network = Site::start(move |request| {
        let mut request = request.clone();
        request.target = request.target.replace(url, "");
        request.forward(&target)
    });
    let on_network = || User::new().with_env("HTTP_PROXY", &network.url);
    let token = server.token("alice");

    let user = on_network();
    refused(&user, &["login", url, "--token", &token], "plain_http").exits(3);
    refused(&user, &["login", url, "--browser"], "plain_http");
    let job = on_network()
        .with_env("SKILLPKG_REGISTRY", url)
        .with_env("SKILLPKG_TOKEN", &token);
    refused(&job, &["search"], "plain_http");
    job.write("skillpkg.toml", format!("allow_http = [\"{url}\"]"));
    job.run(&["search"]).exits(1);
    assert!(network.take_requests().is_empty());

    job.write("skillpkg.toml", "");
    job.with_env("SKILLPKG_ALLOW_HTTP", url)
        .run(&["search"])
        .succeeds();
    configure(&user, "[mirrors]\n");
    user.run(&["login", url, "--token", &token, "--allow-http"])
        .succeeds();
    user.run(&["search"]).succeeds();
    refused(
        &user,
        &["login", "http://other.test", "--token", &token],
        "plain_http",
    );
}

#[test]
fn a_loopback_registrys_token_passes_no_proxy() {
    let (server, proxy) = (Server::start(&[]), Site::start(|_| Response::new(502, "")));
    let user = server
        .user("alice")
        .with_env("HTTP_PROXY", &proxy.url)
        .with_env("ALL_PROXY", &proxy.url);
    user.publish("a", "1.0.0", &[]).succeeds();
    user.run(&["install", "a"]).succeeds();
    assert!(proxy.take_requests().is_empty());
}

#[cfg(target_os = "linux")]
#[test]
fn a_password_in_a_git_url_reaches_no_process_list_or_helper() {
    const SECRET: &str = "pa55-w0rd-in-url";
    let is_listed = || {
        let processes = std::fs::read_dir("/proc").unwrap().flatten();
        let mut lines =
            processes.filter_map(|process| std::fs::read(process.path().join("cmdline")).ok());
        lines.any(|line| {
            let line = String::from_utf8_lossy(&line);
            line.contains(SECRET)
                && line
                    .split('\0')
                    .next()
                    .is_some_and(|program| !program.ends_with("skillpkg"))
        })
    };
    let repository = Repository::of_skills(&["a"]);
    // "me:SECRET", and "SECRET:", in base64.
    let accepted = [
        "Basic bWU6cGE1NS13MHJkLWluLXVybA==",
        "Basic cGE1NS13MHJkLWluLXVybDo=",
    ];
    let host = repository.serve(move |request| {
        !is_listed()
            && (request.headers.get("authorization"))
                .is_some_and(|given| accepted.contains(&&**given))
    });
    let url_with =
        |user: &str| host.url.replace("://", &format!("://{user}@")) + "/acme/skills.git";
    let storing = || {
        let user = User::new();
        write(
            &user.home.join(".gitconfig"),
            "[credential]\nhelper = store\n",
        );
        user
    };
    for credentials in [format!("me:{SECRET}"), SECRET.to_owned()] {
        let user = storing();
        user.run(&["install", &url_with(&credentials)])
            .succeeds()
            .never_says(SECRET);
        for (path, (content, _)) in files_under(&user.root) {
            assert!(
                !String::from_utf8_lossy(&content).contains(SECRET),
                "{path}"
            );
        }
    }

    // A lone name still gets its password from the user's own helper.
    let user = storing();
    let stored = host.url.replace("://", &format!("://me:{SECRET}@"));
    write(&user.home.join(".git-credentials"), stored + "\n");
    user.run(&["install", &url_with("me")]).succeeds();
}

#[test]
fn a_repository_on_this_machine_needs_consent_like_a_folder() {
    let (repository, user) = (Repository::of_skills(&["a"]), User::new());
    std::os::unix::fs::symlink(&repository.path, user.project.join("link")).unwrap();
    let inside = format!("file://{}/link", user.project.display());
    let with_host = repository.url().replace("file://", "file://localhost");
    for url in [inside, with_host, repository.url()] {
        user.write(
            "skillpkg.toml",
            format!("[dependencies]\na = {{ git = \"{url}\", path = \"skills/a\" }}"),
        );
        refused(&user, &["install"], "consent_needed");
        refused(&user, &["outdated"], "consent_needed");
    }
    user.run(&["install", "-y"]).succeeds();
    user.run(&["update"]).succeeds();

    // Consent to read is not consent to write.
    let dirs = format!(
        "\n[install]\ndirs = [\"{}/more\"]",
        repository.path.display()
    );
    user.write("skillpkg.toml", user.read("skillpkg.toml") + &dirs);
    refused(&user, &["install"], "consent_needed");
}

#[test]
fn a_failure_to_reach_the_registry_keeps_a_sealed_skills_grace() {
    let (server, buyer) = (Server::start(&[]), User::new());
    let seller = server.user("seller");
    seller
        .run(&["publish", "--sealed", &seller.skill("paid", &[])])
        .succeeds();
    let issued = seller.run(&["license", "issue", "paid", "--json"]).json();
    let (target, failure) = (
        server.url.clone(),
        std::sync::Arc::new(std::sync::Mutex::new(None::<Response>)),
    );
    let chosen = failure.clone();
    let front = Site::start(move |request| {
        chosen
            .lock()
            .unwrap()
            .clone()
            .unwrap_or_else(|| request.forward(&target))
    });
    let link = issued["link"]
        .as_str()
        .unwrap()
        .replace(&server.url, &front.url);
    buyer.run(&["install", &link]).succeeds();

    let error = |status, reason| {
        Response::new(
            status,
            format!(r#"{{"status":"error","reason":"{reason}","message":"","suggestion":""}}"#),
        )
    };
    for response in [
        // It speaks no TLS, so the handshake fails.
        Response::new(307, "").with_header("location", &server.url.replace("http:", "https:")),
        Response::new(302, "").with_header("location", "/portal"),
        error(403, "forbidden"),
        error(400, "internal"),
    ] {
        *failure.lock().unwrap() = Some(response);
        buyer.run(&["read", "paid"]).succeeds().says("Do the task.");
        buyer.run(&["read", "paid", "--offline"]).succeeds();
    }
}

#[test]
#[ignore = "needs nginx and openssl"]
fn a_certificate_error_keeps_a_sealed_skills_grace() {
    let server = Server::start(&[]);
    let (seller, front) = (server.user("seller"), TlsProxy::start(&server.url));
    seller
        .run(&["publish", "--sealed", &seller.skill("paid", &[])])
        .succeeds();
    let issued = seller.run(&["license", "issue", "paid", "--json"]).json();
    let link = issued["link"]
        .as_str()
        .unwrap()
        .replace(&server.url, &front.url);
    let mut buyer = User::new().with_env("SSL_CERT_FILE", &front.authority);
    buyer.run(&["install", &link]).succeeds();
    buyer.env.remove("SSL_CERT_FILE");
    buyer.run(&["search"]).says("certificate");
    buyer.run(&["read", "paid"]).succeeds();
    buyer.run(&["read", "paid", "--offline"]).succeeds();
}

#[test]
fn a_dry_run_takes_no_seat() {
    let server = Server::start(&[]);
    let (seller, buyer) = (server.user("alice"), User::new());
    let (_, link) = sell(&seller, "@acme/paid", "");
    let licenses = || {
        seller
            .run(&["license", "list", "@acme/paid", "--json"])
            .succeeds()
            .json()
    };
    let before = licenses();
    let preview = buyer.run_without_change(&["install", &link, "--dry-run"]);
    preview.succeeds().says("+ @acme/paid").says("takes a seat");
    assert_eq!(licenses(), before);
    buyer.run(&["install", &link]).succeeds();
    assert_ne!(licenses(), before);
}
