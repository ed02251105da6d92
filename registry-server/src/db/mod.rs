//! The database, with its queries grouped by resource.
//!
//! Writers take turns: each [`Write`] begins by updating one row, which both databases lock until it
//! commits. So whatever a writer reads stays true until then, on every replica.

#[macro_use]
pub mod sql;

pub mod accounts;
mod connect;
pub mod downloads;
pub mod dump;
pub mod events;
pub mod licenses;
pub mod listings;
pub mod namespaces;
pub mod packages;
pub mod wraps;

use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::time::Duration;

pub use connect::SQLITE_FILE;
use skillpkg_formats::{Error, Namespace, Result};
use sqlx::pool::PoolConnection;
use sqlx::{Any, AnyConnection, AnyPool, Transaction};
use tokio::sync::{Mutex, OwnedMutexGuard};

use self::sql::{Value, failure};

/// The longest version or range. Each is part of a key, and PostgreSQL indexes none over 2,704 bytes.
pub const KEY_BYTES: usize = 1000;

#[derive(Clone)]
pub struct Db {
    readers: AnyPool,
    /// A pool of their own, so that whoever has the turn never queues behind readers.
    writers: AnyPool,
    /// Lets this process's writers wait without holding a connection.
    turn: Arc<Mutex<()>>,
    /// The statement that starts a writer's transaction.
    begin: &'static str,
    /// How long to wait for a connection or a turn.
    patience: Duration,
}

/// A transaction that changes the registry, with the events that it adds to the audit log.
pub struct Write {
    transaction: Transaction<'static, Any>,
    pub revision: i64,
    /// How many writes have deleted blobs.
    pub sweeps: i64,
    /// Who the audit log names.
    pub actor: String,
    events: Vec<Vec<Value>>,
    _turn: OwnedMutexGuard<()>,
}

impl Db {
    pub async fn read(&self) -> Result<PoolConnection<Any>> {
        self.readers.acquire().await.map_err(no_connection)
    }

    /// Gives up if the turn does not come in time, with an error that tells a client to try again.
    pub async fn write(&self, actor: &str) -> Result<Write> {
        let take_turn = async {
            let turn = self.turn.clone().lock_owned().await;
            let mut transaction = self.begin().await?;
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
        };
        let outcome = tokio::time::timeout(self.patience, take_turn).await;
        outcome.map_err(|_| busy())?
    }

    async fn begin(&self) -> Result<Transaction<'static, Any>> {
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
    Error::new(
        "unavailable",
        "the registry's database is busy, or out of its reach",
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
