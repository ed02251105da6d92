//! Skills from the web.

use serde_json::json;
use skillpkg_formats::Digest;
use skillpkg_tests::http::{Response, Site};
use skillpkg_tests::{Repository, User, files_under, skill_md};

use super::archives::{file, tar_gz, zip};

#[test]
fn a_site_with_a_well_known_index() {
    let (archive, single) = (
        tar_gz(&[file("SKILL.md", &skill_md("a", "")), file("x.md", "x")]),
        skill_md("b", "").into_bytes(),
    );
    let entry = |name, kind, url, content: &[u8]| json!({ "name": name, "description": "d", "type": kind, "url": url, "digest": Digest::of(content) });
    let skills = [
        entry("a", "archive", "/blobs/a", &archive),
        entry("b", "skill-md", "b/SKILL.md", &single),
        entry("altered", "archive", "/blobs/a", b""),
        json!({ "name": "odd", "type": "future" }),
        json!({ "name": "shaped", "files": [{ "path": "SKILL.md" }] }),
        json!(null),
    ];
    let site = Site::of_files([
        (
            "/team/.well-known/agent-skills/index.json",
            json!({ "skills": skills }).to_string().into_bytes(),
        ),
        ("/team/.well-known/agent-skills/b/SKILL.md", single),
        ("/blobs/a", archive),
    ]);
    let (user, url) = (User::new(), format!("{}/team", site.url));
    user.run_without_change(&["install", &url, "--list"])
        .succeeds()
        .says("altered")
        .says("`odd` lacks")
        .says("`shaped` lacks");
    assert_eq!(site.take_requests().len(), 1);
    user.run_without_change(&["install", &url, "-s", "altered"])
        .exits(3);
    user.run(&["install", &url, "-s", "a,b"]).succeeds();
    let teammate = User::new().clone_project(&user);
    teammate.run(&["install", "--locked"]).succeeds();
    assert_eq!(
        files_under(teammate.project.join(".agents/skills"))
            .keys()
            .collect::<Vec<_>>(),
        ["a/SKILL.md", "a/x.md", "b/SKILL.md"]
    );
}

#[test]
fn a_site_with_the_older_index() {
    let index = json!({ "skills": [{ "name": "a", "description": "d", "files": ["SKILL.md", "ref/x.md"] }, { "name": "b", "files": ["../../x"] }] });
    let files = [
        ("index.json", index.to_string()),
        ("a/SKILL.md", skill_md("a", "")),
        ("a/ref/x.md", "x".to_owned()),
    ];
    let (user, site) = (
        User::new(),
        Site::of_files(
            files.map(|(path, text)| (format!("/.well-known/skills/{path}"), text.into_bytes())),
        ),
    );
    user.run_without_change(&["install", &site.url, "-s", "b"])
        .exits(1)
        .says("`..`");
    user.run(&["install", &site.url, "-s", "a"]).succeeds();
    assert_eq!(user.read(".agents/skills/a/ref/x.md"), "x");
}

#[test]
fn a_page_is_taken_only_where_a_page_was_asked_for() {
    let entry =
        |name, file| json!({ "name": name, "description": null, "files": ["SKILL.md", file] });
    let index = json!({ "skills": [entry("a", "form.html"), entry("b", "gone.py")] });
    let site = Site::start(move |request| match request.target.rsplit('/').next() {
        Some("index.json") => Response::new(200, index.to_string()),
        Some("SKILL.md") => Response::new(200, skill_md("a", "")),
        _ => Response::new(200, "<form>").with_header("content-type", "text/html"),
    });
    let user = User::new();
    user.run_without_change(&["install", &site.url, "-s", "b"])
        .exits(1)
        .says("an HTML page");
    user.run(&["install", &site.url, "-s", "a"]).succeeds();
    assert_eq!(user.read(".agents/skills/a/form.html"), "<form>");
}

#[test]
fn a_failing_server_does_not_make_an_archive_unsigned() {
    let archive = tar_gz(&[file("SKILL.md", &skill_md("a", ""))]);
    let site = Site::start(move |request| match request.target.ends_with(".sig") {
        true => Response::new(500, "").with_header("retry-after", "0"),
        false => Response::new(200, archive.clone()),
    });
    User::new()
        .run_without_change(&["install", &format!("{}/a.tar.gz", site.url)])
        .exits(1)
        .says("HTTP 500");
}

#[test]
fn archives_and_lone_files_at_urls() {
    let author = User::new();
    author.run(&["pack", &author.skill("a", &[])]).succeeds();
    let packed = files_under(&author.project)
        .into_iter()
        .map(|(name, file)| (format!("/{name}"), file.0));
    let others = [
        (
            "/b.zip".to_owned(),
            zip(&[("SKILL.md", &skill_md("b", ""))]),
        ),
        ("/raw/c/SKILL.md".to_owned(), skill_md("c", "").into_bytes()),
    ];
    let (user, site) = (User::new(), Site::of_files(packed.chain(others)));
    let url = |path: &str| format!("{}/{path}", site.url);
    user.run(&[
        "install",
        &url("a-0.1.0.tar.gz"),
        &url("b.zip?v=2&token=SECRET"),
        &url("raw/c/SKILL.md"),
    ])
    .succeeds()
    .says("a 0.1.0 (signed by")
    .says("Installed 3 skills");
    assert!(
        site.take_requests()
            .iter()
            .any(|request| request.target.contains("SECRET"))
    );
    assert!(
        user.read("skillpkg.lock").contains("b.zip?v=2\"")
            && !user.read("skillpkg.toml").contains("SECRET")
    );
    User::new()
        .clone_project(&user)
        .run(&["install", "--locked"])
        .succeeds();
    user.run_without_change(&["install", &url("gone.zip?token=SECRET")])
        .exits(1)
        .says("404")
        .never_says("SECRET");
}

#[test]
fn a_url_with_no_index_is_tried_as_a_repository() {
    let (repository, user) = (Repository::of_skills(&["a"]), User::new());
    let host = repository.serve(|_| true);
    user.run(&["install", &format!("{}/acme/skills", host.url)])
        .succeeds();
    user.run_without_change(&["install", &format!("{}/nothing", host.url)])
        .exits(1)
        .says("no well-known index")
        .says("not found");
}
