//! The database's connections and transactions. The queries are in `model`.
//!
//! Writes are serialised by a lock on one row, which each [`Write`] updates first. So whatever a
//! writer reads stays true until it commits, on every replica.

#[macro_use]
pub mod sql;

mod connect;
pub mod dump;

use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::time::Duration;

use skillpkg_formats::{Error, Reason, Result};
use sqlx::pool::PoolConnection;
use sqlx::{Any, AnyConnection, AnyPool, Transaction};
use tokio::sync::{Mutex, OwnedMutexGuard};

use self::sql::{Value, failure};
use crate::base::random_hex;

/// The longest version or range. Each is part of a key, and PostgreSQL indexes none over 2,704 bytes.
pub const KEY_BYTES: usize = 1000;

#[derive(Clone)]
pub struct Db {
    readers: AnyPool,
    /// A pool of their own, so that the holder of the write lock never queues behind readers.
    writers: AnyPool,
    /// Lets this process's writers wait without holding a connection.
    write_lock: Arc<Mutex<()>>,
    /// The statement that starts a writer's transaction.
    begin: &'static str,
    /// How long to wait for a connection or the write lock.
    timeout: Duration,
}

/// Who the audit log names.
#[derive(Clone, Default)]
pub struct Actor {
    pub name: String,
    /// The id of their token or session, if they have one.
    pub token: String,
}

/// A transaction that changes the registry, with the events that it adds to the audit log.
pub struct Write {
    transaction: Transaction<'static, Any>,
    pub revision: i64,
    /// How many writes have deleted blobs.
    pub sweeps: i64,
    pub actor: Actor,
    /// Rows for the audit log, without their ids.
    pub events: Vec<Vec<Value>>,
    _lock: OwnedMutexGuard<()>,
}

impl Db {
    pub async fn read(&self) -> Result<PoolConnection<Any>> {
        self.readers.acquire().await.map_err(no_connection)
    }

    /// Gives up if the write lock does not come in time, with an error that tells a client to try again.
    pub async fn write(&self, actor: Actor) -> Result<Write> {
        let lock = async {
            let write_lock = self.write_lock.clone().lock_owned().await;
            let mut transaction = self.begin().await?;
            let text = "UPDATE registry SET revision = revision + 1 RETURNING revision, sweeps";
            let row = sql!(text).one(&mut transaction).await?;
            Ok(Write {
                transaction,
                revision: row.get("revision")?,
                sweeps: row.get("sweeps")?,
                actor,
                events: Vec::new(),
                _lock: write_lock,
            })
        };
        let outcome = tokio::time::timeout(self.timeout, lock).await;
        outcome.map_err(|_| busy())?
    }

    pub async fn begin(&self) -> Result<Transaction<'static, Any>> {
        let transaction = self.writers.begin_with(self.begin).await;
        transaction.map_err(no_connection)
    }

    pub async fn close(&self) {
        // One after the other, since only the last connection to close folds SQLite's log.
        self.readers.close().await;
        self.writers.close().await;
    }
}

pub fn busy() -> Error {
    Reason::Unavailable.error(
        "the registry's database is busy or unreachable",
        "Try again in a moment. If it persists, tell the registry's operator.",
    )
}

fn no_connection(cause: sqlx::Error) -> Error {
    match cause {
        sqlx::Error::PoolTimedOut => busy(),
        cause => failure(cause),
    }
}

impl Write {
    pub async fn commit(mut self) -> Result<()> {
        // The write lock makes it safe to number the events here.
        let query = sql!("SELECT COALESCE(MAX(id), 0) AS last FROM events");
        let last: i64 = query.one(&mut self.transaction).await?.get("last")?;
        for (event, id) in self.events.iter_mut().zip(last + 1..) {
            event.push(Value::Integer(id));
        }
        let into = "events (at, actor, token, action, namespace, subject, detail, statement, id)";
        sql::insert(&mut self.transaction, into, self.events, "").await?;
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
    let query = sql!("SELECT revision, sweeps FROM registry");
    let row = query.one(connection).await?;
    Ok((row.get("revision")?, row.get("sweeps")?))
}

fn is_postgres(connection: &AnyConnection) -> bool {
    connection.backend_name() == "PostgreSQL"
}

/// What download tokens are authenticated with. There is none until it is first needed.
pub async fn token_secret(connection: &mut AnyConnection) -> Result<Option<String>> {
    let row = sql!("SELECT secret FROM registry").one(connection).await?;
    row.optional("secret")
}

pub async fn ensure_token_secret(write: &mut Write) -> Result<()> {
    let text = "UPDATE registry SET secret = ? WHERE secret = ''";
    sql!(text, random_hex::<32>()).run(write).await
}
