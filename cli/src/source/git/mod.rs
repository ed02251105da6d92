//! Git, through the user's own `git`, so that their credentials and proxies work.
//!
//! Nothing is ever checked out, so no hook or filter runs.

mod commit;

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};

pub use commit::Commit;
use skillpkg_formats::manifest::GitRef;
use skillpkg_formats::remote::Remote;
use skillpkg_formats::{Error, Range, Result, Version, version};

use super::Cache;
use super::cache::short_hash;
use crate::context::{Context, variable};
use crate::disk;
use crate::ui::words;

/// Variables by which a calling hook would point git at the caller's own repository.
const REPOSITORY_VARIABLES: [&str; 11] = [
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
];

/// Larger files are fetched only if a skill has them.
const FILTER: &str = "blob:limit=1m";

/// A remote, and the bare repository that caches it.
#[derive(Clone)]
pub struct Repository {
    url: Remote,
    folder: PathBuf,
    may_prompt: bool,
    offline: bool,
}

impl Repository {
    pub fn new(context: &Context, url: &Remote) -> Self {
        Self {
            url: url.clone(),
            folder: Cache::new(&context.home).repository(url.as_str()),
            may_prompt: context.ui.is_interactive(),
            offline: context.flags.offline && !url.is_file(),
        }
    }

    /// Fetches what `reference` names now. For a range, that is the highest tag, whose version is given too.
    pub fn open(&self, context: &Context, reference: &GitRef) -> Result<(Commit, Option<Version>)> {
        let (name, version) = match reference {
            GitRef::Head => ("HEAD".to_owned(), None),
            GitRef::Named(name) => (name.clone(), None),
            GitRef::Tags(range) => self
                .highest_tag(context, range)
                .map(|(tag, version)| (format!("refs/tags/{tag}"), Some(version)))?,
        };
        if name.starts_with(['-', '+', '^'])
            || name.contains([':', '*', ' '])
            || name.contains(char::is_control)
        {
            return Err(Error::new(
                "invalid_ref",
                format!("`{name}` is not a branch, tag or commit"),
                "Check what follows `#`.",
            ));
        }
        let _lock = disk::lock_folder(&self.folder, || {})?;
        let local = local_ref(&name);
        let is_commit = name.len() >= 7 && name.bytes().all(|byte| byte.is_ascii_hexdigit());
        let is_cached = self.folder.join(&local).exists();
        if !is_cached || !(self.offline || (is_commit && name.len() >= 40)) {
            self.require_online(context)?;
            // A plain line, since a spinner would draw over git's password prompt.
            context.ui.status(format!("Fetching {}", self.url));
            self.fetch(&name, &local, is_commit)?;
        }
        Ok((Commit::open(self.clone(), &local)?, version))
    }

    fn fetch(&self, name: &str, local: &str, is_commit: bool) -> Result<()> {
        if !self.folder.join("refs").exists() {
            self.run(&["init", "--quiet", "--bare", "--template="])?;
        }
        // We hold the folder, so any lock of git's was left by a killed run.
        for stale in ["shallow", "config", local] {
            let _ = fs::remove_file(self.folder.join(format!("{stale}.lock")));
        }
        let fetch = |options: &[&str], refspec: &str| {
            self.run(
                &[
                    &["fetch", "--quiet", "--no-tags", "--no-recurse-submodules"],
                    options,
                    &["--", "origin", refspec],
                ]
                .concat(),
            )
        };
        let refspec = format!("+{name}:{local}");
        match fetch(&["--depth=1", &format!("--filter={FILTER}")], &refspec) {
            Err(error) if error.message.contains("dumb http") => fetch(&[], &refspec),
            // Not every server hands out a commit by its id, and none by a short one.
            Err(error) if is_commit && error.reason == "git_ref_not_found" => {
                fetch(
                    &["--depth=2147483647", "--tags"],
                    "+refs/heads/*:refs/remotes/origin/*",
                )?;
                let history = self.run(&["rev-list", "--all"])?;
                let id = history
                    .lines()
                    .find(|id| id.starts_with(&name.to_lowercase()))
                    .ok_or(error)?;
                self.run(&["update-ref", local, id])
            }
            other => other,
        }
        .map(drop)
    }

    /// The newest commit that passes `test`, of `tip` and the latest ones before it that changed `path`.
    pub fn find_commit(
        &self,
        tip: &str,
        path: &str,
        test: impl Fn(Commit) -> bool,
    ) -> Result<Option<String>> {
        if test(Commit::open(self.clone(), tip)?) {
            return Ok(Some(tip.to_owned()));
        }
        let _lock = disk::lock_folder(&self.folder, || {})?;
        if self.folder.join("shallow").exists() {
            self.run(&[
                "fetch",
                "--quiet",
                "--no-tags",
                "--depth=2147483647",
                "--filter=blob:none",
                "origin",
                tip,
            ])?;
        }
        let history = self.run(&[
            "rev-list",
            "--max-count=100",
            tip,
            "--",
            &format!(":(top,literal){path}"),
        ])?;
        for id in history.lines() {
            if test(Commit::open(self.clone(), id)?) {
                self.run(&["update-ref", &local_ref(id), id])?;
                return Ok(Some(id.to_owned()));
            }
        }
        Ok(None)
    }

    /// The remote's branches and tags, by their short names.
    pub fn refs(&self, context: &Context, kinds: &[&str]) -> Result<Vec<String>> {
        self.require_online(context)?;
        let listing = self.run(&[&["ls-remote", "--refs"], kinds, &["origin"]].concat())?;
        Ok(listing
            .lines()
            .filter_map(|line| line.splitn(3, '/').nth(2))
            .map(str::to_owned)
            .collect())
    }

    /// The tags that are versions, in ascending order.
    pub fn versions(&self, context: &Context) -> Result<Vec<(String, Version)>> {
        let is_version = |tag: &String| tag.contains('.') || tag.starts_with('v');
        let tags = self
            .refs(context, &["--tags"])?
            .into_iter()
            .filter(is_version);
        let mut versions: Vec<_> = tags
            .filter_map(|tag| Some((version::parse_lenient(&tag).ok()?, tag.len(), tag)))
            .collect();
        // Of `v1` and `v1.0.0`, the longer one is the release and the shorter one moves.
        versions.sort();
        Ok(versions
            .into_iter()
            .map(|(version, _, tag)| (tag, version))
            .collect())
    }

    fn highest_tag(&self, context: &Context, range: &Range) -> Result<(String, Version)> {
        let versions = self.versions(context)?;
        versions
            .iter()
            .rfind(|(_, version)| range.matches(version))
            .cloned()
            .ok_or_else(|| {
                let tags = match versions.is_empty() {
                    true => "it has no version tags".to_owned(),
                    false => format!(
                        "it has {}",
                        words::list(versions.iter().rev().map(|(tag, _)| tag), 20)
                    ),
                };
                Error::new(
                    "no_matching_version",
                    format!("no tag of {} matches `{range}`; {tags}", self.url),
                    "Choose another range, or a branch with `#BRANCH`.",
                )
            })
    }

    fn require_online(&self, context: &Context) -> Result<()> {
        if self.offline {
            context.net.require_online(&self.url)
        } else {
            Ok(())
        }
    }

    fn command(&self) -> Command {
        let mut git = Command::new("git");
        git.arg("--git-dir").arg(&self.folder);
        // The URL travels in the environment, so its credentials reach no file and no process list.
        git.arg("--config-env=remote.origin.url=SKILLPKG_GIT_URL")
            .env("SKILLPKG_GIT_URL", self.url.with_credentials());
        let stall = format!("http.lowSpeedTime={}", crate::net::stall_limit().as_secs());
        let settings = [
            "core.hooksPath=/dev/null",
            "core.fsync=none",
            "fetch.unpackLimit=1",
            "gc.auto=0",
            "maintenance.auto=false",
            "protocol.ext.allow=never",
            "http.lowSpeedLimit=1",
            &stall,
        ];
        for setting in settings
            .into_iter()
            .chain(self.offline.then_some("protocol.allow=never"))
        {
            git.args(["-c", setting]);
        }
        for name in REPOSITORY_VARIABLES {
            git.env_remove(name);
        }
        git.env("LC_ALL", "C")
            .env("GIT_NO_REPLACE_OBJECTS", "1")
            .stdin(Stdio::null());
        if !self.may_prompt {
            git.env("GIT_TERMINAL_PROMPT", "0")
                .env("GCM_INTERACTIVE", "never");
            // This stops ssh from asking on the terminal, and leaves the user's ssh command alone.
            git.env("SSH_ASKPASS_REQUIRE", "force").env(
                "SSH_ASKPASS",
                variable("SSH_ASKPASS").unwrap_or("false".to_owned()),
            );
        }
        git
    }

    fn run(&self, arguments: &[&str]) -> Result<String> {
        let output = self.command().args(arguments).output().map_err(|cause| {
            Error::new(
                "git_missing",
                format!("cannot run `git`: {cause}"),
                "Install git 2.31 or later, and put it on PATH.",
            )
        })?;
        if output.status.success() {
            return Ok(String::from_utf8_lossy(&output.stdout).into_owned());
        }
        let said = self.url.redact(&String::from_utf8_lossy(&output.stderr));
        let is_noise = |line: &&str| {
            line.is_empty() || line.contains("askpass") || line.starts_with("warning: filtering")
        };
        let said = said
            .lines()
            .filter(|line| !is_noise(line))
            .collect::<Vec<_>>()
            .join("\n");
        let message = format!("git cannot fetch {}\n{said}", self.url);
        let is_missing = [
            "couldn't find remote ref",
            "not our ref",
            "unadvertised object",
        ]
        .iter()
        .any(|text| said.contains(text));
        Err(match is_missing {
            true => Error::new(
                "git_ref_not_found",
                message,
                "Check the branch, tag or commit, and that the repository is not empty.",
            ),
            false => Error::new(
                "git_failed",
                message,
                "Check the URL, and that `git ls-remote` on it works without asking for a password.",
            ),
        })
    }
}

/// Where the cache keeps what a branch, tag or commit last was.
fn local_ref(name: &str) -> String {
    format!("refs/skillpkg/{}", short_hash(name))
}
