//! Publishing and installing, beside bun with verdaccio.

use std::fs;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use skillpkg_tests::http::Request;
use skillpkg_tests::{Server, User, write};

use crate::Bench;
use crate::measure::{Contender, clear, compare, race};

const VERDACCIO: &str = "127.0.0.1:4873";

pub struct Verdaccio {
    pub url: String,
    pub token: String,
    pub process: Child,
    _operator: User,
}

impl Verdaccio {
    pub fn start() -> Self {
        let operator = User::new();
        // Its default tokens hash a password on every request, so it gets signed ones.
        let config = "storage: storage\nauth: {htpasswd: {file: htpasswd}}\nuplinks: {}\nlog: {level: error}\nmax_body_size: 100mb\n\
                      packages: {'**': {access: $authenticated, publish: $authenticated}}\nsecurity: {api: {jwt: {sign: {expiresIn: 1d}}}}\n";
        operator.write("config.yaml", config);
        let process = operator
            .program("verdaccio")
            .args(["--config", "config.yaml", "--listen", VERDACCIO])
            .stdout(Stdio::null())
            .spawn()
            .unwrap();
        let mut server = Self {
            url: format!("http://{VERDACCIO}"),
            token: String::new(),
            process,
            _operator: operator,
        };
        let deadline = Instant::now() + Duration::from_secs(60);
        while std::net::TcpStream::connect(VERDACCIO).is_err() {
            assert!(Instant::now() < deadline, "verdaccio did not start");
            std::thread::sleep(Duration::from_millis(50));
        }
        let sign_up = Request {
            method: "PUT".to_owned(),
            target: "/-/user/org.couchdb.user:bench".to_owned(),
            headers: [("content-type", "application/json"), ("host", VERDACCIO)]
                .map(|(name, value)| (name.to_owned(), value.to_owned()))
                .into(),
            body: br#"{"name": "bench", "password": "benchmark"}"#.to_vec(),
        };
        let reply: serde_json::Value =
            serde_json::from_slice(&sign_up.forward(&server.url).body).unwrap();
        server.token = reply["token"].as_str().unwrap().to_owned();
        server
    }

    pub fn user(&self) -> User {
        let user = User::new();
        write(
            &user.home.join(".npmrc"),
            format!(
                "registry={}/\n//{VERDACCIO}/:_authToken={}\n",
                self.url, self.token
            ),
        );
        let cache = user.cache.clone();
        user.with_env("BUN_INSTALL_CACHE_DIR", cache)
            .with_env("DO_NOT_TRACK", "1")
    }
}

impl Drop for Verdaccio {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// Both registries, and an author for each.
pub struct Registries {
    pub ours: Server,
    pub theirs: Verdaccio,
    authors: [User; 2],
}

impl Registries {
    pub fn start(bench: &Bench) -> Self {
        let (ours, theirs) = (Server::start(&[]), Verdaccio::start());
        let authors = [ours.user("author"), theirs.user()];
        authors
            .iter()
            .for_each(|author| bench.skills.write_to(&author.project));
        Self {
            ours,
            theirs,
            authors,
        }
    }

    /// Each run publishes new names, `NAME-rRUN`, so each package starts an owner chain.
    pub fn publish_ours(&self, bench: &Bench, run: usize) -> Command {
        for name in bench.skills.0.keys() {
            self.authors[0].write(
                &format!("{name}/skillpkg.toml"),
                format!("[package]\nname = \"{name}-r{run}\"\nversion = \"1.0.0\"\n"),
            );
        }
        self.authors[0].command(&["publish"])
    }

    /// bun publishes one package at a time, so several run at once.
    pub fn publish_theirs(&self, bench: &Bench, run: usize) -> Command {
        for name in bench.skills.0.keys() {
            self.authors[1].write(
                &format!("{name}/package.json"),
                format!(r#"{{"name": "{name}-r{run}", "version": "1.0.0"}}"#),
            );
        }
        let mut all = self.authors[1].program("sh");
        all.args([
            "-c",
            &format!(
                "ls | xargs -P {} -I NAME bun publish --cwd NAME",
                2 * rayon::current_num_threads()
            ),
        ]);
        all
    }
}

pub fn run(bench: &Bench) {
    let registries = Registries::start(bench);
    let count = bench.skills.0.len();
    compare(
        "publish",
        bench.runs,
        &[
            Contender {
                name: "skillpkg",
                prepare: &|run| registries.publish_ours(bench, run),
                check: &|_, outcome| drop(outcome.says(&format!("Published {count} skill"))),
            },
            Contender {
                name: "bun + verdaccio",
                prepare: &|run| registries.publish_theirs(bench, run),
                check: &|run, outcome| {
                    assert_eq!(
                        outcome
                            .stdout
                            .lines()
                            .filter(|line| line.contains('+')
                                && line.contains(&format!("-r{run}@1.0.0")))
                            .count(),
                        count
                    )
                },
            },
        ],
    );

    let names: Vec<String> = bench
        .skills
        .0
        .keys()
        .map(|name| format!("{name}-r0"))
        .collect();
    let (ours, bun, linking, copier) = (
        registries.ours.user("reader"),
        registries.theirs.user(),
        registries.theirs.user(),
        User::new(),
    );
    bench.skills.write_to(&copier.project.join("from"));
    let jobs: [(&str, &[&str], bool); 4] = [
        (
            "add, empty cache",
            &[
                "cache",
                "project/skillpkg.toml",
                "project/skillpkg.lock",
                "project/bun.lock",
                "home/.skillpkg-home",
            ],
            true,
        ),
        ("restore, empty cache", &["cache"], true),
        ("restore, warm cache", &[], true),
        ("nothing to do", &[], false),
    ];
    for (job, stale, is_emptied) in jobs {
        let is_add = job.starts_with("add");
        let reset = |user: &User| {
            clear(&user.root, stale);
            clear(
                &user.project,
                if is_emptied {
                    &[".agents", ".skillpkg", "node_modules", "to"]
                } else {
                    &[]
                },
            );
        };
        let run_ours = |_| {
            reset(&ours);
            let mut command = ours.command(&["install"]);
            if is_add {
                command.args(&names)
            } else {
                command.arg("--locked")
            };
            command
        };
        let run_bun = |user: &User, backend: &str| {
            reset(user);
            let mut command = user.program("bun");
            if is_add {
                fs::write(user.project.join("package.json"), "{}").unwrap();
                command.arg("add").args(&names);
            } else {
                command.args(["install", "--frozen-lockfile"]);
            }
            command.args(["--backend", backend]);
            command
        };
        let copy = |_| {
            reset(&copier);
            let mut command = copier.program("cp");
            command.args(["-r", "from", "to"]);
            command
        };
        let contenders = [
            Contender {
                name: "skillpkg",
                prepare: &run_ours,
                check: &|_, _| bench.skills.check(&ours.project.join(".agents/skills"), ""),
            },
            Contender {
                name: "bun, copying",
                prepare: &|_| run_bun(&bun, "copyfile"),
                check: &|_, _| bench.skills.check(&bun.project.join("node_modules"), "-r0"),
            },
            Contender {
                name: "bun, linking",
                prepare: &|_| run_bun(&linking, "hardlink"),
                check: &|_, _| {
                    bench
                        .skills
                        .check(&linking.project.join("node_modules"), "-r0")
                },
            },
            Contender {
                name: "cp -r",
                prepare: &copy,
                check: &|_, _| bench.skills.check(&copier.project.join("to"), ""),
            },
        ];
        compare(
            job,
            bench.runs,
            &contenders[..if is_emptied { 4 } else { 2 }],
        );
    }

    for (command, says) in [
        ("list", format!("{count} skill")),
        ("--help", "Usage".to_owned()),
        ("--version", "skillpkg".to_owned()),
    ] {
        let contender = Contender {
            name: command,
            prepare: &|_| ours.command(&[command]),
            check: &|_, outcome| drop(outcome.says(&says)),
        };
        println!("| {command} | {} | | |", race(bench.runs, &[contender])[0]);
    }
}
