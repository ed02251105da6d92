//! Commands for keys, owners and trust.

mod key;
mod license;
mod owner;
mod trust;

use clap::Subcommand;
pub use key::read_recipient;
use skillpkg_formats::Result;

use crate::context::Context;
use crate::ui::Ui;

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Show, make or import your signing key
    Key {
        #[command(subcommand)]
        command: Option<key::Command>,
    },
    /// List or change the keys that may sign for a name or scope
    #[command(subcommand)]
    Owner(owner::Command),
    /// Issue, list, renew or revoke the licences of an encrypted package
    #[command(subcommand, alias = "licence")]
    License(license::Command),
    /// List, set or drop the owner chains that this machine has pinned, or approve a skill
    Trust {
        #[command(subcommand)]
        command: Option<trust::Command>,
    },
}

impl Command {
    pub fn run(self, context: &Context) -> Result<()> {
        match self {
            Self::Key { command } => command.unwrap_or(key::Command::Show).run(context),
            Self::License(command) => command.run(context),
            Self::Owner(command) => command.run(context),
            Self::Trust { command } => command.unwrap_or(trust::Command::List).run(context),
        }
    }
}

/// Shows `rows` under `heading`, or says `if_empty`.
fn show_table<const N: usize>(ui: &Ui, heading: [&str; N], rows: Vec<[String; N]>, if_empty: &str) {
    if rows.is_empty() {
        return ui.status(if_empty);
    }
    let all = [heading.map(str::to_owned)].into_iter().chain(rows);
    ui.table(&all.map(Vec::from).collect::<Vec<_>>());
}
