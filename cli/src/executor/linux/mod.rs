//! The built-in executor on Linux.
//!
//! ```text
//! skillpkg ── supervisor ── script ── its children
//! ```
//!
//! Landlock confines the script's files and seccomp its system calls. The supervisor, which ends
//! the whole tree, is the first process of new user, mount, PID, network and IPC namespaces where
//! the system allows those, and otherwise an ordinary child that adopts orphans.

mod attributes;
mod child;
mod files;
mod filter;
mod raw;
mod report;
mod supervised;
mod usage;

pub use files::SYSTEM;
use skillpkg_formats::Result;
use skillpkg_formats::protocol::execution::{Outcome, Process, Request};

use self::child::Plan;
use self::supervised::Supervised;
use super::{cannot_confine, cannot_start, watch};
use crate::base::interrupt::Cancel;

/// Any port will do, in a network namespace of our own.
const PROXY_PORT: u16 = 3128;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
    Namespaces,
    /// Landlock and seccomp alone. No socket can be opened, so no host can be granted.
    Shared,
    Unconfined,
}

pub fn execute(request: &Request, process: &Process, cancel: &Cancel) -> Result<Outcome> {
    let mut mode = match request.sandbox {
        true => Mode::Namespaces,
        false => Mode::Unconfined,
    };
    let start = |mode| {
        let plan = Plan::new(request, process, mode);
        plan.map(|plan| Supervised::start(&plan, process, &request.hosts))
    };
    let mut started = start(mode)?;
    if let (Err(cause), Mode::Namespaces) = (&started, mode) {
        if process.needs_hosts {
            return Err(cannot_confine(format!(
                "it needs network hosts, and filtering them takes user namespaces, which this \
                 system refuses ({cause})"
            )));
        }
        mode = Mode::Shared;
        started = start(mode)?;
    }
    let mut tree = started.map_err(|cause| cannot_start(&process.command[0], cause))?;
    let mut outcome = watch::finish(&mut tree, &request.limits, cancel);
    outcome.denied_hosts = tree.proxy.denied();
    if mode == Mode::Shared && outcome.exit_code != Some(0) && !request.hosts.is_empty() {
        let note =
            "skillpkg: this system refuses user namespaces, so no host was open to the script\n";
        outcome.stderr.extend(note.as_bytes());
    }
    Ok(outcome)
}
