//! Kills, full disks, races and limits. `docs/reliability.md` has the figures.

#![cfg(target_os = "linux")]

mod crowds;
mod disks;
mod kills;
mod limits;
mod model;
mod network;
mod registry;
mod scenario;
mod steps;
mod stored;
mod team;

use proptest::prelude::RngExt;
use proptest::test_runner::{RngAlgorithm, TestRng};
use skillpkg_formats::Digest;

/// A number from the environment, which makes a quick test long.
fn setting(name: &str, default: usize) -> usize {
    std::env::var(name).map_or(default, |text| text.parse().expect("a whole number"))
}

/// The choices of one test, which `SKILLPKG_TEST_SEED` fixes.
struct Dice(TestRng);

impl Dice {
    fn new() -> Self {
        let seed = Digest::of(setting("SKILLPKG_TEST_SEED", 1).to_string()).hex();
        Self(TestRng::from_seed(
            RngAlgorithm::ChaCha,
            &seed.as_bytes()[..32],
        ))
    }

    fn below(&mut self, bound: usize) -> usize {
        self.0.random_range(0..bound)
    }
}

#[expect(clippy::print_stdout, reason = "the reliability page quotes these")]
fn figure(text: String) {
    println!("figure: {text}");
}

/// Runs `work` on `count` threads, each with its number.
fn at_once<T: Send>(count: usize, work: impl Fn(usize) -> T + Sync) -> Vec<T> {
    std::thread::scope(|scope| {
        let work = &work;
        let threads = Vec::from_iter((0..count).map(|n| scope.spawn(move || work(n))));
        threads
            .into_iter()
            .map(|thread| thread.join().unwrap())
            .collect()
    })
}
