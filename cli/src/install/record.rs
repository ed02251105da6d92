//! The install record: which files in the skills folders are ours, and how each looked when written.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use skillpkg_formats::lock::LockedSkill;
use skillpkg_formats::tree::{Tree, TreeFile};
use skillpkg_formats::{Digest, Error, FolderName, Result, SkillId};

use crate::disk::real_path;
use crate::disk::{self, Stamp, Worth};
use crate::project::Project;
use crate::trust::Reach;

const FILE: &str = "installed.json";
const FORMAT: u32 = 1;

#[derive(Default)]
pub struct Record {
    /// By skills folder, with links resolved, and then by the skill's own folder.
    pub roots: BTreeMap<PathBuf, BTreeMap<FolderName, Arc<Installed>>>,
    /// When it was written. A file changed in that same clock tick could change again unseen.
    pub written: i64,
}

#[derive(PartialEq, Eq, Serialize, Deserialize)]
pub struct Installed {
    pub id: SkillId,
    pub skill: LockedSkill,
    pub files: RecordedFiles,
}

/// Each file as we wrote it: its exec bit, size and digest, and its stamp while it is still so.
pub type RecordedFiles = BTreeMap<String, (bool, u64, Digest, Option<Stamp>)>;

#[derive(Serialize, Deserialize)]
struct Stored<Roots> {
    version: i64,
    roots: Roots,
}

impl Installed {
    pub fn tree(&self) -> Tree {
        let files = self
            .files
            .iter()
            .map(|(path, &(executable, size, digest, _))| {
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
    /// Leaves out folders beyond the project's reach, since a clone may bring a record with it.
    pub fn load(project: &Project, reach: &Reach) -> Result<Self> {
        let path = project.state().join(FILE);
        let Some(metadata) = path
            .symlink_metadata()
            .ok()
            .filter(|metadata| metadata.is_file())
        else {
            return Ok(Self::default());
        };
        let bytes = disk::read_if_present(&path)?.unwrap_or_default();
        let stored = serde_json::from_slice::<Stored<BTreeMap<PathBuf, _>>>(&bytes).ok();
        let version = stored.as_ref().map(|stored| stored.version).or_else(|| {
            serde_json::from_slice::<serde_json::Value>(&bytes).ok()?["version"].as_i64()
        });
        if let Some(version) = version.filter(|version| *version != i64::from(FORMAT)) {
            return Err(Error::newer_format(
                format!("`{}`", path.display()),
                version,
                FORMAT,
            ));
        }
        // The record is not synced, so a power cut can damage it; the lock then tells what is ours.
        let roots = stored
            .into_iter()
            .flat_map(|stored| stored.roots)
            .map(|(root, skills)| (real_path(&project.root.join(root)), skills));
        Ok(Self {
            roots: roots.filter(|(root, _)| reach.may_write(root)).collect(),
            written: disk::stamp(&metadata).1,
        })
    }

    pub fn save(&self, project: &Project) -> Result<()> {
        let used = self.roots.iter().filter(|(_, skills)| !skills.is_empty());
        let roots: BTreeMap<&Path, _> = used
            .map(|(root, skills)| (root.strip_prefix(&project.root).unwrap_or(root), skills))
            .collect();
        let bytes = serde_json::to_vec(&Stored {
            version: FORMAT.into(),
            roots,
        })
        .map_err(|cause| {
            Error::new(
                "io",
                format!("cannot write the install record: {cause}"),
                "Use skills folders whose paths are UTF-8.",
            )
        })?;
        disk::replace(
            &project.create_state()?.join(FILE),
            bytes,
            Worth::Disposable,
        )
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
