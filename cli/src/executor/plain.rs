//! Runs a program as an ordinary child, under the limits on time and output.

use std::io;
use std::process::{Child, Command, ExitStatus, Stdio};

use skillpkg_formats::execution::{Limits, Outcome};
use skillpkg_formats::{Error, Result};

use super::interrupt::Cancel;
use super::watch::{self, Event, Tree, Watch};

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
    let watch = Watch::new(stdout, stderr, limits);
    let (mut group, events) = (Group(child.id()), watch.events.clone());
    std::thread::spawn(move || events.send(Event::Exited(wait(child))));
    Ok(watch.finish(&mut group, cancel))
}

fn wait(mut child: Child) -> Result<i32> {
    let status = child.wait();
    Group(child.id()).end_leftovers();
    status.map(exit_code).map_err(|cause| {
        let message = format!("lost track of the program: {cause}");
        Error::new("executor_failed", message, "Run it again.")
    })
}

fn exit_code(status: ExitStatus) -> i32 {
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
        return 128 + signal;
    }
    status.code().unwrap_or(1)
}

/// A process group, by its leader.
struct Group(u32);

impl Group {
    fn end_leftovers(&mut self) {
        // On Windows a tree is found from its root, whose number is now free for another process.
        if cfg!(unix) {
            self.end();
        }
    }
}

impl Tree for Group {
    #[cfg(unix)]
    fn end(&mut self) {
        use rustix::process::{Pid, Signal, kill_process_group};
        if let Some(leader) = Pid::from_raw(self.0 as i32) {
            let _ = kill_process_group(leader, Signal::KILL);
        }
    }

    #[cfg(not(unix))]
    fn end(&mut self) {
        let arguments = ["/F", "/T", "/PID", &self.0.to_string()];
        let _ = Command::new("taskkill").args(arguments).output();
    }
}
