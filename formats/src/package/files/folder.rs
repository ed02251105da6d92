//! Files on this machine's disk.

use std::collections::BTreeSet;
use std::fs::{self, File, Metadata};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use super::{FileKind, FileSource};
use crate::{IoContext, Result};

pub struct Folder {
    root: PathBuf,
    name: Option<String>,
    /// What git tracks, asked only once `.gitignore` matches something. `None` if everything counts.
    tracked: Option<OnceLock<BTreeSet<String>>>,
}

impl Folder {
    /// Opens the git repository around `path`, or else `path` alone, and says where in it `path` is.
    /// Without a repository, the source of a file is the folder that holds it.
    pub fn around(path: &Path) -> Result<(Self, String)> {
        let path = path.canonicalize().cannot("open", path)?;
        let start = path.ancestors().find(|p| p.is_dir()).unwrap_or(&path);
        let root = start
            .ancestors()
            .find(|p| p.join(".git").exists())
            .unwrap_or(start);
        let folder = Self {
            root: root.to_owned(),
            name: None,
            tracked: Some(OnceLock::new()),
        };
        let inside = folder
            .relative(&path)
            .ok_or(io::Error::other("the path is not UTF-8"));
        Ok((folder, inside.cannot("open", &path)?))
    }

    /// Files that were selected already, such as an archive's: `.gitignore` drops none of them.
    pub fn unpacked(root: &Path) -> Self {
        Self {
            root: root.to_owned(),
            name: None,
            tracked: None,
        }
    }

    /// Calls a skill at its root this, if the skill gives no name, in place of the folder's own.
    pub fn named(self, name: &str) -> Self {
        Self {
            name: Some(name.to_owned()),
            ..self
        }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    fn relative(&self, path: &Path) -> Option<String> {
        let segments = path
            .strip_prefix(&self.root)
            .ok()?
            .iter()
            .map(|s| s.to_str());
        Some(segments.collect::<Option<Vec<_>>>()?.join("/"))
    }

    fn ask_git(&self) -> BTreeSet<String> {
        if !self.root.join(".git").exists() {
            return BTreeSet::new();
        }
        let output = Command::new("git")
            .args([
                "--git-dir=.git",
                "--work-tree=.",
                "-c",
                "core.fsmonitor=false",
                "ls-files",
                "-z",
            ])
            .current_dir(&self.root)
            .env_remove("GIT_INDEX_FILE")
            .output();
        let listing = output.map(|output| output.stdout).unwrap_or_default();
        String::from_utf8_lossy(&listing)
            .split('\0')
            .map(str::to_owned)
            .collect()
    }
}

impl FileSource for Folder {
    fn list(&self, folder: &str) -> io::Result<Vec<(String, FileKind)>> {
        let entries = fs::read_dir(self.root.join(folder))?.map(|entry| {
            let entry = entry?;
            Ok(match entry.file_name().into_string() {
                Ok(name) if entry.file_type()?.is_dir() => (name, FileKind::Folder),
                Ok(name) => (name, kind(&entry.metadata()?)),
                Err(name) => (name.to_string_lossy().into_owned(), FileKind::Unsupported),
            })
        });
        entries.collect()
    }

    fn open(&self, path: &str) -> io::Result<(u64, Box<dyn Read + '_>)> {
        let file = File::open(self.root.join(path))?;
        Ok((file.metadata()?.len(), Box::new(file)))
    }

    fn follow(&self, link: &str) -> Option<(String, FileKind)> {
        // Most look-ups are for files that do not exist, which one call settles.
        let path = self.root.join(link);
        let target = path
            .symlink_metadata()
            .and_then(|_| path.canonicalize())
            .ok()?;
        Some((self.relative(&target)?, kind(&target.metadata().ok()?)))
    }

    fn is_tracked(&self, path: &str) -> bool {
        let Some(tracked) = &self.tracked else {
            return true;
        };
        let tracked = tracked.get_or_init(|| self.ask_git());
        let prefix = format!("{path}/");
        let first_below = tracked.range(prefix.clone()..).next();
        tracked.contains(path) || first_below.is_some_and(|file| file.starts_with(&prefix))
    }

    fn name(&self) -> &str {
        let own = || self.root.file_name()?.to_str();
        self.name.as_deref().or_else(own).unwrap_or_default()
    }
}

fn kind(metadata: &Metadata) -> FileKind {
    if metadata.is_file() {
        FileKind::File {
            executable: is_executable(metadata).unwrap_or(false),
        }
    } else if metadata.is_dir() {
        FileKind::Folder
    } else if metadata.is_symlink() {
        FileKind::Link
    } else {
        FileKind::Unsupported
    }
}

/// The owner's exec bit, or `None` on a platform that has none.
pub fn is_executable(metadata: &Metadata) -> Option<bool> {
    cfg_select! {
        unix => { Some(std::os::unix::fs::MetadataExt::mode(metadata) & 0o100 != 0) }
        _ => { let _ = metadata; None }
    }
}

/// Creates a file that does not exist yet, with the exec bit where the platform has one.
#[cfg_attr(not(unix), expect(unused_variables))]
pub fn create_file(path: &Path, executable: bool) -> io::Result<File> {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, if executable { 0o755 } else { 0o644 });
    options.write(true).create_new(true).open(path)
}
