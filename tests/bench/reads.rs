//! Authenticated reads under load, beside verdaccio.

use std::fs;

use skillpkg_tests::{Outcome, User};

use crate::Bench;
use crate::registry::Registries;

const ROUNDS: usize = 3;

pub fn run(bench: &Bench) {
    let registries = Registries::start(bench);
    let published = Outcome::from(
        registries
            .publish_ours(bench, 0)
            .arg("--json")
            .output()
            .unwrap(),
    )
    .succeeds()
    .json();
    Outcome::from(registries.publish_theirs(bench, 0).output().unwrap()).succeeds();
    let mut packages: Vec<_> = published["packages"].as_array().unwrap().iter().collect();
    packages.sort_by_key(|package| package["size"].as_u64());
    let [name, digest] =
        ["name", "digest"].map(|key| packages[packages.len() / 2][key].as_str().unwrap());

    let (ours, theirs, token) = (
        &registries.ours,
        &registries.theirs,
        registries.ours.token("reader"),
    );
    let jobs = [
        (
            "metadata reads",
            format!("/v1/packages/{name}"),
            format!("/{name}"),
        ),
        (
            "blob reads",
            format!("/v1/packages/{name}/blobs/{digest}"),
            format!("/{name}/-/{name}-1.0.0.tgz"),
        ),
    ];
    for (job, our_path, their_path) in jobs {
        let round = |_| {
            (
                rate(&(ours.url.clone() + &our_path), &token),
                rate(&(theirs.url.clone() + &their_path), &theirs.token),
            )
        };
        let (mut our_rates, mut their_rates): (Vec<u64>, Vec<u64>) = (0..ROUNDS).map(round).unzip();
        our_rates.sort_unstable();
        their_rates.sort_unstable();
        let describe = |rates: &[u64], process| {
            format!(
                "{}/s ({}-{}), {} MB",
                rates[ROUNDS / 2],
                rates[0],
                rates[ROUNDS - 1],
                peak_megabytes(process)
            )
        };
        let ratio = our_rates[ROUNDS / 2] as f64 / their_rates[ROUNDS / 2] as f64;
        println!(
            "| {job} | {} | verdaccio: {} | {ratio:.1}× |",
            describe(&our_rates, ours.process_id()),
            describe(&their_rates, theirs.process.id())
        );
    }
}

/// Requests a second over 32 connections, all of which must succeed.
fn rate(url: &str, token: &str) -> u64 {
    let user = User::new();
    let output = user
        .program("wrk")
        .args([
            "-t1",
            "-c32",
            "-d3s",
            "-H",
            &format!("Authorization: Bearer {token}"),
            url,
        ])
        .output();
    let report = Outcome::from(output.unwrap())
        .succeeds()
        .never_says("Non-2xx")
        .stdout;
    report
        .split("Requests/sec:")
        .nth(1)
        .unwrap()
        .split_whitespace()
        .next()
        .unwrap()
        .parse::<f64>()
        .unwrap() as u64
}

pub fn peak_megabytes(process: u32) -> u64 {
    let status = fs::read_to_string(format!("/proc/{process}/status")).unwrap();
    status
        .split("VmHWM:")
        .nth(1)
        .unwrap()
        .split_whitespace()
        .next()
        .unwrap()
        .parse::<u64>()
        .unwrap()
        / 1024
}
