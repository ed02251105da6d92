//! Keeps commands that write a skill's text elsewhere from doing so unnoticed with a licensed one.

use skillpkg_formats::package::Folder;
use skillpkg_formats::project::Delivery;
use skillpkg_formats::{Reason, Result};

use crate::base::Context;
use crate::license::is_licensed_copy;
use crate::project::Project;
use crate::source::{Sources, licensed_release};

/// Whether a copy of `target`, a path, name or spec, must be owner-only. A sealed skill is refused.
pub fn copy_is_private(context: &Context, target: &str) -> Result<bool> {
    match delivery(context, target)? {
        Delivery::Plain => Ok(false),
        Delivery::Licensed => {
            let warning = format!(
                "`{target}` is licensed, and a copy holds its text in the clear: keep that out of git, and to yourself"
            );
            context.ui.warn(warning);
            Ok(true)
        }
        Delivery::Sealed => Err(Reason::LicensedCopy.error(
            format!("`{target}` is sealed, so its text is not written out"),
            "Agents read it with `skillpkg read`, or through `skillpkg mcp`.",
        )),
    }
}

fn delivery(context: &Context, target: &str) -> Result<Delivery> {
    let path = context.home.expand(target);
    let path = path.canonicalize().unwrap_or(path);
    let folder = path.parent().filter(|_| path.is_file()).unwrap_or(&path);
    if target.ends_with(".age") || is_licensed_copy(&Folder::unpacked(folder), "") {
        return Ok(Delivery::Licensed);
    }
    if path.exists() {
        return Ok(Delivery::Plain);
    }
    let project = Project::with_installed(context, target)?;
    if let Some((_, locked)) = project.find(target) {
        return Ok(locked.delivery());
    }
    let listed = licensed_release(&Sources::new(&project)?, &project, target)?;
    listed.map_or(Ok(Delivery::Plain), |it| Ok(it.locked()?.delivery()))
}
