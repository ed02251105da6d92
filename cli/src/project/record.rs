//! The install record: which files in the skills folders are ours, and how each looked when written.
//!
//! A clone may bring a record. It cannot know a file's stamp, which has the inode and the time that the
//! file was made here. So the record is sealed with one, and without that is only a list of claims.

use std::collections::BTreeMap;
use std::collections::BTreeSet;
use std::ops::Not;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use skillpkg_formats::package::{Tree, TreeFile};
use skillpkg_formats::project::{Lock, LockedSkill, Named};
use skillpkg_formats::{Digest, FolderName, Reason, Result, SkillId, check_version};

use super::disk::Stamp;
use super::snapshot::Snapshot;
use super::{STATE, SkillsFolder, WriteMode, disk, roots};
use crate::base::real_path;
use crate::project::Project;

const FILE: &str = "installed.json";
const FORMAT: u32 = 1;
const SEAL: &str = ",\"seal\":\"";

type Skills = BTreeMap<FolderName, Arc<Installed>>;

#[derive(Clone)]
pub struct Record<Root = SkillsFolder> {
    /// By skills folder, with links resolved, and then by the skill's own folder.
    pub roots: BTreeMap<Root, Skills>,
    /// When it was written. A file changed in that same clock tick could change again unseen.
    pub written: i64,
    /// This machine wrote it, here and as it is.
    pub is_sealed: bool,
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Installed {
    pub id: SkillId,
    pub skill: LockedSkill,
    pub files: RecordedFiles,
    /// This machine has checked `skill` against its signature or, if it has none, its source.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub verified: bool,
    /// The owner chain that the signature was checked under.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub chain: Option<Digest>,
    #[serde(default, skip_serializing_if = "Not::not")]
    pub dev: bool,
    /// The folder is the skill's own source, and no copy.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub in_place: bool,
    /// Its skills folder gets only the skills that name it.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub restricted: bool,
    /// `disable` has moved the folder to [`Project::disabled_place`].
    #[serde(default, skip_serializing_if = "Not::not")]
    pub disabled: bool,
    /// Nothing shows that this machine wrote the entry.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub unproven: bool,
}

pub type RecordedFiles = BTreeMap<String, RecordedFile>;

/// A file as we wrote it. It is stored as a list of these fields.
#[derive(Clone, PartialEq, Eq, Deserialize)]
pub struct RecordedFile {
    pub executable: bool,
    size: u64,
    pub digest: Digest,
    /// `None` once the file is no longer as written.
    pub stamp: Option<Stamp>,
}

impl RecordedFile {
    pub fn new(file: &TreeFile, stamp: Option<Stamp>) -> Self {
        Self {
            executable: file.executable,
            size: file.size,
            digest: file.digest,
            stamp,
        }
    }
}

impl Serialize for RecordedFile {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (
            self.executable,
            self.size,
            self.digest,
            self.stamp.map(Stamp::stored),
        )
            .serialize(serializer)
    }
}

#[derive(Serialize, Deserialize)]
struct Stored<Roots> {
    version: i64,

    roots: Roots,
}

impl Installed {
    /// Whether each file is here with the stamp that the entry gives.
    fn has_true_stamps(&self, folder: &Path) -> bool {
        let is_true = |(path, file): (&String, &RecordedFile)| {
            let path = folder.join(path);
            let stamp = path.symlink_metadata().ok().map(|file| Stamp::of(&file));
            // Elsewhere there are files whose stamps can be known, as in a read-only image.
            stamp.is_some() && stamp == file.stamp && real_path(&path).starts_with(folder)
        };
        !self.files.is_empty() && self.files.iter().all(is_true)
    }

    /// Whether this file in `found` is the very one that was written.
    pub fn is_untouched(&self, path: &str, found: &Snapshot) -> bool {
        let stamp = self.files.get(path).and_then(|file| file.stamp);
        stamp.is_some() && stamp.as_ref() == found.stamps.get(path)
    }

    /// Whether the folder shows that this machine installed it.
    pub fn was_installed_here(&self, found: &Snapshot) -> bool {
        !self.unproven || self.files.keys().any(|path| self.is_untouched(path, found))
    }

    /// Whether this machine has verified this very entry of `lock`.
    pub fn vouches_for(&self, (id, skill): Named, lock: &Lock) -> bool {
        self.verified
            && (&self.id, &self.skill) == (id, skill)
            && (self.dev || self.chain == lock.chain_of(id, skill))
    }
    pub fn tree(&self) -> Tree {
        let files = self.files.iter().map(|(path, file)| {
            let RecordedFile {
                executable,
                size,
                digest,
                ..
            } = *file;
            (
                path.clone(),
                TreeFile {
                    executable,
                    size,
                    digest,
                },
            )
        });
        Tree {
            files: files.collect(),
        }
    }
}

impl Record {
    /// Keeps only the folders that the project may write, and marks what cannot be proved.
    pub fn load(project: &Project) -> Result<Self> {
        let Record {
            roots,
            written,
            is_sealed,
        } = Record::read(&project.root)?;
        let writable = |(root, skills)| Some((project.grants.if_writable(root)?, skills));
        let roots = roots.into_iter().filter_map(writable).collect();
        let mut record = Self {
            roots,
            written,
            is_sealed,
        };
        if record.is_sealed || record.roots.is_empty() {
            return Ok(record);
        }
        let plausible = roots::plausible(project);
        record.roots.retain(|root, skills| {
            for (folder, entry) in skills.iter_mut() {
                let entry = Arc::make_mut(entry);
                let aside = project.disabled_place(root, folder);
                entry.disabled &= aside.exists();
                let place = if entry.disabled {
                    aside
                } else {
                    root.join(folder.as_str())
                };
                entry.unproven = !entry.has_true_stamps(&place);
                entry.disabled &= !entry.unproven;
                (entry.verified, entry.dev, entry.in_place) = (false, false, false);
            }
            plausible.contains(&**root) || skills.values().any(|entry| !entry.unproven)
        });
        Ok(record)
    }

    pub fn save(&self, project: &Project) -> Result<()> {
        let used = self.roots.iter().filter(|(_, skills)| !skills.is_empty());
        let roots: BTreeMap<&Path, _> = used
            .map(|(root, skills)| (root.strip_prefix(&project.root).unwrap_or(root), skills))
            .collect();
        let state = project.create_state()?;
        let mut bytes = serde_json::to_vec(&Stored {
            version: FORMAT.into(),
            roots,
        })
        .map_err(|cause| {
            Reason::Io.error(
                format!("cannot write the install record: {cause}"),
                "Use skills folders whose paths are UTF-8.",
            )
        })?;
        bytes.pop();
        bytes.extend(
            seal(&project.root, &bytes)
                .as_deref()
                .unwrap_or("}")
                .as_bytes(),
        );
        disk::replace(&state.join(FILE), bytes, WriteMode::NoSync)
    }

    pub fn disabled(&self) -> BTreeSet<SkillId> {
        let entries = self.roots.values().flat_map(|skills| skills.values());
        entries
            .filter(|entry| entry.disabled)
            .map(|entry| entry.id.clone())
            .collect()
    }

    /// Each installed copy, with its folder.
    pub fn copies(&self) -> impl Iterator<Item = (PathBuf, &Installed)> {
        self.roots.iter().flat_map(|(root, skills)| {
            skills
                .iter()
                .map(|(folder, installed)| (root.join(folder.as_str()), &**installed))
        })
    }
}

impl<Root> Record<Root> {
    /// A record that has not been written.
    pub fn of(roots: BTreeMap<Root, Skills>) -> Self {
        Self {
            roots,
            written: 0,
            is_sealed: false,
        }
    }
}

impl Record<PathBuf> {
    /// What the record of the project in `folder` says, true or not.
    pub fn read(folder: &Path) -> Result<Self> {
        let path = folder.join(STATE).join(FILE);
        let Some(metadata) = path
            .symlink_metadata()
            .ok()
            .filter(|metadata| metadata.is_file())
        else {
            return Ok(Self::of(BTreeMap::new()));
        };
        let bytes = disk::read_if_present(&path)?.unwrap_or_default();
        let stored = serde_json::from_slice::<Stored<BTreeMap<PathBuf, _>>>(&bytes).ok();
        let version = stored.as_ref().map(|stored| stored.version).or_else(|| {
            serde_json::from_slice::<serde_json::Value>(&bytes).ok()?["version"].as_i64()
        });
        if let Some(version) = version {
            check_version(format!("`{}`", path.display()), version, 1..=FORMAT)?;
        }
        // The record is not synced, so a power cut can damage it; the lock then tells what is ours.
        let start = bytes
            .windows(SEAL.len())
            .rposition(|window| window == SEAL.as_bytes());
        let (before, sealed) = bytes.split_at(start.unwrap_or_default());
        let is_sealed = seal(folder, before).is_some_and(|seal| seal.as_bytes() == sealed);
        let roots = stored.into_iter().flat_map(|stored| stored.roots);
        Ok(Self {
            roots: roots
                .map(|(root, skills)| (real_path(&folder.join(root)), skills))
                .collect(),
            written: Stamp::of(&metadata).modified,
            is_sealed,
        })
    }
}

/// The record's last field, and its end: a digest of all before it and of the stamp of the `.gitignore` beside it.
fn seal(project: &Path, before: &[u8]) -> Option<String> {
    let file = project.join(STATE).join(".gitignore");
    let stamp = Stamp::of(&file.symlink_metadata().ok()?).stored();
    let digest = Digest::of(format!("{stamp:?} {}", Digest::of(before)));
    Some(format!("{SEAL}{digest}\"}}"))
}
