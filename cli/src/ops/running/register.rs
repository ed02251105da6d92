//! `register`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use skillpkg_formats::{FolderName, Reason, Result};

use crate::base::Context;
use crate::executor::catalog::{self, Registered};

#[derive(clap::Args)]
pub struct Register {
    /// A card's file, or a folder of cards. They stay where they are, so edits count at once
    #[arg(default_value = ".")]
    path: String,
    /// The name to run it by, in place of its own
    #[arg(long = "as", value_name = "NAME")]
    name: Option<FolderName>,
    /// Replace another card that is registered under the name
    #[arg(long)]
    force: bool,
}

impl Register {
    /// Gives each card's path, by the name that now runs it.
    pub fn register(self, context: &Context) -> Result<BTreeMap<String, PathBuf>> {
        let mut cards = BTreeMap::new();
        let typed = context.home.expand(&self.path);
        let skills = catalog::in_place(&typed)?;
        for skill in &skills {
            let (Some(card), Some(file)) = (&skill.card, &skill.card_file) else {
                return Err(Reason::NoCard.error(
                    format!("`{}` has no card", self.path),
                    "Install a skill that has only a `SKILL.md`, with `skillpkg install`.",
                ));
            };
            if let Some(script) = card.script_path() {
                skill.file(&script)?;
            }
            let own_name = FolderName::from_skill_name(&card.name);
            let name = self.name.clone().or(own_name).ok_or_else(|| {
                let message = format!("the name `{}` has no letter or digit", card.name);
                Reason::InvalidName.error(message, "Pass `--as NAME`.")
            })?;
            let path = match skills.len() == 1 && typed.is_dir() {
                true => skill.folder.clone(),
                false => skill.folder.join(file),
            };
            if cards.insert(name.to_string(), path).is_some() {
                let message = format!("two cards would be called `{name}`");
                return Err(Reason::NameTaken.error(message, "Register each by its file."));
            }
        }
        context.home.update(|registered: &mut Registered| {
            for (name, path) in &cards {
                let other = registered.cards.insert(name.clone(), path.clone());
                if let Some(other) = other.filter(|o| o != path && o.exists() && !self.force) {
                    return Err(Reason::NameTaken.error(
                        format!("`{name}` is already registered, for `{}`", other.display()),
                        "Pass `--as NAME` to keep both, or `--force` to replace it.",
                    ));
                }
            }
            Ok(())
        })?;
        Ok(cards)
    }
}
