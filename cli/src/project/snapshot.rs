//! What is in an installed folder now, and how that differs from what was put there.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fmt, io};

use serde::Serialize;
use skillpkg_formats::package::files::{is_executable, is_litter};
use skillpkg_formats::package::{Folder, SkillFiles, Tree, TreeFile};
use skillpkg_formats::{Digest, Error, IoContext, Result, TreeDigest, limits, path};

use super::RecordedFile;
use super::disk::Stamp;
use super::record::RecordedFiles;
use crate::base::words;

#[derive(Default)]
pub struct Snapshot {
    pub folder: PathBuf,
    /// The folder is a symbolic link, as other installers make.
    pub is_link: bool,
    pub tree: Tree,
    pub stamps: BTreeMap<String, Stamp>,
    /// Links, special files and tools' folders, none of which we write or look into.
    pub others: Vec<PathBuf>,
    /// It has a folder such as `__pycache__`, which is no edit but may hold code.
    pub has_ignored_folder: bool,
    /// Whether any file had to be read.
    pub was_hashed: bool,
}

#[derive(Clone, Serialize)]
pub struct Edit {
    pub path: String,
    pub change: Change,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Change {
    Added,
    Modified,
    Deleted,
}

impl fmt::Display for Edit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.path, self.change)
    }
}

/// What the record knows of a folder, and when it was written.
pub type Known<'a> = Option<(&'a RecordedFiles, i64)>;

impl Snapshot {
    /// `None` if nothing is there. Files whose stamps are as `known` are not read.
    pub fn take(folder: &Path, known: Known) -> Result<Option<Self>> {
        let metadata = match folder.symlink_metadata() {
            Err(error)
                if matches!(
                    error.kind(),
                    io::ErrorKind::NotFound | io::ErrorKind::NotADirectory
                ) =>
            {
                return Ok(None);
            }
            other => other.cannot("read", folder)?,
        };
        let mut snapshot = Self {
            folder: folder.to_owned(),
            is_link: metadata.is_symlink(),
            ..Self::default()
        };
        // A link may lead anywhere, so it is followed only to a skill.
        if metadata.is_dir() || folder.join("SKILL.md").is_file() {
            snapshot.read("", known)?;
        } else if !snapshot.is_link || folder.exists() {
            snapshot.others.push(".".into());
        }
        Ok(Some(snapshot))
    }

    /// A skill's own source, without the files that it does not ship.
    pub fn of_source(folder: &Path) -> Result<Self> {
        let (source, inside) = Folder::around(folder)?;
        Ok(Self {
            folder: folder.to_owned(),
            tree: SkillFiles::select(Arc::new(source), &inside)?.tree()?,
            ..Self::default()
        })
    }

    pub fn is_of_a_tool(name: &str) -> bool {
        matches!(name, ".git" | "node_modules" | ".venv")
    }

    fn read(&mut self, inside: &str, known: Known) -> Result<()> {
        let folder = self.folder.join(inside);
        for entry in fs::read_dir(&folder).cannot("list", &folder)? {
            let entry = entry.cannot("list", &folder)?;
            let name = entry.file_name();
            let path = path::join(inside, &name.to_string_lossy());
            let kind = entry.file_type().cannot("list", &folder)?;
            match name.to_str() {
                Some(name) if is_litter(name) => self.has_ignored_folder |= !kind.is_file(),
                _ if name.to_str().is_none_or(Self::is_of_a_tool) => {
                    self.others.push(Path::new(inside).join(&name))
                }
                _ if kind.is_dir() => self.read(&path, known)?,
                _ if kind.is_file() => {
                    let metadata = entry
                        .metadata()
                        .map_err(|cause| Error::io("read", &entry.path(), cause))?;
                    self.add(path, &metadata, known)?;
                }
                _ => self.others.push(path.into()),
            }
        }
        Ok(())
    }

    fn add(&mut self, path: String, metadata: &fs::Metadata, known: Known) -> Result<()> {
        let stamp = Stamp::of(metadata);
        let recorded = known.and_then(|(files, written)| Some((files.get(&path)?, written)));
        let digest = match recorded {
            Some((file, written)) if file.stamp == Some(stamp) && stamp.changed < written => {
                file.digest
            }
            _ => {
                self.was_hashed = true;
                let file = self.folder.join(&path);
                File::open(&file)
                    .and_then(Digest::of_reader)
                    .cannot("read", &file)?
            }
        };
        let executable = is_executable(metadata)
            .or(recorded.map(|(file, _)| file.executable))
            .unwrap_or(false);
        self.stamps.insert(path.clone(), stamp);
        self.tree.files.insert(
            path,
            TreeFile {
                executable,
                size: metadata.len(),
                digest,
            },
        );
        Ok(())
    }

    /// Whether it holds that tree and nothing else.
    pub fn is_exactly(&self, tree: TreeDigest) -> bool {
        self.others.is_empty() && self.tree.digest() == tree
    }

    pub fn is_empty(&self) -> bool {
        self.others.is_empty() && self.tree.files.is_empty()
    }

    /// The files of `written`, with the stamp of each that is here unchanged.
    pub fn stamped(&self, written: &Tree) -> RecordedFiles {
        let files = written.files.iter().map(|(path, file)| {
            let stamp = self
                .stamps
                .get(path)
                .filter(|_| self.tree.files.get(path) == Some(file));
            (path.clone(), RecordedFile::new(file, stamp.copied()))
        });
        files.collect()
    }

    /// Whether nothing has been touched since this was taken.
    pub fn is_current(&self) -> Result<bool> {
        let now = Self::take(&self.folder, Some((&self.stamped(&self.tree), i64::MAX)))?;
        let others = |snapshot: &Self| BTreeSet::from_iter(snapshot.others.clone());
        Ok(now.is_some_and(|now| now.tree == self.tree && others(&now) == others(self)))
    }

    /// How it differs from `written`. A difference in line ends alone is none.
    pub fn edits(&self, written: &Tree) -> Vec<Edit> {
        let edit = |path: &String, change| Edit {
            path: path.clone(),
            change,
        };
        let added = |path| edit(&words::slashed(path), Change::Added);
        let mut edits = Vec::from_iter(self.others.iter().map(added));
        for (path, file) in &self.tree.files {
            match written.files.get(path) {
                None => edits.push(edit(path, Change::Added)),
                Some(original) if !self.is_same(path, file, original) => {
                    edits.push(edit(path, Change::Modified))
                }
                Some(_) => {}
            }
        }
        let gone = written
            .files
            .keys()
            .filter(|path| !self.tree.files.contains_key(*path));
        edits.extend(gone.map(|path| edit(path, Change::Deleted)));
        edits.sort_by(|a, b| a.path.cmp(&b.path));
        edits
    }

    fn is_same(&self, path: &str, file: &TreeFile, original: &TreeFile) -> bool {
        let in_other_line_ends = || {
            let bytes = (file.size <= limits::DOCUMENT_BYTES)
                .then(|| fs::read(self.folder.join(path)).ok())??;
            let lines: Vec<&[u8]> = bytes.split(|byte| *byte == b'\n').collect();
            let (last, ended) = lines.split_last()?;
            let lines: Vec<&[u8]> = ended
                .iter()
                .map(|line| line.strip_suffix(b"\r").unwrap_or(line))
                .chain([*last])
                .collect();
            let is_original = |end: &[u8]| Digest::of(lines.join(end)) == original.digest;
            Some(!bytes.contains(&0) && (is_original(b"\n") || is_original(b"\r\n")))
        };
        (file.executable == original.executable || !cfg!(unix))
            && (file.digest == original.digest || in_other_line_ends() == Some(true))
    }
}
