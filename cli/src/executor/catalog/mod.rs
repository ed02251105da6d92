//! Finds the files of a skill that is to be run or served: by its name, its path or its source.

mod names;
mod permit;
mod runnable;

use std::path::Path;
use std::sync::Arc;

pub use names::{NamedSkill, Registered, entries, look_up, registered, unregister};
pub use permit::permit;
pub use runnable::{Runnable, copied, in_place};
use skillpkg_formats::package::card::is_card_file;
use skillpkg_formats::package::{Folder, SkillFiles};
use skillpkg_formats::project::{Delivery, Named, Target};
use skillpkg_formats::{Reason, Result, path};

use super::job::interpreter;
use crate::base::{Context, interrupt, words};
use crate::license;
use crate::project::{self, Project};
use crate::source::{self, Sources, check_origin};

/// The skills that a word of the command line means. Only a folder can hold several.
pub fn find(context: &Context, word: &str) -> Result<Vec<Runnable>> {
    let path = context.home.expand(word);
    let is_card = is_card_file(path::file_name(word)) && !word.contains(':');
    let is_nested = word.contains(['/', '\\']) && path.exists();
    let target = source::parse_spec(word).map(|spec| spec.target);
    let is_archive = matches!(target, Ok(Target::Archive(_)));
    if (is_card || is_nested || matches!(target, Ok(Target::Path(_)))) && !is_archive {
        return at(context, &path);
    }
    if !word.contains(':') && !is_archive && looks_local(word) {
        return Err(Reason::NotFound.error(
            format!("there is no `{word}` here"),
            format!(
                "A script goes after its skill: `skillpkg run SKILL {word}`. \
                 For a repository, write `github:{word}`."
            ),
        ));
    }
    let scoped = word.strip_prefix('@').and_then(|rest| rest.split_once('/'));
    let name = scoped.map_or(word, |(_, name)| name);
    if is_archive || name.contains(['@', '/', ':']) {
        return fetch(context, word);
    }
    // A bare name is never fetched: a slip of the finger must not run a stranger's code.
    let entry = look_up(context, word)?.ok_or_else(|| {
        Reason::NotInstalled.error(
            format!("no skill called `{word}` is installed or registered"),
            match path.exists() {
                true => format!("For the folder of that name, write `./{word}`."),
                false => format!("See `skillpkg list`, or run a release with `{word}@latest`."),
            },
        )
    })?;
    entry.load(context)
}

/// A mistyped `cards/x` or a stray `scripts/x.py` must not be fetched as `owner/repo` and run.
fn looks_local(word: &str) -> bool {
    word.split_once('/').is_some_and(|(first, _)| {
        Path::new(first).is_dir() || interpreter::by_extension(Path::new(word)).is_some()
    })
}

impl NamedSkill {
    pub fn load(&self, context: &Context) -> Result<Vec<Runnable>> {
        if !self.path.exists() {
            let (name, path) = (&self.name, self.path.display());
            return Err(Reason::NotFound.error(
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

/// The skills at `path`, if policy allows them.
pub fn at(context: &Context, path: &Path) -> Result<Vec<Runnable>> {
    let skills = open(context, path)?;
    permit(context, path, &skills).map(|()| skills)
}

/// Like [`in_place`], but never with a whole project or home folder open as the skill's own.
fn open(context: &Context, path: &Path) -> Result<Vec<Runnable>> {
    if let Some(release) = license::sealed_release(path) {
        return unseal(context, &release);
    }
    let mut skills = in_place(path)?;
    // Skills that are loaded together share their folder, and all own it or none does.
    let (folder, owns_folder) = (skills[0].folder.clone(), skills[0].owns_folder);
    if !owns_folder {
        return Ok(skills);
    }
    if (context.home.user.canonicalize()).is_ok_and(|home| home.starts_with(&folder)) {
        for skill in &mut skills {
            skill.owns_folder = false;
        }
    } else if folder.join(".git").exists() || project::locate(context, false)?.starts_with(&folder)
    {
        // It gets the files that would be packed, without `.git`, `.env` and the like.
        let (source, inside) = Folder::around(&folder)?;
        let only_card = skills[0].card_file.as_deref().filter(|_| skills.len() == 1);
        return copied(&SkillFiles::select(Arc::new(source), &inside)?, only_card);
    }
    Ok(skills)
}

/// Verifies a skill as an install would, under the same policy, and installs nothing.
fn fetch(context: &Context, spec: &str) -> Result<Vec<Runnable>> {
    let project = Project::open(context, false)?;
    let sources = Sources::new(&project)?;
    let found = source::browse(&sources, &project, spec, &[])?;
    let [skill] = &found[..] else {
        let names = words::list(found.iter().map(|skill| &skill.id), 20);
        let message = format!("that source has several skills: {names}");
        return Err(Reason::Usage.error(message, "Pick one by adding `@NAME` to it."));
    };
    let (policies, locked) = (&sources.policies, &skill.locked);
    check_origin(&sources, &project, (&skill.id, locked))?;
    policies.check_rules(&skill.id, locked.tree, &skill.files)?;
    sources.pins.save()?;
    project.grants.save()?;
    copied(&skill.files, None)
}

/// Opens the sealed skill `NAME@VERSION`, while its licence lasts.
fn unseal(context: &Context, release: &str) -> Result<Vec<Runnable>> {
    let is_it = |(id, skill): &Named| {
        skill.delivery() == Delivery::Sealed && format!("{id}@{}", skill.revision()) == release
    };
    for global in [false, true] {
        let project = Project::open(context, global)?;
        if let Some((id, skill)) = project.locked().find(is_it) {
            let sources = Sources::new(&project)?;
            source::check_license(&sources, id, skill)?;
            let deferral = interrupt::defer();
            let files = source::files_of(&sources, &[(id, skill)])?.remove(0);
            return runnable::of_unsealed(files, deferral);
        }
    }
    Err(Reason::NotInstalled.error(
        format!("the sealed skill `{release}` is in no lock here"),
        "Run `skillpkg install` in its project.",
    ))
}
