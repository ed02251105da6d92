//! Each guide's commands succeed in the order given, with stand-ins for its placeholders and hosts.

use skillpkg_tests::{Outcome, Repository, Server, User, binary, skill_md, write};

use super::{commands, repository};

const SCRIPT: &str = "#!/bin/sh\necho done\n";

/// Someone who types what a page says. Git takes them to one local repository, whichever they name.
struct Reader {
    user: User,
    /// What the page says, and what is typed in its place.
    stand_ins: Vec<(String, String)>,
    /// The starts of the commands that someone else types.
    others: Vec<(&'static str, User)>,
    github: Repository,
}

impl Reader {
    fn new(user: User) -> Self {
        let github = Repository::of_skills(&["brainstorming", "review"]);
        let config = format!(
            "[protocol]\nallow = never\n[protocol \"file\"]\nallow = always\n[url \"{}\"]\n{}",
            github.url(),
            ["obra/superpowers", "owner/repo", "acme/cards"]
                .map(|name| format!("insteadOf = https://github.com/{name}\n"))
                .concat()
        );
        write(&user.home.join(".gitconfig"), config);
        Self {
            user,
            stand_ins: Vec::new(),
            others: Vec::new(),
            github,
        }
    }

    fn typing(&mut self, written: &str, typed: &str) -> &mut Self {
        self.stand_ins.push((written.to_owned(), typed.to_owned()));
        self
    }

    /// What the page takes for granted.
    #[track_caller]
    fn given(&mut self, script: &str) -> &mut Self {
        shell(&self.user, script);
        self
    }

    /// `left_out` has a part of each command that would wait for a person, or never end.
    #[track_caller]
    fn follows(&mut self, page: &str, left_out: &[&str]) {
        let text = std::fs::read_to_string(repository().join(page)).unwrap();
        let is_run = |line: &&str| !left_out.iter().any(|part| line.contains(part));
        let lines = Vec::from_iter(commands(&text).filter(is_run));
        assert!(!lines.is_empty());
        for line in lines {
            let other = self
                .others
                .iter()
                .find(|(start, _)| line.starts_with(start));
            let user = other.map_or(&self.user, |(_, user)| user);
            let stand_ins = self.stand_ins.iter();
            let typed = stand_ins.fold(line.to_owned(), |line, (old, new)| line.replace(old, new));
            assert!(!typed.contains("https://"), "{typed} names a real host");
            // As the page says, a printed `link:` is the `LINK` of later commands.
            for printed in shell(user, &typed).stdout.lines() {
                if let Some((name @ ("link" | "code"), value)) = printed.split_once(": ") {
                    self.typing(&name.to_uppercase(), value);
                }
            }
        }
    }
}

#[track_caller]
fn shell(user: &User, script: &str) -> Outcome {
    let script = format!("PATH=$(dirname \"$0\"):$PATH\n{script}");
    let output = user
        .program("sh")
        .args(["-exc", &script])
        .arg(binary())
        .output();
    Outcome::from(output.unwrap()).succeeds()
}

/// As the `skills` CLI writes it.
fn foreign_lock(version: u32) -> String {
    let entry = serde_json::json!({ "source": "obra/superpowers", "sourceType": "github" });
    serde_json::json!({ "version": version, "skills": { "review": entry } }).to_string()
}

#[test]
fn readme() {
    let mut reader = Reader::new(User::new());
    reader.user.write("skills-lock.json", foreign_lock(1));
    reader.follows("README.md", &["serve --data"]);
    assert!(
        reader.user.has(".agents/skills/pdf-tools") && reader.user.has(".agents/skills/review")
    );
}

#[test]
fn installing() {
    let mut reader = Reader::new(User::new());
    reader.user.publish("pdf-tools", "1.0.0", &[]).succeeds();
    reader.user.write("skills-lock.json", foreign_lock(1));
    write(
        &reader.user.home.join(".agents/.skill-lock.json"),
        foreign_lock(3),
    );
    reader.follows("docs/installing.md", &[]);
}

#[test]
fn authoring() {
    Reader::new(User::new())
        .given("skillpkg new skills/a; skillpkg new skills/b")
        .follows("docs/authoring.md", &[]);
}

#[test]
fn publishing() {
    let mut reader = Reader::new(User::new());
    reader.user.publish("@acme/a", "1.0.0", &[]).succeeds();
    let key = reader
        .user
        .run(&["key", "new", "--out", "colleague", "--json"])
        .succeeds()
        .json();
    reader
        .given("skillpkg new pdf-tools; skillpkg version 1.4.0 pdf-tools; skillpkg key new --out ci-key")
        .typing("SHA256:…", key["fingerprint"].as_str().unwrap())
        .follows("docs/publishing.md", &[]);
}

#[test]
fn access() {
    let server = Server::start(&[]);
    let mut reader = Reader::new(server.user("alice"));
    reader.user.publish("@acme/a", "1.0.0", &[]).succeeds();
    reader.user.write("token", server.token("alice"));
    server.token("bob");
    let made = reader
        .user
        .run(&["token", "create", "--json"])
        .succeeds()
        .json();
    reader
        .typing("https://skills.example.com", &server.url)
        .typing(
            "revoke ID",
            &format!("revoke {}", made["id"].as_str().unwrap()),
        )
        .follows("docs/access.md", &["# a browser", "--browser"]);
}

#[test]
fn releases() {
    let server = Server::start(&[]);
    let mut reader = Reader::new(server.user_with("alice", &["--admin"]));
    reader.user.publish("@acme/pdf", "1.0.0", &[]).succeeds();
    reader
        .typing("@acme alice", "@acme alice -y")
        .follows("docs/releases.md", &[]);
}

#[test]
fn licensing() {
    let server = Server::start(&[]);
    let (seller, buyer) = (
        server.user("seller").with_env("ORDER_ID", "1042"),
        User::new(),
    );
    seller.write("SKILL.md", skill_md("pdf", "Fill the form."));
    seller.write(
        "skillpkg.toml",
        "[package]\nname = \"@acme/pdf\"\nversion = \"1.0.0\"\n",
    );
    seller.write("references/forms.md", "Forms");
    seller.write("scripts/fill.py", SCRIPT);
    seller.write(".skillignore", "shop-key*\n*.pub\n");
    shell(
        &buyer,
        "mkdir ~/.ssh; skillpkg key new --out ~/.ssh/id_ed25519; touch form.pdf",
    );
    let public = std::fs::read_to_string(buyer.home.join(".ssh/id_ed25519.pub")).unwrap();
    seller.write(
        "client.pub",
        Vec::from_iter(public.split(' ').take(2)).join(" "),
    );
    let key = buyer.home.join(".ssh/id_ed25519");
    let archive = seller.project.join("acme--pdf");
    let as_buyer = || {
        let mut same = User::new();
        (same.home, same.project) = (buyer.home.clone(), buyer.project.clone());
        same
    };

    let mut reader = Reader::new(seller);
    reader.others = vec![
        ("skillpkg install ./", User::new()),
        ("skillpkg install", as_buyer()),
        ("skillpkg read", as_buyer()),
        ("skillpkg run", as_buyer()),
    ];
    reader
        .given("skillpkg publish --licensed; skillpkg license issue @acme/pdf --to client.pub")
        .typing("URL", &server.url)
        .typing("~/.ssh/id_ed25519", key.to_str().unwrap())
        .typing("./acme--pdf", archive.to_str().unwrap())
        .follows("docs/licensing.md", &[]);
}

#[test]
fn import_and_export() {
    let mut reader = Reader::new(User::new());
    reader
        .user
        .write("path/to/SKILL.md", skill_md("trip", "Plan it."));
    reader
        .user
        .write("path/to/skillpkg.toml", "[package]\nside-effects = []\n");
    let completed = "s/^spec:/&\\n  inputSchema: {type: object}\\n  outputSchema: {type: object}\
                     \\n  contextRequirements: []\\n  versionCompatibility: ^1/";
    reader
        .given("skillpkg new pdf-tools; skillpkg install ./pdf-tools")
        .typing(
            "skillpkg trust",
            &format!("sed -i '{completed}' adapters/trip.yaml; skillpkg trust"),
        )
        .follows("docs/import-export.md", &[]);
}

#[test]
fn cards() {
    let page = std::fs::read_to_string(repository().join("docs/cards.md")).unwrap();
    let mut reader = Reader::new(User::new());
    for file in ["skill.yaml", "fetch/skill.yaml"] {
        reader.user.write(file, super::blocks(&page, "yaml")[0]);
    }
    reader.follows("docs/cards.md", &[]);
}

#[test]
#[ignore = "needs Python"]
fn running() {
    let mut reader = Reader::new(User::new());
    reader
        .user
        .write("pdf/SKILL.md", skill_md("pdf", "Split it."));
    reader.user.write("pdf/scripts/split.py", SCRIPT);
    let script = format!(
        "cp -R '{}'/* .; cp -R csv-stats '{}'; cp csv-stats/sales.csv .; echo one >notes.txt; touch in.pdf
         skillpkg register line-count.skill.yaml; skillpkg publish csv-stats; skillpkg install ./pdf csv-stats",
        repository().join("docs/examples/cards").display(),
        reader.github.path.display(),
    );
    reader.given(&script).github.commit();
    reader.follows("docs/running.md", &["fetch-page"]);
}
