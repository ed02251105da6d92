//! The main flows word for word: each command's exit code, standard output and standard error.
//! After a wanted change, `INSTA_UPDATE=always cargo test snapshots` rewrites `snapshots/`.
#![cfg(unix)]

use skillpkg_tests::{Repository, Server, User, skill_md};

/// What differs from run to run, and what stands in its place.
const MASKS: [(&str, &str); 14] = [
    (r"(file://)?/[\w/.-]*\.tmp\w{6}", "[TMP]"),
    (r"127\.0\.0\.1:\d+", "[HOST]"),
    (r"\b\d+(\.\d)?m?s\b", "[TIME]"),
    (r"\b[\d.]+ (B|KiB)\b", "[SIZE]"),
    (r#""size": \d+"#, r#""size": "[SIZE]""#),
    (r"SHA256:[\w+/]+", "[KEY]"),
    (r"ssh-ed25519 [\w+/]+( age1\w+)?", "[PUBLIC KEY]"),
    (r"lic-\w{20}|seat-\w{20}", "[ID]"),
    (r"skl1\w+", "[CODE]"),
    (r"\b[0-9a-f]{8,64}\b", "[HEX]"),
    (r"\d{4}-\d\d-\d\d([T ][\d:.]+Z)?", "[DATE]"),
    (r"\b1\d{9}\b", "[SECONDS]"),
    (r"(\S) {3,}", "$1  "),
    (r"(?m) +$", ""),
];

#[derive(Default)]
struct Transcript(String);

impl Transcript {
    fn run(&mut self, user: &User, commands: &[&str]) {
        for command in commands {
            let outcome = user.run(&Vec::from_iter(command.split(' ')));
            self.0 += &format!("$ skillpkg {command}\n{outcome}\n");
        }
    }

    /// Runs commands that change nothing, for people and then for programs.
    fn read(&mut self, user: &User, commands: &[&str]) {
        for command in commands {
            self.run(user, &[command, &format!("{command} --json")]);
        }
    }

    fn check(self, name: &str) {
        let settings = || insta::assert_snapshot!(name, self.0);
        insta::with_settings!({ filters => MASKS.to_vec(), omit_expression => true, prepend_module_to_snapshot => false }, { settings() });
    }
}

#[test]
fn skills_from_a_registry() {
    let (server, mut log) = (Server::start(&[]), Transcript::default());
    let (author, user) = (server.user("alice"), server.user("bob"));
    author.publish("@acme/base", "1.0.0", &[]).succeeds();
    author
        .publish("@acme/pdf", "1.0.0", &[("@acme/base", "^1")])
        .succeeds();
    log.read(
        &user,
        &[
            "search pdf",
            "info @acme/pdf",
            "install @acme/pdf --dry-run",
        ],
    );
    log.run(
        &user,
        &[
            "install @acme/pdf",
            "install",
            "install --locked --json",
            "install missing",
        ],
    );
    log.read(&user, &["list", "list --tree", "verify", "trust list"]);
    let folder = author.skill("pdf", &[("run.sh", "#!/bin/sh\n")]);
    author
        .run(&[
            "publish",
            &folder,
            "--name",
            "@acme/pdf",
            "--version",
            "1.1.0",
        ])
        .succeeds();
    author.publish("@acme/pdf", "2.0.0", &[]).succeeds();
    author
        .run(&["deprecate", "@acme/base", "use another"])
        .succeeds();
    log.read(
        &user,
        &[
            "outdated",
            "diff --update",
            "audit",
            "audit --strict",
            "update",
        ],
    );
    log.run(
        &user,
        &[
            "update -y",
            "update --latest --json",
            "remove base",
            "remove pdf",
            "prune",
        ],
    );
    log.check("skills_from_a_registry");
}

#[test]
fn skills_from_git_with_edits() {
    let (repository, user, mut log) = (
        Repository::of_skills(&["a", "b"]),
        User::new(),
        Transcript::default(),
    );
    let url = repository.url();
    log.read(
        &user,
        &[
            &format!("install {url}"),
            &format!("install {url} --list"),
            &format!("search --in {url}"),
        ],
    );
    log.run(&user, &[&format!("install {url} -s * -a claude-code")]);
    user.write(".claude/skills/a/notes.md", "mine\n");
    repository
        .write("skills/a/SKILL.md", skill_md("a", "new"))
        .write("skills/b/SKILL.md", skill_md("b", "new"))
        .commit();
    log.read(&user, &["list", "diff", "verify", "outdated", "read a"]);
    log.run(
        &user,
        &[
            "update",
            "update --merge",
            "remove a",
            "remove a --force --json",
            "remove --all",
        ],
    );
    log.check("skills_from_git_with_edits");
}

#[test]
fn writing_and_publishing() {
    let (user, mut log) = (User::new(), Transcript::default());
    log.run(&user, &["new notes", "new shout --card --json", "key new"]);
    user.write("broken/SKILL.md", "---\nname: broken\n---\n");
    log.read(
        &user,
        &[
            "lint notes",
            "lint broken",
            "info ./notes",
            "version minor notes --dry-run",
            "publish notes --dry-run",
            "run ./shout --help",
        ],
    );
    log.run(
        &user,
        &[
            "publish notes",
            "publish notes",
            "version auto notes",
            "pack notes -o out",
            "export notes",
            "import notes -o adapter.yaml",
            "trust approve adapter.yaml",
            "register shout",
            "remove shout",
        ],
    );
    log.check("writing_and_publishing");
}

#[test]
fn owners_members_and_licences() {
    let (server, mut log) = (Server::start(&[]), Transcript::default());
    let seller = server.user("alice");
    seller.write("paid/SKILL.md", skill_md("paid", "secret"));
    log.run(
        &seller,
        &[
            "publish paid --scope acme --licensed",
            "key new --out ci",
            "owner add @acme --key ci.pub",
            "owner remove @acme --key ci.pub --json",
            "license issue @acme/paid --seats 2 --order 7",
            "member add @acme alice --role admin",
            "access @acme/paid public",
            "yank @acme/paid@0.1.0",
            "yank @acme/paid@0.1.0 --undo --json",
        ],
    );
    log.read(
        &seller,
        &[
            "owner list @acme",
            "license list @acme/paid",
            "license list",
            "member list @acme",
            "log @acme",
            "info @acme/paid",
        ],
    );
    log.check("owners_members_and_licences");
}
