//! `export`.

use std::collections::BTreeMap;
use std::io::Cursor;
use std::path::PathBuf;

use rayon::prelude::*;
use serde::Serialize;
use skillpkg_formats::package::Skill;
use skillpkg_formats::tools::export::{self, Component, Upload};
use skillpkg_formats::{Reason, Result};

use super::copies::copy_is_private;
use super::file_for;
use crate::base::{Context, WriteMode, disk};
use crate::license::stub;
use crate::project::Project;
use crate::source::{self, Sources, find_one, locked_release};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Exported {
    pub name: String,
    pub path: PathBuf,
    pub size: u64,
    pub moved_keys: Vec<String>,
    #[serde(skip)]
    pub files: usize,
}

#[derive(Serialize)]
pub struct Sbom {
    /// `None` if it was not written.
    pub path: Option<PathBuf>,
    pub skills: usize,
    #[serde(skip)]
    pub text: String,
}

pub fn zip(
    context: &Context,
    target: &str,
    name: Option<&str>,
    out: Option<PathBuf>,
) -> Result<Exported> {
    let mode = match (copy_is_private(context, target)?, &out) {
        (false, _) => WriteMode::NoSync,
        (true, Some(_)) => WriteMode::Secret,
        (true, None) => {
            return Err(Reason::LicensedCopy.error(
                format!("a zip of `{target}` is written only where you say"),
                "If its terms allow a copy, name a private place with `--out`.",
            ));
        }
    };
    let mut files = find_one(context, target)?;
    let replaced = out.as_ref().filter(|out| out.is_file());
    let ending = replaced.map(|out| out.extension().unwrap_or_default());
    if ending.is_some_and(|ending| !ending.eq_ignore_ascii_case("zip")) {
        return Err(Reason::Usage.error(
            "`--out` names a file that exists and is no `.zip`",
            "Choose another, or add `--format cyclonedx` for an SBOM.",
        ));
    }
    let name = Upload::name_for(&Skill::load(&files)?, name)?;
    let default = format!("{name}.zip");
    let out = file_for(&out.unwrap_or(default.clone().into()), &default);
    // An earlier export in the skill's own folder is no part of the skill.
    let is_export = |path: &str| path == default || out.as_os_str() == path;
    files.files.retain(|file| !is_export(&file.path));
    let upload = Upload::of(&files, name)?;
    let mut bytes = Cursor::new(Vec::new());
    upload.write(&mut bytes)?;
    let size = bytes.get_ref().len() as u64;
    disk::replace(&out, bytes.into_inner(), mode)?;

    for warning in &upload.warnings {
        context.ui.warn(warning);
    }
    Ok(Exported {
        name: upload.name,
        path: out,
        size,
        moved_keys: upload.moved_keys,
        files: files.files.len(),
    })
}

pub fn sbom(context: &Context, global: bool, out: Option<PathBuf>) -> Result<Sbom> {
    let project = Project::open(context, global)?;
    let lock = project.require_lock()?;
    let sources = Sources::new(&project)?;
    // A licensed release is listed by what is public of it, so that anyone on the team can do this.
    let (mut skills, mut open) = (BTreeMap::new(), Vec::new());
    for (id, locked) in &lock.skills {
        match locked_release(&sources, id, locked)? {
            Some(listed) => {
                let listing = stub(id, locked, &listed.verified()?.claims().description);
                skills.insert(id, Skill::parse(listing, "")?);
            }
            None => open.push((id, locked)),
        }
    }
    let unpacked = open.par_iter().zip(source::files_of(&sources, &open)?);
    let loaded = unpacked.map(|((id, _), files)| Ok((*id, Skill::load(&files)?)));
    skills.extend(loaded.collect::<Result<Vec<_>>>()?);
    let component = |(id, skill)| Component {
        id,
        locked: &lock.skills[id],
        skill,
        is_direct: project.asks_for(lock, id),
    };
    let components = Vec::from_iter(skills.into_iter().map(component));
    let folder = project.root.file_name().unwrap_or_default();
    let name = match &project.manifest.package.name {
        Some(name) => name.as_str(),
        None => &folder.to_string_lossy(),
    };
    let text = format!("{:#}\n", export::sbom(name, &components));
    let path = out.map(|out| file_for(&out, "sbom.json"));
    if let Some(path) = &path {
        disk::replace(path, &text, WriteMode::NoSync)?;
    }
    Ok(Sbom {
        path,
        skills: components.len(),
        text,
    })
}
