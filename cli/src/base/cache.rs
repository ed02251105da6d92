//! The cache. Nothing in it is trusted: whatever is read from it is verified again.

use std::collections::BTreeSet;
use std::fs;
use std::io::{self, BufWriter, Read};
use std::path::{Path, PathBuf};

use skillpkg_formats::digest::Hashing;
use skillpkg_formats::package::archive::Compression;
use skillpkg_formats::package::{SkillFiles, Tree, archive};
use skillpkg_formats::project::{Delivery, Lock, LockedSkill};
use skillpkg_formats::{Digest, IoContext, Namespace, Result, TreeDigest};
use skillpkg_keys::{Recipient, encrypt};
use tempfile::{NamedTempFile, TempDir, TempPath};

use super::{Home, WriteMode, disk};

/// On skills, level 3 is within a few percent of level 6's size at about twice its speed.
const RELEASE_COMPRESSION: Compression = Compression::new(3);

const IN_USE: std::time::Duration = std::time::Duration::from_hours(1);

pub struct Cache {
    root: PathBuf,
}

impl Cache {
    pub fn new(home: &Home) -> Self {
        Self {
            root: home.cache.join("v1"),
        }
    }

    /// A release's archive.
    pub fn blob(&self, digest: Digest) -> PathBuf {
        self.root
            .join("archives")
            .join(format!("{}.tar.gz", digest.hex()))
    }

    /// An unsigned skill, archived in the same form so that one path installs both.
    pub fn tree(&self, digest: TreeDigest) -> PathBuf {
        self.root
            .join("archives")
            .join(format!("tree-{}.tar.gz", digest.hex()))
    }

    pub fn archive_of(&self, skill: &LockedSkill) -> PathBuf {
        skill
            .release()
            .map_or_else(|| self.tree(skill.tree), |release| self.blob(release.blob))
    }

    /// A namespace's owner chain, with the signatures of its cached releases.
    pub fn signatures(&self, registry: &str, namespace: &Namespace) -> PathBuf {
        self.root.join("signatures").join(format!(
            "{}-{}.json",
            short_hash(namespace.as_str()),
            short_hash(registry)
        ))
    }

    /// A licensed release's key, encrypted to the user's licence.
    pub fn wrap(&self, blob: Digest) -> PathBuf {
        self.root
            .join("archives")
            .join(format!("{}.key", blob.hex()))
    }

    pub fn repository(&self, url: &str) -> PathBuf {
        self.root.join("git").join(short_hash(url))
    }

    /// Plain text of a licensed skill goes to an owner-only folder outside the cache.
    pub fn scratch_for(&self, delivery: Delivery) -> Result<TempDir> {
        if delivery.is_plain() {
            self.scratch()
        } else {
            disk::private_folder()
        }
    }

    pub fn scratch(&self) -> Result<TempDir> {
        let folder = self.root.join("scratch");
        fs::create_dir_all(&folder)
            .and_then(|()| TempDir::new_in(&folder))
            .cannot("write in", &folder)
    }

    pub fn temporary_file(&self) -> Result<NamedTempFile> {
        let folder = self.root.join("archives");
        disk::temporary_in(&folder, WriteMode::Secret).cannot("write in", &folder)
    }

    pub fn keep(&self, file: TempPath, path: &Path) -> Result<()> {
        file.persist(path)
            .map_err(io::Error::from)
            .cannot("write", path)
    }

    pub fn download(&self, mut content: impl Read) -> Result<NamedTempFile> {
        let mut file = self.temporary_file()?;
        let mut writer = BufWriter::with_capacity(64 * 1024, file.as_file_mut());
        let copied = io::copy(&mut content, &mut writer)
            .and_then(|_| writer.into_inner().map(drop).map_err(io::Error::from));
        copied.cannot("write", file.path())?;
        Ok(file)
    }

    pub fn store_tree(&self, files: &SkillFiles) -> Result<Tree> {
        let mut file = self.temporary_file()?;
        let (tree, _) = archive::write(
            files,
            Compression::none(),
            BufWriter::with_capacity(64 * 1024, file.as_file_mut()),
        )?;
        self.keep(file.into_temp_path(), &self.tree(tree.digest()))?;
        Ok(tree)
    }

    /// Packs a release, encrypted if there are `recipients`, and gives its tree, blob digest and size.
    pub fn store_release(
        &self,
        files: &SkillFiles,
        recipients: &[&Recipient],
    ) -> Result<(Tree, Digest, u64)> {
        let mut file = self.temporary_file()?;
        let (tree, blob) = if recipients.is_empty() {
            archive::write(files, RELEASE_COMPRESSION, file.as_file_mut())?
        } else {
            let mut ciphertext = Hashing::new(file.as_file_mut());
            let (tree, _) = encrypt(recipients, &mut ciphertext, |plain| {
                archive::write(files, RELEASE_COMPRESSION, plain)
            })?;
            (tree, ciphertext.finish().0)
        };
        let size = file.as_file().metadata().cannot("read", file.path())?.len();
        self.keep(file.into_temp_path(), &self.blob(blob))?;
        Ok((tree, blob, size))
    }

    /// Notes that a project uses this cache, so that `prune` spares what its lock needs.
    pub fn add_project(&self, root: &Path) -> Result<()> {
        let root = root.to_string_lossy();
        let path = self.root.join("projects").join(short_hash(&root));
        if path.exists() {
            Ok(())
        } else {
            disk::write(&path, &*root, WriteMode::NoSync)
        }
    }

    /// Removes what none of `locks` needs, and gives the number of files and their size.
    pub fn prune(&self, locks: &[Lock], dry_run: bool) -> Result<(usize, u64)> {
        let skills = || locks.iter().flat_map(|lock| lock.skills.values());
        let repositories =
            skills().filter_map(|skill| Some(self.repository(skill.git()?.url.as_str())));
        let needed: BTreeSet<PathBuf> = skills()
            .map(|skill| self.archive_of(skill))
            .chain(skills().filter_map(|skill| Some(self.wrap(skill.release()?.blob))))
            .chain(repositories)
            .collect();
        let namespaces: BTreeSet<String> = locks
            .iter()
            .flat_map(|lock| lock.namespaces.keys())
            .map(|namespace| short_hash(namespace.as_str()))
            .collect();
        let is_needed = |path: &Path| {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            // Another command may be writing a temporary file right now.
            let is_fresh = || {
                path.metadata()
                    .and_then(|metadata| metadata.modified())
                    .is_ok_and(|time| time.elapsed().unwrap_or_default() < IN_USE)
            };
            needed.contains(path)
                || name
                    .split('-')
                    .next()
                    .is_some_and(|start| namespaces.contains(start))
                || (name.starts_with('.') && is_fresh())
        };
        let entries = ["archives", "git", "signatures", "scratch"]
            .into_iter()
            .flat_map(|part| fs::read_dir(self.root.join(part)))
            .flatten()
            .flatten();
        let mut total = (0, 0);
        for path in entries
            .map(|entry| entry.path())
            .filter(|path| !is_needed(path))
        {
            measure(&path, &mut total);
            if !dry_run {
                if path.is_dir() {
                    fs::remove_dir_all(&path)
                } else {
                    fs::remove_file(&path)
                }
                .cannot("remove", &path)?;
            }
        }
        Ok(total)
    }

    pub fn projects(&self) -> BTreeSet<PathBuf> {
        let notes = fs::read_dir(self.root.join("projects"))
            .into_iter()
            .flatten()
            .flatten();
        notes
            .filter_map(|note| fs::read_to_string(note.path()).ok())
            .map(PathBuf::from)
            .collect()
    }
}

pub fn short_hash(text: &str) -> String {
    Digest::of(text).hex()[..32].to_owned()
}

fn measure(path: &Path, total: &mut (usize, u64)) {
    match path.symlink_metadata() {
        Ok(metadata) if metadata.is_dir() => fs::read_dir(path)
            .into_iter()
            .flatten()
            .flatten()
            .for_each(|entry| measure(&entry.path(), total)),
        Ok(metadata) => *total = (total.0 + 1, total.1 + metadata.len()),
        Err(_) => {}
    }
}
