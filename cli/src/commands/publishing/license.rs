//! `license`.

use jiff::Timestamp;
use serde_json::json;
use skillpkg_formats::protocol::license::LicenseState;
use skillpkg_formats::{LicenseId, PackageName, Result};

use crate::base::{Context, Ui, words};
use crate::ops::publishing::{
    self, DescribedLicense, HeldLicense, IssueRequest, IssuedLicense, LicenseLimits, SoldLicense,
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Issue a licence, as a code and an install link, or to a buyer's own key
    Issue(IssueRequest),
    /// Show a package's licences and seats, as an owner; with no name, those that you hold
    List { name: Option<PackageName> },
    /// End a licence: it gets no further download or release
    Revoke { id: LicenseId },
    /// Change a licence's terms; with no option, extend it by a year
    Renew {
        id: LicenseId,
        #[command(flatten)]
        limits: LicenseLimits,
    },
    /// Free a licence's seats, as when a buyer has a new machine
    Free {
        id: LicenseId,
        /// One seat, by the id that `license list` shows [default: all]
        seat: Option<String>,
    },
}

pub fn run(context: &Context, command: Command) -> Result<()> {
    let ui = context.ui;
    match command {
        Command::Issue(request) => show_issued(ui, &publishing::issue_license(context, request)?),
        Command::List { name: Some(name) } => {
            list_sold(ui, &name, publishing::sold_licenses(context, &name)?)
        }
        Command::List { name: None } => list_held(ui, publishing::held_licenses(context)?),
        Command::Revoke { id } => {
            ui.report(publishing::revoke_license(context, &id)?);
            ui.status(format!(
                "Revoked {id}. What its buyer has already installed unsealed stays with them"
            ));
        }
        Command::Renew { id, limits } => {
            let license = publishing::renew_license(context, &id, &limits)?;
            ui.status(format!("Renewed {id}: {}", terms(&license)));
            ui.report(license);
        }
        Command::Free { id, seat } => {
            let freed = publishing::free_seats(context, &id, seat.as_deref())?;
            let count = words::count(freed.len(), "seat");
            ui.status(format!("Freed {count} of {id}"));
            ui.report(json!({ "id": id, "freed": freed }));
        }
    }
    Ok(())
}

/// The last day on which it holds.
fn last_day(license: &DescribedLicense) -> String {
    let last = (license.expires).and_then(|end| Timestamp::from_second(end.as_second() - 1).ok());
    last.map_or("never".to_owned(), |last| last.strftime("%F").to_string())
}

fn versions(license: &DescribedLicense) -> String {
    let range = license.range.as_ref();
    range.map_or("all".to_owned(), ToString::to_string)
}

fn terms(license: &DescribedLicense) -> String {
    let seats = match license.seats {
        Some(seats) => words::count(seats as usize, "seat"),
        None => "any number of seats".to_owned(),
    };
    let (package, versions, day) = (&license.package, versions(license), last_day(license));
    format!("`{package}`, versions {versions}, expires {day}, {seats}")
}

fn show_issued(ui: &Ui, issued: &IssuedLicense) {
    let (license, registry) = (&issued.license, &issued.registry);
    ui.report(issued);
    let outcome = match issued.created {
        true => "Issued",
        false => "That order already has",
    };
    ui.status(format!("{outcome} {}: {}", license.id, terms(license)));
    if license.state != LicenseState::Active.to_string() {
        ui.warn(format!("it is {}", license.state));
    }
    ui.result(format!("id:   {}", license.id));
    if let Some(code) = &issued.code {
        ui.result(format!("code: {code}"));
    }
    if let Some(link) = &issued.link {
        ui.result(format!("link: {link}"));
    }
    match (&issued.code, issued.created) {
        (Some(_), _) => ui.note("Send it to the buyer privately: whoever has the code or link can install."),
        (None, true) => ui.note(format!("The buyer runs `skillpkg install {} --license PRIVATE_KEY_FILE --registry {registry}`.", license.package)),
        (None, false) => ui.note("A code is shown again only to the key that minted it."),
    }
}

fn list_sold(ui: &Ui, name: &PackageName, licenses: Vec<SoldLicense>) {
    ui.report(json!({ "licenses": licenses }));
    if licenses.is_empty() {
        return ui.status(format!("`{name}` has no licences yet"));
    }
    let rows = licenses.iter().map(|sold| {
        let (license, in_use) = (&sold.license, &sold.seats_in_use);
        let most = license.seats.map_or("any".to_owned(), |n| n.to_string());
        [
            license.id.to_string(),
            license.state.clone(),
            versions(license),
            last_day(license),
            format!("{}/{most}", in_use.len()),
            license.order.clone().unwrap_or_default(),
            (sold.signer.as_deref().map_or("-", words::short_key)).to_owned(),
            words::list(in_use.iter().map(|seat| &seat.id), 3),
        ]
    });
    let heading = [
        "Id",
        "State",
        "Versions",
        "Expires",
        "Seats",
        "Order",
        "Signer",
        "Seats in use",
    ];
    ui.table(heading, rows);
}

fn list_held(ui: &Ui, licenses: Vec<HeldLicense>) {
    ui.report(json!({ "licenses": licenses }));
    if licenses.is_empty() {
        return ui.status("You hold no licence. For those that you have issued, name the package");
    }
    let row = |HeldLicense { license, registry }| {
        [
            license.package.to_string(),
            license.state.clone(),
            versions(&license),
            last_day(&license),
            license.id.to_string(),
            registry,
        ]
    };
    let heading = ["Package", "State", "Versions", "Expires", "Id", "Registry"];
    ui.table(heading, licenses.into_iter().map(row));
}
