//! `read`.

use std::sync::Arc;

use skillpkg_formats::package::{Folder, SKILL_MD, SkillFiles, read_document};
use skillpkg_formats::{Reason, Result};

use crate::base::{Context, words};
use crate::executor::catalog;
use crate::executor::catalog::Runnable;

/// Gives the skill's name, and the file's content. A sealed skill's files are gone again by then.
pub fn read(context: &Context, name: &str, file: &str) -> Result<(String, Vec<u8>)> {
    let entry = catalog::look_up(context, name)?.ok_or_else(|| {
        Reason::NotInstalled.error(
            format!("no skill called `{name}` is installed"),
            "See `skillpkg list`, or run `skillpkg install` in its project.",
        )
    })?;
    let bytes = content(&entry.load(context)?[0], file)?;
    Ok((entry.name, bytes))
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
    let files = skill
        .owns_folder
        .then(|| SkillFiles::select(Arc::new(folder), ""));
    let files = files.transpose()?.map(|all| all.files).unwrap_or_default();
    let others = files
        .iter()
        .map(|file| &*file.path)
        .filter(|path| *path != SKILL_MD);
    Err(Reason::NotFound.error(
        format!("`{}` has no file `{file}`", skill.name),
        format!(
            "It has {}.",
            words::list([SKILL_MD].into_iter().chain(others), 50)
        ),
    ))
}
