//! Questions. Without a terminal none is asked.

use std::io::{self, IsTerminal};

use dialoguer::{Confirm, Input, MultiSelect, Password};
use skillpkg_formats::{Error, Result};

use super::{Ui, escape, progress};
use crate::interrupt;

impl Ui {
    pub fn is_interactive(&self) -> bool {
        !self.json && io::stdin().is_terminal() && io::stderr().is_terminal()
    }

    /// Goes on only with `-y` or a yes. `what` says what would happen.
    pub fn consent(&self, what: &str) -> Result<()> {
        let ask = || {
            Confirm::new()
                .with_prompt(format!("{}. Continue?", escape(what)))
                .default(false)
                .interact()
        };
        if self.yes || (self.is_interactive() && by_keys(ask)?) {
            return Ok(());
        }
        Err(Error::new(
            "consent_needed",
            format!("{what}, which needs your consent"),
            "Nothing was changed. Review it, then run the command again with `-y`.",
        ))
    }

    /// The indexes that the user ticks. Check [`Self::is_interactive`] first.
    pub fn pick(&self, question: &str, choices: &[String]) -> Result<Vec<usize>> {
        let width = usize::from(console::Term::stderr().size().1).saturating_sub(8);
        let shown = choices.iter().map(|choice| {
            console::truncate_str(&escape(&choice.replace('\n', " ")), width, "…").into_owned()
        });
        let prompt = format!("{question} (space selects, a selects all, enter confirms)");
        by_keys(|| {
            MultiSelect::new()
                .with_prompt(prompt)
                .items(shown)
                .max_length(15)
                .report(false)
                .interact()
        })
    }

    /// Check [`Self::is_interactive`] first.
    pub fn ask(&self, question: &str) -> Result<String> {
        answer(|| Input::new().with_prompt(escape(question)).interact_text())
    }

    /// Reads without echo. Check [`Self::is_interactive`] first.
    pub fn ask_secret(&self, question: &str) -> Result<String> {
        answer(|| Password::new().with_prompt(escape(question)).interact())
    }
}

/// These prompts hide the cursor, so Ctrl-C must wait until it is shown again.
fn by_keys<T>(ask: impl FnOnce() -> dialoguer::Result<T>) -> Result<T> {
    let _deferral = interrupt::defer();
    answer(ask)
}

fn answer<T>(ask: impl FnOnce() -> dialoguer::Result<T>) -> Result<T> {
    progress::suspend(ask).map_err(|cause| {
        let _ = console::Term::stderr().show_cursor();
        Error::new(
            "cancelled",
            format!("no answer was given: {cause}"),
            "Nothing was changed.",
        )
    })
}
