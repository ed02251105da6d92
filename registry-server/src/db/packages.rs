//! Packages, their releases and their advisories.

use std::collections::BTreeMap;

use skillpkg_formats::statement::{Envelope, ReleaseClaims};
use skillpkg_formats::{Digest, Namespace, PackageName, Range, Result, Version, wire};
use skillpkg_keys::unverified_claims;
use sqlx::AnyConnection;

use super::Write;
use super::sql::{self, from_json, parse, present, to_json};

/// How much of a description and how many tags lists and search keep.
const SUMMARY_BYTES: usize = 1024;
const SUMMARY_TAGS: usize = 16;

pub struct Package {
    pub name: PackageName,
    pub public: bool,
    /// Oldest version first.
    pub releases: Vec<Release>,
}

#[derive(Clone)]
pub struct Release {
    /// What clients are sent.
    pub listed: wire::Release,
    pub blob: Digest,
    pub size: u64,
    pub requires: Vec<PackageName>,
    pub publisher: String,
    /// Its signature no longer counts, since its key was removed or its chain reset.
    pub disowned: bool,
    /// Why its blob was deleted.
    pub purged: Option<String>,
    /// On a mirror, the part of the listed advisory that the upstream gave.
    pub upstream_advisory: Option<String>,
}

impl Package {
    /// Versions that differ only in build metadata are one version.
    pub fn release(&self, version: &Version) -> Option<&Release> {
        self.releases
            .iter()
            .find(|r| r.version().cmp_precedence(version).is_eq())
    }

    /// What `install NAME` would choose, or failing that the newest usable prerelease.
    pub fn latest(&self) -> Option<&Release> {
        let usable = self
            .releases
            .iter()
            .filter(|r| !r.listed.yanked && r.listed.advisory.is_none());
        usable.max_by_key(|r| r.version().pre.is_empty())
    }

    pub fn listed(&self) -> Vec<wire::Release> {
        self.releases
            .iter()
            .map(|release| release.listed.clone())
            .collect()
    }

    /// Roughly its size in memory.
    pub fn bytes(&self) -> usize {
        self.releases
            .iter()
            .map(|r| r.listed.envelope.payload.len() + 768)
            .sum()
    }
}

impl Release {
    pub fn new(claims: &ReleaseClaims, envelope: Envelope, publisher: &str) -> Self {
        Self {
            listed: wire::Release {
                version: claims.version.clone(),
                envelope,
                published: crate::now(),
                yanked: false,
                deprecated: None,
                advisory: None,
            },
            blob: claims.blob,
            size: claims.size,
            requires: claims.dependencies.keys().cloned().collect(),
            publisher: publisher.to_owned(),
            disowned: false,
            purged: None,
            upstream_advisory: None,
        }
    }

    pub fn version(&self) -> &Version {
        &self.listed.version
    }

    /// As verified when it was stored.
    pub fn claims(&self) -> Result<ReleaseClaims> {
        unverified_claims(&self.listed.envelope)
    }

    pub fn is_licensed(&self) -> bool {
        self.claims().is_ok_and(|claims| claims.licensed.is_some())
    }
}

#[derive(sqlx::FromRow)]
struct ReleaseRow {
    name: String,
    public: i64,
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
    let text =
        "SELECT r.*, p.public FROM packages p JOIN releases r ON r.name = p.name WHERE p.name IN";
    let mut packages = BTreeMap::new();
    for row in sql::for_keys::<ReleaseRow>(connection, text, names).await? {
        let name: PackageName = parse(&row.name)?;
        let package = packages.entry(name.clone()).or_insert_with(|| Package {
            name,
            public: row.public != 0,
            releases: Vec::new(),
        });
        package.releases.push(row.read()?);
    }
    for package in packages.values_mut() {
        package
            .releases
            .sort_by(|a, b| a.version().cmp(b.version()));
    }

    let found: Vec<PackageName> = packages.keys().cloned().collect();
    let text = "SELECT name, versions, reason FROM advisories WHERE name IN";
    let mut advisories: Vec<(String, String, String)> =
        sql::for_keys(connection, text, &found).await?;
    advisories.sort();
    for (name, versions, reason) in advisories {
        let range: Option<Range> = present(versions).as_deref().map(parse).transpose()?;
        let package = packages.get_mut(&parse(&name)?);
        for release in package
            .into_iter()
            .flat_map(|package| &mut package.releases)
        {
            if range
                .as_ref()
                .is_none_or(|range| range.matches(release.version()))
            {
                let earlier = release.listed.advisory.take().map(|text| text + "; ");
                release.listed.advisory = Some(earlier.unwrap_or_default() + &reason);
            }
        }
    }
    Ok(packages)
}

pub async fn load_one(
    connection: &mut AnyConnection,
    name: &PackageName,
) -> Result<Option<Package>> {
    Ok(load(connection, std::slice::from_ref(name))
        .await?
        .remove(name))
}

pub async fn names_in(
    connection: &mut AnyConnection,
    namespace: &Namespace,
) -> Result<Vec<PackageName>> {
    let query = sql!("SELECT name FROM packages WHERE namespace = ?", namespace);
    let rows: Vec<(String,)> = query.all(connection).await?;
    rows.iter().map(|(name,)| parse(name)).collect()
}

/// Creates packages, or sets whether they are public.
pub async fn save(write: &mut Write, public: &BTreeMap<PackageName, bool>) -> Result<()> {
    let row = |(name, public): (&PackageName, &bool)| values![name, name.namespace(), public];
    let rows = public.iter().map(row).collect();
    let conflict = "ON CONFLICT (name) DO UPDATE SET public = excluded.public";
    sql::insert(write, "packages (name, namespace, public)", rows, conflict).await
}

/// Adds releases. Of one that exists, only its standing changes, and never what was signed.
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
    sql::insert(write, into, rows, conflict).await?;
    let names: Vec<PackageName> = releases.iter().map(|(name, _)| name.clone()).collect();
    summarise(write, names).await
}

/// Brings what lists and search show of these packages up to date.
pub async fn summarise(write: &mut Write, mut names: Vec<PackageName>) -> Result<()> {
    names.sort();
    names.dedup();
    let (mut summaries, mut dependencies) = (Vec::new(), Vec::new());
    for (name, package) in load(write, &names).await? {
        let mut row = values![name, name.namespace(), package.public, write.revision];
        row.extend(match package.latest() {
            None => values!["", "", "[]", "", false, 0_i64, false],
            Some(latest) => {
                let claims = latest.claims()?;
                let cut = |text: &str, bytes| text[..text.floor_char_boundary(bytes)].to_owned();
                let tags = claims
                    .tags
                    .iter()
                    .take(SUMMARY_TAGS)
                    .map(|tag| cut(tag, 64));
                dependencies.extend(latest.requires.iter().map(|on| values![name, on]));
                values![
                    latest.version(),
                    cut(&claims.description, SUMMARY_BYTES),
                    to_json(&tags.collect::<Vec<_>>()),
                    latest.blob,
                    latest.listed.deprecated.is_some(),
                    latest.listed.published,
                    claims.licensed.is_some(),
                ]
            }
        });
        summaries.push(row);
    }
    let into = "packages (name, namespace, public, revision, latest, description, tags, blob, deprecated, updated, licensed)";
    let conflict = "ON CONFLICT (name) DO UPDATE SET revision = excluded.revision,
        latest = excluded.latest, description = excluded.description, tags = excluded.tags,
        blob = excluded.blob, deprecated = excluded.deprecated, updated = excluded.updated,
        licensed = excluded.licensed";
    sql::insert(write, into, summaries, conflict).await?;
    sql::for_keys::<()>(write, "DELETE FROM dependencies WHERE name IN", &names).await?;
    sql::insert(write, "dependencies (name, dependency)", dependencies, "").await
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
    summarise(write, vec![name.clone()]).await?;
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

/// Tells publishes under way that blobs were deleted, so that they check for their own.
pub async fn note_sweep(write: &mut Write) -> Result<()> {
    sql!("UPDATE registry SET sweeps = sweeps + 1")
        .run(write)
        .await
        .map(drop)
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
    let rows: Vec<(String,)> = query.all(connection).await?;
    rows.iter().map(|(name,)| parse(name)).collect()
}
