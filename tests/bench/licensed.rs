//! What licensing costs: an install, a release to many licences, and a large skill.

use std::fs::{self, File};
use std::io::{self, Read};
use std::process::Command;

use rayon::prelude::*;
use serde_json::{Value, json};
use skillpkg_formats::protocol::license::{License, REQUEST_TYPE};
use skillpkg_keys::{LicenseCode, OwnerChain, SigningKey, dsse, new_license_id, sign_license};
use skillpkg_tests::{Answer, Outcome, Server, User, skill_md};

use crate::Bench;
use crate::measure::{Contender, clear, race};
use crate::skills::prose;

const LICENSES: usize = 10_000;
const LARGE_BYTES: u64 = 200_000_000;

struct Shop {
    server: Server,
    seller: User,
    key: SigningKey,
}

pub fn run(bench: &Bench) {
    let (server, key) = (Server::start(&[]), SigningKey::generate());
    let seller = server
        .user("seller")
        .with_env("SKILLPKG_SIGNING_KEY", &*key.to_openssh());
    let shop = Shop {
        server,
        seller,
        key,
    };
    println!("| Job | Licensed | Plain | Ratio |\n| --- | --- | --- | --- |");
    shop.installs("small", 0, bench.runs * 3);
    shop.installs("medium", 1_000_000, bench.runs * 3);
    shop.installs("large", LARGE_BYTES, 3);
    let status = fs::read_to_string(format!("/proc/{}/status", shop.server.process_id())).unwrap();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
    println!(
        "| The registry's peak memory, over all of those | {} | | |",
        peak.unwrap().trim()
    );
    shop.release_to_many(bench.runs.min(5));
}

impl Shop {
    /// 12 KB of instructions, and `bytes` that do not compress.
    fn skill(&self, name: &str, bytes: u64) -> String {
        let text = skill_md(name, &prose(1, 12_000));
        let folder = self.seller.skill(name, &[("SKILL.md", &text)]);
        let mut noise = File::open("/dev/urandom").unwrap().take(bytes);
        io::copy(
            &mut noise,
            &mut File::create(format!("{folder}/data.bin")).unwrap(),
        )
        .unwrap();
        folder
    }

    fn publish(&self, folder: &str, run: usize, option: &str) -> Command {
        fs::write(format!("{folder}/run.txt"), run.to_string()).unwrap();
        let version = format!("1.0.{run}");
        self.seller
            .command(&["publish", folder, "--version", &version, "--json", option])
    }

    fn installs(&self, size: &str, bytes: u64, runs: usize) {
        let names = ["licensed", "plain"].map(|kind| format!("{size}-{kind}"));
        let folders = names.each_ref().map(|name| self.skill(name, bytes));
        let label = format!("{} KB", 12 + bytes / 1000);
        let publish = |which: usize, run| {
            self.publish(&folders[which], run, ["--licensed", "--unlicensed"][which])
        };
        pair(
            &format!("Publish {label}"),
            runs.min(5),
            publish,
            |_, _, outcome| is_published(outcome),
        );

        let issued = self
            .seller
            .run(&["license", "issue", &names[0], "--json"])
            .succeeds()
            .json();
        let buyer = User::new().with_env("SKILLPKG_REGISTRY", &self.server.url);
        let users = [buyer, self.server.user("reader")];
        let install = |which: usize, forgotten: &[&str]| {
            let user = &users[which];
            clear(
                &user.project,
                &[".agents", ".skillpkg", "skillpkg.toml", "skillpkg.lock"],
            );
            clear(&user.root, forgotten);
            let mut command = user.command(&["install", &names[which], "-y"]);
            command.args(
                (which == 0).then(|| format!("--license={}", issued["code"].as_str().unwrap())),
            );
            command
        };
        let check = |which: usize, _, _| {
            let installed = users[which]
                .project
                .join(".agents/skills")
                .join(&names[which]);
            assert_eq!(installed.join("data.bin").metadata().unwrap().len(), bytes);
        };
        let first = |which, _| install(which, &["cache", "home/.skillpkg-home"]);
        pair(
            &format!("Install {label} on a new machine"),
            runs,
            first,
            check,
        );
        pair(
            &format!("Install {label}, cold cache"),
            runs,
            |which, _| install(which, &["cache"]),
            check,
        );
        pair(
            &format!("Install {label}, warm cache"),
            runs,
            |which, _| install(which, &[]),
            check,
        );
    }

    fn order(&self, route: &str, request: Value) -> Value {
        let time = std::time::UNIX_EPOCH.elapsed().unwrap().as_secs();
        let order = dsse::sign(
            REQUEST_TYPE,
            &json!({ "time": time, "request": request }),
            &self.key,
        );
        let (path, token) = (
            format!("/v1/licensing/{route}"),
            &self.seller.env["SKILLPKG_TOKEN"],
        );
        let answer = Answer::to(
            self.server
                .request("POST", &path, token)
                .json(&json!({ "order": order })),
        );
        assert_eq!(answer.status, 200, "{}", answer.text());
        answer.json()
    }

    /// Each licence has a code of its own, and so a post-quantum key, the dearest kind.
    fn release_to_many(&self, runs: usize) {
        let (name, folder) = ("popular", self.skill("popular", 0));
        self.seller
            .run(&["publish", &folder, "--licensed"])
            .succeeds();
        let package: skillpkg_formats::PackageName = name.parse().unwrap();
        let chain = OwnerChain::start(package.namespace(), &self.key).id();
        let codes = Vec::from_iter((0..LICENSES).map(|_| LicenseCode::generate()));
        for batch in codes.chunks(1000) {
            let entry = |code: &LicenseCode| {
                let license = License {
                    id: new_license_id(),
                    revision: 0,
                    package: package.clone(),
                    chain,
                    recipient: code.identity().recipient().as_str().to_owned(),
                    range: None,
                    expires: None,
                    seats: None,
                    order: None,
                    revoked: false,
                };
                json!({ "envelope": sign_license(&license, &self.key) })
            };
            let licenses: Vec<Value> = batch.par_iter().map(entry).collect();
            let counter =
                self.order("ledger", json!({ "name": name, "which": "none" }))["counter"].take();
            self.order("commit", json!({ "name": name, "counter": counter, "licenses": licenses, "wraps": {}, "freed_seats": [] }));
        }
        let check = |run: usize, outcome| {
            is_published(outcome);
            let (buyer, code) = (User::new(), codes[LICENSES - 1 - run * 1999].reveal());
            buyer
                .run(&[
                    "install",
                    name,
                    "--license",
                    &code,
                    "--registry",
                    &self.server.url,
                    "-y",
                ])
                .succeeds();
            assert_eq!(
                buyer.read(".agents/skills/popular/run.txt"),
                run.to_string()
            );
        };
        let prepare = |run| self.publish(&folder, run, "--licensed");
        let figures = race(
            runs,
            &[Contender {
                name,
                prepare: &prepare,
                check: &check,
            }],
        );
        println!(
            "| Publish 12 KB to {LICENSES} licences | {} | | |",
            figures[0]
        );
    }
}

fn is_published(outcome: Outcome) {
    assert_eq!(outcome.json()["packages"][0]["action"], "published");
}

/// Times a job on the licensed skill, number 0, and on the plain one.
fn pair(
    job: &str,
    runs: usize,
    prepare: impl Fn(usize, usize) -> Command,
    check: impl Fn(usize, usize, Outcome),
) {
    let figures = race(
        runs,
        &[
            Contender {
                name: "licensed",
                prepare: &|run| prepare(0, run),
                check: &|run, outcome| check(0, run, outcome),
            },
            Contender {
                name: "plain",
                prepare: &|run| prepare(1, run),
                check: &|run, outcome| check(1, run, outcome),
            },
        ],
    );
    let ratio = figures[0].median().as_secs_f64() / figures[1].median().as_secs_f64();
    println!("| {job} | {} | {} | {ratio:.2}× |", figures[0], figures[1]);
}
