//! Every row, as lines of JSON that either database can load.

use std::io::BufRead;

use futures_util::TryStreamExt;
use skillpkg_formats::{Digest, IoContext, Reason, Result};
use sqlx::{AssertSqlSafe, Row};

use super::sql::{self, Value, failure, to_json};
use super::{Db, Write};

/// Every table that a backup holds. Its format's version changes whenever these do.
const TABLES: &[&str] = &[
    "users (name, admin, disabled, subject, created)",
    "tokens (hash, id, holder, kind, parent, label, allows, created, expires)",
    "members (namespace, member, role)",
    "namespaces (name, chain, reserved, mirrored)",
    "packages (name, namespace, public, revision, latest, description, tags, blob, deprecated, updated, licensed)",
    "releases (name, version, blob, size, requires, publisher, published, yanked, disowned, deprecated, purged, upstream_advisory, envelope)",
    "dependencies (name, dependency)",
    "advisories (name, versions, reason)",
    "downloads (name, day, total)",
    "events (id, at, actor, action, namespace, subject, detail, token, statement)",
    "ledgers (name, counter)",
    "licenses (id, name, holder, reference, expires, revoked, created, receipt, envelope)",
    "wraps (name, version, holder, wrap)",
    "seats (license, seat, seen)",
    "emptied_namespaces (name)",
    "guests (name)",
];

const ROWS_AT_ONCE: usize = 500;

fn name_and_columns(table: &str) -> (&str, &str) {
    table
        .trim_end_matches(')')
        .split_once(" (")
        .expect("a table lists its columns")
}

/// A blob that a release needs. A mirror may not have fetched it yet.
pub struct Needed {
    pub blob: Digest,
    pub mirrored: bool,
}

/// Writes the rows as they were at one moment, without holding writers up.
pub async fn write(db: &Db, out: &mut (impl std::io::Write + Send)) -> Result<Vec<Needed>> {
    let mut snapshot = db.readers.begin().await.map_err(failure)?;
    if super::is_postgres(&snapshot) {
        let isolate = sql!("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ");
        isolate.run(&mut snapshot).await?;
    }
    for table in TABLES {
        let (name, columns) = name_and_columns(table);
        let query = sqlx::query(AssertSqlSafe(format!("SELECT {columns} FROM {name}")));
        let mut rows = query.fetch(&mut *snapshot);
        while let Some(row) = rows.try_next().await.map_err(failure)? {
            let value = |column: usize| {
                let text = || row.try_get(column).map(Value::Text);
                row.try_get(column).map(Value::Integer).or_else(|_| text())
            };
            let values: Result<Vec<_>, _> = (0..row.len()).map(value).collect();
            let line = to_json(&(name, values.map_err(failure)?));
            writeln!(out, "{line}").cannot("write", "the backup")?;
        }
    }
    let text = "SELECT r.blob, MIN(n.mirrored) AS mirrored
        FROM releases r JOIN packages p ON p.name = r.name
        JOIN namespaces n ON n.name = p.namespace WHERE r.purged = '' GROUP BY r.blob";
    let rows = sql!(text).all(&mut snapshot).await?;
    let read = |row: &sql::Row| {
        let (blob, mirrored) = (row.parse("blob")?, row.flag("mirrored")?);
        Ok(Needed { blob, mirrored })
    };
    rows.iter().map(read).collect()
}

pub async fn is_empty(connection: &mut sqlx::AnyConnection) -> Result<bool> {
    let text = "SELECT (SELECT COUNT(*) FROM users) + (SELECT COUNT(*) FROM namespaces) AS used";
    Ok(!sql!(text).one(connection).await?.flag("used")?)
}

pub async fn load(write: &mut Write, lines: impl BufRead + Send) -> Result<()> {
    let (mut current, mut rows) = (TABLES[0], Vec::new());
    for line in lines.lines() {
        let (name, mut values): (String, Vec<Value>) =
            serde_json::from_str(&line.cannot("read", "the backup")?).map_err(failure)?;
        let Some(&table) = TABLES.iter().find(|it| name_and_columns(it).0 == name) else {
            let message = format!("the backup has an unknown table, `{name}`");
            return Err(Reason::InvalidBackup.error(message, "Upgrade skillpkg."));
        };
        if table != current || rows.len() == ROWS_AT_ONCE {
            sql::insert(write, current, std::mem::take(&mut rows), "").await?;
            current = table;
        }
        // The columns that later formats add are all text.
        values.resize(table.split(',').count(), Value::Text(String::new()));
        rows.push(values);
    }
    sql::insert(write, current, rows, "").await?;
    super::ensure_token_secret(write).await?;
    let statement = sql!("UPDATE packages SET revision = ?", write.revision);
    statement.run(write).await
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Storage;

    #[tokio::test]
    async fn a_backup_has_every_lasting_table_and_column() {
        let folder = tempfile::tempdir().unwrap();
        let db = Db::open(&Storage::folder(folder.path()), true)
            .await
            .unwrap();
        let query = sql!(
            "SELECT t.name || ' (' || (SELECT group_concat(name, ', ') FROM pragma_table_info(t.name)) || ')' AS text
             FROM sqlite_master t
             WHERE t.type = 'table' AND t.name NOT IN ('_sqlx_migrations', 'registry', 'logins')"
        );
        let rows = query.all(&mut db.read().await.unwrap()).await.unwrap();
        let tables = rows.iter().map(|row| row.get::<String>("text").unwrap());
        assert_eq!(Vec::from_iter(tables), TABLES);
    }
}
