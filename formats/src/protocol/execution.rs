//! The executor protocol: one JSON [`Request`] in, one JSON [`Outcome`] out.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::limits::MIB;
use crate::package::card::HttpRequest;
use crate::{Error, HostRule};

pub const PROTOCOL: u32 = 1;

#[derive(Clone, Debug, Serialize)]
pub struct Request {
    pub version: u32,
    pub skill: String,
    #[serde(flatten)]
    pub action: Action,
    /// The only hosts that may be reached.
    pub hosts: Vec<HostRule>,
    pub limits: Limits,
    /// False if the user passed `--no-sandbox`.
    pub sandbox: bool,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    Process(Process),
    Http(HttpRequest),
}

#[derive(Clone, Debug, Serialize)]
pub struct Process {
    /// The program and its arguments. No shell is involved.
    pub command: Vec<String>,
    /// The whole environment.
    pub environment: BTreeMap<String, String>,
    pub cwd: PathBuf,
    /// Files and folders that it may read, besides the system's.
    pub read: Vec<PathBuf>,
    /// Those that it may also change.
    pub write: Vec<PathBuf>,
    /// Folders that stay closed even inside the system's, but for what `read` and `write` list.
    pub closed: Vec<PathBuf>,
    /// Whether it reads the caller's standard input; otherwise that is empty.
    pub stdin: bool,
    /// Whether it is known to need `hosts`, so that running it with no network would be wrong.
    pub needs_hosts: bool,
}

impl Process {
    /// The entries of `read` that lie below one of `write`, and yet are to stay as they are.
    pub fn read_only_within_writable(&self) -> impl Iterator<Item = &PathBuf> {
        let is_below =
            |path: &PathBuf, folder: &PathBuf| path != folder && path.starts_with(folder);
        (self.read.iter()).filter(move |path| self.write.iter().any(|w| is_below(path, w)))
    }
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Limits {
    pub seconds: u64,
    pub memory_bytes: u64,
    pub processes: u64,
    /// For stdout and stderr, each.
    pub output_bytes: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            seconds: 60,
            memory_bytes: 2048 * MIB,
            processes: 256,
            output_bytes: 16 * MIB,
        }
    }
}

/// On the wire the streams are text; the built-in executor keeps their bytes.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Outcome {
    /// 128 plus the signal's number if one ended the process; 0 for an HTTP status of 2xx.
    pub exit_code: Option<i32>,
    #[serde(deserialize_with = "bytes_of_text")]
    pub stdout: Vec<u8>,
    #[serde(deserialize_with = "bytes_of_text")]
    pub stderr: Vec<u8>,
    /// The hosts that it tried to reach and was refused.
    pub denied_hosts: Vec<HostRule>,
    /// Why the executor refused or ended the run.
    pub error: Option<Error>,
}

fn bytes_of_text<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Vec<u8>, D::Error> {
    String::deserialize(from).map(String::into_bytes)
}
