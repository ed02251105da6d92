//! What is in an installed folder now, and how that differs from what was put there.

use std::cell::OnceCell;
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
use super::git;
use super::record::RecordedFiles;
use super::run_time::RunTimeRules;
use crate::base::real_path;
use crate::base::words;

#[derive(Default)]
pub struct Snapshot {
    pub folder: PathBuf,
    /// The folder is a symbolic link, as other installers make.
    pub is_link: bool,
    pub tree: Tree,
    pub stamps: BTreeMap<String, Stamp>,
    /// Edits that we do not look into: links, special and unreadable files, `.git`, and large added files.
    pub others: Vec<PathBuf>,
    /// What the skill made as it ran, such as `node_modules`. These are no edits.
    pub run_time: Vec<PathBuf>,
    /// The paths in either list that were not read, since no known version of the skill has them.
    unread: Vec<String>,
    /// It has a folder such as `__pycache__`, which is no edit but may hold code.
    pub has_ignored_folder: bool,
    /// Run-time files count as edits, by [`Self::doubt_run_time_files`].
    pub has_doubted_files: bool,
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

/// The files that a skill is known to have.
struct Expected<'a> {
    known: Known<'a>,
    tree: Option<&'a Tree>,
    rules: OnceCell<RunTimeRules>,
}

impl Expected<'_> {
    fn has(&self, path: &str) -> bool {
        self.known.is_some_and(|(files, _)| has_path(files, path))
            || self.tree.is_some_and(|tree| has_path(&tree.files, path))
    }

    fn is_blank(&self) -> bool {
        self.known.is_none() && self.tree.is_none()
    }
}

/// Whether `path` is one of the files, or a folder above one.
fn has_path<T>(files: &BTreeMap<String, T>, path: &str) -> bool {
    files.contains_key(path)
        || files
            .range(format!("{path}/")..format!("{path}0"))
            .next()
            .is_some()
}

impl Snapshot {
    /// `None` if nothing is there. Files whose stamps are as `known` are not read.
    pub fn take(folder: &Path, known: Known) -> Result<Option<Self>> {
        Self::take_expecting(folder, known, None)
    }

    /// The same, with every file of `expected` read, whatever the skill's ignore files say of it.
    pub fn take_expecting(
        folder: &Path,
        known: Known,
        expected: Option<&Tree>,
    ) -> Result<Option<Self>> {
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
            let rules = OnceCell::new();
            snapshot.read(
                "",
                &Expected {
                    known,
                    tree: expected,
                    rules,
                },
            )?;
            snapshot.count_committed_as_edits();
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

    fn read(&mut self, inside: &str, expected: &Expected) -> Result<()> {
        let folder = self.folder.join(inside);
        for entry in fs::read_dir(&folder).cannot("list", &folder)? {
            let entry = entry.cannot("list", &folder)?;
            let name = entry.file_name();
            let Some(name) = name.to_str().filter(|name| *name != ".git") else {
                self.others.push(Path::new(inside).join(&name));
                continue;
            };
            let (path, kind) = (
                path::join(inside, name),
                entry.file_type().cannot("list", &folder)?,
            );
            let is_expected = expected.has(&path);
            let rules = || {
                expected
                    .rules
                    .get_or_init(|| RunTimeRules::of(&self.folder))
            };
            let outcome = if is_litter(name) {
                self.has_ignored_folder |= !kind.is_file();
                continue;
            } else if !is_expected && rules().cover(&path, kind.is_dir()) {
                self.run_time.push(path.clone().into());
                self.unread.push(path);
                continue;
            } else if kind.is_dir() {
                self.read(&path, expected)
            } else if kind.is_file() {
                let metadata = entry
                    .metadata()
                    .map_err(|cause| Error::io("read", &entry.path(), cause));
                metadata.and_then(|metadata| {
                    if is_expected || expected.is_blank() || metadata.len() <= limits::MIB {
                        return self.add(path.clone(), &metadata, expected.known);
                    }
                    self.others.push(path.clone().into());
                    self.unread.push(path.clone());
                    Ok(())
                })
            } else {
                self.others.push(path.into());
                continue;
            };
            let is_denied = |cause: &io::Error| cause.kind() == io::ErrorKind::PermissionDenied;
            match outcome {
                Err(error) if error.cause().is_some_and(is_denied) => self.others.push(path.into()),
                other => other?,
            }
        }
        Ok(())
    }

    /// What git tracks came with a clone or a pull, and not from running the skill. So may all of it, if git cannot say.
    fn count_committed_as_edits(&mut self) {
        if self.run_time.is_empty() {
            return;
        }
        let folder = real_path(&self.folder);
        let name = folder.file_name().unwrap_or_default().to_string_lossy();
        let tracked = git::tracked(folder.parent().unwrap_or(&folder), &name);
        let tracked = tracked.map(|files| BTreeMap::from_iter(files.into_iter().zip(0..)));
        self.count_as_edits(|path| {
            tracked
                .as_ref()
                .is_none_or(|files| has_path(files, &words::slashed(Path::new(&*name).join(path))))
        });
    }

    /// Has these of its run-time files count as edits.
    pub fn count_as_edits(&mut self, picks: impl Fn(&Path) -> bool) {
        self.others
            .extend(self.run_time.extract_if(.., |path| picks(path)));
    }

    /// For a folder that this machine did not install: code in `node_modules` would run under a verified skill's name.
    pub fn doubt_run_time_files(&mut self) {
        let folder = self.folder.clone();
        let is_settings = |path: &Path| {
            path.file_name()
                .is_some_and(|name| name.as_encoded_bytes().starts_with(b".env"))
        };
        let before = self.others.len();
        self.count_as_edits(|path| !(is_settings(path) && folder.join(path).is_file()));
        self.has_doubted_files = self.others.len() > before;
    }

    /// The hint for such a folder. `flag` names the project.
    pub fn doubt(flag: &str) -> String {
        format!(
            "Run-time files that came with a copy of the project count as edits under a policy or a pin. Delete them and make them again, or accept them with `skillpkg install{flag} --merge`."
        )
    }

    /// A second look, if this one passed over a file that `tree` has.
    pub fn including(&self, tree: &Tree) -> Result<Option<Self>> {
        if !self.unread.iter().any(|path| has_path(&tree.files, path)) {
            return Ok(None);
        }
        let found = self.again(&self.folder, Some(tree))?;
        Ok(found.map(|found| Self {
            was_hashed: true,
            ..found
        }))
    }

    /// The same folder as it is now, at `folder`. Only files that have changed are read.
    pub fn again(&self, folder: &Path, expected: Option<&Tree>) -> Result<Option<Self>> {
        let mut found = Self::take_expecting(
            folder,
            Some((&self.stamped(&self.tree), i64::MAX)),
            expected,
        )?;
        // What counted as an edit stays one, wherever the folder now is.
        let is_edit = |path: &Path| {
            self.others
                .iter()
                .any(|other| path.starts_with(other) || other.starts_with(path))
        };
        found
            .iter_mut()
            .for_each(|found| found.count_as_edits(is_edit));
        Ok(found)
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

    /// Whether `later` shows no edit since this was taken.
    pub fn is_same_as(&self, later: &Self) -> bool {
        let known = BTreeSet::from_iter(&self.others);
        later.tree == self.tree
            && later
                .others
                .iter()
                .all(|path| known.contains(path) || known.iter().any(|it| it.starts_with(path)))
    }

    /// How it differs from `written`. A difference in line ends alone is none.
    pub fn edits(&self, written: &Tree) -> Vec<Edit> {
        if let Ok(Some(closer)) = self.including(written) {
            return closer.edits(written);
        }
        let edit = |path: &String, change| Edit {
            path: path.clone(),
            change,
        };
        let other = |path| match words::slashed(path) {
            path if has_path(&written.files, &path) => edit(&path, Change::Modified),
            path => edit(&path, Change::Added),
        };
        let mut edits = Vec::from_iter(self.others.iter().map(other));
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
        let others = BTreeSet::from_iter(self.others.iter().map(PathBuf::as_path));
        let gone = gone.filter(|path| !Path::new(path).ancestors().any(|it| others.contains(it)));
        edits.extend(gone.map(|path| edit(path, Change::Deleted)));
        edits.sort_by(|a, b| a.path.cmp(&b.path));
        edits
    }

    /// Its tree, with LF for each CRLF in its text files.
    pub fn with_unix_line_ends(&self) -> Tree {
        let mut tree = self.tree.clone();
        for (path, file) in tree
            .files
            .iter_mut()
            .filter(|(_, file)| file.size <= limits::DOCUMENT_BYTES)
        {
            if let Ok(text) =
                fs::read_to_string(self.folder.join(path)).map(|text| text.replace("\r\n", "\n"))
            {
                (file.size, file.digest) = (text.len() as u64, Digest::of(text));
            }
        }
        tree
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
