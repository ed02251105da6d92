//! Where a name leads: to the project's skill, else to a registered card, else to the user's skill.

use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use skillpkg_formats::{FolderName, Result};

use crate::base::{Context, Stored};
use crate::project::{self, Project, Record};

/// Nearly every installed skill is in one of these. Looking there first spares reading the lock
/// and the install record, and finds the skills that a fresh clone has committed.
const USUAL_ROOTS: [&str; 2] = [".agents/skills", ".claude/skills"];

#[derive(Clone)]
pub struct NamedSkill {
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

/// By a skill's folder or, for an installed package, by the package's name.
pub fn look_up(context: &Context, word: &str) -> Result<Option<NamedSkill>> {
    let (word, is_scoped) = (word.to_lowercase(), word.starts_with('@'));
    let folder = FolderName::from_skill_name(&word).filter(|_| !is_scoped);
    let folder = folder.as_ref().map(FolderName::as_str);
    let installed = |global| -> Result<Option<NamedSkill>> {
        if let Some(name) = folder
            && let Some(entry) = Usual::of(context, global)?.find(name)
        {
            return Ok(Some(entry));
        }
        let mut recorded = recorded(context, global)?.into_iter();
        let found = recorded.find(|(id, entry)| *id == word || Some(&*entry.name) == folder);
        Ok(found.map(|(_, entry)| entry))
    };
    if let Some(entry) = installed(false)? {
        return Ok(Some(entry));
    }
    let mut cards = registered(context)?.into_iter();
    let card = cards.find(|card| Some(&*card.name) == folder);
    card.map_or_else(|| installed(true), |card| Ok(Some(card)))
}

/// Every name, with what [`look_up`] gives for it.
pub fn entries(context: &Context) -> Result<Vec<NamedSkill>> {
    let installed = |global| -> Result<Vec<NamedSkill>> {
        let mut entries = Usual::of(context, global)?.all();
        let recorded = recorded(context, global)?.into_iter();
        entries.extend(recorded.map(|(_, entry)| entry));
        Ok(entries)
    };
    let all = [installed(false)?, registered(context)?, installed(true)?];
    let mut seen = HashSet::new();
    let is_first = |entry: &NamedSkill| seen.insert(entry.name.clone());
    Ok(all.into_iter().flatten().filter(is_first).collect())
}

pub fn registered(context: &Context) -> Result<Vec<NamedSkill>> {
    let cards = context.home.load::<Registered>()?.cards.into_iter();
    let named = |(name, path)| NamedSkill { name, path };
    Ok(cards.map(named).collect())
}

/// Says whether there was such a card. Its file is left alone.
pub fn unregister(context: &Context, name: &str) -> Result<bool> {
    let is_known = context.home.load::<Registered>()?.cards.contains_key(name);
    let forget = |registered: &mut Registered| Ok(registered.cards.remove(name).is_some());
    Ok(is_known && context.home.update(forget)?)
}

/// Each copy in the install record, with its skill's id.
fn recorded(context: &Context, global: bool) -> Result<Vec<(String, NamedSkill)>> {
    let project = Project::open(context, global)?;
    let record = Record::load(&project)?;
    let entries = record.copies().filter_map(|(path, installed)| {
        let name = path.file_name()?.to_str()?.to_owned();
        let path = path.canonicalize().ok()?;
        let may_read = project.grants.may_read(&path);
        may_read.then(|| (installed.id.to_string(), NamedSkill { name, path }))
    });
    Ok(entries.collect())
}

/// The usual skills folders of a project or of the user.
struct Usual {
    base: PathBuf,
    global: bool,
}

impl Usual {
    fn of(context: &Context, global: bool) -> Result<Self> {
        let base = match global {
            true => context.home.user.clone(),
            false => project::locate(context, false)?,
        };
        Ok(Self { base, global })
    }

    fn find(&self, name: &str) -> Option<NamedSkill> {
        let real = |root| self.base.join(root).join(name).canonicalize().ok();
        // A cloned project's link must not open a folder outside it.
        let is_ours =
            |path: &PathBuf| path.is_dir() && (self.global || path.starts_with(&self.base));
        let path = USUAL_ROOTS.into_iter().filter_map(real).find(is_ours)?;
        let name = name.to_owned();
        Some(NamedSkill { name, path })
    }

    fn all(&self) -> Vec<NamedSkill> {
        let roots = USUAL_ROOTS.map(|root| self.base.join(root).read_dir());
        let names = (roots.into_iter().flatten().flatten().flatten())
            .filter_map(|entry| entry.file_name().to_str()?.parse::<FolderName>().ok());
        names.filter_map(|name| self.find(name.as_str())).collect()
    }
}
