//! What earlier builds stored, in `tests/fixtures`, still opens whole.

use std::fs;
use std::path::{Path, PathBuf};

use skillpkg_tests::{Server, User, files_under, write};

fn each_version(test: impl Fn(&Path)) {
    let entries = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("fixtures")
        .read_dir()
        .unwrap();
    let folders: Vec<PathBuf> = entries
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.is_dir())
        .collect();
    assert!(!folders.is_empty());
    folders.iter().for_each(|folder| test(folder));
}

fn copy(from: PathBuf, to: &Path) {
    for (path, (content, _)) in files_under(from) {
        write(&to.join(path), content);
    }
}

#[track_caller]
fn has_the_stored_files(user: &User, stored: &Path) {
    let notes = ".agents/skills/notes";
    let files = files_under(user.project.join(notes));
    assert!(files.len() == 2 && files == files_under(stored.join("project").join(notes)));
}

#[test]
fn an_archive_and_its_signature() {
    each_version(|stored| {
        let (user, archive) = (User::new(), stored.join("notes-1.0.0.tar.gz"));
        user.run(&["install", archive.to_str().unwrap()])
            .succeeds()
            .says("Verified 1 signature");
        has_the_stored_files(&user, stored);
    });
}

#[test]
fn a_lock_a_trust_store_and_an_install_record() {
    each_version(|stored| {
        let user = User::new();
        copy(
            stored.join("registry"),
            &user.skillpkg_home().join("registry"),
        );
        fs::copy(
            stored.join("trust.json"),
            user.skillpkg_home().join("trust.json"),
        )
        .unwrap();
        user.run(&["trust", "list"])
            .succeeds()
            .says("notes")
            .says("paid");
        copy(stored.join("project"), &user.project);
        fs::remove_dir_all(user.project.join(".agents")).unwrap();
        user.run(&["install", "--locked"]).succeeds();
        user.run(&["verify"]).succeeds();
        has_the_stored_files(&user, stored);

        // With no lock, only the record can say that these files are ours to remove.
        let user = User::new();
        copy(stored.join("project"), &user.project);
        fs::remove_file(user.project.join("skillpkg.lock")).unwrap();
        user.run(&["remove", "notes"]).succeeds();
        assert!(!user.has(".agents/skills/notes"));
    });
}

#[test]
fn a_registry_a_licence_and_a_key() {
    each_version(|stored| {
        let secret = |name: &str| fs::read_to_string(stored.join(name)).unwrap();
        let operator = User::new();
        copy(stored.join("registry"), &operator.root.join("data"));
        let server = Server::start_as(operator, &[]);
        assert_eq!(
            server.admin(&["check", "--json"]).succeeds().json()["releases"],
            2
        );

        let author = server
            .user_with("author", &["--admin"])
            .with_env("SKILLPKG_SIGNING_KEY", secret("test-only-signing-key"));
        let buyer = server
            .user_with("buyer", &["--admin"])
            .with_env("SKILLPKG_LICENSE", secret("test-only-license-code").trim());
        buyer.run(&["install", "paid"]).succeeds();
        assert!(buyer.installed("paid").contains("Run scripts/run.sh."));
        has_the_stored_files(&buyer, stored);

        author.publish("paid", "1.1.0", &[]).succeeds();
        buyer.run(&["update"]).succeeds();
        assert!(buyer.installed("paid").contains("paid 1.1.0"));
    });
}
