//! The one error shape that the command line, `--json` and the HTTP API share.

use std::path::Path;
use std::sync::Arc;
use std::{fmt, io};

use serde::{Deserialize, Serialize};

use crate::Reason;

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

/// A cause and a next step, under a stable code. [`Reason::error`] makes one.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "status", rename = "error")]
pub struct Error {
    #[serde(skip)]
    pub kind: ErrorKind,
    pub reason: Reason,
    pub message: String,
    pub suggestion: String,
    #[serde(skip)]
    pub location: Option<Box<Location>>,
    #[serde(skip)]
    source: Option<Arc<dyn std::error::Error + Send + Sync>>,
}

/// Where in a file the mistake is.
#[derive(Clone, Debug)]
pub struct Location {
    pub file: String,
    pub line: Option<usize>,
}

#[derive(Debug)]
struct Details(serde_json::Value);

impl std::error::Error for Details {}

impl fmt::Display for Details {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl Error {
    pub(super) fn new(reason: Reason, message: String, suggestion: String) -> Self {
        Self {
            kind: reason.kind(),
            reason,
            message,
            suggestion,
            location: None,
            source: None,
        }
    }

    /// A failed file operation: `action` reads "cannot {action} {path}".
    pub fn io(action: &str, path: &Path, cause: io::Error) -> Self {
        let suggestion = match cause.kind() {
            io::ErrorKind::NotFound => "Check the path.",
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => {
                "Free some disk space, then run the command again."
            }
            _ => "Check the path and its permissions, then run the command again.",
        };
        let message = format!("cannot {action} `{}`: {cause}", path.display());
        Reason::Io.error(message, suggestion).because(cause)
    }

    pub fn because(mut self, cause: impl std::error::Error + Send + Sync + 'static) -> Self {
        self.source = Some(Arc::new(cause));
        self
    }

    /// What [`Self::because`] was given, if it is a `T`.
    pub fn cause<T: std::error::Error + 'static>(&self) -> Option<&T> {
        self.source.as_ref()?.downcast_ref()
    }

    /// Adds fields that `--json` prints beside the error.
    pub fn with_details(self, fields: serde_json::Value) -> Self {
        self.because(Details(fields))
    }

    pub fn details(&self) -> Option<&serde_json::Value> {
        self.cause().map(|Details(fields)| fields)
    }

    pub fn at(mut self, file: &str, line: Option<usize>) -> Self {
        let file = file.to_owned();
        self.location = Some(Box::new(Location { file, line }));
        self
    }

    /// For the few failures whose exit code is not their reason's usual one.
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

    /// Whether it concerns one source alone, so that other skills can go on. A failed check, a missing
    /// consent and a failure of this machine do not.
    pub fn is_of_one_source(&self) -> bool {
        let is_missing = |cause: &io::Error| cause.kind() == io::ErrorKind::NotFound;
        match self.reason {
            Reason::ConsentNeeded | Reason::Cancelled => false,
            Reason::Io => self.cause().is_some_and(is_missing),
            _ => self.kind == ErrorKind::Failure,
        }
    }

    /// Fails with all of `errors`, if there are any.
    pub fn unless_empty(errors: impl IntoIterator<Item = Self>) -> Result<()> {
        Self::combine(errors).map_or(Ok(()), Err)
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

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(&**self.source.as_ref()?)
    }
}

impl PartialEq for Error {
    fn eq(&self, other: &Self) -> bool {
        (&self.reason, &self.message) == (&other.reason, &other.message)
    }
}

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
                .unwrap_or_else(|cause| Error::io(action, path.as_ref(), cause))
        })
    }
}
