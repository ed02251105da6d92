//! Times every route, page and upkeep command among 100,000 releases.
#![expect(clippy::print_stdout, reason = "the figures are this program's result")]

mod api;
mod costly;
mod pages;
#[path = "../suite/hosting/provider.rs"]
mod provider;
mod registry;
#[path = "../suite/hosting/session.rs"]
mod session;

use std::time::{Duration, Instant};

use reqwest::blocking::RequestBuilder;
use skillpkg_tests::Answer;

use self::registry::Registry;

const MOST_SAMPLES: usize = 1000;
const FEWEST_SAMPLES: usize = 10;
const TIME_PER_ROW: Duration = Duration::from_millis(300);

fn main() {
    if std::env::args().any(|argument| argument == "--costly") {
        return costly::run();
    }
    let releases = std::env::var("SKILLPKG_TEST_RELEASES");
    let registry = Registry::fill(releases.map_or(100_000, |text| text.parse().unwrap()));
    println!("\n| Request | Samples | p50, ms | p99, ms |\n| --- | --- | --- | --- |");
    api::reads(&registry);
    pages::packages(&registry);
    pages::accounts(&registry);
    api::accounts(&registry);
    api::licensing(&registry);
    api::writes(&registry);
    let memory = registry.server.peak_memory() as f64 / 1e6;
    println!("\npeak memory, publishing included: {memory:.0} MB");
    for command in [
        &["check"][..],
        &["gc", "--grace", "0"],
        &["backup", "backup"],
    ] {
        once(&format!("admin {}", command[0]), || {
            registry.server.admin(command).succeeds();
        });
    }
}

fn once(what: &str, work: impl FnOnce()) {
    let started = Instant::now();
    work();
    println!("{what}: {:.1?}", started.elapsed());
}

/// Prints a row. `prepare` makes the request of each sample, outside its time.
fn time(what: &str, status: u16, prepare: impl FnMut(usize) -> RequestBuilder) {
    time_at_most(MOST_SAMPLES, what, status, prepare);
}

fn time_at_most(
    samples: usize,
    what: &str,
    status: u16,
    prepare: impl FnMut(usize) -> RequestBuilder,
) {
    let began = Instant::now();
    let samples =
        (0..samples).take_while(|n| *n < FEWEST_SAMPLES || began.elapsed() < TIME_PER_ROW);
    let mut times = Vec::from_iter(samples.map(prepare).map(|request| {
        let started = Instant::now();
        let answer = Answer::to(request);
        let took = started.elapsed();
        assert_eq!(answer.status, status, "{what}: {}", answer.text());
        took
    }));
    times.sort();
    let ms = |percent: usize| times[times.len() * percent / 100].as_secs_f64() * 1e3;
    println!(
        "| {what} | {} | {:.1} | {:.1} |",
        times.len(),
        ms(50),
        ms(99)
    );
}
