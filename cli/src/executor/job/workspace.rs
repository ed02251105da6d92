//! A run's temporary folder, and the ways by which the paths that a user typed open from inside it.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Component, Path, PathBuf};

use skillpkg_formats::{IoContext, Result};
use tempfile::TempDir;

use super::grants::Grants;
use crate::base::disk;

pub struct Workspace {
    /// Empty and writable: the script's home, and as a rule its working folder.
    pub scratch: PathBuf,
    /// The caller's folder, when a typed path can only mean the same from there.
    pub cwd: Option<PathBuf>,
    pub read: Vec<PathBuf>,
    pub warnings: Vec<String>,
    root: TempDir,
}

impl Workspace {
    pub fn new() -> Result<Self> {
        let root = disk::private_folder()?;
        let scratch = root.path().join("work");
        fs::create_dir(&scratch).cannot("create", &scratch)?;
        Ok(Self {
            scratch,
            cwd: None,
            read: Vec::new(),
            warnings: Vec::new(),
            root,
        })
    }

    pub fn write_script(&self, text: &str) -> Result<PathBuf> {
        let path = self.root.path().join("script");
        fs::write(&path, text).cannot("write", &path)?;
        Ok(path)
    }

    /// Opens for reading each word that is a path from `base`. A word may be a path only by chance,
    /// so the script gets it unchanged; those that `--cwd` would mislead come back with a new spelling.
    pub fn open(
        &mut self,
        words: &[impl AsRef<str>],
        base: &Path,
        grants: &Grants,
    ) -> Result<BTreeMap<String, String>> {
        let mut renamed = BTreeMap::new();
        for word in words.iter().map(AsRef::as_ref).filter(|w| !w.is_empty()) {
            let real = base.join(word).canonicalize().ok();
            let Some(real) = real.filter(|real| real.is_file() || real.is_dir()) else {
                continue;
            };
            let path = Path::new(word);
            let is_relative = path.is_relative();
            if is_relative && !self.reach(word, &real, base, grants)? {
                renamed.insert(word.to_owned(), real.to_string_lossy().into_owned());
            }
            let climbs = path.components().any(|part| part == Component::ParentDir);
            let refusal = if grants.opens(&real) || real.parent().is_none() {
                continue;
            } else if grants.home.starts_with(&real) {
                "it holds your whole home folder"
            } else if is_relative && !climbs && !real.starts_with(base) {
                "a link leads it out of this folder"
            } else {
                self.read.push(real);
                continue;
            };
            self.warnings.push(format!(
                "`{word}` stays closed to the skill, since {refusal}; `--allow-read` would open it"
            ));
        }
        Ok(renamed)
    }

    /// Lets `--allow-write out` go with a value such as `out/new.pdf`, which does not exist yet.
    pub fn reach_granted(&mut self, grants: &Grants) -> Result<()> {
        for word in (grants.typed_paths.iter()).filter(|word| Path::new(word).is_relative()) {
            if let Ok(real) = grants.here.join(word).canonicalize() {
                self.reach(word, &real, &grants.here, grants)?;
            }
        }
        Ok(())
    }

    /// Warns if a typed word names a file that the script has made here, and that is about to go.
    pub fn check_for_lost(&self, words: &[String]) -> Option<String> {
        let is_lost = |word: &&String| {
            let made = self.scratch.join(word).symlink_metadata();
            Path::new(word).is_relative() && made.is_ok_and(|made| made.is_file())
        };
        let lost = words.iter().find(is_lost)?;
        Some(format!(
            "`{lost}` was written to the run's temporary folder, and is not kept; pass `--cwd .`"
        ))
    }

    /// Makes a relative path lead to `real` inside too, unless `--cwd` rules that out.
    fn reach(&mut self, word: &str, real: &Path, base: &Path, grants: &Grants) -> Result<bool> {
        if let Some(cwd) = &grants.cwd {
            return Ok(cwd == base);
        }
        let descends = |part| matches!(part, Component::Normal(_) | Component::CurDir);
        // A link would not do for a folder: `find` and others do not follow one.
        if cfg!(unix) && real.is_file() && Path::new(word).components().all(descends) {
            let link = self.scratch.join(word);
            if !link.is_symlink() {
                fs::create_dir_all(link.parent().unwrap_or(&link)).cannot("create", &link)?;
                #[cfg(unix)]
                std::os::unix::fs::symlink(real, &link).cannot("create", &link)?;
            }
        } else {
            self.cwd.get_or_insert_with(|| base.to_owned());
        }
        Ok(true)
    }
}

impl Drop for Workspace {
    fn drop(&mut self) {
        if fs::remove_dir(&self.scratch).is_err() && fs::remove_dir_all(&self.scratch).is_err() {
            make_removable(&self.scratch);
        }
    }
}

/// Some programs leave read-only folders behind.
fn make_removable(folder: &Path) {
    #[cfg(unix)]
    let _ = fs::set_permissions(folder, std::os::unix::fs::PermissionsExt::from_mode(0o700));
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            make_removable(&entry.path());
        }
    }
}
