//! Licences, their seats, and the counter that changes to them commit against.

use std::collections::BTreeMap;

use skillpkg_formats::protocol::Envelope;
use skillpkg_formats::protocol::license::{LedgerEntry, License, SEAT_SECONDS, Which};
use skillpkg_formats::{Digest, LicenseId, PackageName, Result};
use skillpkg_keys::unverified_license;
use sqlx::AnyConnection;

use crate::base::now;
use crate::db::sql::{Row, to_json};
use crate::db::{Write, sql};

/// A licence, as verified when it was stored.
pub struct Stored {
    pub license: License,
    pub envelope: Envelope,
}

/// The seats in use, with when each was last.
pub type Seats = BTreeMap<String, i64>;

/// Those of `names` whose counter is above zero.
pub async fn counters(
    connection: &mut AnyConnection,
    names: &[PackageName],
) -> Result<BTreeMap<PackageName, i64>> {
    let text = "SELECT name, counter FROM ledgers WHERE name IN";
    let rows = sql::for_keys(connection, text, names).await?;
    let read = |row: &Row| Ok((row.parse("name")?, row.get("counter")?));
    rows.iter().map(read).collect()
}

pub async fn counter(connection: &mut AnyConnection, name: &PackageName) -> Result<i64> {
    let mut counters = counters(connection, std::slice::from_ref(name)).await?;
    Ok(counters.remove(name).unwrap_or_default())
}

pub async fn raise_counter(write: &mut Write, name: &PackageName) -> Result<()> {
    let conflict = "ON CONFLICT (name) DO UPDATE SET counter = ledgers.counter + 1";
    let rows = vec![values![name, 1_i64]];
    sql::insert(write, "ledgers (name, counter)", rows, conflict).await
}

fn read(row: Row) -> Result<Stored> {
    let envelope = row.json("envelope")?;
    let license = unverified_license(&envelope)?;
    Ok(Stored { license, envelope })
}

pub async fn with_ids(connection: &mut AnyConnection, ids: &[LicenseId]) -> Result<Vec<Stored>> {
    let rows = sql::for_keys(connection, "SELECT envelope FROM licenses WHERE id IN", ids).await?;
    rows.into_iter().map(read).collect()
}

pub async fn held_by(connection: &mut AnyConnection, holders: &[Digest]) -> Result<Vec<Stored>> {
    let text = "SELECT envelope FROM licenses WHERE holder IN";
    let rows = sql::for_keys(connection, text, holders).await?;
    let mut held: Vec<Stored> = rows.into_iter().map(read).collect::<Result<_>>()?;
    held.sort_by(|a, b| a.license.id.cmp(&b.license.id));
    Ok(held)
}

/// Some of a package's licences, oldest first.
pub async fn entries(
    connection: &mut AnyConnection,
    name: &PackageName,
    which: &Which,
) -> Result<Vec<LedgerEntry>> {
    let all = "SELECT id, envelope, '' AS receipt FROM licenses
        WHERE name = ? ORDER BY created, id";
    let active = "SELECT id, envelope, '' AS receipt FROM licenses
        WHERE name = ? AND revoked = 0 AND (expires = 0 OR expires > ?)";
    let by_id = "SELECT id, envelope, '' AS receipt FROM licenses WHERE name = ? AND id = ?";
    let by_order = "SELECT id, envelope, receipt FROM licenses
        WHERE name = ? AND reference = ? AND reference <> ''";
    let query = match which {
        Which::None => return Ok(Vec::new()),
        Which::All => sql!(all, name),
        Which::Active => sql!(active, name, now()),
        Which::Id(id) => sql!(by_id, name, id),
        Which::Order(order) => sql!(by_order, name, order),
    };
    let rows = query.all(connection).await?;
    let ids: Result<Vec<LicenseId>> = match which {
        Which::Active => Ok(Vec::new()),
        _ => rows.iter().map(|row| row.parse("id")).collect(),
    };
    let mut seats = seats(connection, &ids?).await?;
    let entry = |row: Row| {
        Ok(LedgerEntry {
            envelope: row.json("envelope")?,
            seats: seats.remove(&row.parse("id")?).unwrap_or_default(),
            receipt: row.optional("receipt")?,
        })
    };
    rows.into_iter().map(entry).collect()
}

/// Adds licences, or replaces them with their next revisions, which keep the first's receipt.
pub async fn save(write: &mut Write, licenses: &[(License, LedgerEntry)]) -> Result<()> {
    let row = |(license, entry): &(License, LedgerEntry)| {
        values![
            license.id,
            license.package,
            license.holder(),
            license.order,
            license.expires.map_or(0, |time| time.max(1)),
            license.revoked,
            now(),
            entry.receipt,
            to_json(&entry.envelope),
        ]
    };
    let into =
        "licenses (id, name, holder, reference, expires, revoked, created, receipt, envelope)";
    let conflict = "ON CONFLICT (id) DO UPDATE
        SET expires = excluded.expires, revoked = excluded.revoked, envelope = excluded.envelope";
    sql::insert(write, into, licenses.iter().map(row).collect(), conflict).await
}

/// Leaves out the leases that have run out.
pub async fn seats(
    connection: &mut AnyConnection,
    ids: &[LicenseId],
) -> Result<BTreeMap<LicenseId, Seats>> {
    let text = "SELECT license, seat, seen FROM seats WHERE license IN";
    let mut seats = BTreeMap::<_, Seats>::new();
    for row in sql::for_keys(connection, text, ids).await? {
        let (id, seat, seen) = (row.parse("license")?, row.get("seat")?, row.get("seen")?);
        if seen > now() - SEAT_SECONDS {
            seats.entry(id).or_default().insert(seat, seen);
        }
    }
    Ok(seats)
}

pub async fn lease_seat(write: &mut Write, id: &LicenseId, seat: &str) -> Result<()> {
    let (now, lapsed) = (now(), now() - SEAT_SECONDS);
    let text = "DELETE FROM seats WHERE license = ? AND (seat = ? OR seen <= ?)";
    sql!(text, id, seat, lapsed).run(write).await?;
    let rows = vec![values![id, seat, now]];
    sql::insert(write, "seats (license, seat, seen)", rows, "").await
}

/// Gives whether that is a seat of one of the package's licences.
pub async fn free_seat(
    write: &mut Write,
    name: &PackageName,
    id: &LicenseId,
    seat: &str,
) -> Result<bool> {
    let text = "DELETE FROM seats
        WHERE seat = ? AND license IN (SELECT id FROM licenses WHERE id = ? AND name = ?)";
    sql!(text, seat, id, name).changes_any(write).await
}

/// Drops the licences of packages whose owner chain is gone, so that they open nothing of the next.
pub async fn forget(write: &mut Write, names: &[PackageName]) -> Result<()> {
    for name in names {
        let text = "DELETE FROM seats WHERE license IN (SELECT id FROM licenses WHERE name = ?)";
        sql!(text, name).run(write).await?;
    }
    sql::for_keys(write, "DELETE FROM licenses WHERE name IN", names).await?;
    sql::for_keys(write, "DELETE FROM ledgers WHERE name IN", names).await?;
    Ok(())
}
