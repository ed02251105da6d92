//! The database, with its queries grouped by resource.
//!
//! Writers take turns: each [`Write`] begins by updating one row, which both databases lock until it
//! commits. So whatever a writer reads stays true until then, on every replica.

#[macro_use]
pub mod sql;

pub mod accounts;
pub mod downloads;
pub mod dump;
pub mod events;
pub mod licenses;
pub mod listings;
pub mod namespaces;
pub mod packages;
pub mod wraps;

use std::fs::File;
use std::ops::{Deref, DerefMut};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use skillpkg_formats::{Error, IoContext, Namespace, Result};
use sqlx::any::AnyPoolOptions;
use sqlx::migrate::{MigrateError, Migrator};
use sqlx::pool::PoolConnection;
use sqlx::{Any, AnyConnection, AnyPool, Transaction};
use tokio::sync::{Mutex, OwnedMutexGuard};
use url::Url;

use self::sql::{Value, failure};
use crate::Storage;

pub const SQLITE_FILE: &str = "registry.sqlite";

static MIGRATIONS: Migrator = sqlx::migrate!();

#[derive(Clone)]
pub struct Db {
    pool: AnyPool,
    /// Lets this process's writers wait without holding a connection.
    turn: Arc<Mutex<()>>,
}

/// A transaction that changes the registry, with the events that it adds to the audit log.
pub struct Write {
    transaction: Transaction<'static, Any>,
    pub revision: i64,
    /// How many writes have deleted blobs.
    pub sweeps: i64,
    actor: String,
    events: Vec<Vec<Value>>,
    _turn: OwnedMutexGuard<()>,
}

impl Db {
    pub async fn open(storage: &Storage, embedded: bool) -> Result<Self> {
        sqlx::any::install_default_drivers();
        let pool = match &storage.database {
            Some(url) => open_postgres(url).await?,
            None => open_sqlite(&storage.data, embedded).await?,
        };
        Ok(Self {
            pool,
            turn: Arc::default(),
        })
    }

    pub async fn read(&self) -> Result<PoolConnection<Any>> {
        self.pool.acquire().await.map_err(failure)
    }

    /// `actor` is who the audit log names.
    pub async fn write(&self, actor: &str) -> Result<Write> {
        let turn = self.turn.clone().lock_owned().await;
        let mut transaction = self.pool.begin().await.map_err(failure)?;
        let (revision, sweeps) =
            sql!("UPDATE registry SET revision = revision + 1 RETURNING revision, sweeps")
                .one(&mut transaction)
                .await?;
        Ok(Write {
            transaction,
            revision,
            sweeps,
            actor: actor.to_owned(),
            events: Vec::new(),
            _turn: turn,
        })
    }

    pub async fn close(&self) {
        self.pool.close().await;
    }
}

impl Write {
    /// Adds an event to the audit log. A `namespace` lets its administrators see it.
    pub fn log(
        &mut self,
        action: &str,
        namespace: Option<&Namespace>,
        subject: &str,
        detail: &str,
    ) {
        let namespace = namespace.map_or("", Namespace::as_str);
        self.events.push(values![
            crate::now(),
            self.actor,
            action,
            namespace,
            subject,
            detail
        ]);
    }

    pub async fn commit(mut self) -> Result<()> {
        events::append(&mut self.transaction, self.events).await?;
        self.transaction.commit().await.map_err(failure)
    }
}

impl Deref for Write {
    type Target = AnyConnection;

    fn deref(&self) -> &AnyConnection {
        &self.transaction
    }
}

impl DerefMut for Write {
    fn deref_mut(&mut self) -> &mut AnyConnection {
        &mut self.transaction
    }
}

/// The registry's revision and its number of sweeps.
pub async fn counters(connection: &mut AnyConnection) -> Result<(i64, i64)> {
    sql!("SELECT revision, sweeps FROM registry")
        .one(connection)
        .await
}

fn is_postgres(connection: &AnyConnection) -> bool {
    connection.backend_name() == "PostgreSQL"
}

async fn open_postgres(url: &str) -> Result<AnyPool> {
    if !url.starts_with("postgres://") && !url.starts_with("postgresql://") {
        return Err(Error::usage(
            "the database's URL must start with `postgres://`",
            "Write it as in `postgres://user@host/skillpkg`, or leave it out to use SQLite.",
        ));
    }
    let options = AnyPoolOptions::new()
        .acquire_timeout(Duration::from_secs(10))
        .after_connect(|connection, _| {
            // A replica that vanishes in mid-write must not hold the others up for long.
            let limit = sqlx::query("SET idle_in_transaction_session_timeout = '60s'");
            Box::pin(async move { limit.execute(connection).await.map(drop) })
        });
    let pool = options.connect(url).await.map_err(failure)?;
    migrate(&pool).await?;
    Ok(pool)
}

async fn open_sqlite(folder: &Path, embedded: bool) -> Result<AnyPool> {
    let file = std::path::absolute(folder.join(SQLITE_FILE)).cannot("open", folder)?;
    let url = Url::from_file_path(&file).expect("the path is absolute");
    let path = url.path();
    let url = format!(
        "sqlite://{}?mode=rwc",
        if cfg!(windows) { &path[1..] } else { path }
    );

    // sqlx locks PostgreSQL against two migrators, but not SQLite.
    let lock = folder.join("open.lock");
    let take = move || {
        File::create(&lock)
            .and_then(|f| f.lock().map(|()| f))
            .cannot("lock", &lock)
    };
    let _lock = crate::operations::blocking(take).await?;

    let options = AnyPoolOptions::new()
        .max_connections(4)
        .test_before_acquire(false)
        .after_connect(|connection, _| {
            let pragmas = sqlx::raw_sql("PRAGMA busy_timeout = 60000; PRAGMA synchronous = FULL");
            Box::pin(async move { sqlx::Executor::execute(connection, pragmas).await.map(drop) })
        });
    let pool = options.connect(&url).await.map_err(failure)?;
    // A process that ends without closing would leave a log for each next one to replay.
    if !embedded {
        let journal = sqlx::query("PRAGMA journal_mode = WAL");
        journal.execute(&pool).await.map_err(failure)?;
    }
    migrate(&pool).await?;
    Ok(pool)
}

async fn migrate(pool: &AnyPool) -> Result<()> {
    MIGRATIONS.run(pool).await.map_err(|cause| match cause {
        MigrateError::VersionMissing(found) => {
            let known = MIGRATIONS.iter().count() as u32;
            Error::newer_format("the registry's database", found, known)
        }
        cause => failure(cause),
    })
}
