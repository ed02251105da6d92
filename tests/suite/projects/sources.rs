//! No skill and no part of an address is passed over, and a local cause is named as one.

use std::fs;

use skillpkg_tests::http::{Response, Site};
use skillpkg_tests::{Outcome, Repository, Server, TlsProxy, User, files_under, skill_md, write};

use super::Scene;

#[test]
fn nested_skills_are_counted_and_submodules_are_named() {
    let scene = Scene::of(&["a"]);
    let (user, repository) = (&scene.user, &scene.repository);
    repository
        .write("skills/a/more/x/SKILL.md", skill_md("x", ""))
        .write("skills/a/more/y/SKILL.md", skill_md("y", ""));
    let commit = repository
        .write(
            ".gitmodules",
            "[submodule \"v\"]\npath = vendor/v\nurl = ../other.git\n",
        )
        .commit();
    repository.git(&[
        "update-index",
        "--add",
        "--cacheinfo",
        &format!("160000,{commit},vendor/v"),
    ]);
    repository.git(&["commit", "--message=Change"]);
    let submodule = format!("{}#{commit}", scene.url.replace("skills.git", "other.git"));
    for options in [&["--list"][..], &[], &["-s", "*"]] {
        scene
            .install(options)
            .succeeds()
            .says("2 more skills (x, y)")
            .says(&submodule);
    }
    scene.install(&["-s", "v"]).exits(1).says(&submodule);
    scene.install(&["-s", "**"]).succeeds();
    assert!(user.has(".agents/skills/x") && user.read("skillpkg.toml").contains("skills = \"**\""));
}

#[test]
fn no_part_of_an_address_is_dropped() {
    let (repository, user) = (Repository::of_skills(&["a", "b"]), User::new());
    repository.git(&["switch", "--create", "dev/x"]);
    repository
        .write("skills/a/SKILL.md", skill_md("a", "dev"))
        .commit();
    repository.git(&["switch", "trunk"]);
    let azure = "https://dev.azure.com/acme/p/_git/r";
    let redirect = |url| format!("[url \"{}\"]\ninsteadOf = {url}\n", repository.url());
    write(
        &user.home.join(".gitconfig"),
        redirect(azure) + &redirect("https://github.com/acme/r"),
    );
    user.run(&[
        "install",
        &format!("{azure}?path=%2Fskills%2Fa%2FSKILL.md&version=GBdev/x&_a=preview"),
    ])
    .succeeds();
    assert!(user.installed("a").contains("dev") && !user.has(".agents/skills/b"));
    for (spec, part) in [
        (&*format!("{azure}?version=dev"), "?version"),
        (&format!("{azure}?version=GBdev#other"), "#other"),
        ("https://github.com/acme/r?ref=dev", "?ref"),
        ("https://github.com/acme/r/tree/trunk/skills/b#dev", "#dev"),
        ("https://github.com/acme/r/tree/trunk/skills/b@^1", "@^1"),
        ("https://example.org/a.zip#sha256=00", "#sha256=00"),
    ] {
        user.run_without_change(&["install", spec])
            .exits(1)
            .says(&format!("what `{part}` means"));
    }
    user.run(&[
        "install",
        "https://github.com/acme/r/blob/trunk/skills/b/SKILL.md?plain=1#L3",
    ])
    .succeeds();
}

#[test]
fn credentials_under_a_conditional_include_work() {
    let (repository, user) = (Repository::of_skills(&["a"]), User::new());
    let site = repository.serve(|request| {
        request
            .headers
            .get("x-key")
            .is_some_and(|key| key == "work")
    });
    let url = format!("{}/acme/skills.git", site.url);
    write(
        &user.home.join("work.gitconfig"),
        "[http]\nextraHeader = X-Key: work\n",
    );
    write(
        &user.home.join(".gitconfig"),
        format!(
            "[includeIf \"gitdir:{}/\"]\npath = work.gitconfig\n",
            user.project.display()
        ),
    );
    user.run(&["install", &url]).exits(1);
    user.commit();
    user.run(&["install", &url]).succeeds();
}

#[test]
fn a_damaged_git_cache_heals() {
    type Damage = fn(&str, Vec<u8>) -> Option<Vec<u8>>;
    let damages: [Damage; 6] = [
        |path, bytes| {
            path.ends_with(".pack")
                .then(|| bytes[..bytes.len() / 2].to_vec())
        },
        |path, mut bytes| {
            path.ends_with(".pack").then(|| {
                let at = bytes.len() - 40;
                bytes[at] ^= 0xff;
                bytes
            })
        },
        |path, _| path.ends_with(".idx").then(Vec::new),
        |path, _| path.ends_with("/config").then(|| b"[broken".to_vec()),
        |path, _| path.ends_with("/HEAD").then(Vec::new),
        |path, _| (path.contains("/refs/") || path.ends_with("shallow")).then(|| b"junk".to_vec()),
    ];
    for damage in damages {
        let scene = Scene::of(&["a", "b"]);
        scene.install(&["-s", "a"]).succeeds();
        let cache = scene.user.cache.join("v1/git");
        for (path, (bytes, _)) in files_under(&cache) {
            if let Some(damaged) = damage(&path, bytes) {
                fs::remove_file(cache.join(&path)).unwrap();
                write(&cache.join(path), damaged);
            }
        }
        scene
            .install(&["-s", "*"])
            .succeeds()
            .never_says("Check the URL");
        assert!(scene.user.installed("b").contains("first"));
    }
}

#[test]
fn a_registry_behind_a_proxy_gets_the_users_headers_and_no_other_host_does() {
    let server = Server::start(&["--public"]);
    server.user("alice").publish("a", "1.0.0", &[]).succeeds();
    let upstream = server.url.clone();
    let elsewhere = Site::start(move |request| request.forward(&upstream));
    let target = elsewhere.url.clone();
    let proxy =
        Site::start(
            move |request| match request.headers.get("x-pass").map(String::as_str) {
                Some("open") => Response::new(307, "")
                    .with_header("location", &format!("{target}{}", request.target)),
                _ => Response::new(403, "Sign in."),
            },
        );
    let user = User::new().with_env("SKILLPKG_REGISTRY", &proxy.url);
    user.run(&["install", "a"]).exits(1);
    let config = format!(
        "[connections.\"{}\"]\nheaders = {{ X-Pass = {{ env = \"PASS\" }} }}\n",
        proxy.url
    );
    write(&user.skillpkg_home().join("config.toml"), config);
    user.run(&["install", "a"])
        .exits(1)
        .says("needs the variable `PASS`");
    user.with_env("PASS", "open")
        .run(&["install", "a"])
        .succeeds();
    let requests = elsewhere.take_requests();
    assert!(!requests.is_empty() && requests.iter().all(|it| !it.headers.contains_key("x-pass")));
}

#[test]
#[ignore = "needs nginx and openssl"]
fn a_registry_behind_a_proxy_gets_the_users_certificate() {
    let server = Server::start(&["--public"]);
    server.user("alice").publish("a", "1.0.0", &[]).succeeds();
    let proxy = TlsProxy::start_with(
        &server.url,
        "ssl_client_certificate ca.pem; ssl_verify_client on;",
    );
    let user = User::new()
        .with_env("SKILLPKG_REGISTRY", &proxy.url)
        .with_env("SSL_CERT_FILE", &proxy.authority);
    user.run(&["install", "a"]).exits(1);
    let configure = |key: &str| {
        let [certificate, key] = ["cert.pem", key].map(|name| proxy.authority.with_file_name(name));
        let config = format!(
            "[connections.\"{}\"]\nclient_certificate = {certificate:?}\nclient_key = {key:?}\n",
            proxy.url
        );
        write(&user.skillpkg_home().join("config.toml"), config);
    };
    configure("cert.pem");
    user.run(&["install", "a"])
        .exits(1)
        .says("no unencrypted private key");
    configure("key.pem");
    user.run(&["install", "a"]).succeeds();
}

#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs user namespaces"]
fn a_machine_with_no_home_or_a_read_only_one_works() {
    let (scene, server) = (Scene::of(&["a"]), Server::start(&["--public"]));
    server.user("alice").publish("pdf", "1.0.0", &[]).succeeds();
    let user = &scene.user;
    // This user id has no account, and so no home.
    let run = |arguments: &[&str]| {
        let mut command = user.program("unshare");
        command
            .args(["--map-user=54321", "--map-group=54321"])
            .arg(skillpkg_tests::binary());
        Outcome::from(command.args(arguments).env_remove("HOME").output().unwrap())
    };
    run(&["install", &scene.url, "pdf", "--registry", &server.url]).succeeds();
    run(&["lint", ".agents/skills/a"]).succeeds();
    run(&["install", "-g", &scene.url])
        .exits(1)
        .says("no home folder");
    let chmod = |mode| {
        Outcome::from(
            user.program("chmod")
                .args(["-R", mode])
                .args([&user.home, &user.cache])
                .output()
                .unwrap(),
        )
        .succeeds()
    };
    for gone in [
        user.project.join(".skillpkg"),
        user.cache.join("v1/projects"),
        user.skillpkg_home(),
    ] {
        fs::remove_dir_all(gone).unwrap();
    }
    chmod("a-w");
    for command in [
        &["install"][..],
        &["install", "--locked"],
        &["list"],
        &["verify"],
    ] {
        run(command).succeeds();
    }
    scene.release("a", "second");
    run(&["update"])
        .exits(1)
        .says("Permission denied")
        .never_says("Check the URL");
    chmod("u+w");
}
