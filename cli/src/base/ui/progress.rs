//! A bar for work that turns out to be slow. It appears only on a terminal, and clears itself.

use std::io::{self, IsTerminal, Read};
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use super::Ui;

const APPEARS_AFTER: Duration = Duration::from_millis(150);

static SHOWN: Mutex<Option<ProgressBar>> = Mutex::new(None);

/// Runs `print` with the bar out of the way.
pub(super) fn suspend<T>(print: impl FnOnce() -> T) -> T {
    let shown = SHOWN.lock().expect("no thread panics").clone();
    match shown {
        Some(bar) => bar.suspend(print),
        None => print(),
    }
}

/// Clones share one bar, which clears when the last is dropped.
#[derive(Clone)]
pub struct Progress(Option<Arc<Active>>);

struct Active {
    bar: ProgressBar,
    /// Dropping this wakes the thread that would show the bar.
    _running: mpsc::Sender<()>,
}

impl Ui {
    /// Counts up to `total` things.
    pub fn progress(&self, label: &str, total: usize) -> Progress {
        self.start(label, total as u64, "{spinner} {msg} {bar:30} {pos}/{len}")
    }

    pub fn progress_in_bytes(&self, label: &str, total: u64) -> Progress {
        self.start(
            label,
            total,
            "{spinner} {msg} {bar:30} {bytes}/{total_bytes}",
        )
    }

    pub fn spinner(&self, label: &str) -> Progress {
        self.start(label, 0, "{spinner} {msg}")
    }

    fn start(&self, label: &str, total: u64, template: &str) -> Progress {
        let mut shown = SHOWN.lock().expect("no thread panics");
        if self.quiet || shown.is_some() || !io::stderr().is_terminal() {
            return Progress(None);
        }
        let bar = ProgressBar::with_draw_target(Some(total), ProgressDrawTarget::hidden())
            .with_style(ProgressStyle::with_template(template).expect("a valid template"))
            .with_message(super::escape(label).into_owned());
        *shown = Some(bar.clone());
        let (running, ended) = mpsc::channel();
        let delayed = bar.clone();
        std::thread::spawn(move || {
            if ended.recv_timeout(APPEARS_AFTER) == Err(mpsc::RecvTimeoutError::Timeout) {
                delayed.set_draw_target(ProgressDrawTarget::stderr());
                delayed.enable_steady_tick(Duration::from_millis(100));
            }
        });
        Progress(Some(Arc::new(Active {
            bar,
            _running: running,
        })))
    }
}

impl Progress {
    pub fn advance(&self, amount: u64) {
        if let Some(active) = &self.0 {
            active.bar.inc(amount);
        }
    }

    /// Advances by the bytes that are read.
    pub fn counting<R: Read>(&self, reader: R) -> impl Read + use<R> {
        let bar = self.0.as_ref().map(|active| active.bar.clone());
        bar.unwrap_or_else(ProgressBar::hidden).wrap_read(reader)
    }
}

impl Drop for Active {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
        *SHOWN.lock().expect("no thread panics") = None;
    }
}
