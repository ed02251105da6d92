//! The skills that an author or reviewer points at.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rayon::prelude::*;
use skillpkg_formats::files::{FileSource, Folder, SkillFiles, discover};
use skillpkg_formats::skill::SKILL_MD;
use skillpkg_formats::{Error, IoContext, Result};

use crate::context::Context;
use crate::disk::{self, Worth};
use crate::project::Project;
use crate::source::{Sources, browse};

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
        let found = discover(&*source, &start)?;
        let wanted = found
            .par_iter()
            .filter(|found| !found.only_by_name && (!is_skill_md || found.path == start));
        let skills = wanted
            .map(|found| SkillFiles::select(source.clone(), &found.path))
            .collect::<Result<Vec<_>>>()?;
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
    Error::new(
        "no_skill",
        format!("`{}` {fault} no `{SKILL_MD}` or card", path.display()),
        "Name a skill's folder or a folder of skills, or start one with `skillpkg new NAME`.",
    )
}

fn only(mut skills: Vec<SkillFiles>, target: &str) -> Result<SkillFiles> {
    match skills.len() {
        1 => Ok(skills.remove(0)),
        count => Err(Error::usage(
            format!("`{target}` has {count} skills, and this command takes one"),
            "Name one skill's folder or card, or add `@SKILL` to a repository.",
        )),
    }
}

/// The project that has `name` installed: this one, else the user's own. Without either, this one.
pub fn project_with(context: &Context, name: &str) -> Result<Project> {
    let here = Project::open(context, false)?;
    if here.find(name).is_some() {
        return Ok(here);
    }
    Ok(Some(Project::open(context, true)?)
        .filter(|own| own.find(name).is_some())
        .unwrap_or(here))
}

/// One skill, by a path that exists, else an installed skill's name, else anything that `install` takes.
pub fn find_one(context: &Context, target: &str) -> Result<SkillFiles> {
    let path = context.home.expand(target);
    match path.exists().then(|| Local::only(&path)) {
        // An archive.
        Some(Err(error)) if error.reason == "no_skill" && !path.is_dir() => {}
        Some(found) => return found.map(|(_, files)| files),
        None => {}
    }
    fetch_one(context, target)
}

/// One skill, by an installed skill's name or anything that `install` takes.
pub fn fetch_one(context: &Context, target: &str) -> Result<SkillFiles> {
    let project = project_with(context, target)?;
    let browsed = browse(&Sources::new(context, &project)?, &project, target, &[])?;
    only(
        browsed.into_iter().map(|browsed| browsed.files).collect(),
        target,
    )
}

/// Replaces an author's file in one step, keeping its permissions.
pub fn rewrite(file: &Path, bytes: &[u8]) -> Result<()> {
    let permissions = fs::metadata(file).map(|metadata| metadata.permissions());
    disk::write(file, bytes, Worth::Durable)?;
    permissions.map_or(Ok(()), |kept| {
        fs::set_permissions(file, kept).cannot("write", file)
    })
}
