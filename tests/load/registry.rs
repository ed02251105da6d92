//! The registry that is measured. Nearly every release is a package of its own, which is the most for search.

use std::path::Path;
use std::process::Command;

use rayon::prelude::*;
use reqwest::blocking::RequestBuilder;
use serde_json::{Value, json};
use skillpkg_formats::Digest;
use skillpkg_formats::package::{SKILL_MD, Skill};
use skillpkg_keys::SigningKey;
use skillpkg_tests::{Answer, Server, Upload};

use crate::once;
use crate::provider::Provider;

/// Each scope has this many packages, and these members.
const SCOPE: usize = 500;
const MEMBERS: [&str; 5] = ["bob", "carol", "dave", "erin", "frank"];
/// The one package with many versions: a fiftieth of the releases.
pub const LONG: &str = "long-history";

pub struct Registry {
    pub server: Server,
    pub provider: Provider,
    /// An administrator's.
    pub token: String,
    pub key: SigningKey,
    pub versions: usize,
    pub scopes: usize,
    /// By the package's number.
    blobs: Vec<Digest>,
    skills: Vec<Skill>,
}

impl Registry {
    pub fn fill(releases: usize) -> Self {
        let (skills, provider) = (real_skills(), Provider::start("client_secret_basic"));
        let server = provider.registry(&["--public", "--write-limit", "0"]);
        clean_up_on_panic(&server);
        let versions = releases / 50;
        let mut registry = Self {
            token: server.token_with("alice", &["--admin"]),
            key: SigningKey::generate(),
            scopes: (releases - versions).div_ceil(SCOPE),
            blobs: Vec::new(),
            versions,
            server,
            provider,
            skills,
        };
        once(
            &format!("packing and publishing {releases} releases"),
            || {
                registry.blobs =
                    registry.publish_all(releases - versions, |n| registry.upload(n, "1.0.0"));
                registry.publish_all(versions, |n| {
                    registry.upload_as(LONG, &format!("1.{n}.0"), n)
                });
            },
        );
        once("the first search", || {
            let found = registry.server.get("/v1/search", &registry.token).json();
            assert_eq!(found["total"], registry.blobs.len() + 1);
        });
        for user in MEMBERS {
            registry.server.token(user);
            for scope in 0..registry.scopes {
                let role = json!({ "action": "member", "namespace": registry.scope(scope), "user": user, "role": "reader" });
                succeed(registry.change(role));
            }
        }
        registry
    }

    fn publish_all(&self, count: usize, upload: impl Fn(usize) -> Upload + Sync) -> Vec<Digest> {
        let batches = (0..count).step_by(SCOPE).flat_map(|first| {
            let numbers = (first..count.min(first + SCOPE)).into_par_iter();
            let uploads: Vec<Upload> = numbers.map(&upload).collect();
            succeed(self.publish(&uploads));
            uploads.into_iter().map(|upload| upload.claims.blob)
        });
        batches.collect()
    }

    /// The number of a sample's package. They are far apart, so that none is cached.
    pub fn pick(&self, sample: usize) -> usize {
        sample * 97 % self.blobs.len()
    }

    pub fn scope(&self, sample: usize) -> String {
        format!("@team{}", sample % self.scopes)
    }

    pub fn name(&self, number: usize) -> String {
        let base = self.skill(number).package_name().unwrap();
        format!("@team{}/{base}-{number}", number / SCOPE)
    }

    pub fn blob(&self, number: usize) -> Digest {
        self.blobs[number]
    }

    /// Up to three words from the start of a real description, so many are very common ones.
    pub fn words(&self, sample: usize) -> String {
        let description = &self.skill(self.pick(sample)).description;
        let words = description.split(|c: char| !c.is_alphanumeric());
        Vec::from_iter(words.filter(|word| !word.is_empty()).take(1 + sample % 3)).join("+")
    }

    fn skill(&self, number: usize) -> &Skill {
        &self.skills[number % self.skills.len()]
    }

    pub fn upload(&self, number: usize, version: &str) -> Upload {
        self.upload_as(&self.name(number), version, number)
    }

    pub fn upload_as(&self, name: &str, version: &str, number: usize) -> Upload {
        let text = format!("{}\n{name} {version}\n", self.skill(number).text);
        Upload::new(name, version, &text, &self.key)
    }

    pub fn request(&self, method: &str, path: &str) -> RequestBuilder {
        self.server.request(method, path, &self.token)
    }

    pub fn post(&self, path: &str, body: Value) -> RequestBuilder {
        self.request("POST", path).json(&body)
    }

    pub fn change(&self, change: Value) -> RequestBuilder {
        self.post("/v1/changes", json!({ "change": change }))
    }

    pub fn publish(&self, uploads: &[Upload]) -> RequestBuilder {
        let body = Upload::body(uploads, &self.key);
        self.request("POST", "/v1/publish").body(body)
    }

    /// The id of a new token.
    pub fn spare_token(&self) -> String {
        let created = succeed(self.post("/v1/tokens", json!({ "right": "read" })));
        created["id"].as_str().unwrap().to_owned()
    }
}

#[track_caller]
pub fn succeed(request: RequestBuilder) -> Value {
    let answer = Answer::to(request);
    assert_eq!(answer.status, 200, "{}", answer.text());
    answer.json()
}

/// A release build aborts on a panic, and so drops neither the server nor its folder.
fn clean_up_on_panic(server: &Server) {
    let (report, kill) = (
        std::panic::take_hook(),
        format!("kill -KILL {}", server.process_id()),
    );
    let folder = server.data.parent().map(Path::to_owned).unwrap();
    std::panic::set_hook(Box::new(move |panic| {
        report(panic);
        let _ = Command::new("sh").args(["-c", &kill]).status();
        let _ = std::fs::remove_dir_all(&folder);
        std::process::exit(101);
    }));
}

/// The corpus's skills that load and have a package name, in a fixed order.
fn real_skills() -> Vec<Skill> {
    let entries = walkdir::WalkDir::new(skillpkg_tests::corpus())
        .sort_by_file_name()
        .into_iter()
        .flatten();
    let texts = entries
        .filter(|entry| entry.file_name() == SKILL_MD)
        .filter_map(|entry| std::fs::read_to_string(entry.path()).ok());
    let skills = texts.filter_map(|text| Skill::parse(text, "skill").ok());
    skills
        .filter(|skill| {
            skill
                .package_name()
                .is_ok_and(|name| name.as_str().len() < 100)
        })
        .collect()
}
