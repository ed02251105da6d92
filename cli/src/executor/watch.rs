//! Collects what a running program prints, and ends it when it passes a limit.

use std::io::{self, Read, Write};
use std::thread;
use std::time::{Duration, Instant};

use skillpkg_formats::protocol::execution::{Limits, Outcome};
use skillpkg_formats::{Error, Reason, Result};

use crate::base::interrupt::Cancel;
use crate::base::words::size;

pub const TICK: Duration = Duration::from_millis(20);
/// How long the streams may stay open once the program is over.
const GRACE: Duration = Duration::from_secs(2);
const CHUNK_BYTES: usize = 16 * 1024;

/// A program with all that it has started.
pub trait Tree {
    /// Waits no longer than a [`TICK`].
    fn next_event(&mut self) -> Option<Event>;

    /// Measures whatever the kernel does not limit by itself.
    fn check(&mut self, _limits: &Limits) -> Result<()> {
        Ok(())
    }

    /// Ends every process, giving them no say.
    fn end(&mut self);
}

pub enum Event {
    Stdout(Vec<u8>),
    Stderr(Vec<u8>),
    StreamClosed,
    Exited(Result<i32>),
}

/// Returns once the program has exited and both its streams are read.
pub fn finish(tree: &mut dyn Tree, limits: &Limits, cancel: &Cancel) -> Outcome {
    let (started, mut outcome) = (Instant::now(), Outcome::default());
    // Two streams and the exit.
    let mut awaited = 3;
    let mut next_check = started + TICK;
    let mut over_since: Option<Instant> = None;
    while awaited > 0 && over_since.is_none_or(|since| since.elapsed() < GRACE) {
        let mut state = Ok(());
        match tree.next_event() {
            Some(Event::Stdout(bytes)) => state = append(&mut outcome.stdout, &bytes, limits),
            Some(Event::Stderr(bytes)) => state = append(&mut outcome.stderr, &bytes, limits),
            Some(Event::StreamClosed) => awaited -= 1,
            Some(Event::Exited(exit)) => {
                awaited -= 1;
                over_since.get_or_insert_with(Instant::now);
                state = exit.map(|code| outcome.exit_code = Some(code));
            }
            None => {}
        }
        if over_since.is_none() && Instant::now() >= next_check {
            state = state
                .and_then(|()| check_clock(started, limits, cancel))
                .and_then(|()| tree.check(limits));
            next_check = Instant::now() + TICK;
        }
        if let Err(error) = state {
            outcome.error.get_or_insert(error);
            if over_since.is_none() {
                tree.end();
                over_since = Some(Instant::now());
            }
        }
    }
    outcome
}

/// The next piece of a stream, as an event of this kind.
pub fn read(stream: &mut impl Read, kind: fn(Vec<u8>) -> Event) -> Event {
    let mut buffer = [0; CHUNK_BYTES];
    match stream.read(&mut buffer) {
        Ok(length @ 1..) => kind(buffer[..length].to_vec()),
        Err(error) if error.kind() == io::ErrorKind::Interrupted => kind(Vec::new()),
        _ => Event::StreamClosed,
    }
}

/// Writes `first` and then, if asked, our own standard input, for as long as the program reads.
pub fn feed(mut input: impl Write + Send + 'static, first: Vec<u8>, then_stdin: bool) {
    if then_stdin || !first.is_empty() {
        thread::spawn(move || {
            if input.write_all(&first).is_ok() && then_stdin {
                let _ = io::copy(&mut io::stdin(), &mut input);
            }
        });
    }
}

pub fn append(output: &mut Vec<u8>, more: &[u8], limits: &Limits) -> Result<()> {
    if (output.len() + more.len()) as u64 > limits.output_bytes {
        let what = format!("printed more than {}", size(limits.output_bytes));
        return Err(exceeded(Reason::OutputLimit, &what, "--max-output MIB"));
    }
    output.extend(more);
    Ok(())
}

pub fn check_clock(started: Instant, limits: &Limits, cancel: &Cancel) -> Result<()> {
    if started.elapsed().as_secs() >= limits.seconds {
        let what = format!("timed out after {}s", limits.seconds);
        return Err(exceeded(Reason::Timeout, &what, "--timeout SECONDS"));
    }
    cancel.check()
}

pub fn exceeded(reason: Reason, what: &str, option: &str) -> Error {
    reason.error(
        format!("the skill {what}, and was ended"),
        format!("If that is expected, raise the limit with `{option}`."),
    )
}
