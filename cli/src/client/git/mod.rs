//! Git, through the user's own `git`, so that their credentials and proxies work.
//!
//! Nothing is ever checked out, so no hook or filter runs.

mod commit;
mod credentials;
mod history;
mod includes;
mod lfs;
mod objects;
mod process;

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

pub use commit::Commit;
use skillpkg_formats::package::GitRef;
use skillpkg_formats::{Range, Reason, Remote, Result, Version, version};

use self::credentials::Credentials;
use self::process::says;
use crate::base::{Context, Ui, disk, net, short_hash, words};
use crate::project::PathGrants;
use crate::trust::Policies;

/// Larger files are fetched only if a skill has them.
const SMALL_FILES: &str = "--filter=blob:limit=1m";
/// Unlike `--unshallow`, this also works where the history is whole already.
const ALL_HISTORY: &str = "--depth=2147483647";

/// A remote, and the bare repository that caches it.
#[derive(Clone)]
pub struct Repository {
    ui: &'static Ui,
    url: Remote,
    folder: PathBuf,
    may_prompt: bool,
    offline: bool,
    /// Policy has judged only the URL itself.
    follows_redirects: bool,
    credentials: Option<Arc<Credentials>>,
    /// The project, for the settings that the user has only for repositories there.
    project: PathBuf,
}

impl Repository {
    /// Decides whether a repository may be read: policy must allow it, and the user one on this machine.
    pub fn connect(
        context: &Context,
        policies: &Policies,
        grants: &PathGrants,
        url: &Remote,
    ) -> Result<Self> {
        policies.check_source(url.as_str())?;
        if let Some(path) = local_repository(url) {
            grants.require_repository(&path)?;
        }
        Ok(Self {
            ui: context.ui,
            url: url.clone(),
            folder: context.cache.repository(url.as_str()),
            may_prompt: context.ui.is_interactive(),
            offline: context.flags.offline && !url.is_file(),
            follows_redirects: !policies.limits_sources(),
            credentials: Credentials::of(url).map(Arc::new),
            project: grants.project_folder(),
        })
    }

    /// Fetches what `reference` names now. For a range, that is the highest tag, whose version is given too.
    pub fn open(&self, reference: &GitRef) -> Result<(Commit, Option<Version>)> {
        let (name, version) = match reference {
            GitRef::Head => ("HEAD".to_owned(), None),
            GitRef::Named(name) => (name.clone(), None),
            GitRef::Tags(range) => self
                .highest_tag(range)
                .map(|(tag, version)| (format!("refs/tags/{tag}"), Some(version)))?,
        };
        if name.starts_with(['-', '+', '^'])
            || name.contains([':', '*', ' '])
            || name.contains(char::is_control)
        {
            return Err(Reason::InvalidRef.error(
                format!("`{name}` is not a branch, tag or commit"),
                "Check what follows `#`.",
            ));
        }
        let _lock = disk::lock_folder(&self.folder, || {})?;
        let local = local_ref(&name);
        let is_settled = self.offline || (could_be_commit(&name) && name.len() >= 40);
        if !is_settled || !self.folder.join(&local).exists() {
            self.require_online()?;
            // A plain line, since a spinner would draw over git's password prompt.
            self.ui.status(format!("Fetching {}", self.url));
            self.refresh(&name, &local, &["--depth=1", SMALL_FILES])?;
        }
        Ok((Commit::open(self, &local)?, version))
    }

    /// Empties the cache of this repository if git finds it damaged, so that it is fetched again.
    pub fn discard_if_damaged(&self) -> Result<bool> {
        let (_lock, local) = (
            disk::lock_folder(&self.folder, || {})?,
            Self {
                offline: true,
                ..self.clone()
            },
        );
        let is_empty = self
            .folder
            .read_dir()
            .is_ok_and(|mut entries| entries.next().is_none());
        if is_empty
            || self.offline
            || local
                .run(&["fsck", "--no-dangling", "--no-progress"])
                .is_ok()
        {
            return Ok(false);
        }
        self.create("sha1")?;
        self.ui.warn(format!(
            "the cached copy of {} is damaged, and is fetched again",
            self.url
        ));
        Ok(true)
    }

    /// Points `local` at what `name` is on the remote.
    fn refresh(&self, name: &str, local: &str, options: &[&str]) -> Result<()> {
        // We hold the folder, so any lock of git's was left by a killed run.
        for stale in ["HEAD", "config", "packed-refs", "shallow", local] {
            let _ = fs::remove_file(self.folder.join(format!("{stale}.lock")));
        }
        let has = |part: &&str| self.folder.join(part).exists();
        if !["HEAD", "objects", "refs"].iter().all(has) {
            self.create("sha1")?;
        }
        match self.fetch_named(name, local, options) {
            // A repository holds objects of one hash, and only a fetch shows which the remote has.
            Err(error) if says(&error, &["mismatched algorithms", "object format"]) => {
                let is_sha1 = self.run(&["rev-parse", "--show-object-format"])?.trim() == "sha1";
                self.create(if is_sha1 { "sha256" } else { "sha1" })?;
                self.fetch_named(name, local, options)
            }
            other => other,
        }
    }

    fn fetch_named(&self, name: &str, local: &str, options: &[&str]) -> Result<()> {
        let refspec = format!("+{name}:{local}");
        match self.fetch(options, &[&refspec]) {
            // Not every server hands out a commit by its id, and none by a short one.
            Err(error) if error.reason == Reason::GitRefNotFound && could_be_commit(name) => {
                let id = self.search_history(name)?.ok_or(error)?;
                self.run(&["update-ref", local, &id]).map(drop)
            }
            other => other,
        }
    }

    /// The commit, on any branch or tag, whose id starts with `start`.
    fn search_history(&self, start: &str) -> Result<Option<String>> {
        let refspecs = [
            "+refs/heads/*:refs/remotes/origin/*",
            "+refs/tags/*:refs/tags/*",
        ];
        self.fetch(&[ALL_HISTORY, "--prune"], &refspecs)?;
        let (history, start) = (self.run(&["rev-list", "--all"])?, start.to_lowercase());
        let mut found = history.lines().filter(|id| id.starts_with(&start));
        match (found.next(), found.next()) {
            (Some(one), Some(other)) => Err(Reason::InvalidRef.error(
                format!("`{start}` is the start of several commits, such as {one} and {other}"),
                "Write the whole id after `#`.",
            )),
            (id, _) => Ok(id.map(str::to_owned)),
        }
    }

    fn fetch(&self, options: &[&str], refspecs: &[&str]) -> Result<()> {
        // With the user's `fetch.prune`, git would delete our ref and then fail to update it.
        let fetch = ["fetch", "--quiet", "--no-tags", "--no-prune"];
        let remote = ["--no-recurse-submodules", "--", "origin"];
        match self.run(&[&fetch, options, &remote, refspecs].concat()) {
            // Static hosts, and a few servers, can only send everything.
            Err(error) if says(&error, &["does not support shallow"]) => {
                // The refused fetch marked the repository as partial. Git would then start a fetch for
                // each object that a fetch from such a host looks for, without end.
                let _ = self.run(&["config", "--remove-section", "remote.origin"]);
                self.run(&[&fetch[..], &remote, refspecs].concat())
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
        if test(Commit::open(self, tip)?) {
            return Ok(Some(tip.to_owned()));
        }
        let _lock = disk::lock_folder(&self.folder, || {})?;
        if self.folder.join("shallow").exists() {
            self.fetch(&[ALL_HISTORY, "--filter=blob:none"], &[tip])?;
        }
        let path = format!(":(top,literal){path}");
        let history = self.run(&["rev-list", "--max-count=100", tip, "--", &path])?;
        for id in history.lines() {
            if test(Commit::open(self, id)?) {
                self.run(&["update-ref", &local_ref(id), id])?;
                return Ok(Some(id.to_owned()));
            }
        }
        Ok(None)
    }

    /// The remote's branches and tags, by their short names.
    pub fn refs(&self, kinds: &[&str]) -> Result<Vec<String>> {
        self.require_online()?;
        let listing = self.run(&[&["ls-remote", "--refs"], kinds, &["origin"]].concat())?;
        Ok(listing
            .lines()
            .filter_map(|line| line.splitn(3, '/').nth(2))
            .map(str::to_owned)
            .collect())
    }

    /// The tags that are versions, in ascending order.
    pub fn versions(&self) -> Result<Vec<(String, Version)>> {
        let is_version = |tag: &String| tag.contains('.') || tag.starts_with('v');
        let tags = self.refs(&["--tags"])?.into_iter().filter(is_version);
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

    fn highest_tag(&self, range: &Range) -> Result<(String, Version)> {
        let versions = self.versions()?;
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
                Reason::NoMatchingVersion.error(
                    format!("no tag of {} matches `{range}`; {tags}", self.url),
                    "Choose another range, or a branch with `#BRANCH`.",
                )
            })
    }

    fn require_online(&self) -> Result<()> {
        net::require_online(self.offline, &self.url)
    }
}

fn could_be_commit(name: &str) -> bool {
    name.len() >= 7 && name.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Where the cache keeps what a branch, tag or commit last was.
fn local_ref(name: &str) -> String {
    format!("refs/skillpkg/{}", short_hash(name))
}

/// Where a `file:` URL leads, with links resolved. Git ignores its host.
pub fn local_repository(url: &Remote) -> Option<PathBuf> {
    let mut url = url::Url::parse(url.as_str())
        .ok()
        .filter(|_| url.is_file())?;
    let _ = url.set_host(None);
    Some(disk::real_path(&url.to_file_path().unwrap_or_default()))
}
