//! The registry. `.ci/suites/hosting` runs all of these again on PostgreSQL and S3.

mod accounts;
mod bucket;
mod clients;
mod closed;
mod costly;
mod credentials;
mod mirror;
mod model;
mod operations;
mod provider;
mod releases;
mod replicas;
mod roles;
mod search;
mod session;
mod sign_on;
mod turns;
mod upload;
mod web;

use serde_json::Value;
use skillpkg_tests::{Server, User};

fn token(user: &User) -> &str {
    &user.env["SKILLPKG_TOKEN"]
}

/// Publishes a skill with this description and these tags, and with `options`.
fn describe(user: &User, name: &str, description: &str, tags: &str, options: &[&str]) {
    let base = name.rsplit('/').next().unwrap();
    let text = format!(
        "---\nname: {base}\ndescription: {description}\nmetadata:\n  tags: \"{tags}\"\n---\n\nDo it.\n"
    );
    let manifest = format!("[package]\nname = \"{name}\"\n");
    let folder = user.skill(base, &[("SKILL.md", &text), ("skillpkg.toml", &manifest)]);
    user.run(&[&["publish", &folder], options].concat())
        .succeeds();
}

/// The digest of the oldest release's archive.
fn blob(server: &Server, name: &str, token: &str) -> String {
    let mut package = server.get(&format!("/v1/packages/{name}"), token).json();
    let envelope = serde_json::from_value(package["releases"][0]["envelope"].take()).unwrap();
    skillpkg_keys::unverified_claims(&envelope)
        .unwrap()
        .blob
        .to_string()
}

/// One text field of each item.
fn each<'a>(items: &'a Value, field: &str) -> Vec<&'a str> {
    items
        .as_array()
        .unwrap()
        .iter()
        .map(|item| item[field].as_str().unwrap())
        .collect()
}

/// A new machine with the same registry and token.
fn elsewhere(user: &User) -> User {
    let mut other = User::new();
    other.env = user.env.clone();
    other
}

/// Bytes that do not compress.
fn noise(bytes: usize) -> Vec<u8> {
    let next = |n: &u64| {
        let product = n.wrapping_mul(6_364_136_223_846_793_005);
        Some(product.wrapping_add(1).rotate_left(17))
    };
    let words = std::iter::successors(Some(1), next).take(bytes / 8);
    Vec::from_iter(words.map(u64::to_le_bytes)).into_flattened()
}
