//! Licensed distribution. `.ci/suites/licensing` runs those that need `age`, `ssh-keygen` or a browser.

mod buying;
mod copies;
mod dishonest;
mod keys;
mod pages;
mod races;
mod refusals;
mod routes;
mod sealed;
mod selling;

use std::io::Read;
use std::path::Path;

use serde_json::Value;
use skillpkg_tests::http::{Request, Response, Site};
use skillpkg_tests::{Outcome, Server, User, files_under, skill_md};

/// In every file of a licensed skill, and in nothing public.
const MARKER: &str = "saffron-trade-secret";
const PAID: &str = "@acme/paid";

/// A private registry, and a publisher with an account on it.
struct Shop {
    server: Server,
    seller: User,
}

struct Sold {
    id: String,
    code: String,
    link: String,
}

impl Shop {
    /// With [`PAID`] 1.0.0, published with `option`.
    fn open(option: &str) -> Self {
        let server = Server::start(&[]);
        let seller = server.user("seller");
        release(&seller, PAID, "1.0.0", &[option]).succeeds();
        Self { server, seller }
    }

    #[track_caller]
    fn sell(&self, options: &[&str]) -> Sold {
        issue(&self.seller, PAID, options)
    }

    /// Someone with no account who knows the registry's address.
    fn visitor(&self) -> User {
        buyer().with_env("SKILLPKG_REGISTRY", &self.server.url)
    }

    /// The registry as `handler` passes it on, given a request and the real one's URL.
    fn behind(&self, handler: impl Fn(&Request, &str) -> Response + Send + Sync + 'static) -> Site {
        let url = self.server.url.clone();
        Site::start(move |request| handler(request, &url))
    }

    /// The seller on another machine, with the same key and token, reaching the registry at `url`.
    fn seller_via(&self, url: &str) -> User {
        let mut user = User::new();
        user.env = self.seller.env.clone();
        user.with_env("SKILLPKG_REGISTRY", url).with_env(
            "SKILLPKG_SIGNING_KEY",
            self.seller.skillpkg_home().join("signing-key"),
        )
    }
}

/// A machine with no settings, whose temporary files are under its root too.
fn buyer() -> User {
    let user = User::new();
    let temporary = user.root.join("tmp");
    std::fs::create_dir(&temporary).unwrap();
    user.with_env("TMPDIR", temporary)
}

/// Writes a skill whose body is "MARKER VERSION". `manifest` goes on from inside `[package]`.
fn skill(user: &User, name: &str, version: &str, manifest: &str, more: &[(&str, &str)]) -> String {
    let base = name.rsplit('/').next().unwrap();
    let text = skill_md(base, &format!("{MARKER} {version}"));
    let manifest = format!("[package]\nname = \"{name}\"\nversion = \"{version}\"\n{manifest}");
    let files = [
        ("SKILL.md", &*text),
        ("skillpkg.toml", &manifest),
        ("notes/more.md", MARKER),
    ];
    user.skill(base, &[&files, more].concat())
}

fn release(user: &User, name: &str, version: &str, options: &[&str]) -> Outcome {
    user.run(&[&["publish", &skill(user, name, version, "", &[])], options].concat())
}

#[track_caller]
fn issue(seller: &User, name: &str, options: &[&str]) -> Sold {
    let arguments = [&["license", "issue", name, "--json"], options].concat();
    let report = seller.run(&arguments).succeeds().json();
    let [id, code, link] =
        ["id", "code", "link"].map(|key| report[key].as_str().unwrap_or_default().to_owned());
    Sold { id, code, link }
}

#[track_caller]
fn assert_has(user: &User, version: &str) {
    let text = user.installed("paid");
    assert!(text.contains(&format!("{MARKER} {version}\n")), "{text}");
}

/// The files under `folder` that have `text`, as they are or gunzipped.
fn holding(folder: &Path, text: &str) -> Vec<String> {
    let has = |bytes: &[u8]| {
        bytes
            .windows(text.len())
            .any(|window| window.eq_ignore_ascii_case(text.as_bytes()))
    };
    let found = files_under(folder).into_iter().filter(|(_, (bytes, _))| {
        let mut unzipped = Vec::new();
        let _not_gzip = flate2::read::GzDecoder::new(&bytes[..]).read_to_end(&mut unzipped);
        has(bytes) || has(&unzipped)
    });
    found.map(|(path, _)| path).collect()
}

#[track_caller]
fn assert_nowhere(folder: &Path, text: &str) {
    assert_eq!(holding(folder, text), [""; 0], "under {}", folder.display());
}

/// Runs a command that must fail for `reason`, and leave no plain text on the machine.
#[track_caller]
fn refused(user: &User, arguments: &[&str], reason: &str) -> Outcome {
    let outcome = user.run(&[arguments, &["--json"]].concat());
    assert_eq!(outcome.json()["reason"], reason, "{outcome}");
    assert_ne!(outcome.code, Some(0), "{outcome}");
    assert_nowhere(&user.root, MARKER);
    outcome.never_says(MARKER)
}

fn licenses(user: &User, name: &[&str]) -> Vec<Value> {
    let report = user
        .run(&[&["license", "list", "--json"], name].concat())
        .succeeds()
        .json();
    report["licenses"].as_array().unwrap().clone()
}

pub fn new_key(user: &User) -> String {
    user.run(&["key", "new"])
        .succeeds()
        .stdout
        .trim()
        .to_owned()
}

#[cfg(unix)]
fn is_owner_only(path: &Path) -> bool {
    std::os::unix::fs::MetadataExt::mode(&path.metadata().unwrap()) & 0o077 == 0
}
