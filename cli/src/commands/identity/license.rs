use std::collections::BTreeMap;

use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp};
use serde_json::{Value, json};
use skillpkg_formats::license::{License, LicenseId, Standing, Which};
use skillpkg_formats::spec::Link;
use skillpkg_formats::{Error, PackageName, Range, Result};
use skillpkg_keys::{VerifiedLicense, unverified_license};

use super::key::read_recipient;
use crate::context::Context;
use crate::license::{Books, Issued, Keyring, Terms, now};
use crate::project::Project;
use crate::source::Sources;
use crate::source::registry::Registry;
use crate::trust::{ARCHIVES, signing_key};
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

#[derive(clap::Args)]
pub struct Limits {
    /// The versions that it covers [default: all]
    #[arg(long, value_name = "RANGE")]
    range: Option<Range>,
    /// Its last day in UTC (2030-12-31), a timestamp, a span such as 30d or 1y, or never
    #[arg(long, value_name = "DATE")]
    expires: Option<String>,
    /// How many machines may use it at once [default: any number]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    seats: Option<u32>,
}

impl Command {
    pub fn run(self, context: &Context) -> Result<()> {
        let sources = Sources::for_publishing(context, &Project::open(context, false)?)?;
        if let Self::List { name: None } = self {
            return list_held(&sources);
        }
        let key = signing_key::require(context)?;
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
                let expires = limits
                    .expires
                    .map(|text| expiry(&text, now()))
                    .transpose()?
                    .flatten();
                let issued = books.issue(
                    &name,
                    &Terms {
                        recipient,
                        range: limits.range,
                        expires,
                        seats: limits.seats,
                        order,
                    },
                )?;
                show_issued(
                    context,
                    sources.index.registries.of(&name.namespace()),
                    &issued,
                );
            }
            Self::List { name } => list_issued(&books, &name.expect("the other case is above"))?,
            Self::Revoke { id } => {
                let revoke = |license: &mut License| {
                    license.revoked = true;
                    Ok(())
                };
                context.ui.report(describe(&books.amend(&id, revoke)?));
                context.ui.status(format!(
                    "Revoked {id}. What its buyer has already installed unsealed stays with them"
                ));
            }
            Self::Renew { id, limits } => {
                let license = books.amend(&id, |license| limits.renew(license))?;
                context
                    .ui
                    .status(format!("Renewed {id}: {}", terms(&license)));
                context.ui.report(describe(&license));
            }
            Self::Free { id, seat } => {
                let freed = books.free_seats(&id, seat.as_deref())?;
                context.ui.status(format!(
                    "Freed {} of {id}",
                    words::count(freed.len(), "seat")
                ));
                context.ui.report(json!({ "id": id, "freed": freed }));
            }
        }
        Ok(())
    }
}

impl Limits {
    fn renew(&self, license: &mut License) -> Result<()> {
        if license.revoked {
            return Err(Error::new(
                "license_revoked",
                format!("{} has been revoked", license.id),
                "Issue a new licence.",
            ));
        }
        let is_bare = self.range.is_none() && self.seats.is_none() && license.expires.is_some();
        if let Some(text) = self.expires.as_deref().or(is_bare.then_some("1y")) {
            // A span is added to the time that is left.
            license.expires = expiry(text, license.expires.unwrap_or_default().max(now()))?;
        }
        license.range = self.range.clone().or(license.range.take());
        license.seats = self.seats.or(license.seats);
        Ok(())
    }
}

/// The first second at which a licence no longer holds; a span counts from `start`.
fn expiry(text: &str, start: i64) -> Result<Option<i64>> {
    let text = text.trim();
    let end_of_day = || {
        Some(
            text.parse::<Date>()
                .ok()
                .filter(|_| text.len() == 10)?
                .tomorrow()
                .ok()?
                .to_zoned_datetime(TimeZone::UTC)
                .ok()?
                .timestamp(),
        )
    };
    let after_span = || {
        Some(
            Timestamp::from_second(start)
                .ok()?
                .to_zoned_datetime(TimeZone::UTC)
                .checked_add(text.parse::<Span>().ok()?)
                .ok()?
                .timestamp(),
        )
    };
    match text.parse().ok().or_else(end_of_day).or_else(after_span) {
        Some(time) => Ok(Some(Timestamp::as_second(time))),
        None if text.eq_ignore_ascii_case("never") => Ok(None),
        None => Err(Error::usage(
            format!("`{text}` is not a date"),
            "Write YYYY-MM-DD, a timestamp with its zone, a span such as `30d`, `6mo` or `1y`, or `never`.",
        )),
    }
}

fn time(seconds: i64) -> Option<Timestamp> {
    Timestamp::from_second(seconds).ok()
}

/// The last day on which it holds.
fn last_day(license: &License) -> String {
    license
        .expires
        .and_then(|end| time(end - 1))
        .map_or("never".to_owned(), |last| last.strftime("%F").to_string())
}

fn versions(license: &License) -> String {
    license
        .range
        .as_ref()
        .map_or("all".to_owned(), ToString::to_string)
}

fn terms(license: &License) -> String {
    let seats = license
        .seats
        .map_or("any number of seats".to_owned(), |seats| {
            words::count(seats as usize, "seat")
        });
    format!(
        "`{}`, versions {}, expires {}, {seats}",
        license.package,
        versions(license),
        last_day(license)
    )
}

fn describe(license: &License) -> Value {
    json!({
        "id": license.id,
        "package": license.package,
        "state": license.standing(now()),
        "range": license.range,
        "expires": license.expires.and_then(time),
        "seats": license.seats,
        "order": license.order,
    })
}

fn show_issued(
    context: &Context,
    registry: &Registry,
    Issued {
        license,
        code,
        is_new,
    }: &Issued,
) {
    let (ui, code) = (
        context.ui,
        code.as_ref().map(|code| code.reveal().to_string()),
    );
    let link = code.clone().zip(registry.url()).map(|(code, url)| {
        Link {
            registry: url.to_owned(),
            name: license.package.clone(),
            code,
            chain: license.chain,
        }
        .to_url(&license.id)
    });
    ui.status(format!(
        "{} {}: {}",
        if *is_new {
            "Issued"
        } else {
            "That order already has"
        },
        license.id,
        terms(license)
    ));
    if license.standing(now()) != Standing::Active {
        ui.warn(format!("it is {}", license.standing(now())));
    }
    ui.result(format!("id:   {}", license.id));
    for (label, secret) in [("code", &code), ("link", &link)] {
        secret
            .iter()
            .for_each(|secret| ui.result(format!("{label}: {secret}")));
    }
    match (&code, is_new) {
        (Some(_), _) => {
            ui.note("Send it to the buyer privately: whoever has the code or link can install.")
        }
        (None, true) => ui.note(format!(
            "The buyer runs `skillpkg install {} --license PRIVATE_KEY_FILE --registry {}`.",
            license.package,
            registry.key()
        )),
        (None, false) => ui.note("A code is shown again only to the key that minted it."),
    }
    ui.report(describe(license));
    ui.report(json!({ "code": code, "link": link, "created": is_new }));
}

fn list_issued(books: &Books, name: &PackageName) -> Result<()> {
    let (ui, chain) = (books.sources.context.ui, books.listing(name)?.chain.clone());
    let (mut rows, mut reports) = (
        vec![
            [
                "ID",
                "STATE",
                "VERSIONS",
                "EXPIRES",
                "SEATS",
                "ORDER",
                "SEATS IN USE",
            ]
            .map(str::to_owned)
            .to_vec(),
        ],
        Vec::new(),
    );
    for entry in books.ledger(name, Which::All)?.licenses {
        let (license, is_signed) = (
            unverified_license(&entry.envelope)?,
            VerifiedLicense::verify(&entry.envelope, &chain, name).is_ok(),
        );
        let state = if is_signed {
            license.standing(now()).to_string()
        } else {
            "unverified".to_owned()
        };
        let seats = format!(
            "{}/{}",
            entry.seats.len(),
            license
                .seats
                .map_or("any".to_owned(), |seats| seats.to_string())
        );
        rows.push(vec![
            license.id.to_string(),
            state.clone(),
            versions(&license),
            last_day(&license),
            seats,
            license.order.clone().unwrap_or_default(),
            words::list(entry.seats.keys(), 3),
        ]);
        let mut report = describe(&license);
        report["state"] = state.into();
        report["seatsInUse"] = entry
            .seats
            .iter()
            .map(|(id, seen)| json!({ "id": id, "lastUsed": time(*seen) }))
            .collect();
        reports.push(report);
    }
    if reports.is_empty() {
        ui.status(format!("`{name}` has no licences yet"))
    } else {
        ui.table(&rows)
    }
    ui.report(json!({ "licenses": reports }));
    Ok(())
}

/// As their registries give them now, or else as they last did.
fn list_held(sources: &Sources) -> Result<()> {
    let (context, held) = (
        sources.context,
        sources.context.home.load::<Keyring>()?.held,
    );
    let mut licenses: BTreeMap<_, _> = held
        .iter()
        .flat_map(|held| {
            held.licenses
                .iter()
                .map(|license| (license.id.clone(), (held.registry.clone(), license.clone())))
        })
        .collect();
    let mut keys: Vec<&str> = held
        .iter()
        .map(|held| &*held.registry)
        .chain(sources.index.registries.all().filter_map(Registry::url))
        .filter(|key| *key != ARCHIVES)
        .collect();
    keys.sort_unstable();
    keys.dedup();
    for key in keys {
        let registry = if key == "local" {
            Registry::embedded(context)
        } else {
            Registry::served(context, key.to_owned(), None)
        };
        if let Err(error) = sources.index.wallet.sign_in(&registry, None) {
            context
                .ui
                .warn(format!("showing what was last known: {error}"));
        }
    }
    licenses.extend(
        sources
            .index
            .wallet
            .licenses()
            .into_iter()
            .map(|(registry, license)| (license.id.clone(), (registry, license))),
    );

    let (mut rows, mut reports) = (
        vec![
            ["PACKAGE", "STATE", "VERSIONS", "EXPIRES", "ID", "REGISTRY"]
                .map(str::to_owned)
                .to_vec(),
        ],
        Vec::new(),
    );
    for (registry, license) in licenses.into_values() {
        let mut report = describe(&license);
        report["registry"] = registry.clone().into();
        reports.push(report);
        rows.push(vec![
            license.package.to_string(),
            license.standing(now()).to_string(),
            versions(&license),
            last_day(&license),
            license.id.to_string(),
            registry,
        ]);
    }
    if reports.is_empty() {
        context
            .ui
            .status("You hold no licence. For those that you have issued, name the package")
    } else {
        context.ui.table(&rows)
    }
    context.ui.report(json!({ "licenses": reports }));
    Ok(())
}
