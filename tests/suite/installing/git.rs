use std::fs;
use std::sync::atomic::{AtomicUsize, Ordering};

use skillpkg_formats::Digest;
use skillpkg_tests::http::{Response, Site};
use skillpkg_tests::{Repository, User, files_under, skill_md, write};

fn installed(user: &User) -> Vec<String> {
    let mut names: Vec<String> = fs::read_dir(user.project.join(".agents/skills"))
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .collect();
    names.sort();
    names
}

fn release(repository: &Repository, body: &str, tag: Option<&str>) -> String {
    let commit = repository
        .write("skills/a/SKILL.md", skill_md("a", body))
        .commit();
    tag.map(|tag| repository.git(&["tag", "--annotate", "--message=Release", tag]));
    commit
}

/// A user whose git sends every forge's `acme/skills` to `repository`.
fn redirected(repository: &Repository) -> User {
    let user = User::new();
    let names = [
        "https://github.com/acme/skills",
        "https://gitlab.com/acme/group/skills",
        "https://git.example.com/acme/skills",
        "https://bitbucket.org/acme/skills",
        "git@example.com:acme/skills.git",
        "ssh://git@example.com:2222/g/sub/r.git",
    ];
    let rules: String = names
        .iter()
        .map(|name| format!("insteadOf = {name}\n"))
        .collect();
    write(
        &user.home.join(".gitconfig"),
        format!(
            "[protocol]\nallow = never\n[protocol \"file\"]\nallow = always\n[url \"{}\"]\n{rules}",
            repository.url()
        ),
    );
    user
}

#[test]
fn every_form_that_users_type() {
    let repository = Repository::of_skills(&["a", "b"]);
    repository.git(&["tag", "v1.0.0"]);
    repository.git(&["switch", "--create", "feature/x"]);
    release(&repository, "feature", None);
    repository.git(&["switch", "trunk"]);
    release(&repository, "trunk", Some("v2.0.0"));
    let cases = [
        ("acme/skills@a", "trunk"),
        ("github:acme/skills/skills/a", "trunk"),
        ("github.com/acme/skills.git@A", "trunk"),
        ("acme/skills/skills/a@^1", "first"),
        ("acme/skills/skills/a#v1.0.0", "first"),
        ("acme/skills#feature%2Fx@a", "feature"),
        (
            "https://github.com/acme/skills/tree/feature/x/skills/a",
            "feature",
        ),
        (
            "https://github.com/acme/skills/blob/v1.0.0/skills/a/SKILL.md?plain=1",
            "first",
        ),
        ("gitlab:acme/group/skills@a", "trunk"),
        (
            "https://gitlab.com/acme/group/skills/-/tree/feature/x/skills/a?ref_type=heads",
            "feature",
        ),
        (
            "https://git.example.com/acme/skills/-/tree/trunk/skills/a/",
            "trunk",
        ),
        (
            "https://git.example.com/acme/skills/src/branch/feature/x/skills/a",
            "feature",
        ),
        (
            "https://bitbucket.org/acme/skills/src/v1.0.0/skills/a/",
            "first",
        ),
        ("git@example.com:acme/skills.git#feature/x@a", "feature"),
        ("ssh://git@example.com:2222/g/sub/r.git@a", "trunk"),
    ];
    for (spec, body) in cases {
        let user = redirected(&repository);
        user.run(&["install", spec]).succeeds();
        assert!(
            installed(&user) == ["a"] && user.installed("a").ends_with(&format!("{body}\n")),
            "{spec}"
        );
        assert!(
            !spec.starts_with("ssh")
                || user
                    .read("skillpkg.lock")
                    .contains("\"ssh://git@example.com:2222/g/sub/r.git\"")
        );
    }
}

#[test]
fn several_skills_need_a_choice() {
    let (repository, user) = (Repository::of_skills(&["a", "b", "c"]), User::new());
    user.run_without_change(&["install", &repository.url()])
        .exits(1)
        .says("a, b, c")
        .says("-s '*'");
    user.run_without_change(&["install", &repository.url(), "--list"])
        .succeeds()
        .says("skills/b")
        .says("Tidies");
    user.run_without_change(&["install", &repository.url(), "-s", "d"])
        .exits(1)
        .says("no skill `d`");
    user.run(&["install", &repository.url(), "-s", "a", "-s", "c"])
        .succeeds();
    assert_eq!(installed(&user), ["a", "c"]);
}

#[test]
fn mirrors_count_once_and_nested_skills_only_by_name() {
    let (repository, user) = (Repository::default(), User::new());
    let skills = [
        ("x/y/a", "a", ""),
        ("copy/of/the/a", "a", ""),
        (".agents/skills/b", "b", ""),
        ("c", "c", "visible"),
        (".claude/skills/c", "c", "hidden"),
        ("c/examples/d", "d", ""),
    ];
    for (path, name, body) in skills {
        repository.write(&format!("{path}/SKILL.md"), skill_md(name, body));
    }
    repository
        .write(
            "e/SKILL.md",
            "---\nname: e\ndescription: d\nmetadata: {internal: true}\n---\n",
        )
        .commit();
    user.run(&["install", &repository.url(), "-s", "*"])
        .succeeds();
    assert_eq!(installed(&user), ["a", "b", "c"]);
    assert!(
        user.installed("c").contains("visible") && user.has(".agents/skills/c/examples/d/SKILL.md")
    );
    user.run(&["install", &repository.url(), "-s", "d,e"])
        .succeeds();
    assert_eq!(installed(&user), ["a", "b", "c", "d", "e"]);
}

#[test]
fn a_root_skill_is_the_whole_repository_and_a_marketplace_names_more() {
    let (repository, user) = (Repository::default(), User::new());
    repository
        .write("SKILL.md", skill_md("root", ""))
        .write("lib/__init__.py", "")
        .write("plugins/p/skills/inner/SKILL.md", skill_md("inner", ""))
        .commit();
    user.run(&["install", &repository.url()]).succeeds();
    assert_eq!(
        files_under(user.project.join(".agents/skills/root")).len(),
        3
    );
    let marketplace = r#"{"name": "m", "owner": {"name": "o"}, "metadata": {"pluginRoot": "./plugins"}, "plugins": [{"name": "p", "source": "p"}]}"#;
    repository
        .write(".claude-plugin/marketplace.json", marketplace)
        .commit();
    user.run(&["install", &repository.url(), "-s", "*"])
        .succeeds();
    assert_eq!(installed(&user), ["inner", "root"]);
}

#[test]
fn broken_and_clashing_skills_do_not_hide_the_others() {
    let (repository, user) = (Repository::of_skills(&["a", "leaky"]), User::new());
    repository
        .write("skills/broken/SKILL.md", "no frontmatter")
        .write("one/review/SKILL.md", skill_md("review", "1"))
        .write("two/review/SKILL.md", skill_md("review", "2"));
    std::os::unix::fs::symlink(
        "../../../private",
        repository.path.join("skills/leaky/ref.md"),
    )
    .unwrap();
    repository.commit();
    user.run(&["install", &repository.url(), "-s", "*"])
        .exits(1)
        .says("skills/broken")
        .says("ref.md")
        .says("`one/review`, `two/review`")
        .says("--as");
    assert_eq!(installed(&user), ["a"]);
    user.run(&["install", &repository.url(), "-s", "one/review"])
        .succeeds();
    user.run_without_change(&["install", &repository.url(), "-s", "two/review"])
        .exits(1)
        .says("one/review")
        .says("two/review")
        .says("--as");
    user.run(&[
        "install",
        &repository.url(),
        "-s",
        "two/review",
        "--as",
        "review-2",
    ])
    .succeeds();
    assert_eq!(installed(&user), ["a", "review", "review-2"]);
}

#[test]
fn the_lock_holds_a_commit_that_is_no_longer_a_tip() {
    let (repository, user) = (Repository::of_skills(&["a"]), User::new());
    let first = repository.git(&["rev-parse", "HEAD"]);
    user.run(&["install", &repository.url()]).succeeds();
    release(&repository, "second", None);
    for protocol in ["0", "2"] {
        let teammate = User::new().clone_project(&user);
        write(
            &teammate.home.join(".gitconfig"),
            format!("[protocol]\nversion = {protocol}\n"),
        );
        teammate.run(&["install", "--locked", "-y"]).succeeds();
        assert!(teammate.installed("a").contains("first"));
    }
    User::new()
        .run(&[
            "install",
            &format!("{}#{}", repository.url(), &first[..8]),
            "--json",
        ])
        .succeeds()
        .says(&first);
    user.run(&["outdated"]).succeeds().says(&first[..8]);
    user.run(&["diff", "a", "trunk"])
        .succeeds()
        .says("-first\n+second");
    user.run(&["update"]).succeeds();
    assert!(user.installed("a").contains("second"));

    let lock = user.read("skillpkg.lock");
    repository.write("README.md", "unrelated").commit();
    user.run(&["update"]).succeeds();
    assert_eq!(user.read("skillpkg.lock"), lock);
    let altered = User::new().clone_project(&user);
    altered.write(
        "skillpkg.lock",
        lock.replace(&repository.git(&["rev-parse", "HEAD~"]), &first),
    );
    altered
        .run_without_change(&["install", "--locked", "-y"])
        .exits(3);
}

#[test]
fn tags_are_versions() {
    let (repository, user) = (Repository::of_skills(&["a"]), User::new());
    release(&repository, "one", Some("v1"));
    user.run(&["install", &format!("{}@^1", repository.url())])
        .succeeds()
        .says("a 1.0.0");
    release(&repository, "one point one", Some("1.1.0"));
    release(&repository, "two", Some("v2"));
    user.run_without_change(&["install", &format!("{}@^3", repository.url())])
        .exits(1)
        .says("v2, 1.1.0, v1");
    user.run(&["update"]).succeeds().says("1.0.0 -> 1.1.0");
    user.run(&["diff", "a", "1.0.0", "2.0.0"])
        .succeeds()
        .says("-one\n+two");
    user.run(&["update", "--latest"])
        .succeeds()
        .says("1.1.0 -> 2.0.0");

    user.run(&["install", &format!("{}#v1", repository.url())])
        .succeeds();
    user.write(
        "skillpkg.toml",
        user.read("skillpkg.toml").replace("\"v1\"", "\"v2\""),
    );
    user.run_without_change(&["install", "--locked"]).exits(1);
    user.run(&["install"]).succeeds();
    assert!(user.installed("a").contains("two"));
}

#[test]
fn git_skills_have_dependencies_and_siblings() {
    let (repository, other, user) = (
        Repository::of_skills(&["a", "b", "c", "d"]),
        Repository::of_skills(&["far"]),
        User::new(),
    );
    user.publish("base", "1.0.0", &[]).succeeds();
    let manifest = format!(
        "[dependencies]\nbase = \"^1\"\nb = {{ path = \"../b\" }}\nfar = {{ git = \"{}\", path = \"skills/far\" }}",
        other.url()
    );
    repository.write("skills/a/skillpkg.toml", manifest).write(
        "skills/c/SKILL.md",
        skill_md("c", "See [d](../d/SKILL.md)."),
    );
    release(
        &repository,
        "Read `../c/SKILL.md` and ../b/SKILL.md first.",
        None,
    );
    user.run(&["install", &repository.url(), "-s", "a", "-y"])
        .succeeds()
        .says("links to its sibling `c`")
        .says("--with-linked");
    assert_eq!(installed(&user), ["a", "b", "base", "far"]);
    user.run(&["install", &repository.url(), "-s", "a", "--with-linked"])
        .succeeds();
    assert_eq!(installed(&user), ["a", "b", "base", "c", "d", "far"]);

    let host = repository.serve(|_| true);
    let remote = User::new().run_without_change(&[
        "install",
        &format!("{}/acme/skills.git@a", host.url),
        "-y",
    ]);
    remote.exits(1).says("outside its own source");
}

#[test]
fn credentials_are_used_and_never_kept_or_shown() {
    let (repository, user) = (Repository::of_skills(&["a"]), User::new());
    let host = repository.serve(|request| {
        request
            .headers
            .get("authorization")
            .is_some_and(|value| value == "Basic dTpTRUNSRVQ=")
    });
    let url = |credentials: &str| {
        format!(
            "{}/acme/skills.git",
            host.url.replace("//", &format!("//{credentials}"))
        )
    };
    user.run_without_change(&["install", &url("")])
        .exits(1)
        .says("terminal prompts disabled");
    user.run_without_change(&["install", &url("u:WRONG@")])
        .exits(1)
        .says("Authentication failed")
        .never_says("WRONG");
    user.run_without_change(&["install", "https://u:SECRET@host:port/r.git"])
        .exits(1)
        .never_says("SECRET");
    user.run(&["install", &url("u:SECRET@")])
        .succeeds()
        .never_says("SECRET");
    assert!(
        files_under(&user.root)
            .values()
            .all(|(content, _)| !String::from_utf8_lossy(content).contains("SECRET"))
    );

    release(&repository, "second", None);
    write(
        &user.home.join(".gitconfig"),
        "[credential]\nhelper = \"!f() { echo username=u; echo password=SECRET; }; f\"\n",
    );
    user.run(&["update"]).succeeds();
    assert!(user.installed("a").contains("second"));
}

#[test]
fn nothing_becomes_an_option_or_a_command_for_git() {
    let (repository, user) = (Repository::of_skills(&["a"]), User::new());
    let touch = format!("touch {}", user.project.join("ran").display());
    for spec in [
        format!("{}#--upload-pack={touch}", repository.url()),
        format!("--upload-pack={touch}"),
        format!("ext::sh -c {touch}"),
        "ssh://-oProxyCommand=x/r.git".to_owned(),
        "acme/skills/../../x".to_owned(),
    ] {
        user.run_without_change(&["install", "--", &spec])
            .exits(1)
            .never_says("Fetching");
    }
    user.write(
        "skillpkg.toml",
        format!(
            "[dependencies]\na = {{ git = \"{}\", ref = \"--upload-pack=x\" }}",
            repository.url()
        ),
    );
    user.run_without_change(&["install", "-y"])
        .exits(1)
        .says("is not a branch");
}

#[test]
fn the_callers_repository_hooks_and_filters_are_untouched() {
    let (repository, caller) = (
        Repository::of_skills(&["a"]),
        Repository::of_skills(&["mine"]),
    );
    repository
        .write(".gitattributes", "* filter=lfs text eol=crlf\n")
        .commit();
    let git = caller.path.join(".git");
    let user = User::new()
        .with_env("GIT_DIR", &git)
        .with_env("GIT_INDEX_FILE", git.join("index"))
        .with_env("GIT_OBJECT_DIRECTORY", git.join("objects"));
    write(
        &user.home.join("hooks/reference-transaction"),
        "#!/bin/sh\nexit 1\n",
    );
    write(
        &user.home.join(".gitconfig"),
        "[core]\nhooksPath = ~/hooks\n[filter \"lfs\"]\nsmudge = false\nrequired = true\n",
    );
    let before = files_under(&git);
    user.run(&["install", &repository.url()]).succeeds();
    assert_eq!(user.installed("a"), skill_md("a", "first"));
    assert!(files_under(&git) == before);
}

#[test]
fn large_files_are_fetched_only_for_the_skill_that_has_them() {
    let (repository, user) = (Repository::of_skills(&["a", "b"]), User::new());
    let noise: Vec<u8> = (0..70_000_u32)
        .flat_map(|n| Digest::of(n.to_be_bytes()).hex().into_bytes())
        .collect();
    repository.write("skills/b/large", &noise).commit();
    let host = repository.serve(|_| true);
    let url = format!("{}/acme/skills.git", host.url);
    user.run(&["install", &url, "-s", "a"]).succeeds();
    assert!(
        files_under(&user.cache)
            .values()
            .map(|file| file.0.len())
            .sum::<usize>()
            < 100_000
    );
    user.run(&["install", &url, "-s", "b"]).succeeds();
    assert!(user.read(".agents/skills/b/large").as_bytes() == noise);

    host.take_requests();
    fs::remove_dir_all(user.project.join(".agents")).unwrap();
    user.run(&["install"]).succeeds();
    assert!(host.take_requests().is_empty());
}

fn lfs_pointer(content: &str) -> String {
    let (digest, size) = (Digest::of(content), content.len());
    format!("version https://git-lfs.github.com/spec/v1\noid {digest}\nsize {size}\n")
}

#[test]
fn a_skill_whose_files_are_in_lfs_is_not_installed_as_pointers() {
    let (repository, user) = (Repository::of_skills(&["a", "b"]), User::new());
    let pointer = lfs_pointer("that no host has");
    repository
        .write("video.mp4", &pointer)
        .write("skills/b/model.bin", &pointer)
        .commit();
    user.run(&["install", &repository.url(), "-s", "a"])
        .succeeds();
    user.run_without_change(&["install", &repository.url(), "-s", "b"])
        .exits(1)
        .says("model.bin")
        .says("Git LFS");
}

#[test]
#[ignore = "needs git-lfs"]
fn files_in_lfs_are_fetched_with_gits_credentials_and_checked() {
    let repository = Repository::of_skills(&["a", "altered"]);
    repository
        .write("skills/a/model.bin", lfs_pointer("weights"))
        .write("skills/altered/model.bin", lfs_pointer("heights"))
        .commit();
    let git = repository.serve(|_| true);
    let host = Site::start(move |request| {
        if request.target == "/object" {
            return Response::new(200, "weights");
        }
        if !request.headers.contains_key("authorization") {
            return Response::new(401, "").with_header("www-authenticate", "Basic realm=\"git\"");
        }
        if !request.target.ends_with("/info/lfs/objects/batch") {
            return request.forward(&git.url);
        }
        let link = format!("http://{}/object", request.headers["host"]);
        Response::new(200, request.body.clone())
            .with_header("content-type", "application/vnd.git-lfs+json")
            .edit_json(|batch| batch["objects"][0]["actions"]["download"]["href"] = link.into())
    });
    let url = format!("{}/acme/skills.git", host.url.replace("//", "//u:SECRET@"));
    let user = User::new().with_env("GIT_LFS_SKIP_SMUDGE", "1");
    write(
        &user.home.join(".gitconfig"),
        "[lfs]\nfetchexclude = *\nstorage = /dev/null\n[lfs \"transfer\"]\nmaxretries = 1\n",
    );
    user.run(&["install", &url, "-s", "a"]).succeeds();
    assert_eq!(user.read(".agents/skills/a/model.bin"), "weights");
    user.run_without_change(&["install", &url, "-s", "altered"])
        .exits(1)
        .says(&format!("got {}", Digest::of("weights").hex()))
        .never_says("SECRET");
    assert!(
        files_under(&user.root)
            .values()
            .all(|(content, _)| !String::from_utf8_lossy(content).contains("SECRET"))
    );

    host.take_requests();
    user.run_without_change(&["install", &url, "-s", "altered", "--offline"])
        .exits(1)
        .says("--offline");
    assert!(host.take_requests().is_empty());
}

#[test]
fn either_hash_works_whatever_the_user_makes_new_repositories_with() {
    for (hash, other) in [("sha1", "sha256"), ("sha256", "sha1")] {
        let repository = Repository::default();
        fs::remove_dir_all(repository.path.join(".git")).unwrap();
        repository.git(&["init", &format!("--object-format={hash}")]);
        let commit = release(&repository, "one", Some("v1.0.0"));
        let url = repository.url();
        let user = User::new()
            .with_env("GIT_DEFAULT_HASH", other)
            .with_env("GIT_DEFAULT_REF_FORMAT", "reftable");
        user.run(&["install", &url]).succeeds();
        user.run(&["install", &format!("{url}@^1")]).succeeds();
        assert!(user.read("skillpkg.lock").contains(&commit));
        release(&repository, "two", None);
        for protocol in ["0", "2"] {
            let teammate = User::new().clone_project(&user);
            let config = format!("[protocol]\nversion = {protocol}\n");
            write(&teammate.home.join(".gitconfig"), config);
            teammate.run(&["install", "--locked", "-y"]).succeeds();
            assert!(teammate.installed("a").contains("one"));
        }
    }
}

#[test]
fn the_users_git_settings_break_neither_updates_nor_offline() {
    let repository = Repository::of_skills(&["a", "b", "c"]);
    repository
        .write("skills/c/large", vec![0; 2 << 20])
        .commit();
    let host = repository.serve(|_| true);
    let url = format!("{}/acme/skills.git#trunk", host.url);
    let user = User::new().with_env("GIT_DEFAULT_REF_FORMAT", "reftable");
    write(
        &user.home.join(".gitconfig"),
        "[fetch]\nprune = true\npruneTags = true\n[transfer]\nfsckObjects = true\n\
         [safe]\nbareRepository = explicit\n[protocol \"http\"]\nallow = always\n",
    );
    user.run(&["install", &url, "-s", "a"]).succeeds();
    release(&repository, "second", None);
    user.run(&["update"]).succeeds();
    assert!(user.installed("a").contains("second"));

    host.take_requests();
    user.run(&["install", &url, "-s", "b", "--offline"])
        .succeeds();
    user.run_without_change(&["install", &url, "-s", "c", "--offline"])
        .exits(1)
        .says("--offline");
    assert!(host.take_requests().is_empty());
}

#[test]
fn a_short_id_is_found_after_tags_and_branches_have_moved() {
    let (repository, user) = (Repository::of_skills(&["a"]), User::new());
    for (body, branch) in [("one", "x"), ("two", "x/y")] {
        let commit = release(&repository, body, None);
        repository.git(&["tag", "--force", "v1"]);
        repository.git(&["branch", "--move", branch]);
        user.run(&["install", &format!("{}#{}", repository.url(), &commit[..8])])
            .succeeds();
        assert!(user.installed("a").contains(body));
    }
}

#[test]
fn a_tag_outranks_a_branch_of_its_name_as_in_git() {
    let (repository, user) = (Repository::of_skills(&["a"]), User::new());
    release(&repository, "tagged", Some("v1"));
    release(&repository, "branched", None);
    repository.git(&["branch", "v1"]);
    for (name, body) in [("v1", "tagged"), ("refs/heads/v1", "branched")] {
        user.run(&["install", &format!("{}#{name}", repository.url())])
            .succeeds();
        assert!(user.installed("a").contains(body));
    }
}

#[test]
fn a_static_host_serves_a_branch_and_a_short_id() {
    let repository = Repository::of_skills(&["a"]);
    let first = repository.git(&["rev-parse", "--short=8", "HEAD"]);
    release(&repository, "second", None);
    repository.git(&["update-server-info"]);
    let files = files_under(repository.path.join(".git"));
    // A git that fetches without end runs into this bound.
    let asked = AtomicUsize::new(0);
    let host = Site::start(move |request| {
        let path = request.target.split('?').next().unwrap();
        match files.get(path.trim_start_matches("/r.git/")) {
            Some(file) if asked.fetch_add(1, Ordering::SeqCst) < 60 => {
                Response::new(200, file.0.clone())
            }
            _ => Response::new(404, ""),
        }
    });
    for (name, body) in [("trunk", "second"), (&first, "first")] {
        let user = User::new();
        user.run(&["install", &format!("{}/r.git#{name}", host.url)])
            .succeeds();
        assert!(user.installed("a").contains(body));
    }
}

#[test]
fn a_half_made_cache_is_made_again() {
    let (repository, user) = (Repository::of_skills(&["a"]), User::new());
    user.run(&["install", &repository.url()]).succeeds();
    let mut cached = fs::read_dir(user.cache.join("v1/git")).unwrap();
    let cached = cached.next().unwrap().unwrap().path();
    fs::rename(cached.join("HEAD"), cached.join("HEAD.lock")).unwrap();
    release(&repository, "second", None);
    user.run(&["update"]).succeeds();
    assert!(user.installed("a").contains("second"));
}

#[test]
fn what_a_repository_lacks_is_named() {
    let (repository, user) = (Repository::default(), User::new());
    user.run_without_change(&["install", &repository.url()])
        .exits(1)
        .says("not empty");
    let link = format!("160000,{},skills/a/vendor", release(&repository, "", None));
    repository.git(&["update-index", "--add", "--cacheinfo", &link]);
    repository.git(&["commit", "--message=Change"]);
    let user = redirected(&repository);
    user.run_without_change(&["install", "acme/skills/skills/a/vendor"])
        .exits(1)
        .says("is in a git submodule");
    user.run(&["install", "acme/skills"])
        .succeeds()
        .says("without its git submodule `vendor`");
}

#[test]
fn a_local_folder_is_never_taken_for_a_repository() {
    let repository = Repository::of_skills(&["remote"]);
    let user = redirected(&repository);
    user.write("acme/skills/SKILL.md", skill_md("local", ""));
    user.run_without_change(&["install", "acme/skills"])
        .exits(2)
        .says("./acme/skills")
        .says("github:acme/skills");
    user.run(&["install", "acme/", "github:acme/skills"])
        .succeeds();
    assert_eq!(installed(&user), ["local", "remote"]);
}
