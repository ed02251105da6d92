//! A skill whose files are on disk, in their own place or in a temporary copy.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use skillpkg_formats::package::card::{Card, is_card_file, may_be_card};
use skillpkg_formats::package::files::create_file;
use skillpkg_formats::package::{Folder, SKILL_MD, SkillFiles, read_document};
use skillpkg_formats::{IoContext, Reason, Result, path, text};
use tempfile::TempDir;

use crate::base::disk::private_folder;
use crate::base::interrupt::Deferral;

#[derive(Clone)]
pub struct Runnable {
    pub name: String,
    /// Absolute, with links followed.
    pub folder: PathBuf,
    /// The card's file in that folder.
    pub card_file: Option<String>,
    pub card: Option<Card>,
    /// False for a card that merely lies in the folder, and has no file there but its script.
    pub owns_folder: bool,
    copy: Option<Arc<TempDir>>,
    /// For a sealed skill, holds a signal back until its copy is gone.
    unsealed: Option<Arc<Deferral>>,
}

/// One for each card of a folder or file, or else one for the folder's `SKILL.md`.
pub fn in_place(path: &Path) -> Result<Vec<Runnable>> {
    let real = path.canonicalize().cannot("open", path)?;
    match (real.is_dir(), real.parent(), real.file_name()) {
        (false, Some(folder), Some(name)) if name == SKILL_MD => load(folder, None),
        (false, Some(folder), Some(name)) => load(folder, Some(&name.to_string_lossy())),
        _ => load(&real, None),
    }
}

/// Writes the files to a temporary folder, which lasts as long as the skills do.
pub fn copied(files: &SkillFiles, card_file: Option<&str>) -> Result<Vec<Runnable>> {
    files.check()?;
    let copy = Arc::new(private_folder()?);
    for file in &files.files {
        let (target, (_, mut content)) = (copy.path().join(&file.path), files.open(file)?);
        fs::create_dir_all(target.parent().unwrap_or(&target))
            .and_then(|()| create_file(&target, file.executable))
            .and_then(|mut written| std::io::copy(&mut content, &mut written))
            .cannot("write", &target)?;
    }
    let mut skills = load(copy.path(), card_file)?;
    for skill in &mut skills {
        (skill.copy, skill.owns_folder) = (Some(copy.clone()), true);
        if skill.card.is_none() {
            files.folder_name().clone_into(&mut skill.name);
        }
    }
    Ok(skills)
}

/// `deferral` keeps Ctrl-C from leaving the files behind.
pub fn of_unsealed(files: SkillFiles, deferral: Deferral) -> Result<Vec<Runnable>> {
    let (deferral, skills) = (Arc::new(deferral), copied(&files, None));
    drop(files);
    let hold = |skill| Runnable {
        unsealed: Some(deferral.clone()),
        ..skill
    };
    Ok(skills?.into_iter().map(hold).collect())
}

fn load(folder: &Path, named_file: Option<&str>) -> Result<Vec<Runnable>> {
    let entries = fs::read_dir(folder).cannot("list", folder)?.flatten();
    let mut names = Vec::from_iter(entries.flat_map(|entry| entry.file_name().into_string()));
    let has_skill_md = names.iter().any(|name| name.eq_ignore_ascii_case(SKILL_MD));
    names.retain(|name| is_card_file(name));
    names.sort();
    let is_folders_own = |file: &str| file.split('.').count() == 2 && is_card_file(file);
    let name = folder.file_name().unwrap_or_default();
    let whole = Runnable {
        name: name.to_string_lossy().into_owned(),
        folder: folder.to_owned(),
        card_file: None,
        card: None,
        owns_folder: has_skill_md || (names.len() == 1 && named_file.is_none_or(is_folders_own)),
        copy: None,
        unsealed: None,
    };

    let (source, mut skills) = (Folder::unpacked(folder), Vec::new());
    for file in named_file.map_or(names, |file| vec![file.to_owned()]) {
        let bytes = read_document(&source, &file)?;
        let text = text::decode(&bytes, &file)?;
        // Beside a `SKILL.md`, a file such as `skill.json` may be another tool's.
        if has_skill_md && named_file.is_none() && !may_be_card(text) {
            continue;
        }
        let card = Card::parse(text, &file)?;
        skills.push(Runnable {
            name: card.name.clone(),
            card_file: Some(file),
            card: Some(card),
            ..whole.clone()
        });
    }
    match (skills.is_empty(), has_skill_md) {
        (false, _) => Ok(skills),
        (true, true) => Ok(vec![whole]),
        (true, false) => Err(Reason::NoSkill.error(
            format!("`{}` has no card and no `{SKILL_MD}`", folder.display()),
            "Name a skill's folder, or a card: `skill.yaml` or `NAME.skill.yaml`.",
        )),
    }
}

impl Runnable {
    /// Lets go of a sealed skill's files, and gives whether it is one.
    pub fn reseal(&mut self) -> bool {
        self.copy.take_if(|_| self.unsealed.is_some());
        self.unsealed.take().is_some()
    }

    /// Where a path from the skill's folder really is, if it exists and stays inside.
    fn inside(&self, path: &str) -> Option<PathBuf> {
        let real = self.folder.join(path::resolve("", path)?).canonicalize();
        real.ok().filter(|real| real.starts_with(&self.folder))
    }

    pub fn has(&self, path: &str) -> bool {
        self.inside(path).is_some()
    }

    pub fn file(&self, path: &str) -> Result<PathBuf> {
        let real = self.inside(path).filter(|real| real.is_file());
        real.ok_or_else(|| {
            let remedy = "Give a path inside the skill's folder, such as `scripts/run.py`.";
            Reason::NotFound.error(format!("`{}` has no file `{path}`", self.name), remedy)
        })
    }
}
