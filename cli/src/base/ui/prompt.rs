//! Questions. Without a terminal none is asked.

use std::cell::RefCell;
use std::fmt::Display;
use std::io::{self, IsTerminal};

use dialoguer::{Confirm, Input, Password};
use inquire::{InquireError, MultiSelect};
use skillpkg_formats::{Reason, Result};

use super::{Ui, escape, progress, words};
use crate::base::interrupt;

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
        Err(Reason::ConsentNeeded.error(
            format!("{what}, which needs your consent"),
            "Nothing was changed. Review it, then run the command again with `-y`.",
        ))
    }

    /// The indexes that the user ticks or, with none ticked, the only choice that matches what they typed.
    /// Each choice is a name and a description. Check [`Self::is_interactive`] first.
    pub fn pick(&self, question: &str, choices: &[(&str, &str)]) -> Result<Vec<usize>> {
        let columns = usize::from(console::Term::stderr().size().1).saturating_sub(8);
        let width = choices
            .iter()
            .map(|(name, _)| name.chars().count())
            .max()
            .unwrap_or_default();
        let show = |(name, description): &(&str, &str)| {
            let line = format!("{name:width$}  {}", description.replace('\n', " "));
            console::truncate_str(&escape(&line), columns, "…").into_owned()
        };
        let rank = |typed: &str, index: usize| {
            let (typed, (name, description)) = (typed.to_lowercase(), choices[index]);
            let matches = [
                description.to_lowercase().contains(&typed),
                name.contains(&typed),
                name == typed,
            ];
            matches.iter().rposition(|is_match| *is_match)
        };
        let last_typed = RefCell::new(String::new());
        // The best matches come first, and equal ones keep their order.
        let score = |typed: &str, _: &String, _: &str, index: usize| {
            typed.clone_into(&mut last_typed.borrow_mut());
            Some((rank(typed, index)? * choices.len()) as i64 - index as i64)
        };
        let picker = MultiSelect::new(question, choices.iter().map(show).collect())
            .with_help_message("type to filter, space selects, → selects all shown, enter confirms")
            .with_scorer(&score)
            .with_formatter(&|_| String::new())
            .with_page_size(15);
        let ticked = by_keys(|| {
            // It reads Ctrl-C as a key, so the terminal sends no signal.
            picker.raw_prompt().inspect_err(|error| {
                if matches!(error, InquireError::OperationInterrupted) {
                    let _ = signal_hook::low_level::raise(signal_hook::consts::SIGINT);
                }
            })
        })?;
        let (ticked, typed) = (
            Vec::from_iter(ticked.iter().map(|choice| choice.index)),
            last_typed.borrow(),
        );
        // A space between two typed words ticks a row, which the second word may then hide.
        if ticked.iter().any(|index| rank(&typed, *index).is_none()) {
            let names = words::list(ticked.iter().map(|index| choices[*index].0), 20);
            self.consent(&format!("this takes {names}"))?;
        }
        if !ticked.is_empty() || typed.is_empty() {
            return Ok(ticked);
        }
        let best = (0..choices.len())
            .filter_map(|index| rank(&typed, index))
            .max();
        let matches = Vec::from_iter(
            (0..choices.len()).filter(|index| best.is_some() && rank(&typed, *index) == best),
        );
        Ok(if matches.len() == 1 {
            matches
        } else {
            Vec::new()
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
fn by_keys<T, E: Display>(ask: impl FnOnce() -> Result<T, E>) -> Result<T> {
    let _deferral = interrupt::defer();
    answer(ask)
}

fn answer<T, E: Display>(ask: impl FnOnce() -> Result<T, E>) -> Result<T> {
    progress::suspend(ask).map_err(|cause| {
        let _ = console::Term::stderr().show_cursor();
        Reason::Cancelled.error(
            format!("no answer was given: {cause}"),
            "Nothing was changed.",
        )
    })
}
