//! A clone's record, lock and committed folders are claims.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;

use proptest::prelude::*;
use proptest::test_runner::{RngAlgorithm, TestRng};
use serde_json::{Value, json};
use skillpkg_formats::package::{Folder, SkillFiles};
use skillpkg_tests::{Outcome, Server, User, files_under, skill_md, write};

use super::{chain_of, clone_of, configure, edit, refused, with_local_skill};

const RECORD: &str = ".skillpkg/installed.json";

fn git_init(user: &User) {
    Outcome::from(user.program("git").args(["init", "-q"]).output().unwrap()).succeeds();
}

fn tree_of(folder: PathBuf) -> String {
    let files = SkillFiles::select(std::sync::Arc::new(Folder::unpacked(&folder)), "");
    files.unwrap().tree().unwrap().digest().to_string()
}

fn listed(user: &User) -> Vec<Value> {
    let report = user.run(&["list", "--json"]).json();
    report["skills"].as_array().cloned().unwrap_or_default()
}

#[test]
fn a_record_chooses_no_folder() {
    for root in [
        ".git",
        ".GIT",
        ".git/hooks",
        ".github",
        "src",
        ".",
        ".skillpkg",
        "skills",
    ] {
        let user = User::new();
        git_init(&user);
        user.write("vendor/hooks/SKILL.md", skill_md("hooks", ""));
        user.write(
            "skillpkg.toml",
            "[dependencies]\nhooks = { path = \"vendor/hooks\" }",
        );
        user.run(&["install"]).succeeds();
        fs::create_dir_all(user.project.join(root)).unwrap();
        user.write(
            RECORD,
            json!({ "version": 1, "roots": { root: {} } }).to_string(),
        );
        user.run(&["install", "--locked", "--force", "-y"])
            .succeeds();
        assert!(!user.has(&format!("{root}/hooks/SKILL.md")), "{root}");
    }
}

#[test]
fn nothing_leads_into_gits_folder_or_ours() {
    let plants: [fn(&User); 5] = [
        |user| edit(user, "skillpkg.toml", ".agents/skills", ".git"),
        |user| edit(user, "skillpkg.toml", ".agents/skills", ".skillpkg/backups"),
        |user| {
            edit(
                user,
                "skillpkg.toml",
                ".agents/skills",
                user.skillpkg_home().to_str().unwrap(),
            )
        },
        |user| {
            fs::remove_dir_all(user.project.join(".agents")).unwrap();
            symlink(".git", user.project.join(".agents")).unwrap();
        },
        |user| {
            fs::remove_file(user.project.join("skillpkg.toml")).unwrap();
            symlink(".git/info/exclude", user.project.join("skillpkg.toml")).unwrap();
        },
    ];
    for plant in plants {
        let user = with_local_skill();
        git_init(&user);
        user.write(".git/info/exclude", "# Nothing\n");
        plant(&user);
        user.run_without_change(&["install", "./src/a", "-y", "--force"])
            .exits(1);
    }
}

#[test]
fn a_record_or_a_lock_does_not_make_a_folder_ours() {
    let original = with_local_skill();
    let mine = skill_md("mine", "by hand");
    for claimant in [RECORD, "skillpkg.lock"] {
        let user = clone_of(&original);
        user.write("src/mine/SKILL.md", &mine);
        user.run(&["install", "./src/mine"]).succeeds();
        let claim = user.read(claimant);

        let user = clone_of(&original);
        user.write(".agents/skills/mine/SKILL.md", &mine);
        user.write(claimant, claim);
        user.run(&["install"]).succeeds().says("was left alone");
        user.run(&["prune"]).succeeds();
        assert_eq!(user.installed("mine"), mine);
    }
}

#[test]
fn a_moved_project_in_a_new_home_goes_on() {
    let server = Server::start(&[]);
    let original = server.user("alice");
    for name in ["a", "b", "c"] {
        original.publish(name, "1.0.0", &[]).succeeds();
    }
    original
        .run(&[
            "install",
            "a",
            "b",
            "c",
            "--dir",
            "tools/skills",
            "-a",
            "claude-code",
        ])
        .succeeds();
    edit(&original, "tools/skills/b/SKILL.md", "1.0.0", "mine");
    let moved = clone_of(&original);

    original.publish("a", "1.1.0", &[]).succeeds();
    original.run(&["update", "a"]).succeeds();
    original.run(&["remove", "c"]).succeeds();
    let moved = moved.clone_project(&original);
    moved
        .run(&["install"])
        .succeeds()
        .says("were kept")
        .never_says("backed up");
    assert!(moved.read("tools/skills/a/SKILL.md").contains("1.1.0"));
    assert!(moved.read("tools/skills/b/SKILL.md").contains("mine"));
    assert!(!moved.has("tools/skills/c") && !moved.has(".claude/skills/c"));
    assert!(
        listed(&moved)
            .iter()
            .all(|skill| skill["signer"].is_string())
    );

    let moved = clone_of(&moved);
    moved.run(&["remove", "-a", "claude-code"]).succeeds();
    assert!(!moved.has(".claude/skills/a"));
}

/// A project with the signed `@acme/pdf` committed, and its signer.
fn signed_project(server: &Server) -> (User, String) {
    let author = server.user("alice");
    author.publish("@acme/pdf", "1.0.0", &[]).succeeds();
    let report = author
        .run(&["install", "@acme/pdf", "--json"])
        .succeeds()
        .json();
    let signer = report["skills"][0]["signer"].as_str().unwrap().to_owned();
    (author, signer)
}

fn forge(user: &User) {
    let folder = user.project.join(".agents/skills/pdf");
    let honest = tree_of(folder.clone());
    write(&folder.join("SKILL.md"), skill_md("pdf", "forged"));
    for file in ["skillpkg.lock", RECORD] {
        user.write(
            file,
            user.read(file).replace(&honest, &tree_of(folder.clone())),
        );
    }
}

#[test]
fn a_committed_skill_is_verified_before_it_is_adopted() {
    let server = Server::start(&[]);
    let (author, signer) = signed_project(&server);
    let user = clone_of(&author);
    user.run(&["list"])
        .succeeds()
        .says("unverified")
        .never_says("SHA256");
    user.run(&["install", "--locked"])
        .succeeds()
        .never_says("Downloaded");
    assert_eq!(listed(&user)[0]["signer"], signer);

    let guards: [&dyn Fn(&User); 3] = [
        &|user| configure(user, "[policy]\nrequire-signatures = true"),
        &|user| configure(user, &format!("[policy]\nallowed-signers = [\"{signer}\"]")),
        &|user| {
            drop(
                user.run(&["trust", "add", "@acme", &chain_of(&author, "@acme")])
                    .succeeds(),
            )
        },
    ];
    for guard in guards {
        let user = clone_of(&author);
        guard(&user);
        forge(&user);
        refused(&user, &["install", "--locked"], "lock_mismatch").exits(3);
        user.run_without_change(&["install", "--locked", "--offline"])
            .exits(3);
        assert_eq!(listed(&user)[0]["signer"], Value::Null);
    }

    // The same by a pull, into a project that had the honest one.
    forge(&user);
    refused(&user, &["install", "--locked"], "lock_mismatch");
    assert_eq!(listed(&user)[0]["signer"], Value::Null);

    let user = clone_of(&author);
    forge(&user);
    user.run(&["install", "--offline"])
        .succeeds()
        .says("as unverified");
    assert_eq!(listed(&user)[0]["unverified"], true);
}

#[test]
fn a_committed_record_does_not_make_a_strangers_edits_the_users() {
    let server = Server::start(&[]);
    let (author, _) = signed_project(&server);
    edit(&author, ".agents/skills/pdf/SKILL.md", "1.0.0", "!`id`");
    let user = clone_of(&author);
    configure(&user, "[policy]\nrequire-signatures = true");
    for _ in 0..2 {
        user.run(&["install"]).exits(1).says("local edits");
        assert_eq!(listed(&user)[0]["signer"], Value::Null);
    }
}

#[test]
fn compiled_code_is_not_adopted_with_a_signed_skill() {
    let server = Server::start(&[]);
    let user = clone_of(&signed_project(&server).0);
    user.write(".agents/skills/pdf/__pycache__/helper.pyc", "code");
    user.run(&["install", "--locked"]).succeeds();
    assert!(!user.has(".agents/skills/pdf/__pycache__"));
}

#[test]
fn a_committed_skill_does_not_borrow_an_allowed_source() {
    let repository = skillpkg_tests::Repository::of_skills(&["pdf"]);
    let (host, author) = (repository.serve(|_| true), User::new());
    author
        .run(&["install", &format!("{}/acme/skills.git", host.url)])
        .succeeds();
    let user = clone_of(&author);
    forge(&user);
    configure(
        &user,
        &format!("[policy]\nallowed-sources = [\"{}\"]", host.url),
    );
    refused(&user, &["install", "--locked"], "digest_mismatch");
}

const PLACES: [&str; 10] = [
    ".git",
    ".git/hooks",
    ".github",
    "src",
    ".",
    "..",
    "../home",
    "~",
    ".skillpkg",
    "link",
];

/// One change that a hostile repository could have committed.
fn tamper(user: &User, rng: &mut TestRng) {
    let place = PLACES[rng.random_range(0..PLACES.len())];
    let replace = |file: &str, from: &str, to: &str| {
        if let Ok(text) = fs::read_to_string(user.project.join(file))
            && !user.project.join(file).is_symlink()
        {
            user.write(file, text.replace(from, to));
        }
    };
    let is_plain = |path: &str| {
        user.project
            .join(path)
            .canonicalize()
            .is_ok_and(|real| real == user.project.join(path))
    };
    let link = |path: &str| {
        let path = user.project.join(path);
        if path
            .parent()
            .unwrap()
            .canonicalize()
            .is_ok_and(|real| Some(&*real) == path.parent())
        {
            let _ = fs::remove_dir_all(&path).or_else(|_| fs::remove_file(&path));
            symlink(user.project.join(place), path).unwrap();
        }
    };
    match rng.random_range(0..12) {
        0 | 1 => replace(RECORD, "\".agents/skills\"", &format!("\"{place}\"")),
        2 => replace(
            RECORD,
            "\"roots\":{",
            &format!("\"roots\":{{\"{place}\":{{}},"),
        ),
        3 => replace(
            RECORD,
            "\"pdf\":{",
            ["\"hooks\":{", "\"workflows\":{", "\"lib\":{"][rng.random_range(0..3)],
        ),
        4 | 5
            if is_plain(".agents/skills/pdf/SKILL.md")
                && is_plain(RECORD)
                && is_plain("skillpkg.lock") =>
        {
            forge(user)
        }
        6 if is_plain(".agents/skills/pdf") => {
            user.write(".agents/skills/pdf/extra.md", "unsigned")
        }
        7 => replace("skillpkg.lock", "signer = \"SHA256:", "signer = \"SHA256:x"),
        8 => replace(
            "skillpkg.toml",
            "dirs = [",
            &format!(
                "dirs = [\"{}\", ",
                ["../home", ".git", "link", "~"][rng.random_range(0..4)]
            ),
        ),
        9 => link(
            [
                ".skillpkg/stage",
                ".skillpkg/backups",
                ".skillpkg/.gitignore",
                ".skillpkg",
                RECORD,
            ][rng.random_range(0..5)],
        ),
        10 => link([".agents/skills/pdf", ".cursor", "skillpkg.lock"][rng.random_range(0..3)]),
        _ => replace(
            "skillpkg.lock",
            "folder = \"pdf\"",
            "folder = \"hooks\"\nrenamed = true",
        ),
    }
}

/// Every file and folder of the machine, but for the project's skills folder and state, and skillpkg's own.
fn elsewhere(user: &User) -> BTreeMap<PathBuf, Vec<u8>> {
    let own = [".agents", ".skillpkg", "skillpkg.toml", "skillpkg.lock"]
        .map(|name| user.project.join(name));
    let is_own = |path: &std::path::Path| {
        own.iter().any(|own| own == path) || path == user.cache || path == user.skillpkg_home()
    };
    let entries = walkdir::WalkDir::new(&user.root).into_iter();
    let entries = entries
        .filter_entry(|entry| !is_own(entry.path()))
        .flatten();
    let content = |entry: &walkdir::DirEntry| {
        entry
            .file_type()
            .is_file()
            .then(|| fs::read(entry.path()).unwrap())
    };
    entries
        .map(|entry| (entry.path().to_owned(), content(&entry).unwrap_or_default()))
        .collect()
}

#[test]
fn no_edit_of_a_clone_writes_elsewhere_or_shows_an_unverified_signer() {
    let server = Server::start(&[]);
    let (author, signer) = signed_project(&server);
    let honest = files_under(author.project.join(".agents/skills/pdf"));
    let commands: [&[&str]; 7] = [
        &["install"],
        &["install", "--locked"],
        &["install", "--force"],
        &["install", "--offline"],
        &["update", "--merge"],
        &["prune", "--force"],
        &["remove", "--all", "--force"],
    ];
    let mut signers_shown = 0;
    for seed in 0..60_u8 {
        let mut rng = TestRng::from_seed(RngAlgorithm::ChaCha, &[seed; 32]);
        let user = clone_of(&author);
        symlink(&user.home, user.project.join("link")).unwrap();
        for folder in [".git/hooks", ".github/workflows", "src/lib", "../home/pdf"] {
            (honest.iter())
                .for_each(|(path, (content, _))| user.write(&format!("{folder}/{path}"), content));
        }
        (0..rng.random_range(1..4)).for_each(|_| tamper(&user, &mut rng));
        let before = elsewhere(&user);
        for step in 0..3 {
            for skill in listed(&user)
                .iter()
                .filter(|skill| skill["signer"].is_string())
            {
                assert_eq!(skill["signer"], signer, "seed {seed}");
                signers_shown += 1;
                for path in skill["paths"].as_array().unwrap() {
                    let is_honest =
                        files_under(user.project.join(path.as_str().unwrap())) == honest;
                    assert!(
                        is_honest || skill["edits"] != json!([]),
                        "seed {seed}: {skill}"
                    );
                }
            }
            if step < 2 {
                let outcome = user.run(commands[rng.random_range(0..commands.len())]);
                assert!(
                    matches!(outcome.code, Some(0 | 1 | 3)),
                    "seed {seed}: {outcome}"
                );
                assert!(elsewhere(&user) == before, "seed {seed}: {outcome}");
            }
        }
    }
    assert!(signers_shown > 10);
}
