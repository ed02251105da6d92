//! A user and password that were typed in a URL.
//!
//! Git would pass such a URL to its helper programs, where `ps` shows it, and store the password in
//! the user's credential helper. So git gets the bare URL, and a helper that reads the environment.

use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};

use percent_encoding::percent_decode_str;
use skillpkg_formats::Remote;

use crate::base::net;

const HELPER: &str = r#"!f() { test "$1" = get && printf 'username=%s\npassword=%s\n' "$SKILLPKG_GIT_USER" "$SKILLPKG_GIT_PASSWORD"; true; }; f"#;

pub struct Credentials {
    origin: String,
    user: String,
    password: Option<String>,
    /// A lone name is first tried as a token. Once that has failed, the user's helpers give its password.
    is_only_a_name: AtomicBool,
}

impl Credentials {
    pub fn of(remote: &Remote) -> Option<Self> {
        let url = remote.web_address().ok()?;
        // A line break would start another field of the helper's answer.
        let decode = |text| {
            percent_decode_str(text)
                .decode_utf8_lossy()
                .replace(char::is_control, "")
        };
        (!url.username().is_empty() || url.password().is_some()).then(|| Self {
            origin: net::origin(&url),
            user: decode(url.username()),
            password: url.password().map(decode),
            is_only_a_name: AtomicBool::new(false),
        })
    }

    pub fn give_to(&self, git: &mut Command) {
        let section = format!("credential.{}", self.origin);
        git.env("SKILLPKG_GIT_USER", &self.user);
        if self.is_only_a_name.load(Ordering::Relaxed) {
            git.arg(format!("--config-env={section}.username=SKILLPKG_GIT_USER"));
            return;
        }
        // The empty value sets the user's own helpers aside.
        git.args(["-c", &format!("{section}.helper=")])
            .args(["-c", &format!("{section}.helper={HELPER}")])
            .env(
                "SKILLPKG_GIT_PASSWORD",
                self.password.as_deref().unwrap_or_default(),
            );
    }

    /// After a refusal: whether there is another way to try them.
    pub fn try_as_name(&self) -> bool {
        self.password.is_none() && !self.is_only_a_name.swap(true, Ordering::Relaxed)
    }
}
