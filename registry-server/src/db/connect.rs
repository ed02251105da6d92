//! Opens the database, with the settings that make writes durable and serialise them.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use skillpkg_formats::{IoContext, Reason, Result, check_version};
use sqlx::Executor;
use sqlx::any::AnyPoolOptions;
use sqlx::migrate::{MigrateError, Migrator};
use url::Url;

use super::Db;
use super::sql::failure;
use crate::Storage;
use crate::base::blocking;
use crate::base::settings::SQLITE_FILE;

static MIGRATIONS: Migrator = sqlx::migrate!();

/// Well under the 30 seconds that a client waits, so that it hears why and tries again.
const TIMEOUT: Duration = Duration::from_secs(10);
/// Nothing repeats a request to the embedded registry.
const EMBEDDED_TIMEOUT: Duration = Duration::from_secs(60);
/// One holds the write lock. The others store download counts, or are finishing.
const WRITERS: u32 = 3;

/// Without a write-ahead log, only `EXTRA` syncs the step that commits. On macOS, only `fullfsync`
/// reaches the disk. The log grows for as long as a backup reads, and would stay that size.
const SQLITE_SETTINGS: &str = "PRAGMA busy_timeout = 60000; PRAGMA synchronous = EXTRA;
    PRAGMA fullfsync = ON; PRAGMA journal_size_limit = 67108864";

/// Overrides a server's defaults for each transaction, since a pooler may not keep a session's.
/// A stricter isolation would fail every writer that had to wait, a replica that vanishes in mid-write
/// must not hold the others up for long, and a commit must be on disk before its reply.
const POSTGRES_BEGIN: &str = "BEGIN ISOLATION LEVEL READ COMMITTED;
    SET LOCAL idle_in_transaction_session_timeout = '60s';
    SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'";

impl Db {
    pub async fn open(storage: &Storage, embedded: bool) -> Result<Self> {
        sqlx::any::install_default_drivers();
        match &storage.database {
            Some(url) => Self::open_postgres(url).await,
            None => Self::open_sqlite(&storage.data, embedded).await,
        }
    }

    async fn open_postgres(url: &str) -> Result<Self> {
        if !url.starts_with("postgres://") && !url.starts_with("postgresql://") {
            return Err(Reason::Usage.error(
                "the database's URL must start with `postgres://`",
                "Write it as in `postgres://user@host/skillpkg`, or leave it out to use SQLite.",
            ));
        }
        let options = AnyPoolOptions::new().max_connections(10 - WRITERS);
        let db = Self::connect(options, url, POSTGRES_BEGIN, TIMEOUT).await?;
        db.migrate().await.map(|()| db)
    }

    async fn open_sqlite(folder: &Path, embedded: bool) -> Result<Self> {
        let file = std::path::absolute(folder.join(SQLITE_FILE)).cannot("open", folder)?;
        let url = Url::from_file_path(&file).expect("the path is absolute");
        let path = &url.path()[usize::from(cfg!(windows))..];
        let url = format!("sqlite://{path}?mode=rwc");

        // sqlx locks PostgreSQL against two migrators, but not SQLite.
        let lock = folder.join("open.lock");
        let file = File::create(&lock).cannot("lock", &lock)?;
        let _lock = blocking(move || file.lock().map(|()| file).cannot("lock", &lock)).await?;

        let options = AnyPoolOptions::new()
            .max_connections(4)
            .test_before_acquire(false)
            .after_connect(|connection, _| {
                Box::pin(async move { connection.execute(SQLITE_SETTINGS).await.map(drop) })
            });
        let timeout = if embedded { EMBEDDED_TIMEOUT } else { TIMEOUT };
        let db = Self::connect(options, &url, "BEGIN", timeout).await?;
        // A process that ends without closing would leave a log for each next one to replay.
        if !embedded {
            let journal = db.readers.execute("PRAGMA journal_mode = WAL");
            journal.await.map_err(failure)?;
        }
        db.migrate().await.map(|()| db)
    }

    async fn connect(
        options: AnyPoolOptions,
        url: &str,
        begin: &'static str,
        timeout: Duration,
    ) -> Result<Self> {
        let options = options.acquire_timeout(timeout);
        let writers = options.clone().max_connections(WRITERS);
        Ok(Self {
            readers: options.connect(url).await.map_err(failure)?,
            writers: writers.connect_lazy(url).map_err(failure)?,
            write_lock: Arc::default(),
            begin,
            timeout,
        })
    }

    async fn migrate(&self) -> Result<()> {
        let outcome = MIGRATIONS.run(&self.readers).await;
        outcome.map_err(|cause| match cause {
            MigrateError::VersionMissing(found) => {
                let known = MIGRATIONS.iter().count() as u32;
                let checked = check_version("the registry's database", found, 1..=known);
                checked.err().unwrap_or_else(|| failure(cause))
            }
            cause => failure(cause),
        })
    }
}
