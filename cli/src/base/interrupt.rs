//! Lets Ctrl-C end a run and clear up after it, and only then end skillpkg.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, LazyLock, Mutex};

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::{flag, low_level};
use skillpkg_formats::{Reason, Result};

struct Signals {
    /// While set, a signal has its usual effect.
    idle: Arc<AtomicBool>,
    caught: Arc<AtomicUsize>,
    deferrals: Mutex<usize>,
}

static SIGNALS: LazyLock<Signals> = LazyLock::new(|| {
    let (idle, caught) = (Arc::new(AtomicBool::new(true)), Arc::default());
    for signal in [SIGINT, SIGTERM] {
        flag::register_conditional_default(signal, idle.clone())
            .and_then(|_| flag::register_usize(signal, Arc::clone(&caught), signal as usize))
            .expect("both signals can be caught");
    }
    Signals {
        idle,
        caught,
        deferrals: Mutex::new(0),
    }
});

/// Holds back the effect of a signal until the last of these is dropped.
pub struct Deferral(());

pub fn defer() -> Deferral {
    let mut deferrals = SIGNALS.deferrals.lock().expect("no thread panics");
    *deferrals += 1;
    SIGNALS.idle.store(false, SeqCst);
    Deferral(())
}

impl Drop for Deferral {
    fn drop(&mut self) {
        let mut deferrals = SIGNALS.deferrals.lock().expect("no thread panics");
        *deferrals -= 1;
        if *deferrals == 0 {
            SIGNALS.idle.store(true, SeqCst);
            if let signal @ 1.. = SIGNALS.caught.load(SeqCst) {
                let _ = low_level::emulate_default_handler(signal as i32);
            }
        }
    }
}

/// Asks one run to stop. A signal asks them all.
#[derive(Default)]
pub struct Cancel(AtomicBool);

impl Cancel {
    pub fn request(&self) {
        self.0.store(true, SeqCst);
    }

    pub fn check(&self) -> Result<()> {
        if self.0.load(SeqCst) || SIGNALS.caught.load(SeqCst) != 0 {
            return Err(Reason::Cancelled.error("the run was cancelled", "Run it again."));
        }
        Ok(())
    }
}
