//! What lists and search show of each package.

use std::collections::HashMap;

use skillpkg_formats::protocol::wire::Hit;
use skillpkg_formats::{Digest, PackageName, Result};
use sqlx::AnyConnection;

use super::Package;
use crate::db::sql::{from_json, parse, to_json};
use crate::db::{Write, sql};

/// How much of a description and how many tags lists and search keep.
const SUMMARY_BYTES: usize = 1024;
const SUMMARY_TAGS: usize = 16;

pub struct Listing {
    pub hit: Hit,
    pub blob: Digest,
    pub licensed: bool,
}

#[derive(sqlx::FromRow)]
pub struct Row {
    pub name: String,
    pub revision: i64,
    public: i64,
    latest: String,
    description: String,
    tags: String,
    blob: String,
    deprecated: i64,
    updated: i64,
    licensed: i64,
}

impl Row {
    /// `None` for a package with no usable release.
    pub fn read(self) -> Result<Option<Listing>> {
        if self.latest.is_empty() {
            return Ok(None);
        }
        let hit = Hit {
            name: parse(&self.name)?,
            version: parse(&self.latest)?,
            description: self.description,
            tags: from_json(&self.tags)?,
            public: self.public != 0,
            deprecated: self.deprecated != 0,
            published: self.updated,
        };
        Ok(Some(Listing {
            hit,
            blob: parse(&self.blob)?,
            licensed: self.licensed != 0,
        }))
    }
}

/// In the order of `names`.
pub async fn load(connection: &mut AnyConnection, names: &[PackageName]) -> Result<Vec<Listing>> {
    let rows: Vec<Row> =
        sql::for_keys(connection, "SELECT * FROM packages WHERE name IN", names).await?;
    let mut rows: HashMap<String, Row> = rows.into_iter().map(|r| (r.name.clone(), r)).collect();
    let ordered = names.iter().filter_map(|name| rows.remove(name.as_str()));
    ordered.filter_map(|row| row.read().transpose()).collect()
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
    sql::for_keys::<()>(write, "DELETE FROM dependencies WHERE name IN", &names).await?;
    sql::insert(write, "dependencies (name, dependency)", dependencies, "").await
}

/// The next packages in the order of their last change. Without a name, those of later revisions.
pub async fn changed_after(
    connection: &mut AnyConnection,
    (revision, name): &(i64, Option<String>),
) -> Result<Vec<Row>> {
    let (revision, name) = name
        .as_deref()
        .map_or((revision + 1, ""), |name| (*revision, name));
    let query = sql!(
        "SELECT * FROM packages WHERE (revision, name) > (?, ?) ORDER BY revision, name LIMIT 1000",
        revision,
        name
    );
    query.all(connection).await
}

/// Some of the packages whose latest release depends on `name`, with whether each is public.
pub async fn dependents(
    connection: &mut AnyConnection,
    name: &PackageName,
) -> Result<Vec<(PackageName, bool)>> {
    let query = sql!(
        "SELECT p.name, p.public FROM dependencies d JOIN packages p ON p.name = d.name
         WHERE d.dependency = ? ORDER BY d.name LIMIT 1000",
        name
    );
    let rows: Vec<(String, i64)> = query.all(connection).await?;
    rows.iter()
        .map(|(name, public)| Ok((parse(name)?, *public != 0)))
        .collect()
}
