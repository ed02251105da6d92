//! Packages, their releases and their advisories.

use std::borrow::Borrow;
use std::collections::{BTreeMap, BTreeSet};

use skillpkg_formats::protocol::wire;
use skillpkg_formats::{Digest, Namespace, PackageName, Range, Result};
use sqlx::AnyConnection;

use super::{Package, Release, listings};
use crate::db::sql::{Row, failure, to_json};
use crate::db::{Write, sql};

fn read_release(row: &Row) -> Result<Release> {
    let purged: Option<String> = row.optional("purged")?;
    let upstream_advisory = row.optional("upstream_advisory")?;
    let purge_advisory = purged.as_ref().map(|why| format!("purged: {why}"));
    let requires: String = row.get("requires")?;
    let requires: Result<_> = requires.split_whitespace().map(str::parse).collect();
    Ok(Release {
        listed: wire::Release {
            version: row.parse("version")?,
            envelope: row.json("envelope")?,
            published: row.get("published")?,
            yanked: row.flag("yanked")?,
            deprecated: row.optional("deprecated")?,
            advisory: purge_advisory.or(upstream_advisory.clone()),
            purged: purged.is_some(),
        },
        blob: row.parse("blob")?,
        size: row.get::<i64>("size")? as u64,
        requires: requires.map_err(failure)?,
        publisher: row.get("publisher")?,
        disowned: row.flag("disowned")?,
        purged,
        upstream_advisory,
    })
}

pub async fn load(
    connection: &mut AnyConnection,
    names: &[PackageName],
) -> Result<BTreeMap<PackageName, Package>> {
    let text = "SELECT r.*, p.public, p.revision FROM packages p JOIN releases r ON r.name = p.name WHERE p.name IN";
    let mut found = BTreeMap::<PackageName, Package>::new();
    for row in sql::for_keys(connection, text, names).await? {
        let new = |name: &PackageName| Package::new(name.clone(), false);
        let package = found.entry(row.parse("name")?).or_insert_with_key(new);
        (package.public, package.revision) = (row.flag("public")?, row.get("revision")?);
        package.releases.push(read_release(&row)?);
    }

    let names: Vec<PackageName> = found.keys().cloned().collect();
    let text = "SELECT name, versions, reason FROM advisories WHERE name IN";
    let mut advisories = sql::for_keys(connection, text, &names).await?;
    advisories.sort_by_cached_key(|row| row.get::<String>("versions").ok());
    for row in advisories {
        if let Some(package) = found.get_mut(&row.parse("name")?) {
            let advisory = (row.optional("versions")?, row.get("reason")?);
            package.advisories.push(advisory);
        }
    }
    // Adding them again, in order, puts each under its advisories.
    for package in found.values_mut() {
        let mut releases = std::mem::take(&mut package.releases);
        releases.sort_by(|a, b| a.version().cmp(b.version()));
        releases.into_iter().for_each(|it| package.add(it));
    }
    Ok(found)
}

/// Like [`load`], but reads again only what has changed since it was `known`.
pub async fn reload<P: Borrow<Package> + From<Package>>(
    connection: &mut AnyConnection,
    names: &[PackageName],
    mut known: BTreeMap<PackageName, P>,
) -> Result<BTreeMap<PackageName, P>> {
    let text = "SELECT name, revision FROM packages WHERE name IN";
    let rows = sql::for_keys(connection, text, &Vec::from_iter(known.keys().cloned())).await?;
    let read = |row: Row| Ok((row.get("name")?, row.get("revision")?));
    let revisions: BTreeMap<String, i64> = rows.into_iter().map(read).collect::<Result<_>>()?;
    known.retain(|name, package| {
        revisions.get(name.as_str()) == Some(&(*package).borrow().revision)
    });
    let others = names.iter().filter(|name| !known.contains_key(name));
    let others = Vec::from_iter(others.cloned());
    let loaded = load(connection, &others).await?.into_iter();
    known.extend(loaded.map(|(name, package)| (name, package.into())));
    Ok(known)
}

pub async fn load_one(
    connection: &mut AnyConnection,
    name: &PackageName,
) -> Result<Option<Package>> {
    let mut found = load(connection, std::slice::from_ref(name)).await?;
    Ok(found.remove(name))
}

pub async fn releases_of(
    connection: &mut AnyConnection,
    names: &[PackageName],
) -> Result<Vec<(PackageName, Release)>> {
    let packages = load(connection, names).await?.into_values();
    let each = |package: Package| std::iter::repeat(package.name).zip(package.releases);
    Ok(packages.flat_map(each).collect())
}

pub async fn names_in(
    connection: &mut AnyConnection,
    namespace: &Namespace,
) -> Result<Vec<PackageName>> {
    let query = sql!("SELECT name FROM packages WHERE namespace = ?", namespace);
    let rows = query.all(connection).await?;
    rows.iter().map(|row| row.parse("name")).collect()
}

/// Saves releases of packages that exist, and brings their listings up to date.
pub async fn update(write: &mut Write, releases: &[(PackageName, Release)]) -> Result<()> {
    save_releases(write, releases).await?;
    let names = BTreeSet::from_iter(releases.iter().map(|(name, _)| name.clone()));
    relist(write, &Vec::from_iter(names)).await
}

async fn relist(write: &mut Write, names: &[PackageName]) -> Result<()> {
    let packages = load(write, names).await?;
    listings::save(write, &Vec::from_iter(packages.into_values())).await
}

/// Adds releases. Of one that exists, only its standing changes, and never what was signed.
/// The caller must also pass their packages to [`listings::save`].
pub async fn save_releases(write: &mut Write, releases: &[(PackageName, Release)]) -> Result<()> {
    let row = |(name, release): &(PackageName, Release)| {
        let Release { listed, .. } = release;
        let requires: Vec<&str> = release.requires.iter().map(PackageName::as_str).collect();
        values![
            name,
            listed.version,
            release.blob,
            (release.size as i64),
            requires.join(" "),
            release.publisher,
            listed.published,
            listed.yanked,
            release.disowned,
            listed.deprecated,
            release.purged,
            release.upstream_advisory,
            to_json(&listed.envelope),
        ]
    };
    let into = "releases (name, version, blob, size, requires, publisher, published,
        yanked, disowned, deprecated, purged, upstream_advisory, envelope)";
    let conflict = "ON CONFLICT (name, version) DO UPDATE SET yanked = excluded.yanked,
        disowned = excluded.disowned, deprecated = excluded.deprecated, purged = excluded.purged,
        upstream_advisory = excluded.upstream_advisory";
    let rows = releases.iter().map(row).collect();
    sql::insert(write, into, rows, conflict).await
}

/// Without a reason, withdraws the advisory. Gives whether anything changed.
pub async fn set_advisory(
    write: &mut Write,
    name: &PackageName,
    range: Option<&Range>,
    reason: Option<&str>,
) -> Result<bool> {
    let add = "INSERT INTO advisories (name, versions, reason) VALUES (?, ?, ?)
        ON CONFLICT (name, versions) DO UPDATE SET reason = excluded.reason";
    let remove = "DELETE FROM advisories WHERE name = ? AND versions = ?";
    let statement = match reason {
        Some(reason) => sql!(add, name, range, reason),
        None => sql!(remove, name, range),
    };
    let changed = statement.changes_any(write).await?;
    relist(write, std::slice::from_ref(name)).await?;
    Ok(changed)
}

/// The packages that have an unpurged release of any of `blobs`, with that blob.
pub async fn using(
    connection: &mut AnyConnection,
    blobs: &[Digest],
) -> Result<Vec<(PackageName, Digest)>> {
    let text = "SELECT DISTINCT name, blob FROM releases WHERE purged = '' AND blob IN";
    let rows = sql::for_keys(connection, text, blobs).await?;
    let read = |row: &Row| Ok((row.parse("name")?, row.parse("blob")?));
    rows.iter().map(read).collect()
}

pub async fn is_any_purged(connection: &mut AnyConnection, blobs: &[Digest]) -> Result<bool> {
    let text = "SELECT blob FROM releases WHERE purged <> '' AND blob IN";
    Ok(!sql::for_keys(connection, text, blobs).await?.is_empty())
}

/// Tells publishes under way that blobs were deleted, so that they check for their own.
pub async fn note_sweep(write: &mut Write) -> Result<()> {
    let statement = sql!("UPDATE registry SET sweeps = sweeps + 1");
    statement.run(write).await
}

/// Like [`forget`], but keeps the record of purges, which must hold if the package comes back.
pub async fn withdraw(write: &mut Write, name: &PackageName) -> Result<()> {
    let text = "DELETE FROM releases WHERE name = ? AND purged = ''";
    sql!(text, name).run(write).await?;
    let text = "DELETE FROM dependencies WHERE name = ?";
    sql!(text, name).run(write).await?;
    let text = "UPDATE packages SET latest = '', public = 0, revision = ? WHERE name = ?";
    sql!(text, write.revision, name).run(write).await
}

/// Drops what was cached of a mirrored namespace.
pub async fn forget(write: &mut Write, names: &[PackageName]) -> Result<()> {
    sql::for_keys(write, "DELETE FROM releases WHERE name IN", names).await?;
    sql::for_keys(write, "DELETE FROM dependencies WHERE name IN", names).await?;
    for name in names {
        // The row stays, so that search indexes learn of the change.
        let text = "UPDATE packages SET latest = '', revision = ? WHERE name = ?";
        sql!(text, write.revision, name).run(write).await?;
    }
    Ok(())
}

/// The next packages by name, for a walk over all of them.
pub async fn names_after(connection: &mut AnyConnection, after: &str) -> Result<Vec<PackageName>> {
    let text = "SELECT name FROM packages WHERE name > ? ORDER BY name LIMIT 100";
    let rows = sql!(text, after).all(connection).await?;
    rows.iter().map(|row| row.parse("name")).collect()
}
