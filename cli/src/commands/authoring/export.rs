//! `skillpkg export`.

use std::path::PathBuf;

use clap::ValueEnum;
use skillpkg_formats::{Reason, Result};

use crate::base::words;
use crate::commands::Context;
use crate::ops::authoring;

#[derive(clap::Args)]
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
    let (ui, skill, name) = (context.ui, arguments.skill, arguments.name);
    match arguments.format {
        Format::Zip => {
            let skill = skill.as_deref().unwrap_or(".");
            let zip = authoring::zip(context, skill, name.as_deref(), arguments.out)?;
            let (files, size) = (words::count(zip.files, "file"), words::size(zip.size));
            ui.status(format!("Exported `{}` ({files}, {size})", zip.name));
            ui.result(zip.path.display());
            ui.report(zip);
        }
        Format::Cyclonedx if skill.is_some() || name.is_some() => {
            return Err(Reason::Usage.error(
                "an SBOM lists all of the project's skills",
                "Leave out the skill and `--as`.",
            ));
        }
        Format::Cyclonedx => {
            let sbom = authoring::sbom(context, arguments.global, arguments.out)?;
            ui.report(&sbom);
            let skills = words::count(sbom.skills, "skill");
            match sbom.path {
                None => ui.raw(sbom.text.as_bytes()),
                Some(path) => ui.status(format!("Listed {skills} in `{}`", path.display())),
            }
        }
    }
    Ok(())
}
