//! Times skillpkg beside its peers. `tests/bench/run` installs them and starts this.

#![expect(clippy::print_stdout, reason = "the table is this program's result")]

mod git;
mod latency;
mod licensed;
mod measure;
mod reads;
mod registry;
mod scale;
mod skills;
mod tools;

use std::path::PathBuf;

use skillpkg_tests::User;

use crate::skills::Skills;

/// What every group is given.
pub struct Bench {
    pub skills: Skills,
    pub runs: usize,
}

type Group = (&'static str, fn(&Bench));

const GROUPS: [Group; 9] = [
    ("registry", registry::run),
    ("git", git::run),
    ("lint", tools::lint),
    ("run", tools::run),
    ("licensed", licensed::run),
    ("reads", reads::run),
    ("latency", latency::run),
    ("scale", scale::run),
    ("given", scale::given),
];

fn main() {
    let from = PathBuf::from(std::env::var_os("SKILLPKG_BENCH_FROM").unwrap_or_default());
    let (mut folder, mut list, mut runs, mut chosen) = (None, None, 11, Vec::new());
    let mut arguments = std::env::args().skip(1);
    while let Some(argument) = arguments.next() {
        match argument.as_str() {
            "--skills" => folder = arguments.next().map(|path| from.join(path)),
            "--list" => list = arguments.next().map(|path| from.join(path)),
            "--runs" => {
                runs = arguments
                    .next()
                    .and_then(|runs| runs.parse().ok())
                    .expect("--runs takes a number")
            }
            name => chosen.push(
                *GROUPS
                    .iter()
                    .find(|(group, _)| *group == name)
                    .expect("a known group"),
            ),
        }
    }
    let skills = folder.map_or_else(
        || Skills::generate(100),
        |folder| Skills::read(&folder, list.as_deref()),
    );
    println!(
        "{}, on {} cores; medians of {runs} alternating runs",
        skills.describe(),
        rayon::current_num_threads()
    );
    for peer in ["bun", "verdaccio", "skills", "gh", "bwrap", "git"] {
        let version = User::new()
            .program(peer)
            .arg("--version")
            .output()
            .expect("tests/bench/run installs the peers");
        println!(
            "{peer}: {}",
            String::from_utf8_lossy(&version.stdout)
                .lines()
                .next()
                .unwrap_or_default()
        );
    }
    let bench = Bench { skills, runs };
    for (name, run) in if chosen.is_empty() {
        GROUPS.to_vec()
    } else {
        chosen
    } {
        println!("\n## {name}");
        run(&bench);
    }
}
