use std::time::{Duration, Instant};

use crate::{Outcome, User, binary};

/// `skillpkg` in a real terminal, through a tmux server of its own.
pub struct Terminal<'a> {
    user: &'a User,
    /// A server that is still ending would take the next terminal's commands with it.
    sockets: tempfile::TempDir,
}

impl<'a> Terminal<'a> {
    /// The screen shows `exit CODE` when the command has ended.
    pub fn start(user: &'a User, arguments: &[&str]) -> Self {
        let terminal = Self {
            user,
            sockets: tempfile::tempdir().unwrap(),
        };
        let shell = [
            "new-session",
            "-d",
            "-x",
            "160",
            "-y",
            "50",
            "sh",
            "-c",
            "\"$@\"; echo exit $?; sleep 60",
            "sh",
        ];
        terminal
            .tmux(&[&shell[..], &[binary().to_str().unwrap()], arguments].concat())
            .succeeds();
        terminal
    }

    #[track_caller]
    pub fn wait_for(&self, text: &str) -> &Self {
        let deadline = Instant::now() + Duration::from_secs(30);
        loop {
            let screen = self.tmux(&["capture-pane", "-p", "-J"]).succeeds().stdout;
            if screen.contains(text) {
                return self;
            }
            assert!(Instant::now() < deadline, "expected {text:?}\n{screen}");
            std::thread::sleep(Duration::from_millis(30));
        }
    }

    /// Sends keys by tmux's names, such as `Enter`.
    pub fn press(&self, keys: &[&str]) -> &Self {
        self.tmux(&[&["send-keys"], keys].concat()).succeeds();
        self
    }

    pub fn tmux(&self, arguments: &[&str]) -> Outcome {
        let mut tmux = self.user.program("tmux");
        tmux.env("LANG", "C.UTF-8")
            .arg("-S")
            .arg(self.sockets.path().join("tmux"))
            .args(arguments);
        tmux.output().expect("tmux is installed").into()
    }
}

impl Drop for Terminal<'_> {
    fn drop(&mut self) {
        self.tmux(&["kill-server"]);
    }
}
