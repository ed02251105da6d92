use clap::Args;
use skillpkg_formats::Result;

use crate::context::Context;
use crate::executor::job::{Options, Runner};
use crate::executor::{cases, catalog};
use crate::interrupt;

#[derive(Args)]
pub struct Test {
    /// A card's file, a folder of cards, or a skill's name or source
    #[arg(value_name = "PATH", default_value = ".")]
    paths: Vec<String>,
    #[command(flatten)]
    options: Options,
}

impl Test {
    pub fn run(self, context: &Context) -> Result<()> {
        let runner = Runner::new(context, &self.options)?;
        let mut skills = Vec::new();
        for word in &self.paths {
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
}
