//! `skillpkg export`.

use std::collections::BTreeMap;
use std::io::Cursor;
use std::path::PathBuf;

use clap::{Args, ValueEnum};
use rayon::prelude::*;
use serde_json::json;
use skillpkg_formats::export::{self, Component, Upload};
use skillpkg_formats::skill::Skill;
use skillpkg_formats::{Error, Result, lock};

use super::file_for;
use crate::context::Context;
use crate::disk::{self, Worth};
use crate::license::{copy_is_private, locked_release, stub};
use crate::project::Project;
use crate::source::Sources;
use crate::source::subject::find_one;
use crate::ui::words;

#[derive(Args)]
pub struct Arguments {
    /// For a zip: a skill's folder, an installed skill's name, or anything that `install` takes [default: .]
    skill: Option<String>,
    /// What to write
    #[arg(long, value_enum, ignore_case = true, default_value = "zip")]
    format: Format,
    /// Where to write it [default: NAME.zip, or stdout for an SBOM]
    #[arg(short, long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// The skill's name in the zip, if claude.ai would refuse its own
    #[arg(long = "as", value_name = "NAME")]
    name: Option<String>,
    /// For an SBOM: the user's own skills, in place of the project's
    #[arg(short, long)]
    global: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    /// One skill, as claude.ai and the Skills API take it
    Zip,
    /// The project's skills, as a CycloneDX 1.6 SBOM
    #[value(alias = "sbom")]
    Cyclonedx,
}

pub fn run(context: &Context, arguments: Arguments) -> Result<()> {
    match arguments.format {
        Format::Zip => zip(context, arguments),
        Format::Cyclonedx if arguments.skill.is_some() || arguments.name.is_some() => {
            Err(Error::usage(
                "an SBOM lists all of the project's skills",
                "Leave out the skill and `--as`.",
            ))
        }
        Format::Cyclonedx => sbom(context, arguments),
    }
}

fn zip(context: &Context, arguments: Arguments) -> Result<()> {
    let target = arguments.skill.as_deref().unwrap_or(".");
    let worth = match (copy_is_private(context, target)?, &arguments.out) {
        (false, _) => Worth::Disposable,
        (true, Some(_)) => Worth::Secret,
        (true, None) => {
            return Err(Error::new(
                "licensed_copy",
                format!("a zip of `{target}` is written only where you say"),
                "If its terms allow a copy, name a private place with `--out`.",
            ));
        }
    };
    let mut files = find_one(context, target)?;
    let is_zip = |path: &PathBuf| {
        path.extension()
            .is_some_and(|extension| extension.eq_ignore_ascii_case("zip"))
    };
    if arguments
        .out
        .as_ref()
        .is_some_and(|out| !is_zip(out) && out.is_file())
    {
        return Err(Error::usage(
            "`--out` names a file that exists and is no `.zip`",
            "Choose another, or add `--format cyclonedx` for an SBOM.",
        ));
    }
    let name = Upload::name_for(&Skill::load(&files)?, arguments.name.as_deref())?;
    let default = format!("{name}.zip");
    let out = file_for(&arguments.out.unwrap_or(default.clone().into()), &default);
    // An earlier export in the skill's own folder is no part of the skill.
    files
        .files
        .retain(|file| file.path != default && out.as_os_str() != &*file.path);
    let upload = Upload::of(&files, name)?;
    let mut bytes = Cursor::new(Vec::new());
    upload.write(&mut bytes)?;
    let size = bytes.get_ref().len() as u64;
    disk::replace(&out, bytes.into_inner(), worth)?;

    let ui = context.ui;
    upload.warnings.iter().for_each(|warning| ui.warn(warning));
    ui.status(format!(
        "Exported `{}` ({}, {})",
        upload.name,
        words::count(files.files.len(), "file"),
        words::size(size)
    ));
    ui.result(out.display());
    ui.report(
        json!({ "name": upload.name, "path": out, "size": size, "movedKeys": upload.moved_keys }),
    );
    Ok(())
}

fn sbom(context: &Context, arguments: Arguments) -> Result<()> {
    let project = Project::open(context, arguments.global)?;
    let lock = project.lock.as_ref().ok_or_else(|| {
        Error::new(
            "no_lock",
            format!("there is no `{}` to list", lock::FILE),
            "Run `skillpkg install` first.",
        )
    })?;
    let sources = Sources::new(context, &project)?;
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
    let unpacked = open.par_iter().zip(sources.files_of(&open)?);
    let loaded = unpacked.map(|((id, _), files)| Ok((*id, Skill::load(&files)?)));
    skills.extend(loaded.collect::<Result<Vec<_>>>()?);
    let components = lock
        .skills
        .iter()
        .zip(skills.into_values())
        .map(|((id, locked), skill)| Component {
            id,
            locked,
            skill,
            is_direct: project.manifest.dependencies.contains_key(id),
        });
    let components = Vec::from_iter(components);
    let folder = project
        .root
        .file_name()
        .unwrap_or_default()
        .to_string_lossy();
    let name = project
        .manifest
        .package
        .name
        .as_ref()
        .map_or(&*folder, |name| name.as_str());
    let text = format!("{:#}\n", export::sbom(name, &components));
    match &arguments.out.map(|out| file_for(&out, "sbom.json")) {
        None => context.ui.raw(text.as_bytes()),
        Some(out) => {
            disk::replace(out, text, Worth::Disposable)?;
            context.ui.status(format!(
                "Listed {} in `{}`",
                words::count(components.len(), "skill"),
                out.display()
            ));
            context
                .ui
                .report(json!({ "path": out, "skills": components.len() }));
        }
    }
    Ok(())
}
