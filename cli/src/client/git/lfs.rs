//! Files that a commit keeps in Git LFS, fetched by the user's own `git lfs`.

use std::fs::{self, File};
use std::io::Write;
use std::process::Stdio;
use std::sync::Mutex;

use skillpkg_formats::{Digest, IoContext, Reason, Result, limits};

use super::Repository;
use super::process::says;

/// Every pointer is shorter than this.
pub const POINTER_BYTES: u64 = 1024;

/// What a commit holds in such a file's place.
pub struct Pointer<'a> {
    text: &'a str,
    digest: Digest,
    pub size: u64,
}

impl<'a> Pointer<'a> {
    pub fn parse(content: &'a [u8]) -> Option<Self> {
        let text = std::str::from_utf8(content).ok()?;
        let fields = text.strip_prefix("version https://git-lfs.github.com/spec/v1\n")?;
        let field = |key| fields.lines().find_map(|line| line.strip_prefix(key));
        Some(Self {
            text,
            digest: field("oid ")?.parse().ok()?,
            size: field("size ")?.parse().ok()?,
        })
    }

    /// The content of `file`, from the cache or else from the repository's host.
    pub fn open(&self, repository: &Repository, file: &str) -> Result<File> {
        // One at a time, since each may ask for a password.
        static FETCHING: Mutex<()> = Mutex::new(());

        let refuse = |why: &str, suggestion: &str| {
            let message = format!("`{file}` is stored in Git LFS, and {why}");
            Reason::GitLfs.error(message, suggestion)
        };
        let from_a_clone = "Check that a clone gets it, and install the skill from that folder.";
        if self.size > limits::UNPACKED_BYTES {
            return Err(limits::too_large());
        }
        if self.text.contains("\next-") {
            return Err(refuse("only an extension can read it", from_a_clone));
        }
        let id = self.digest.hex();
        let stored = format!("lfs/objects/{}/{}/{id}", &id[..2], &id[2..4]);
        let stored = repository.folder.join(stored);
        let _fetching = FETCHING.lock().expect("no thread panics");
        if !stored.exists() {
            repository.require_online()?;
            self.fetch(repository).map_err(|error| {
                if says(&error, &["'lfs' is not a git command"]) {
                    refuse("git-lfs is missing", "Install git-lfs, and put it on PATH.")
                } else {
                    refuse(&error.message, from_a_clone)
                }
            })?;
        }
        File::open(&stored).cannot("open", &stored)
    }

    /// Smudging checks the download against the pointer, and leaves it in the repository's store.
    fn fetch(&self, repository: &Repository) -> Result<()> {
        let mut git = repository.command();
        for setting in [
            "lfs.storage=lfs",
            "lfs.fetchinclude=",
            "lfs.fetchexclude=",
            "lfs.skipdownloaderrors=false",
        ] {
            git.args(["-c", setting]);
        }
        git.args(["lfs", "smudge"])
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::piped());
        let output = git.spawn().and_then(|process| {
            // If it has ended already, it says why.
            let mut input = process.stdin.as_ref().expect("it is piped");
            let _ = input.write_all(self.text.as_bytes());
            process.wait_with_output()
        });
        // Its log of a failure quotes the URL, credentials and all.
        let _ = fs::remove_dir_all(repository.folder.join("lfs/logs"));
        repository.judge(output).map(drop)
    }
}
