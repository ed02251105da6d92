//! Licences, their seats, and the counter that changes to them commit against.

use std::collections::BTreeMap;

use skillpkg_formats::protocol::Envelope;
use skillpkg_formats::protocol::license::{LedgerEntry, License, SEAT_SECONDS, Which};
use skillpkg_formats::{Digest, LicenseId, PackageName, Result};
use skillpkg_keys::unverified_license;
use sqlx::AnyConnection;

use crate::base::now;
use crate::db::sql::{from_json, parse, present, to_json};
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
    let rows: Vec<(String, i64)> = sql::for_keys(connection, text, names).await?;
    rows.iter()
        .map(|(name, counter)| Ok((parse(name)?, *counter)))
        .collect()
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

fn read(rows: Vec<(String,)>) -> Result<Vec<Stored>> {
    let read = |(envelope,): (String,)| {
        let envelope = from_json(&envelope)?;
        Ok(Stored {
            license: unverified_license(&envelope)?,
            envelope,
        })
    };
    rows.into_iter().map(read).collect()
}

pub async fn with_ids(connection: &mut AnyConnection, ids: &[LicenseId]) -> Result<Vec<Stored>> {
    read(sql::for_keys(connection, "SELECT envelope FROM licenses WHERE id IN", ids).await?)
}

pub async fn held_by(connection: &mut AnyConnection, holders: &[Digest]) -> Result<Vec<Stored>> {
    let text = "SELECT envelope FROM licenses WHERE holder IN";
    let mut held = read(sql::for_keys(connection, text, holders).await?)?;
    held.sort_by(|a, b| a.license.id.cmp(&b.license.id));
    Ok(held)
}

/// Some of a package's licences, oldest first.
pub async fn entries(
    connection: &mut AnyConnection,
    name: &PackageName,
    which: &Which,
) -> Result<Vec<LedgerEntry>> {
    let query = match which {
        Which::None => return Ok(Vec::new()),
        Which::All => sql!(
            "SELECT id, '', envelope FROM licenses WHERE name = ? ORDER BY created, id",
            name
        ),
        Which::Active => sql!(
            "SELECT id, '', envelope FROM licenses WHERE name = ? AND revoked = 0 AND (expires = 0 OR expires > ?)",
            name,
            now()
        ),
        Which::Id(id) => sql!(
            "SELECT id, '', envelope FROM licenses WHERE name = ? AND id = ?",
            name,
            id
        ),
        Which::Order(order) => sql!(
            "SELECT id, receipt, envelope FROM licenses WHERE name = ? AND reference = ? AND reference <> ''",
            name,
            order
        ),
    };
    let rows: Vec<(String, String, String)> = query.all(connection).await?;
    let ids: Vec<LicenseId> = match which {
        Which::Active => Vec::new(),
        _ => rows
            .iter()
            .map(|row| parse(&row.0))
            .collect::<Result<_>>()?,
    };
    let mut seats = seats(connection, &ids).await?;
    let entry = |(id, receipt, envelope): (String, String, String)| {
        Ok(LedgerEntry {
            envelope: from_json(&envelope)?,
            seats: seats.remove(&parse(&id)?).unwrap_or_default(),
            receipt: present(receipt),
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
            license.order.as_deref().unwrap_or_default(),
            license.expires.map_or(0, |time| time.max(1)),
            license.revoked,
            now(),
            entry.receipt.as_deref().unwrap_or_default(),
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
    for (id, seat, seen) in sql::for_keys::<(String, String, i64)>(connection, text, ids).await? {
        if seen > now() - SEAT_SECONDS {
            seats.entry(parse(&id)?).or_default().insert(seat, seen);
        }
    }
    Ok(seats)
}

pub async fn lease_seat(write: &mut Write, id: &LicenseId, seat: &str) -> Result<()> {
    let now = now();
    sql!(
        "DELETE FROM seats WHERE license = ? AND (seat = ? OR seen <= ?)",
        id,
        seat,
        (now - SEAT_SECONDS)
    )
    .run(write)
    .await?;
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
    let statement = sql!(
        "DELETE FROM seats WHERE seat = ? AND license IN (SELECT id FROM licenses WHERE id = ? AND name = ?)",
        seat,
        id,
        name
    );
    Ok(statement.run(write).await? > 0)
}

/// Drops the licences of packages whose owner chain is gone, so that they open nothing of the next.
pub async fn forget(write: &mut Write, names: &[PackageName]) -> Result<()> {
    for name in names {
        let seats = sql!(
            "DELETE FROM seats WHERE license IN (SELECT id FROM licenses WHERE name = ?)",
            name
        );
        seats.run(write).await?;
    }
    sql::for_keys::<()>(write, "DELETE FROM licenses WHERE name IN", names).await?;
    sql::for_keys::<()>(write, "DELETE FROM ledgers WHERE name IN", names).await?;
    Ok(())
}
