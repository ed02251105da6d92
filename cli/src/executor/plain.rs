//! Runs a program as an ordinary child, under the limits on time and output.

use std::io::{self, Read};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::thread;

use skillpkg_formats::protocol::execution::{Limits, Outcome};
use skillpkg_formats::{Reason, Result};

use super::watch::{self, Event, Tree};
use crate::base::interrupt::Cancel;

/// The program reads `first` and then, if `then_stdin`, our own standard input.
pub fn run(
    command: &mut Command,
    (first, then_stdin): (Vec<u8>, bool),
    limits: Limits,
    cancel: &Cancel,
) -> io::Result<Outcome> {
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(command, 0);
    let command = command.stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child = command.stderr(Stdio::piped()).spawn()?;
    let streams = (child.stdin.take(), child.stdout.take(), child.stderr.take());
    let (Some(stdin), Some(stdout), Some(stderr)) = streams else {
        unreachable!("all three are piped");
    };
    watch::feed(stdin, first, then_stdin);
    let (events, received) = mpsc::sync_channel(16);
    relay(stdout, Event::Stdout, events.clone());
    relay(stderr, Event::Stderr, events.clone());
    let leader = child.id();
    thread::spawn(move || events.send(Event::Exited(wait(child))));
    let mut group = Group { leader, received };
    Ok(watch::finish(&mut group, &limits, cancel))
}

fn relay(
    mut stream: impl Read + Send + 'static,
    kind: fn(Vec<u8>) -> Event,
    events: SyncSender<Event>,
) {
    thread::spawn(move || {
        loop {
            let event = watch::read(&mut stream, kind);
            let is_last = matches!(event, Event::StreamClosed);
            if events.send(event).is_err() || is_last {
                return;
            }
        }
    });
}

fn wait(mut child: Child) -> Result<i32> {
    let status = child.wait();
    // On Windows a tree is found from its root, whose number is now free for another process.
    if cfg!(unix) {
        end_group(child.id());
    }
    status.map(exit_code).map_err(|cause| {
        let message = format!("lost track of the program: {cause}");
        Reason::ExecutorFailed.error(message, "Run it again.")
    })
}

fn exit_code(status: ExitStatus) -> i32 {
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
        return 128 + signal;
    }
    status.code().unwrap_or(1)
}

struct Group {
    leader: u32,
    received: Receiver<Event>,
}

impl Tree for Group {
    fn next_event(&mut self) -> Option<Event> {
        self.received.recv_timeout(watch::TICK).ok()
    }

    fn end(&mut self) {
        end_group(self.leader);
    }
}

#[cfg(unix)]
fn end_group(leader: u32) {
    use rustix::process::{Pid, Signal, kill_process_group};
    if let Some(leader) = Pid::from_raw(leader as i32) {
        let _ = kill_process_group(leader, Signal::KILL);
    }
}

#[cfg(not(unix))]
fn end_group(leader: u32) {
    let arguments = ["/F", "/T", "/PID", &leader.to_string()];
    let _ = Command::new("taskkill").args(arguments).output();
}
