//! What happened between two commits.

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
        let format = ["rev-list", "--no-merges", "--format=%s"];
        let log = self.run(&[&format[..], &[&range, "--", &folder]].concat())?;
        let commit = |record: &str| {
            let (id, subject) = record.trim_start_matches("commit ").split_once('\n')?;
            Some((id.get(..8)?.to_owned(), subject.trim().to_owned()))
        };
        let lines = Vec::from_iter(log.lines());
        Ok(lines
            .chunks(2)
            .filter_map(|pair| commit(&pair.join("\n")))
            .collect())
    }

    /// Where the skill that `old` has in `folder` is in `new`, by git's own detection of renames.
    pub fn moved_to(&self, old: &str, new: &str, folder: &str) -> Option<String> {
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
        let rename = fields
            .chunks_exact(3)
            .find(|rename| path::parent(rename[1]) == folder)?;
        Some(path::parent(rename[2]).to_owned())
    }
}
