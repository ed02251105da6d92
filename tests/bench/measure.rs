//! Timing, peak memory and the table.

use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};
use std::{fmt, fs};

use skillpkg_tests::Outcome;

/// One tool at one job.
pub struct Contender<'a> {
    pub name: &'a str,
    /// Sets the scene for run number N, untimed, and gives the command.
    pub prepare: &'a dyn Fn(usize) -> Command,
    /// Panics unless run number N really did the job.
    pub check: &'a dyn Fn(usize, Outcome),
}

pub struct Figures {
    /// In ascending order.
    times: Vec<Duration>,
    peak_kib: u64,
}

impl Figures {
    pub fn median(&self) -> Duration {
        self.times[self.times.len() / 2]
    }
}

impl fmt::Display for Figures {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [low, median, high] = [
            self.times[0],
            self.median(),
            self.times[self.times.len() - 1],
        ]
        .map(|time| time.as_secs_f64() * 1e3);
        write!(
            f,
            "{median:.1} ms ({low:.1}-{high:.1}), {} MB",
            self.peak_kib / 1024
        )
    }
}

/// Runs the contenders in turn. The first round warms up and measures memory, and is not timed.
pub fn race(runs: usize, contenders: &[Contender]) -> Vec<Figures> {
    let mut figures: Vec<Figures> = contenders
        .iter()
        .map(|contender| Figures {
            times: Vec::new(),
            peak_kib: peak(contender),
        })
        .collect();
    for run in 1..=runs {
        for (contender, figures) in contenders.iter().zip(&mut figures) {
            let mut command = (contender.prepare)(run);
            settle();
            let started = Instant::now();
            let output = command.output().unwrap();
            figures.times.push(started.elapsed());
            (contender.check)(run, Outcome::from(output).succeeds());
        }
    }
    figures.iter_mut().for_each(|figures| figures.times.sort());
    figures
}

/// Nobody pays for writing back what the run before it left.
pub fn settle() {
    assert!(Command::new("sync").status().unwrap().success());
}

/// The largest resident size of any one of the command's processes.
fn peak(contender: &Contender) -> u64 {
    let (command, report) = (
        (contender.prepare)(0),
        tempfile::NamedTempFile::new().unwrap(),
    );
    let mut timed = Command::new("/usr/bin/time");
    timed
        .args(["--format=%M", "--output"])
        .arg(report.path())
        .arg(command.get_program())
        .args(command.get_args());
    timed.env_clear().envs(
        command
            .get_envs()
            .filter_map(|(name, value)| Some((name, value?))),
    );
    let output = timed
        .current_dir(command.get_current_dir().unwrap())
        .output()
        .unwrap();
    (contender.check)(0, Outcome::from(output).succeeds());
    fs::read_to_string(report.path())
        .unwrap()
        .trim()
        .parse()
        .unwrap()
}

/// Prints a row for each peer, which follow skillpkg in `contenders`.
pub fn compare(job: &str, runs: usize, contenders: &[Contender]) {
    let figures = race(runs, contenders);
    for (peer, theirs) in contenders.iter().zip(&figures).skip(1) {
        let ratio = theirs.median().as_secs_f64() / figures[0].median().as_secs_f64();
        println!(
            "| {job} | {} | {}: {theirs} | {ratio:.2}× |",
            figures[0], peer.name
        );
    }
}

/// Removes files and folders below `base`, if they are there.
pub fn clear(base: &Path, names: &[&str]) {
    for path in names.iter().map(|name| base.join(name)) {
        let _ = fs::remove_dir_all(&path).or_else(|_| fs::remove_file(&path));
    }
}
