//! Starts `git` on a cached repository, and turns what it says into an error.

use std::process::{Command, Output, Stdio};
use std::{fs, io};

use skillpkg_formats::{Error, Reason, Result};

use super::Repository;
use super::includes;
use crate::base::{net, variable};

/// Variables by which a calling hook would point git at the caller's own repository, and those that
/// change what our arguments mean.
const CLEARED_VARIABLES: [&str; 16] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_NAMESPACE",
    "GIT_SHALLOW_FILE",
    "GIT_GRAFT_FILE",
    "GIT_QUARANTINE_PATH",
    "GIT_PREFIX",
    "GIT_REFERENCE_BACKEND",
    "GIT_LITERAL_PATHSPECS",
    "GIT_ICASE_PATHSPECS",
    "GIT_NO_LAZY_FETCH",
    "GIT_LFS_SKIP_SMUDGE",
];

const SETTINGS: [&str; 7] = [
    "core.hooksPath=/dev/null",
    "core.fsync=none",
    "fetch.unpackLimit=1",
    "gc.auto=0",
    "maintenance.auto=false",
    "protocol.ext.allow=never",
    "http.lowSpeedLimit=1",
];

/// What git says when this machine is the cause.
const LOCAL_CAUSES: [&str; 5] = [
    "No space left on device",
    "Disk quota exceeded",
    "Permission denied",
    "insufficient permission",
    "Read-only file system",
];

impl Repository {
    pub(super) fn command(&self) -> Command {
        let mut git = Command::new("git");
        git.arg("--git-dir").arg(&self.folder);
        if !self.url.is_file() {
            for file in includes::for_project(&self.project) {
                git.args(["-c", &format!("include.path={file}")]);
            }
        }
        // In the environment, so that a secret in its query reaches no file.
        git.arg("--config-env=remote.origin.url=SKILLPKG_GIT_URL")
            .env("SKILLPKG_GIT_URL", self.url.without_user());
        if let Some(credentials) = &self.credentials {
            credentials.give_to(&mut git);
        }
        if !self.follows_redirects {
            git.args(["-c", "http.followRedirects=false"]);
        }
        let stall = format!("http.lowSpeedTime={}", net::stall_limit().as_secs());
        for setting in SETTINGS.into_iter().chain([&*stall]) {
            git.args(["-c", setting]);
        }
        for name in CLEARED_VARIABLES {
            git.env_remove(name);
        }
        git.env("LC_ALL", "C")
            .env("GIT_NO_REPLACE_OBJECTS", "1")
            // A ref is then a file, which we can look for without starting git.
            .env("GIT_DEFAULT_REF_FORMAT", "files")
            .stdin(Stdio::null());
        if self.offline {
            // Unlike `protocol.allow`, this outranks the user's rule for any one protocol.
            git.env("GIT_ALLOW_PROTOCOL", "none");
        }
        if !self.may_prompt {
            // The last two stop ssh from asking on the terminal, and leave the user's ssh command alone.
            let askpass = variable("SSH_ASKPASS").unwrap_or("false".to_owned());
            git.env("GIT_TERMINAL_PROMPT", "0")
                .env("GCM_INTERACTIVE", "never")
                .env("SSH_ASKPASS_REQUIRE", "force")
                .env("SSH_ASKPASS", askpass);
        }
        git
    }

    pub(super) fn run(&self, arguments: &[&str]) -> Result<String> {
        let run = || self.judge(self.command().args(arguments).output());
        match (run(), &self.credentials) {
            (Err(error), Some(credentials))
                if says(&error, &["Authentication failed"]) && credentials.try_as_name() =>
            {
                run()
            }
            (outcome, _) => outcome,
        }
    }

    /// What git printed, or why it failed.
    pub(super) fn judge(&self, output: io::Result<Output>) -> Result<String> {
        let output = output.map_err(unusable)?;
        if output.status.success() {
            return Ok(String::from_utf8_lossy(&output.stdout).into_owned());
        }
        let said = self.url.redact(&String::from_utf8_lossy(&output.stderr));
        let is_noise = |line: &&str| {
            line.is_empty() || line.contains("askpass") || line.starts_with("warning: filtering")
        };
        // After this line, `git lfs` names a log that has been deleted.
        let lines = said
            .lines()
            .take_while(|line| !line.starts_with("Errors logged to"));
        let said = Vec::from_iter(lines.filter(|line| !is_noise(line)));
        let said = GitSaid(said.join("\n"));
        let error = self.failure(&said.0).because(said);
        let is_missing = [
            "couldn't find remote ref",
            "not our ref",
            "unadvertised object",
        ];
        Err(if says(&error, &["unknown option: --config-env"]) {
            unusable("it is too old")
        } else if says(
            &error,
            &[
                "bad config line",
                "bad boolean config",
                "bad numeric config",
            ],
        ) {
            error.suggest("Correct that setting of git's.")
        } else if let Some(cause) = LOCAL_CAUSES.iter().find(|cause| says_itself(&error, cause)) {
            let message = format!("git cannot write in `{}`: {cause}", self.folder.display());
            Reason::Io.error(
                message,
                "Make room there and check its permissions, or point `SKILLPKG_CACHE` elsewhere.",
            )
        } else if self.offline && says(&error, &["corrupt", "bad object", "not a git repository"]) {
            error.suggest("The cached copy is damaged. Run the command without `--offline` to fetch it again.")
        } else if says(&error, &is_missing) {
            Reason::GitRefNotFound.error(
                error.message,
                "Check the branch, tag or commit, and that the repository is not empty.",
            )
        } else {
            error
        })
    }

    pub(super) fn failure(&self, why: &str) -> Error {
        Reason::GitFailed.error(
            format!("git cannot fetch {}\n{why}", self.url),
            "Check the URL, and that `git ls-remote` on it works without asking for a password.",
        )
    }

    /// Makes an empty repository, in place of any that is there.
    pub(super) fn create(&self, hash: &str) -> Result<()> {
        // The folder itself stays, since it is the lock.
        for file in ["HEAD", "config", "shallow", "packed-refs"] {
            let _ = fs::remove_file(self.folder.join(file));
        }
        for folder in ["objects", "refs", "reftable", "history"] {
            let _ = fs::remove_dir_all(self.folder.join(folder));
        }
        let mut git = self.command();
        git.args(["init", "--quiet", "--bare", "--template="]);
        self.judge(git.env("GIT_DEFAULT_HASH", hash).output())
            .map(drop)
    }
}

/// What a failed `git` printed.
#[derive(Debug)]
struct GitSaid(String);

impl std::error::Error for GitSaid {}

impl std::fmt::Display for GitSaid {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

/// Git has one exit code for every failure, so its words are all that tells them apart.
pub(super) fn says(error: &Error, phrases: &[&str]) -> bool {
    error
        .cause()
        .is_some_and(|GitSaid(said)| phrases.iter().any(|phrase| said.contains(phrase)))
}

/// Whether a line ends with `cause`, or starts with it, and is not the server's.
fn says_itself(error: &Error, cause: &str) -> bool {
    let is_it = |line: &str| {
        !line.starts_with("remote:")
            && (line.ends_with(cause) || line.starts_with(&format!("error: {cause}")))
    };
    error
        .cause()
        .is_some_and(|GitSaid(said)| said.lines().any(is_it))
}

fn unusable(why: impl std::fmt::Display) -> Error {
    Reason::GitMissing.error(
        format!("cannot run `git`: {why}"),
        "Install git 2.31 or later, and put it on PATH.",
    )
}
