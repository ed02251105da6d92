//! Finds each system call with which a command writes, and makes a chosen one go wrong, through strace.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use skillpkg_tests::{Outcome, binary};

use super::scenario::Scenario;

const WRITING_CALLS: &str = "trace=/^(open|openat|write|writev|pwrite64|copy_file_range|ftruncate|f(data)?sync|f?chmod(at)?|(mkdir|link|symlink|unlink)(at)?|rename(at2?)?|rmdir)$";

/// The nth call of a kind in one thread: of those on `path`, or of all where the path is a random one.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Step {
    pub call: String,
    path: Option<String>,
    nth: usize,
}

impl Step {
    pub fn all_of(scenario: &Scenario) -> Vec<Self> {
        let [first, second] = [(); 2].map(|()| {
            scenario.reset();
            let (outcome, trace) = traced(scenario, &["-e", WRITING_CALLS]);
            outcome.succeeds();
            trace
        });
        let root = scenario.user.root.to_str().unwrap();
        let stable: BTreeSet<&str> = paths(&second, root).collect();
        let (mut counts, mut steps) = (BTreeMap::new(), Vec::new());
        for line in first.lines() {
            let Some(((thread, call), arguments)) = line
                .split_once('(')
                .and_then(|(head, rest)| Some((head.split_once(' ')?, rest)))
            else {
                continue;
            };
            let arguments = arguments.split(") = ").next().unwrap();
            let touched: BTreeSet<&str> = paths(arguments, root).collect();
            for path in touched.iter().copied().map(Some).chain([None]) {
                *counts.entry((thread, call, path)).or_insert(0) += 1;
            }
            let only_reads = call.contains("open") && !arguments.contains("O_CREAT");
            let path = touched.iter().copied().find(|path| stable.contains(path));
            let step = Self {
                call: call.trim().to_owned(),
                path: path.map(str::to_owned),
                nth: counts[&(thread, call, path)],
            };
            if !touched.is_empty() && !only_reads && !steps.contains(&step) {
                steps.push(step);
            }
        }
        steps
    }

    /// Runs the command with `fault` at this step. `None` if its threads took another way this time.
    pub fn run(&self, scenario: &Scenario, fault: &str) -> Option<Outcome> {
        let Self { call, path, nth } = self;
        let (trace, inject) = (
            format!("trace={call}"),
            format!("inject={call}:{fault}:when={nth}"),
        );
        let mut options = vec!["-e", &trace, "-e", &inject];
        options.extend(path.iter().flat_map(|path| ["-P", path]));
        scenario.reset();
        let (outcome, trace) = traced(scenario, &options);
        let root = scenario.user.root.to_str().unwrap();
        let refused = Vec::from_iter(trace.lines().filter(|line| line.ends_with("(INJECTED)")));
        // strace counts for each thread, so another's write to a pipe or socket may be refused too.
        let is_on_disk = !refused.is_empty() && refused.iter().all(|line| line.contains(root));
        (is_on_disk || trace.contains("killed by SIGKILL")).then_some(outcome)
    }
}

/// The paths below `root` in strace's output, but for the working folder.
fn paths<'a>(trace: &'a str, root: &'a str) -> impl Iterator<Item = &'a str> {
    trace
        .match_indices(root)
        .filter(|(at, _)| !trace[..*at].ends_with("AT_FDCWD<"))
        .filter_map(|(at, _)| trace[at..].split(['"', '>']).next())
}

fn traced(scenario: &Scenario, options: &[&str]) -> (Outcome, String) {
    let log = tempfile::NamedTempFile::new().unwrap();
    // A refused write to a socket or eventfd, which no disk causes, can stall the command for long.
    let mut strace = scenario.user.program("timeout");
    strace.args(["--kill-after=5", "30", "strace"]);
    // With one worker, the calls of a run fall to the same threads each time.
    strace.env("RAYON_NUM_THREADS", "1");
    strace
        .args([
            "-f",
            "-y",
            "-s0",
            "--quiet=attach,path-resolution",
            "--detach-on=execve",
            "-o",
        ])
        .arg(log.path())
        .args(options)
        .arg(binary())
        .args(&scenario.arguments);
    let outcome = strace.output().expect("strace is installed").into();
    (outcome, fs::read_to_string(log).unwrap())
}
