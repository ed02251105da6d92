//! Download counts. A download only adds to a number in memory, and those are stored in batches.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard};

use skillpkg_formats::{PackageName, Result};
use sqlx::AnyConnection;

use crate::base::{DAY_SECONDS, now};
use crate::db::{Db, sql};

#[derive(Default)]
pub struct DownloadCounts(Mutex<BTreeMap<PackageName, i64>>);

impl DownloadCounts {
    fn counts(&self) -> MutexGuard<'_, BTreeMap<PackageName, i64>> {
        self.0.lock().expect("no thread panics")
    }

    pub fn count(&self, name: PackageName) {
        *self.counts().entry(name).or_default() += 1;
    }

    /// Leaves the revision alone, so that no cache is dropped. Rows go in order of their names, so
    /// two replicas cannot deadlock.
    pub async fn store(&self, db: &Db) -> Result<()> {
        if self.counts().is_empty() {
            return Ok(());
        }
        let (mut transaction, today) = (db.begin().await?, now() / DAY_SECONDS);
        let counts = std::mem::take(&mut *self.counts());
        let row = |(name, count): (PackageName, i64)| values![name, today, count];
        let rows = counts.into_iter().map(row).collect();
        let conflict =
            "ON CONFLICT (name, day) DO UPDATE SET total = downloads.total + excluded.total";
        let into = "downloads (name, day, total)";
        sql::insert(&mut transaction, into, rows, conflict).await?;
        transaction.commit().await.map_err(sql::failure)
    }
}

/// The last `days` days, oldest first, each as the time at which it began and its count.
pub async fn recent(
    connection: &mut AnyConnection,
    name: &PackageName,
    days: i64,
) -> Result<Vec<(i64, i64)>> {
    let first = now() / DAY_SECONDS - days + 1;
    let end = first + days;
    let mut counts = BTreeMap::from_iter((first..end).map(|day| (day * DAY_SECONDS, 0)));
    let text = "SELECT day, total FROM downloads WHERE name = ? AND day >= ? AND day < ?";
    for row in sql!(text, name, first, end).all(connection).await? {
        counts.insert(row.get::<i64>("day")? * DAY_SECONDS, row.get("total")?);
    }
    Ok(counts.into_iter().collect())
}
