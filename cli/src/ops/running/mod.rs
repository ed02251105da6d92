//! Running, testing and reading skills.

mod inputs;
mod read;
mod register;
mod run;

pub use read::read;
pub use register::Register;
pub use run::{Finished, Ran, Run};
use skillpkg_formats::Result;

use crate::base::{Context, interrupt};
use crate::executor::cases::{self, TestReport};
use crate::executor::catalog;
use crate::executor::job::{Options, Runner};

/// Each word is a path, or else a skill's name or source.
pub fn test(context: &Context, words: &[String], options: &Options) -> Result<TestReport> {
    let runner = Runner::new(context, options)?;
    let mut skills = Vec::new();
    for word in words {
        let path = context.home.expand(word);
        skills.extend(match path.exists() {
            true => catalog::at(context, &path)?,
            false => catalog::find(context, word)?,
        });
    }
    // Temporary copies of the skills must be gone before Ctrl-C takes effect.
    let _deferral = interrupt::defer();
    let result = cases::run(context.ui, &runner, &skills);
    drop(skills);
    result
}
