//! A skill as a server holds it between requests.

use skillpkg_formats::{Error, Result};

use crate::commands::Flags;
use crate::context::Context;
use crate::executor::catalog::{Entry, Runnable};
use crate::home::{Config, Home};
use crate::ui::Ui;

pub struct Served {
    /// As at start-up, for lists. A sealed skill's files are no longer there.
    pub listed: Runnable,
    sealed: Option<(Entry, Flags)>,
}

impl Served {
    pub fn new(context: &Context, entry: &Entry, skill: &Runnable) -> Self {
        let mut listed = skill.clone();
        let sealed = listed
            .reseal()
            .then(|| (entry.clone(), context.flags.clone()));
        Self { listed, sealed }
    }

    /// The skill with its files, for one request. A sealed one has its licence checked, which blocks.
    pub fn open(&self) -> Result<Runnable> {
        let Some((entry, flags)) = &self.sealed else {
            return Ok(self.listed.clone());
        };
        let (ui, home) = (Ui::new(flags), Home::locate()?);
        let config = Config::load(&home)?;
        let context = Context::new(flags.clone(), &ui, home, config);
        let mut skills = entry.load(&context)?.into_iter();
        let same = skills.find(|skill| skill.card_file == self.listed.card_file);
        same.ok_or_else(|| {
            Error::new(
                "not_found",
                format!("`{}` has changed since the server started", entry.name),
                "Restart the server.",
            )
        })
    }
}
