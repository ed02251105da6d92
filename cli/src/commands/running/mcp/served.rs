//! A skill as a server holds it between requests.

use std::path::Path;
use std::sync::Arc;

use skillpkg_formats::{Error, Result};

use crate::commands::Flags;
use crate::context::Context;
use crate::disk::{self, Stamp};
use crate::executor::catalog::{Entry, Runnable, permit};
use crate::home::{Config, Home};
use crate::ui::Ui;

/// Where skills were loaded from, and how it looked just before.
pub struct Place {
    pub entry: Entry,
    stamps: Vec<Stamp>,
}

impl Place {
    pub fn of(entry: Entry) -> Self {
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
    let metadata = inside
        .map(|entry| entry.metadata())
        .chain([path.metadata()]);
    metadata.flatten().map(|data| disk::stamp(&data)).collect()
}

pub struct Served {
    /// As it was loaded, for lists. A sealed skill's files are no longer there.
    pub listed: Runnable,
    pub place: Arc<Place>,
    is_sealed: bool,
    flags: Flags,
}

impl Served {
    pub fn new(context: &Context, place: &Arc<Place>, skill: &Runnable) -> Self {
        let (mut listed, place) = (skill.clone(), place.clone());
        Self {
            is_sealed: listed.reseal(),
            listed,
            place,
            flags: context.flags.clone(),
        }
    }

    /// The skill with its files, for one request. Policy is checked again, and a sealed skill's licence, which blocks.
    pub fn open(&self) -> Result<Runnable> {
        let (entry, flags) = (&self.place.entry, &self.flags);
        if !self.is_sealed {
            let skill = std::slice::from_ref(&self.listed);
            return in_context(flags, |context| permit(context, &entry.path, skill))
                .map(|()| self.listed.clone());
        }
        let mut skills = in_context(flags, |context| entry.load(context))?.into_iter();
        let same = skills.find(|skill| skill.card_file == self.listed.card_file);
        same.ok_or_else(|| {
            let message = format!("`{}` has just changed", entry.name);
            Error::new("not_found", message, "List the skills again.")
        })
    }
}

/// A command's context cannot move to another thread, so work on one makes its own.
pub fn in_context<T>(flags: &Flags, work: impl FnOnce(&Context) -> Result<T>) -> Result<T> {
    let (ui, home) = (Ui::new(flags), Home::locate()?);
    let config = Config::load(&home)?;
    work(&Context::new(flags.clone(), &ui, home, config))
}
