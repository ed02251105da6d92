//! Finds the files of a skill that is to be run or served: by its name, its path or its source.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use skillpkg_formats::card::{Card, is_card_file};
use skillpkg_formats::files::{Folder, SkillFiles, read_document};
use skillpkg_formats::skill::SKILL_MD;
use skillpkg_formats::{Error, FolderName, IoContext, Result, path, text};
use tempfile::TempDir;

use super::job::private_folder;
use crate::context::Context;
use crate::home::Stored;
use crate::project;

/// A skill whose files are on disk.
pub struct Runnable {
    pub name: String,
    /// Absolute, with links followed.
    pub folder: PathBuf,
    /// The card's file in that folder.
    pub card_file: Option<String>,
    pub card: Option<Card>,
    /// False for a card that merely lies in the folder, beside files that are not its own.
    pub owns_folder: bool,
    _copy: Option<Arc<TempDir>>,
}

/// A name that the user can run, and where it leads.
pub struct Entry {
    pub name: String,
    /// A skill's folder or a card's file.
    pub path: PathBuf,
}

/// The cards that `register` has made runnable by name.
#[derive(Default, Serialize, Deserialize)]
pub struct Registered {
    pub cards: BTreeMap<String, PathBuf>,
}

impl Stored for Registered {
    const FILE: &'static str = "registered.json";
    const FORMAT: u32 = 1;
}

/// Everything that has a name, the first of a name being the one that it means:
/// the project's skills, then the registered cards, then the user's skills.
pub fn entries(context: &Context) -> Result<Vec<Entry>> {
    registered(context)
}

pub fn registered(context: &Context) -> Result<Vec<Entry>> {
    let cards = context.home.load::<Registered>()?.cards.into_iter();
    Ok(cards.map(|(name, path)| Entry { name, path }).collect())
}

/// Says whether there was such a card. Its file is left alone.
pub fn unregister(context: &Context, name: &str) -> Result<bool> {
    let is_known = context.home.load::<Registered>()?.cards.contains_key(name);
    let forget = |registered: &mut Registered| Ok(registered.cards.remove(name).is_some());
    Ok(is_known && context.home.update(forget)?)
}

/// The skills that a word of the command line means. Only a folder or a source can hold several.
pub fn find(context: &Context, word: &str) -> Result<Vec<Runnable>> {
    let path = context.home.expand(word);
    let is_file = is_card_file(path::file_name(word)) && !word.contains(':');
    if word.starts_with(['.', '/', '~', '\\'])
        || is_file
        || (word.contains(['/', '\\']) && path.exists())
    {
        return at(context, &path);
    }
    let name = FolderName::from_skill_name(word);
    let mut known = entries(context)?.into_iter();
    match known.find(|entry| Some(&*entry.name) == name.as_ref().map(FolderName::as_str)) {
        Some(entry) => entry.load(context),
        None => Err(Error::new(
            "not_installed",
            format!("no skill called `{word}` is installed or registered"),
            match path.exists() {
                true => format!("For the folder of that name, write `./{word}`."),
                false => format!("See `skillpkg list`, or run a release with `{word}@latest`."),
            },
        )),
    }
}

impl Entry {
    pub fn load(&self, context: &Context) -> Result<Vec<Runnable>> {
        if !self.path.exists() {
            let (name, path) = (&self.name, self.path.display());
            return Err(Error::new(
                "not_found",
                format!("`{name}` should be at `{path}`, which is gone"),
                format!("Install or register it again, or run `skillpkg remove {name}`."),
            ));
        }
        let mut skills = at(context, &self.path)?;
        if let [only] = &mut skills[..] {
            only.name.clone_from(&self.name);
        }
        Ok(skills)
    }
}

/// One for each card of a folder or file, or else one for the folder's `SKILL.md`.
pub fn in_place(path: &Path) -> Result<Vec<Runnable>> {
    let real = path.canonicalize().cannot("open", path)?;
    let (folder, file) = match (real.is_dir(), real.parent(), real.file_name()) {
        (false, Some(folder), Some(name)) => (folder, Some(name.to_string_lossy())),
        _ => (&*real, None),
    };
    let file = file.as_deref().filter(|name| *name != SKILL_MD);
    load(folder, file, None)
}

/// Like [`in_place`], but never with the whole project or home folder as a skill's own.
pub fn at(context: &Context, path: &Path) -> Result<Vec<Runnable>> {
    let mut skills = in_place(path)?;
    let Some(folder) = skills
        .iter()
        .find(|s| s.owns_folder)
        .map(|s| s.folder.clone())
    else {
        return Ok(skills);
    };
    if (context.home.user.canonicalize()).is_ok_and(|home| home.starts_with(&folder)) {
        skills
            .iter_mut()
            .for_each(|skill| skill.owns_folder = false);
    } else if folder.join(".git").exists() || project::locate(context, false)?.starts_with(&folder)
    {
        // It gets the files that would be packed, without `.git`, `.env` and the like.
        let (source, inside) = Folder::around(&folder)?;
        let only_card = skills[0].card_file.as_deref().filter(|_| skills.len() == 1);
        return copied(&SkillFiles::select(Arc::new(source), &inside)?, only_card);
    }
    Ok(skills)
}

/// Writes the files to a temporary folder, which lasts as long as the skills do.
pub fn copied(files: &SkillFiles, card_file: Option<&str>) -> Result<Vec<Runnable>> {
    files.check()?;
    let copy = Arc::new(private_folder()?);
    for file in &files.files {
        let (target, (_, mut content)) = (copy.path().join(&file.path), files.open(file)?);
        let mut options = fs::File::options();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(
            &mut options,
            if file.executable { 0o755 } else { 0o644 },
        );
        fs::create_dir_all(target.parent().unwrap_or(&target))
            .and_then(|()| options.write(true).create_new(true).open(&target))
            .and_then(|mut written| std::io::copy(&mut content, &mut written))
            .cannot("write", &target)?;
    }
    let mut skills = load(copy.path(), card_file, Some(&copy))?;
    for skill in skills.iter_mut().filter(|skill| skill.card.is_none()) {
        files.folder_name().clone_into(&mut skill.name);
    }
    Ok(skills)
}

fn load(
    folder: &Path,
    card_file: Option<&str>,
    copy: Option<&Arc<TempDir>>,
) -> Result<Vec<Runnable>> {
    let entries = fs::read_dir(folder).cannot("list", folder)?.flatten();
    let mut names: Vec<String> = entries
        .filter_map(|e| e.file_name().into_string().ok())
        .collect();
    names.sort();
    let has_skill_md = names.iter().any(|name| name.eq_ignore_ascii_case(SKILL_MD));
    names.retain(|name| card_file.map_or_else(|| is_card_file(name), |file| file == name));
    let runnable = |name: String, card_file: Option<String>, card| {
        let is_folders_own = |file: &String| {
            file.to_lowercase()
                .rsplit_once('.')
                .is_some_and(|(stem, _)| stem == "skill")
        };
        Runnable {
            name,
            folder: folder.to_owned(),
            owns_folder: has_skill_md
                || copy.is_some()
                || card_file.as_ref().is_some_and(is_folders_own),
            card_file,
            card,
            _copy: copy.cloned(),
        }
    };
    if names.is_empty() && has_skill_md {
        let name = folder.file_name().unwrap_or_default().to_string_lossy();
        return Ok(vec![runnable(name.into_owned(), None, None)]);
    }
    if names.is_empty() {
        return Err(Error::new(
            "no_skill",
            format!("`{}` has no card and no `{SKILL_MD}`", folder.display()),
            "Name a skill's folder, or a card: `skill.yaml` or `NAME.skill.yaml`.",
        ));
    }
    let source = Folder::unpacked(folder);
    let read = |file: String| {
        let card = Card::parse(text::decode(&read_document(&source, &file)?, &file)?, &file)?;
        Ok(runnable(card.name.clone(), Some(file), Some(card)))
    };
    names.into_iter().map(read).collect()
}

impl Runnable {
    /// Where a path from the skill's folder really is, if it exists and stays inside.
    fn inside(&self, path: &str) -> Option<PathBuf> {
        let real = self
            .folder
            .join(path::resolve("", path)?)
            .canonicalize()
            .ok();
        real.filter(|real| real.starts_with(&self.folder))
    }

    pub fn has(&self, path: &str) -> bool {
        self.inside(path).is_some()
    }

    pub fn file(&self, path: &str) -> Result<PathBuf> {
        self.inside(path)
            .filter(|real| real.is_file())
            .ok_or_else(|| {
                Error::new(
                    "not_found",
                    format!("`{}` has no file `{path}`", self.name),
                    "Give a path inside the skill's folder, such as `scripts/run.py`.",
                )
            })
    }

    /// What a run of this script may read of the skill.
    pub fn readable(&self, script: &Path) -> Vec<PathBuf> {
        let is_subfolder =
            |folder: &&Path| folder.starts_with(&self.folder) && *folder != self.folder;
        let around = match self.owns_folder {
            true => Some(&*self.folder),
            false => script.parent().filter(is_subfolder),
        };
        let script = Some(script).filter(|script| around.is_none_or(|a| !script.starts_with(a)));
        around
            .into_iter()
            .chain(script)
            .map(Path::to_owned)
            .collect()
    }
}
