//! What lists and search show of each package.

use std::collections::HashMap;

use skillpkg_formats::protocol::wire::Hit;
use skillpkg_formats::{Digest, PackageName, Result};
use sqlx::AnyConnection;

use super::Package;
use crate::db::sql::{Row, to_json};
use crate::db::{Write, sql};

/// How much of a description and how many tags lists and search keep.
const SUMMARY_BYTES: usize = 1024;
const SUMMARY_TAGS: usize = 16;

pub struct Listing {
    pub hit: Hit,
    pub blob: Digest,
    pub licensed: bool,
}

/// `None` for a package with no usable release.
fn read(row: &Row) -> Result<Option<Listing>> {
    let Some(version) = row.optional("latest")? else {
        return Ok(None);
    };
    let hit = Hit {
        name: row.parse("name")?,
        version,
        description: row.get("description")?,
        tags: row.json("tags")?,
        public: row.flag("public")?,
        deprecated: row.flag("deprecated")?,
        published: row.get("updated")?,
    };
    Ok(Some(Listing {
        hit,
        blob: row.parse("blob")?,
        licensed: row.flag("licensed")?,
    }))
}

/// In the order of `names`.
pub async fn load(connection: &mut AnyConnection, names: &[PackageName]) -> Result<Vec<Listing>> {
    let mut found = HashMap::new();
    for row in sql::for_keys(connection, "SELECT * FROM packages WHERE name IN", names).await? {
        found.extend(read(&row)?.map(|listing| (listing.hit.name.clone(), listing)));
    }
    Ok(names.iter().filter_map(|name| found.remove(name)).collect())
}

/// Creates or updates the packages' own rows, and marks them as changed in this revision.
pub async fn save(write: &mut Write, packages: &[Package]) -> Result<()> {
    let (mut rows, mut dependencies) = (Vec::new(), Vec::new());
    for package in packages {
        let name = &package.name;
        let mut row = values![name, name.namespace(), package.public, write.revision];
        row.extend(match package.latest() {
            None => values!["", "", "[]", "", false, 0_i64, false],
            Some(latest) => {
                let claims = latest.claims()?;
                let cut = |text: &str, bytes| text[..text.floor_char_boundary(bytes)].to_owned();
                let tags = claims.tags.iter().take(SUMMARY_TAGS);
                dependencies.extend(latest.requires.iter().map(|on| values![name, on]));
                values![
                    latest.version(),
                    cut(&claims.description, SUMMARY_BYTES),
                    to_json(&Vec::from_iter(tags.map(|tag| cut(tag, 64)))),
                    latest.blob,
                    latest.listed.deprecated.is_some(),
                    latest.listed.published,
                    claims.licensed.is_some(),
                ]
            }
        });
        rows.push(row);
    }
    let into = "packages (name, namespace, public, revision, latest, description, tags, blob, deprecated, updated, licensed)";
    let conflict = "ON CONFLICT (name) DO UPDATE SET public = excluded.public,
        revision = excluded.revision, latest = excluded.latest, description = excluded.description,
        tags = excluded.tags, blob = excluded.blob, deprecated = excluded.deprecated,
        updated = excluded.updated, licensed = excluded.licensed";
    sql::insert(write, into, rows, conflict).await?;
    let names = Vec::from_iter(packages.iter().map(|package| package.name.clone()));
    sql::for_keys(write, "DELETE FROM dependencies WHERE name IN", &names).await?;
    sql::insert(write, "dependencies (name, dependency)", dependencies, "").await
}

/// The next packages in the order of their last change, each with its revision.
/// Without a name, those of later revisions.
pub async fn changed_after(
    connection: &mut AnyConnection,
    (revision, name): &(i64, Option<PackageName>),
) -> Result<Vec<(i64, PackageName, Option<Listing>)>> {
    let revision = revision + i64::from(name.is_none());
    let text = "SELECT * FROM packages
        WHERE (revision, name) > (?, ?) ORDER BY revision, name LIMIT 1000";
    let rows = sql!(text, revision, name).all(connection).await?;
    let change = |row: &Row| Ok((row.get("revision")?, row.parse("name")?, read(row)?));
    rows.iter().map(change).collect()
}

/// Some of the packages whose latest release depends on `name`, with whether each is public.
pub async fn dependents(
    connection: &mut AnyConnection,
    name: &PackageName,
) -> Result<Vec<(PackageName, bool)>> {
    let text = "SELECT p.name, p.public FROM dependencies d JOIN packages p ON p.name = d.name
        WHERE d.dependency = ? ORDER BY d.name LIMIT 1000";
    let rows = sql!(text, name).all(connection).await?;
    let read = |row: &Row| Ok((row.parse("name")?, row.flag("public")?));
    rows.iter().map(read).collect()
}
