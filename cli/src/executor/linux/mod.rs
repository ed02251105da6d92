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
mod usage;

use std::io::{self, PipeReader, PipeWriter};
use std::net::TcpListener;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;
use std::sync::mpsc::Sender;

pub use files::SYSTEM;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::{Errno, retry_on_intr};
use rustix::net::{AddressFamily, Shutdown, SocketFlags, SocketType, shutdown, socketpair};
use rustix::process::{Pid, WaitOptions, waitpid};
use skillpkg_formats::execution::{Limits, Outcome, Process, Request};
use skillpkg_formats::{Error, Result};

use self::child::Plan;
use self::report::Report;
use self::usage::Census;
use super::interrupt::Cancel;
use super::proxy::Proxy;
use super::watch::{self, Event, Tree, Watch};
use super::{cannot_confine, cannot_start};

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
    let mut started = start(request, process, mode)?;
    if let (Err(cause), Mode::Namespaces) = (&started, mode) {
        if process.needs_hosts {
            return Err(cannot_confine(format!(
                "it needs network hosts, and filtering them takes user namespaces, which this \
                 system refuses ({cause})"
            )));
        }
        mode = Mode::Shared;
        started = start(request, process, mode)?;
    }
    let started = started.map_err(|cause| cannot_start(&process.command[0], cause))?;

    watch::feed(started.stdin, Vec::new(), process.stdin);
    let watch = Watch::new(started.stdout, started.stderr, request.limits);
    let proxy = Proxy::new(&request.hosts);
    let mut tree = Supervised {
        control: started.supervisor.control.clone(),
        census: Census::below(started.supervisor.pid),
    };
    let (events, process_copy, served) = (watch.events.clone(), process.clone(), proxy.clone());
    std::thread::spawn(move || started.supervisor.attend(&process_copy, &served, &events));
    let mut outcome = watch.finish(&mut tree, cancel);
    outcome.denied_hosts = proxy.denied();
    if mode == Mode::Shared && outcome.exit_code != Some(0) && !request.hosts.is_empty() {
        let note =
            "skillpkg: this system refuses user namespaces, so no host was open to the script\n";
        outcome.stderr.extend(note.as_bytes());
    }
    Ok(outcome)
}

struct Started {
    supervisor: Supervisor,
    stdin: PipeWriter,
    stdout: PipeReader,
    stderr: PipeReader,
}

struct Supervisor {
    pid: Pid,
    /// Carries its reports. When our end closes, even by our death, it ends the tree.
    control: Arc<OwnedFd>,
    listener: Option<TcpListener>,
}

/// The inner error means that nothing has run, and that another mode may do better.
fn start(request: &Request, process: &Process, mode: Mode) -> Result<io::Result<Started>> {
    let plan = Plan::new(request, process, mode)?;
    let spawn = || {
        let [
            (their_stdin, stdin),
            (stdout, their_stdout),
            (stderr, their_stderr),
        ] = [io::pipe()?, io::pipe()?, io::pipe()?];
        let (family, kind) = (AddressFamily::UNIX, SocketType::SEQPACKET);
        let (control, their_control) = socketpair(family, kind, SocketFlags::CLOEXEC, None)?;
        let streams = [
            their_stdin.as_fd(),
            their_stdout.as_fd(),
            their_stderr.as_fd(),
        ];
        let pid = child::spawn(&plan, streams, their_control.as_fd())?;
        drop(their_control);
        let listener = match report::receive(&control) {
            Some((Report::Ready, listener)) => listener.map(TcpListener::from),
            other => {
                drop(control);
                reap(pid);
                return Err(match other {
                    Some((Report::CannotConfine(cause), _)) => cause.into(),
                    _ => io::Error::other("the supervisor ended"),
                });
            }
        };
        let control = Arc::new(control);
        Ok(Started {
            supervisor: Supervisor {
                pid,
                control,
                listener,
            },
            stdin,
            stdout,
            stderr,
        })
    };
    Ok(spawn())
}

impl Supervisor {
    /// Serves the script's connections and attribute changes until it is over.
    fn attend(self, process: &Process, proxy: &Arc<Proxy>, events: &Sender<Event>) {
        let mut requests: Option<OwnedFd> = None;
        let reported = loop {
            let listener = self.listener.as_ref().map(AsFd::as_fd);
            let service = listener.or(requests.as_ref().map(AsFd::as_fd));
            let watched = [self.control.as_fd()].into_iter().chain(service);
            let watched = watched.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN));
            let mut watched: Vec<_> = watched.collect();
            if poll(&mut watched, None) == Err(Errno::INTR) {
                continue;
            }
            let calls = watched.get(1).map_or(PollFlags::empty(), PollFd::revents);
            if watched[0].revents().is_empty() && calls.contains(PollFlags::IN) {
                if let Some(Ok((client, _))) = self.listener.as_ref().map(TcpListener::accept) {
                    proxy.serve(client);
                } else if let Some(requests) = &requests {
                    attributes::answer(requests, &process.write);
                }
                continue;
            }
            match report::receive(&self.control) {
                Some((Report::Ready, fd)) => requests = fd,
                Some((Report::Exited(code), _)) => break Some(Ok(code)),
                Some((Report::CannotConfine(cause), _)) => break Some(Err(cannot_confine(cause))),
                Some((Report::CannotStart(cause), _)) => {
                    break Some(Err(start_failure(process, cause)));
                }
                None => break None,
            }
        };
        // Taking the namespaces down is slow, so it is waited for only while processes remain.
        let was_reported = reported.map(|exit| events.send(Event::Exited(exit)));
        let code = reap(self.pid);
        if was_reported.is_none() {
            let _ = events.send(Event::Exited(Ok(code)));
        }
    }
}

fn start_failure(process: &Process, cause: Errno) -> Error {
    let error = cannot_start(&process.command[0], cause);
    match cause {
        Errno::TOOBIG => error.suggest("The inputs are too large: pass the path of a file."),
        _ => error,
    }
}

fn reap(pid: Pid) -> i32 {
    match retry_on_intr(|| waitpid(Some(pid), WaitOptions::empty())) {
        Ok(Some((_, status))) => child::exit_code(status),
        _ => 1,
    }
}

struct Supervised {
    control: Arc<OwnedFd>,
    census: Census,
}

impl Tree for Supervised {
    fn check(&mut self, limits: &Limits) -> Result<()> {
        self.census.check(limits)
    }

    fn end(&mut self) {
        let _ = shutdown(&self.control, Shutdown::Write);
    }
}
