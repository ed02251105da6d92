//! What happened between two commits.

use std::collections::BTreeMap;

use skillpkg_formats::Result;
use skillpkg_formats::package::{GitRef, SKILL_MD};
use skillpkg_formats::path;

use super::{Repository, local_ref};
use crate::base::disk;

impl Repository {
    /// A second cache, with the latest commits up to `tip` and none of their files. Those commits
    /// would mislead the first one, where a commit that is present needs no fetch.
    pub fn history(&self, tip: &str) -> Result<Self> {
        let folder = self.folder.join("history");
        let history = Self {
            folder,
            ..self.clone()
        };
        let (_lock, local) = (disk::lock_folder(&history.folder, || {})?, local_ref(tip));
        if !history.folder.join(&local).exists() {
            self.require_online()?;
            history.refresh(tip, &local, &["--depth=500", "--filter=blob:none"])?;
        }
        Ok(history)
    }

    /// Never asks the remote, which may still hand out a commit that it has dropped.
    pub fn require_ancestor(&self, old: &str, new: &str) -> Result<()> {
        match self.run(&["rev-list", new])?.lines().any(|id| id == old) {
            true => Ok(()),
            false => Err(self.failure(&format!("{old} does not lead to {new}"))),
        }
    }

    /// The short id and the subject of each commit that changed `folder`, newest first.
    pub fn log(&self, old: &str, new: &str, folder: &str) -> Result<Vec<(String, String)>> {
        let (range, folder) = (format!("{old}..{new}"), format!(":(top,literal){folder}"));
        let log = self.run(&[
            "rev-list",
            "--no-merges",
            "--format=oneline",
            &range,
            "--",
            &folder,
        ])?;
        let commit = |line: &str| {
            let (id, subject) = line.split_once(' ').unwrap_or((line, ""));
            Some((id.get(..8)?.to_owned(), subject.to_owned()))
        };
        Ok(log.lines().filter_map(commit).collect())
    }

    /// Where `new` has each skill that has left its folder in `old`, by git's own detection of renames.
    pub fn moves(&self, old: &str, new: &str) -> Option<BTreeMap<String, String>> {
        let (old, _) = self.open(&GitRef::Named(old.to_owned())).ok()?;
        let options = [
            "diff-tree",
            "-r",
            "-z",
            "-M30%",
            "--name-status",
            "--diff-filter=R",
        ];
        let files = format!(":(top,glob)**/{SKILL_MD}");
        let renames = self
            .run(&[&options[..], &[&old.id, new, "--", &files]].concat())
            .ok()?;
        let fields = Vec::from_iter(renames.split('\0'));
        let folders =
            |rename: &[&str]| [rename[1], rename[2]].map(|file| path::parent(file).to_owned());
        Some(
            fields
                .chunks_exact(3)
                .map(folders)
                .map(|[old, new]| (old, new))
                .collect(),
        )
    }
}
