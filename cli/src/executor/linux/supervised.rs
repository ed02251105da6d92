//! skillpkg's side of a running sandbox: one `poll` over its streams, reports and requests.

use std::io::{self, PipeReader};
use std::net::TcpListener;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::{Arc, Mutex};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{Errno, retry_on_intr};
use rustix::net::{AddressFamily, Shutdown, SocketFlags, SocketType, shutdown, socketpair};
use rustix::process::{Pid, WaitOptions, waitpid};
use skillpkg_formats::protocol::execution::{Limits, Process};
use skillpkg_formats::{HostRule, Result};

use super::attributes;
use super::child::{self, Plan};
use super::report::{self, Report};
use super::usage::Census;
use crate::executor::proxy::Proxy;
use crate::executor::watch::{self, Event, Tree};
use crate::executor::{cannot_confine, cannot_start};

/// Supervisors that have reported and are exiting. Taking namespaces down is too slow to wait for.
static EXITING: Mutex<Vec<Pid>> = Mutex::new(Vec::new());

/// Each descriptor is dropped once nothing more can come from it.
pub struct Supervised<'a> {
    process: &'a Process,
    supervisor: Pid,
    /// Carries the reports. When our end closes, even by our death, the supervisor ends the tree.
    control: Option<OwnedFd>,
    stdout: Option<PipeReader>,
    stderr: Option<PipeReader>,
    listener: Option<TcpListener>,
    attribute_requests: Option<OwnedFd>,
    pub proxy: Arc<Proxy>,
    census: Census,
}

impl<'a> Supervised<'a> {
    /// An error means that nothing has run, and that another plan may do better.
    pub fn start(plan: &Plan, process: &'a Process, hosts: &[HostRule]) -> io::Result<Self> {
        let (their_stdin, stdin) = io::pipe()?;
        let (stdout, their_stdout) = io::pipe()?;
        let (stderr, their_stderr) = io::pipe()?;
        let (family, kind) = (AddressFamily::UNIX, SocketType::SEQPACKET);
        let (control, their_control) = socketpair(family, kind, SocketFlags::CLOEXEC, None)?;
        let streams: [OwnedFd; 3] = [their_stdin.into(), their_stdout.into(), their_stderr.into()];
        let streams = streams.each_ref().map(AsFd::as_fd);
        let supervisor = child::spawn(plan, streams, their_control.as_fd())?;
        drop(their_control);
        let listener = match report::receive(&control) {
            Some((Report::Ready, listener)) => listener.map(TcpListener::from),
            other => {
                drop(control);
                reap(supervisor);
                return Err(match other {
                    Some((Report::CannotConfine(cause), _)) => cause.into(),
                    _ => io::Error::other("the supervisor ended"),
                });
            }
        };
        watch::feed(stdin, Vec::new(), process.stdin);
        Ok(Self {
            process,
            supervisor,
            control: Some(control),
            stdout: Some(stdout),
            stderr: Some(stderr),
            listener,
            attribute_requests: None,
            proxy: Proxy::new(hosts),
            census: Census::below(supervisor),
        })
    }

    fn read_report(&mut self) -> Option<Event> {
        let exit = match report::receive(self.control.as_ref()?) {
            Some((Report::Ready, requests)) => {
                self.attribute_requests = requests;
                return None;
            }
            Some((Report::Exited(code), _)) => Ok(code),
            Some((Report::CannotConfine(cause), _)) => Err(cannot_confine(cause)),
            Some((Report::CannotStart(cause), _)) => {
                let error = cannot_start(&self.process.command[0], cause);
                Err(match cause {
                    Errno::TOOBIG => error.suggest("The inputs are too large: pass a file's path."),
                    _ => error,
                })
            }
            // Processes were left. They are gone once the supervisor is.
            None => Ok(reap(self.supervisor)),
        };
        self.control = None;
        Some(Event::Exited(exit))
    }
}

impl Tree for Supervised<'_> {
    fn next_event(&mut self) -> Option<Event> {
        let [stdout, stderr, control, connection, request] = ready([
            self.stdout.as_ref().map(AsFd::as_fd),
            self.stderr.as_ref().map(AsFd::as_fd),
            self.control.as_ref().map(AsFd::as_fd),
            self.listener.as_ref().map(AsFd::as_fd),
            self.attribute_requests.as_ref().map(AsFd::as_fd),
        ]);
        if connection.contains(PollFlags::IN) {
            self.proxy.serve(self.listener.as_ref()?.accept().ok()?.0);
        }
        if request.contains(PollFlags::IN) {
            attributes::answer(self.attribute_requests.as_ref()?, &self.process.write);
        } else if !request.is_empty() {
            self.attribute_requests = None;
        }
        let read = |stream: &mut Option<PipeReader>, kind| {
            let event = watch::read(stream.as_mut()?, kind);
            stream.take_if(|_| matches!(event, Event::StreamClosed));
            Some(event)
        };
        match [control, stderr, stdout].map(|events| !events.is_empty()) {
            [true, ..] => self.read_report(),
            [_, true, _] => read(&mut self.stderr, Event::Stderr),
            [.., true] => read(&mut self.stdout, Event::Stdout),
            _ => None,
        }
    }

    fn check(&mut self, limits: &Limits) -> Result<()> {
        self.census.check(limits)
    }

    fn end(&mut self) {
        if let Some(control) = &self.control {
            let _ = shutdown(control, Shutdown::Write);
        }
    }
}

impl Drop for Supervised<'_> {
    fn drop(&mut self) {
        let mut exiting = EXITING.lock().expect("no thread panics");
        exiting.push(self.supervisor);
        exiting.retain(|pid| matches!(waitpid(Some(*pid), WaitOptions::NOHANG), Ok(None)));
    }
}

/// What has happened on each descriptor, within one tick.
fn ready<const N: usize>(descriptors: [Option<BorrowedFd>; N]) -> [PollFlags; N] {
    let open = descriptors.into_iter().flatten();
    let mut watched = Vec::from_iter(open.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)));
    let _ = poll(&mut watched, Timespec::try_from(watch::TICK).ok().as_ref());
    let mut events = watched.iter().map(PollFd::revents);
    descriptors.map(|fd| fd.and_then(|_| events.next()).unwrap_or(PollFlags::empty()))
}

fn reap(pid: Pid) -> i32 {
    match retry_on_intr(|| waitpid(Some(pid), WaitOptions::empty())) {
        Ok(Some((_, status))) => child::exit_code(status),
        _ => 1,
    }
}
