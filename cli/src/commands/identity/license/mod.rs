mod limits;
mod report;

use serde_json::json;
use skillpkg_formats::license::{License, LicenseId};
use skillpkg_formats::{PackageName, Result};

use self::limits::Limits;
use self::report::{describe, list_held, list_issued, show_issued, terms};
use super::key::read_recipient;
use crate::context::Context;
use crate::license::Books;
use crate::project::Project;
use crate::source::Sources;
use crate::trust::signing_key;
use crate::ui::words;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Issue a licence, as a code and an install link, or to a buyer's own key
    Issue {
        name: PackageName,
        /// An age or SSH public key, or a file with one [default: mint a code]
        #[arg(long, value_name = "KEY")]
        to: Option<String>,
        #[command(flatten)]
        limits: Limits,
        /// Your own reference; issuing it again gives the same licence
        #[arg(long, value_name = "ID")]
        order: Option<String>,
    },
    /// Show a package's licences and seats, as an owner; with no name, those that you hold
    List { name: Option<PackageName> },
    /// End a licence: it gets no further download or release
    Revoke { id: LicenseId },
    /// Change a licence's terms; with no option, extend it by a year
    Renew {
        id: LicenseId,
        #[command(flatten)]
        limits: Limits,
    },
    /// Free a licence's seats, as when a buyer has a new machine
    Free {
        id: LicenseId,
        /// One seat, by the id that `license list` shows [default: all]
        seat: Option<String>,
    },
}

impl Command {
    pub fn run(self, context: &Context) -> Result<()> {
        let sources = Sources::for_publishing(context, &Project::open(context, false)?)?;
        if let Self::List { name: None } = self {
            return list_held(&sources);
        }
        let (ui, key) = (context.ui, signing_key::require(context)?);
        let books = Books {
            sources: &sources,
            key: &key,
        };
        match self {
            Self::Issue {
                name,
                to,
                limits,
                order,
            } => {
                let recipient = to.map(|key| read_recipient(context, &key)).transpose()?;
                let issued = books.issue(&name, &limits.into_terms(recipient, order)?)?;
                show_issued(ui, sources.index.registries.of(&name.namespace()), &issued);
            }
            Self::List { name } => list_issued(&books, &name.expect("the other case is above"))?,
            Self::Revoke { id } => {
                let revoke = |license: &mut License| {
                    license.revoked = true;
                    Ok(())
                };
                ui.report(describe(&books.amend(&id, revoke)?));
                ui.status(format!(
                    "Revoked {id}. What its buyer has already installed unsealed stays with them"
                ));
            }
            Self::Renew { id, limits } => {
                let license = books.amend(&id, |license| limits.renew(license))?;
                ui.status(format!("Renewed {id}: {}", terms(&license)));
                ui.report(describe(&license));
            }
            Self::Free { id, seat } => {
                let freed = books.free_seats(&id, seat.as_deref())?;
                ui.status(format!(
                    "Freed {} of {id}",
                    words::count(freed.len(), "seat")
                ));
                ui.report(json!({ "id": id, "freed": freed }));
            }
        }
        Ok(())
    }
}
