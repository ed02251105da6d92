//! The skills on this machine that an author or reviewer points at.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use skillpkg_formats::package::{FileSource, Folder, SKILL_MD, SkillFiles, all_packages};
use skillpkg_formats::{Error, IoContext, Reason, Result};

use crate::base::{WriteMode, disk};

/// The skills under a path on this machine, whether or not they load.
pub struct Local {
    /// The repository or folder that their paths start from.
    pub root: PathBuf,
    pub skills: Vec<SkillFiles>,
}

impl Local {
    pub fn open(path: &Path) -> Result<Self> {
        let is_skill_md = is_skill_md(path);
        let (folder, start) = Folder::around(&folder_of(path))?;
        let root = folder.root().to_owned();
        let source: Arc<dyn FileSource> = Arc::new(folder);
        let mut skills = all_packages(&source, &start)?;
        skills.retain(|files| !is_skill_md || files.folder == start);
        if skills.is_empty() {
            return Err(no_skill(path));
        }
        Ok(Self { root, skills })
    }

    /// The one skill at `path`, with the root that its paths start from.
    pub fn only(path: &Path) -> Result<(PathBuf, SkillFiles)> {
        let Self { root, mut skills } = Self::open(path)?;
        // Plugin manifests can list more skills inside the one that was named.
        let is_named = |files: &SkillFiles| {
            files.get(SKILL_MD).is_some()
                && path
                    .canonicalize()
                    .is_ok_and(|path| path == root.join(&files.folder))
        };
        if is_named(&skills[0]) {
            skills.truncate(1);
        }
        Ok((root, only(skills, &path.to_string_lossy())?))
    }
}

fn is_skill_md(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default();
    name.eq_ignore_ascii_case(SKILL_MD) && path.is_file()
}

/// A `SKILL.md` stands for its folder.
pub fn folder_of(typed: &Path) -> PathBuf {
    match is_skill_md(typed) {
        true => typed.with_file_name("."),
        false => typed.to_owned(),
    }
}

pub fn no_skill(path: &Path) -> Error {
    let fault = if path.is_dir() { "has" } else { "is" };
    Reason::NoSkill.error(
        format!("`{}` {fault} no `{SKILL_MD}` or card", path.display()),
        "Name a skill's folder or a folder of skills, or start one with `skillpkg new NAME`.",
    )
}

pub(super) fn only(mut skills: Vec<SkillFiles>, target: &str) -> Result<SkillFiles> {
    match skills.len() {
        1 => Ok(skills.remove(0)),
        count => Err(Reason::Usage.error(
            format!("`{target}` has {count} skills, and this command takes one"),
            "Name one skill's folder or card, or add `@SKILL` to a repository.",
        )),
    }
}

/// Replaces an author's file in one step, keeping its permissions.
pub fn rewrite(file: &Path, bytes: &[u8]) -> Result<()> {
    let permissions = fs::metadata(file).map(|metadata| metadata.permissions());
    disk::write(file, bytes, WriteMode::Durable)?;
    permissions.map_or(Ok(()), |kept| {
        fs::set_permissions(file, kept).cannot("write", file)
    })
}
