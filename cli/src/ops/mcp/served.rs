//! A skill as a server holds it between requests.

use std::path::Path;
use std::sync::Arc;

use skillpkg_formats::{Reason, Result};

use crate::base::Context;
use crate::base::disk::Stamp;
use crate::executor::catalog::{NamedSkill, Runnable, permit};

/// Where skills were loaded from, and how it looked just before.
pub struct Place {
    pub entry: NamedSkill,
    stamps: Vec<Stamp>,
}

impl Place {
    pub fn of(entry: NamedSkill) -> Self {
        let stamps = stamps(&entry.path);
        Self { entry, stamps }
    }

    pub fn is_unchanged(&self) -> bool {
        self.stamps == stamps(&self.entry.path)
    }
}

/// An install replaces the whole folder, and an edit that matters to a list is to a file at its top.
fn stamps(path: &Path) -> Vec<Stamp> {
    let inside = path.read_dir().into_iter().flatten().flatten();
    let metadata = inside.flat_map(|e| e.metadata()).chain(path.metadata());
    metadata.map(|data| Stamp::of(&data)).collect()
}

pub struct Served {
    /// As it was loaded, for lists. A sealed skill's files are no longer there.
    pub listed: Runnable,
    pub place: Arc<Place>,
    is_sealed: bool,
    context: Context,
}

impl Served {
    pub fn new(context: &Context, place: &Arc<Place>, skill: &Runnable) -> Self {
        let (mut listed, place) = (skill.clone(), place.clone());
        Self {
            is_sealed: listed.reseal(),
            listed,
            place,
            context: context.clone(),
        }
    }

    /// The skill with its files, for one request. Blocks, to check policy and any licence again.
    pub fn open(&self) -> Result<Runnable> {
        let (entry, context) = (&self.place.entry, &self.context.reloaded()?);
        if !self.is_sealed {
            let skill = std::slice::from_ref(&self.listed);
            return permit(context, &entry.path, skill).map(|()| self.listed.clone());
        }
        let mut skills = entry.load(context)?.into_iter();
        let same = skills.find(|skill| skill.card_file == self.listed.card_file);
        same.ok_or_else(|| {
            let message = format!("`{}` has just changed", entry.name);
            Reason::NotFound.error(message, "List the skills again.")
        })
    }
}
