//! The one error shape that the command line, `--json` and the HTTP API share.

use std::borrow::Cow;
use std::fmt;
use std::io;
use std::path::Path;

use serde::{Deserialize, Serialize};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Decides the exit code.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum ErrorKind {
    #[default]
    Failure = 1,
    Usage = 2,
    /// A signature, digest, pin or policy did not hold.
    Integrity = 3,
}

/// A cause and a next step, under a stable code.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "status", rename = "error")]
pub struct Error {
    #[serde(skip)]
    pub kind: ErrorKind,
    pub reason: Cow<'static, str>,
    pub message: String,
    pub suggestion: String,
}

impl Error {
    pub fn new(
        reason: &'static str,
        message: impl Into<String>,
        suggestion: impl Into<String>,
    ) -> Self {
        Self {
            kind: ErrorKind::Failure,
            reason: reason.into(),
            message: message.into(),
            suggestion: suggestion.into(),
        }
    }

    pub fn usage(message: impl Into<String>, suggestion: impl Into<String>) -> Self {
        Self::new("usage", message, suggestion).of_kind(ErrorKind::Usage)
    }

    pub fn integrity(
        reason: &'static str,
        message: impl Into<String>,
        suggestion: impl Into<String>,
    ) -> Self {
        Self::new(reason, message, suggestion).of_kind(ErrorKind::Integrity)
    }

    /// A failed file operation: `action` reads "cannot {action} {path}".
    pub fn io(action: &str, path: &Path, cause: &io::Error) -> Self {
        let suggestion = match cause.kind() {
            io::ErrorKind::NotFound => "Check the path.",
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => {
                "Free some disk space, then run the command again."
            }
            _ => "Check the path and its permissions, then run the command again.",
        };
        let message = format!("cannot {action} `{}`: {cause}", path.display());
        Self::new("io", message, suggestion)
    }

    /// A stored format from a later release.
    pub fn newer_format(what: impl fmt::Display, found: i64, known: u32) -> Self {
        Self::new(
            "newer_format",
            format!("{what} has format version {found}, and this skillpkg reads version {known}"),
            "A newer skillpkg wrote it: upgrade skillpkg.",
        )
    }

    pub fn of_kind(mut self, kind: ErrorKind) -> Self {
        self.kind = kind;
        self
    }

    /// Says which file or skill the error is about.
    pub fn about(mut self, subject: impl fmt::Display) -> Self {
        self.message = format!("{subject}: {}", self.message);
        self
    }

    pub fn suggest(mut self, suggestion: impl Into<String>) -> Self {
        self.suggestion = suggestion.into();
        self
    }

    /// Reports several errors as one, under the code of the gravest.
    pub fn combine(errors: impl IntoIterator<Item = Self>) -> Option<Self> {
        errors.into_iter().reduce(|mut all, next| {
            if next.kind > all.kind {
                (all.kind, all.reason) = (next.kind, next.reason);
            }
            if !all.message.lines().any(|line| line == next.message) {
                all.message.extend(["\n", &next.message]);
            }
            if !all.suggestion.contains(&next.suggestion) {
                all.suggestion.extend(["\n", &next.suggestion]);
            }
            all
        })
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

/// Lets an [`Error`] pass through a reader or writer; [`IoContext`] takes it out again.
impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        Self::other(error)
    }
}

pub trait IoContext<T> {
    /// Names the action and the file: `.cannot("read", path)`.
    fn cannot(self, action: &str, path: impl AsRef<Path>) -> Result<T>;
}

impl<T> IoContext<T> for io::Result<T> {
    fn cannot(self, action: &str, path: impl AsRef<Path>) -> Result<T> {
        self.map_err(|cause| {
            cause
                .downcast()
                .unwrap_or_else(|cause| Error::io(action, path.as_ref(), &cause))
        })
    }
}
