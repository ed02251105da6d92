use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use clap::Args;
use serde_json::json;
use skillpkg_formats::files::{Folder, SkillFiles, read_document};
use skillpkg_formats::skill::SKILL_MD;
use skillpkg_formats::{Error, Result};

use crate::context::Context;
use crate::executor::catalog::{self, Runnable};
use crate::ui::words;

#[derive(Args)]
pub struct Read {
    /// An installed skill's name
    name: String,
    /// A path inside the skill
    #[arg(default_value = SKILL_MD)]
    file: String,
}

impl Read {
    pub fn run(self, context: &Context) -> Result<()> {
        let Self { name, file } = &self;
        let entry = catalog::look_up(context, name)?.ok_or_else(|| {
            Error::new(
                "not_installed",
                format!("no skill called `{name}` is installed"),
                "See `skillpkg list`, or run `skillpkg install` in its project.",
            )
        })?;
        // A sealed skill's files are gone again before a slow reader can hold the output up.
        let bytes = content(&entry.load(context)?[0], file)?;
        if !context.ui.is_json() {
            context.ui.raw(&bytes);
            return Ok(());
        }
        context
            .ui
            .report(json!({ "skill": entry.name, "file": file }));
        context.ui.report(match String::from_utf8(bytes) {
            Ok(text) => json!({ "text": text }),
            Err(binary) => json!({ "base64": STANDARD.encode(binary.as_bytes()) }),
        });
        Ok(())
    }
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
    Err(Error::new(
        "not_found",
        format!("`{}` has no file `{file}`", skill.name),
        format!(
            "It has {}.",
            words::list([SKILL_MD].into_iter().chain(others), 50)
        ),
    ))
}
