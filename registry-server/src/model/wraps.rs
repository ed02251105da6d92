//! Release keys, each encrypted to one holder.

use std::collections::BTreeMap;

use skillpkg_formats::protocol::license::Wraps;
use skillpkg_formats::{Digest, PackageName, Result, Version};
use sqlx::AnyConnection;

use crate::db::sql::Row;
use crate::db::{Write, sql};

pub async fn find(
    connection: &mut AnyConnection,
    name: &PackageName,
    version: &Version,
    holder: Digest,
) -> Result<Option<String>> {
    let text = "SELECT wrap FROM wraps WHERE name = ? AND version = ? AND holder = ?";
    let row = sql!(text, name, version, holder).first(connection).await?;
    row.map(|row| row.get("wrap")).transpose()
}

/// The holder's wrap of each of the package's releases that has one.
pub async fn held_by(
    connection: &mut AnyConnection,
    name: &PackageName,
    holder: Digest,
) -> Result<BTreeMap<Version, String>> {
    // Going by release uses the primary key, where a filter would read every buyer's row.
    let text = "SELECT version, wrap FROM wraps
        WHERE name = ? AND version IN (SELECT version FROM releases WHERE name = ?) AND holder = ?";
    let rows = sql!(text, name, name, holder).all(connection).await?;
    let read = |row: &Row| Ok((row.parse("version")?, row.get("wrap")?));
    rows.iter().map(read).collect()
}

/// A holder's earlier wrap stays, unless this `replaces` it.
pub async fn save(
    write: &mut Write,
    name: &PackageName,
    version: &Version,
    wraps: Wraps,
    replaces: bool,
) -> Result<()> {
    let row = |(holder, wrap): (Digest, String)| values![name, version, holder, wrap];
    let conflict = match replaces {
        true => "ON CONFLICT (name, version, holder) DO UPDATE SET wrap = excluded.wrap",
        false => "ON CONFLICT (name, version, holder) DO NOTHING",
    };
    let rows = wraps.into_iter().map(row).collect();
    sql::insert(write, "wraps (name, version, holder, wrap)", rows, conflict).await
}

pub async fn delete(write: &mut Write, name: &PackageName, version: &Version) -> Result<()> {
    let text = "DELETE FROM wraps WHERE name = ? AND version = ?";
    sql!(text, name, version).run(write).await
}
