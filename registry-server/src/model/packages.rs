//! Packages, their releases and their advisories.

use std::borrow::Borrow;
use std::collections::{BTreeMap, BTreeSet};

use skillpkg_formats::protocol::wire;
use skillpkg_formats::{Digest, Namespace, PackageName, Range, Result};
use sqlx::AnyConnection;

use super::{Package, Release, listings};
use crate::db::sql::{from_json, parse, present, to_json};
use crate::db::{Write, sql};

#[derive(sqlx::FromRow)]
struct ReleaseRow {
    name: String,
    public: i64,
    revision: i64,
    version: String,
    blob: String,
    size: i64,
    requires: String,
    publisher: String,
    published: i64,
    yanked: i64,
    disowned: i64,
    deprecated: String,
    purged: String,
    upstream_advisory: String,
    envelope: String,
}

impl ReleaseRow {
    fn read(self) -> Result<Release> {
        let (purged, upstream_advisory) = (present(self.purged), present(self.upstream_advisory));
        Ok(Release {
            listed: wire::Release {
                version: parse(&self.version)?,
                envelope: from_json(&self.envelope)?,
                published: self.published,
                yanked: self.yanked != 0,
                deprecated: present(self.deprecated),
                advisory: purged
                    .as_ref()
                    .map(|why| format!("purged: {why}"))
                    .or(upstream_advisory.clone()),
                purged: purged.is_some(),
            },
            blob: parse(&self.blob)?,
            size: self.size as u64,
            requires: self
                .requires
                .split_whitespace()
                .map(parse)
                .collect::<Result<_>>()?,
            publisher: self.publisher,
            disowned: self.disowned != 0,
            purged,
            upstream_advisory,
        })
    }
}

pub async fn load(
    connection: &mut AnyConnection,
    names: &[PackageName],
) -> Result<BTreeMap<PackageName, Package>> {
    let text = "SELECT r.*, p.public, p.revision FROM packages p JOIN releases r ON r.name = p.name WHERE p.name IN";
    let mut found = BTreeMap::new();
    for row in sql::for_keys::<ReleaseRow>(connection, text, names).await? {
        let name: PackageName = parse(&row.name)?;
        let (_, releases) = found.entry(name).or_insert_with_key(|name| {
            let package = Package {
                revision: row.revision,
                ..Package::new(name.clone(), row.public != 0)
            };
            (package, Vec::new())
        });
        releases.push(row.read()?);
    }

    let names: Vec<PackageName> = found.keys().cloned().collect();
    let text = "SELECT name, versions, reason FROM advisories WHERE name IN";
    let mut advisories: Vec<(String, String, String)> =
        sql::for_keys(connection, text, &names).await?;
    advisories.sort();
    for (name, versions, reason) in advisories {
        let range: Option<Range> = present(versions).as_deref().map(parse).transpose()?;
        if let Some((package, _)) = found.get_mut(&parse(&name)?) {
            package.advisories.push((range, reason));
        }
    }
    let assemble = |(name, (mut package, mut releases)): (_, (Package, Vec<Release>))| {
        releases.sort_by(|a, b| a.version().cmp(b.version()));
        releases
            .into_iter()
            .for_each(|release| package.add(release));
        (name, package)
    };
    Ok(found.into_iter().map(assemble).collect())
}

/// Like [`load`], but reads again only what has changed since it was `known`.
pub async fn reload<P: Borrow<Package> + From<Package>>(
    connection: &mut AnyConnection,
    names: &[PackageName],
    mut known: BTreeMap<PackageName, P>,
) -> Result<BTreeMap<PackageName, P>> {
    let text = "SELECT name, revision FROM packages WHERE name IN";
    let rows = sql::for_keys(connection, text, &Vec::from_iter(known.keys().cloned())).await?;
    let revisions = BTreeMap::<String, i64>::from_iter(rows);
    known.retain(|name, package| {
        revisions.get(name.as_str()) == Some(&(*package).borrow().revision)
    });
    let others = Vec::from_iter(
        names
            .iter()
            .filter(|name| !known.contains_key(name))
            .cloned(),
    );
    let loaded = load(connection, &others).await?.into_iter();
    known.extend(loaded.map(|(name, package)| (name, package.into())));
    Ok(known)
}

pub async fn load_one(
    connection: &mut AnyConnection,
    name: &PackageName,
) -> Result<Option<Package>> {
    Ok(load(connection, std::slice::from_ref(name))
        .await?
        .remove(name))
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
    sql::parse_all(query.all(connection).await?)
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
            listed.deprecated.as_deref().unwrap_or_default(),
            release.purged.as_deref().unwrap_or_default(),
            release.upstream_advisory.as_deref().unwrap_or_default(),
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
    let range = range.map(Range::to_string).unwrap_or_default();
    let statement = match reason {
        Some(reason) => sql!(
            "INSERT INTO advisories (name, versions, reason) VALUES (?, ?, ?)
             ON CONFLICT (name, versions) DO UPDATE SET reason = excluded.reason",
            name,
            range,
            reason
        ),
        None => sql!(
            "DELETE FROM advisories WHERE name = ? AND versions = ?",
            name,
            range
        ),
    };
    let changed = statement.run(write).await? > 0;
    relist(write, std::slice::from_ref(name)).await?;
    Ok(changed)
}

/// The packages that have an unpurged release of any of `blobs`, with that blob.
pub async fn using(
    connection: &mut AnyConnection,
    blobs: &[Digest],
) -> Result<Vec<(PackageName, Digest)>> {
    let text = "SELECT DISTINCT name, blob FROM releases WHERE purged = '' AND blob IN";
    let rows: Vec<(String, String)> = sql::for_keys(connection, text, blobs).await?;
    rows.iter()
        .map(|(name, blob)| Ok((parse(name)?, parse(blob)?)))
        .collect()
}

pub async fn is_any_purged(connection: &mut AnyConnection, blobs: &[Digest]) -> Result<bool> {
    let text = "SELECT blob FROM releases WHERE purged <> '' AND blob IN";
    Ok(!sql::for_keys::<(String,)>(connection, text, blobs)
        .await?
        .is_empty())
}

/// Tells publishes under way that blobs were deleted, so that they check for their own.
pub async fn note_sweep(write: &mut Write) -> Result<()> {
    sql!("UPDATE registry SET sweeps = sweeps + 1")
        .run(write)
        .await
        .map(drop)
}

/// Like [`forget`], but keeps the record of purges, which must hold if the package comes back.
pub async fn withdraw(write: &mut Write, name: &PackageName) -> Result<()> {
    let revision = write.revision;
    for statement in [
        sql!("DELETE FROM releases WHERE name = ? AND purged = ''", name),
        sql!("DELETE FROM dependencies WHERE name = ?", name),
        sql!(
            "UPDATE packages SET latest = '', public = 0, revision = ? WHERE name = ?",
            revision,
            name
        ),
    ] {
        statement.run(write).await?;
    }
    Ok(())
}

/// Drops what was cached of a mirrored namespace.
pub async fn forget(write: &mut Write, names: &[PackageName]) -> Result<()> {
    sql::for_keys::<()>(write, "DELETE FROM releases WHERE name IN", names).await?;
    sql::for_keys::<()>(write, "DELETE FROM dependencies WHERE name IN", names).await?;
    for name in names {
        // The row stays, so that search indexes learn of the change.
        let revision = write.revision;
        sql!(
            "UPDATE packages SET latest = '', revision = ? WHERE name = ?",
            revision,
            name
        )
        .run(write)
        .await?;
    }
    Ok(())
}

/// The next packages by name, for a walk over all of them.
pub async fn names_after(connection: &mut AnyConnection, after: &str) -> Result<Vec<PackageName>> {
    let query = sql!(
        "SELECT name FROM packages WHERE name > ? ORDER BY name LIMIT 100",
        after
    );
    sql::parse_all(query.all(connection).await?)
}
