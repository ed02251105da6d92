//! `read`.

use std::sync::Arc;

use skillpkg_formats::package::{Folder, SKILL_MD, SkillFiles, read_document};
use skillpkg_formats::{Reason, Result};

use crate::base::{Context, words};
use crate::executor::catalog::{self, Runnable};

/// Gives the skill's name, and the file's content. A sealed skill's files are gone again by then.
pub fn read(context: &Context, name: &str, file: &str) -> Result<(String, Vec<u8>)> {
    let found = catalog::find(context, name)?;
    Ok((found[0].name.clone(), content(&found[0], file)?))
}

fn content(skill: &Runnable, file: &str) -> Result<Vec<u8>> {
    let folder = Folder::unpacked(&skill.folder);
    if let Some(real) = skill.file(file).ok().filter(|_| skill.owns_folder) {
        let inside = real.strip_prefix(&skill.folder).expect("it is the skill's");
        return read_document(&folder, &inside.to_string_lossy());
    }
    if let Some(card) = skill.card.as_ref().filter(|_| file == SKILL_MD) {
        return Ok(card.skill_md(&skill.name).into());
    }
    let mut paths = vec![SKILL_MD.to_owned()];
    if skill.owns_folder {
        let files = SkillFiles::select(Arc::new(folder), "")?.files.into_iter();
        paths.extend(files.map(|file| file.path).filter(|path| path != SKILL_MD));
    }
    let message = format!("`{}` has no file `{file}`", skill.name);
    Err(Reason::NotFound.error(message, format!("It has {}.", words::list(paths, 50))))
}
