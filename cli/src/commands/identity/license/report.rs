//! Licences as people read them, and as JSON.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde_json::{Value, json};
use skillpkg_formats::license::{License, Standing, Which};
use skillpkg_formats::spec::Link;
use skillpkg_formats::{PackageName, Result};
use skillpkg_keys::{VerifiedLicense, unverified_license};

use crate::commands::identity::show_table;
use crate::license::{Books, Issued, Keyring, now};
use crate::source::Sources;
use crate::source::registry::Registry;
use crate::trust::ARCHIVES;
use crate::ui::{Ui, words};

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

pub fn terms(license: &License) -> String {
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

pub fn describe(license: &License) -> Value {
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

pub fn show_issued(ui: &Ui, registry: &Registry, issued: &Issued) {
    let (license, is_new) = (&issued.license, issued.is_new);
    let code = issued.code.as_ref().map(|code| code.reveal().to_string());
    let link = code.clone().zip(registry.url()).map(|(code, url)| Link {
        registry: url.to_owned(),
        name: license.package.clone(),
        code,
        chain: license.chain,
    });
    let link = link.map(|link| link.to_url(&license.id));
    let outcome = match is_new {
        true => "Issued",
        false => "That order already has",
    };
    ui.status(format!("{outcome} {}: {}", license.id, terms(license)));
    if license.standing(now()) != Standing::Active {
        ui.warn(format!("it is {}", license.standing(now())));
    }
    ui.result(format!("id:   {}", license.id));
    for (label, secret) in [("code", &code), ("link", &link)] {
        if let Some(secret) = secret {
            ui.result(format!("{label}: {secret}"));
        }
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

pub fn list_issued(books: &Books, name: &PackageName) -> Result<()> {
    let (ui, listing) = (books.sources.context.ui, books.listing(name)?);
    let (mut rows, mut reports) = (Vec::new(), Vec::new());
    for entry in books.ledger(name, Which::All)?.licenses {
        let license = unverified_license(&entry.envelope)?;
        let verified = VerifiedLicense::verify(&entry.envelope, &listing.chain, name);
        let signer = verified
            .ok()
            .map(|verified| verified.signer().fingerprint());
        let state = (signer.as_ref()).map_or("unverified".to_owned(), |_| {
            license.standing(now()).to_string()
        });
        let most = license.seats.map_or("any".to_owned(), |n| n.to_string());
        rows.push([
            license.id.to_string(),
            state.clone(),
            versions(&license),
            last_day(&license),
            format!("{}/{most}", entry.seats.len()),
            license.order.clone().unwrap_or_default(),
            signer.as_deref().map_or("-", words::short_key).to_owned(),
            words::list(entry.seats.keys(), 3),
        ]);
        let mut report = describe(&license);
        report["state"] = state.into();
        report["signer"] = signer.into();
        report["seatsInUse"] = (entry.seats.iter())
            .map(|(id, seen)| json!({ "id": id, "lastUsed": time(*seen) }))
            .collect();
        reports.push(report);
    }
    let heading = [
        "ID",
        "STATE",
        "VERSIONS",
        "EXPIRES",
        "SEATS",
        "ORDER",
        "SIGNER",
        "SEATS IN USE",
    ];
    show_table(ui, heading, rows, &format!("`{name}` has no licences yet"));
    ui.report(json!({ "licenses": reports }));
    Ok(())
}

pub fn list_held(sources: &Sources) -> Result<()> {
    let (ui, mut rows, mut reports) = (sources.context.ui, Vec::new(), Vec::new());
    for (registry, license) in held(sources)? {
        let mut report = describe(&license);
        report["registry"] = registry.clone().into();
        reports.push(report);
        rows.push([
            license.package.to_string(),
            license.standing(now()).to_string(),
            versions(&license),
            last_day(&license),
            license.id.to_string(),
            registry,
        ]);
    }
    let heading = ["PACKAGE", "STATE", "VERSIONS", "EXPIRES", "ID", "REGISTRY"];
    let none = "You hold no licence. For those that you have issued, name the package";
    show_table(ui, heading, rows, none);
    ui.report(json!({ "licenses": reports }));
    Ok(())
}

/// Each with its registry: as that gives it now, or else as it last did.
fn held(sources: &Sources) -> Result<Vec<(String, License)>> {
    let (context, index) = (sources.context, &sources.index);
    let held = context.home.load::<Keyring>()?.held;
    let registries: BTreeSet<&str> = (held.iter().map(|held| &*held.registry))
        .chain(index.registries.all().filter_map(Registry::url))
        .filter(|key| *key != ARCHIVES)
        .collect();
    for key in registries {
        let served = (key != "local").then(|| index.registries.at(key, None));
        let mapped = index
            .registries
            .all()
            .find(|registry| registry.key() == key);
        let registry = mapped
            .or(served.as_ref())
            .unwrap_or(index.registries.embedded());
        if let Err(error) = index.wallet.sign_in(registry, None) {
            (context.ui).warn(format!("showing what was last known: {error}"));
        }
    }
    let kept = held.iter().flat_map(|held| {
        (held.licenses.iter()).map(|license| (held.registry.clone(), license.clone()))
    });
    let by_id: BTreeMap<_, _> = (kept.chain(index.wallet.licenses()))
        .map(|(registry, license)| (license.id.clone(), (registry, license)))
        .collect();
    Ok(by_id.into_values().collect())
}
