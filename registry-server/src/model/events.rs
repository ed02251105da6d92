//! The audit log.

use std::fmt::Display;

use skillpkg_formats::protocol::{Event, Events, UserName};
use skillpkg_formats::{Namespace, PackageName, Range, Result};
use sqlx::AnyConnection;

use super::Release;
use crate::base::now;
use crate::db::sql::Row;
use crate::db::{Actor, Write};

/// Each query asks for one more, to learn whether another page follows.
const PAGE: usize = 100;

/// What happened, under the name that the log shows.
#[derive(Clone, Copy, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum EventKind {
    Claim,
    Owners,
    Reset,
    Member,
    Open,
    Publish,
    Access,
    Yank,
    Unyank,
    Deprecate,
    Undeprecate,
    Disown,
    Purge,
    Advisory,
    Mirror,
    SignIn,
    Restore,
    Gc,
    #[strum(to_string = "advisory.withdraw")]
    WithdrawAdvisory,
    #[strum(to_string = "mirror.withdraw")]
    WithdrawMirrored,
    #[strum(to_string = "user.{0}")]
    User(UserEvent),
    #[strum(to_string = "token.create")]
    CreateToken,
    #[strum(to_string = "token.revoke")]
    RevokeToken,
    #[strum(to_string = "license.{0}")]
    License(LicenseEvent),
}

#[derive(Clone, Copy, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum UserEvent {
    Create,
    Link,
    Admit,
    Guest,
    Promote,
    Demote,
    Enable,
    Disable,
}

#[derive(Clone, Copy, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum LicenseEvent {
    Issue,
    Renew,
    Revoke,
    Free,
}

/// What an event is about. A namespace's admins see the events of all that is in it.
pub enum Subject<'a> {
    Registry,
    User(&'a UserName),
    Namespace(&'a Namespace),
    Package(&'a PackageName),
    Range(&'a PackageName, &'a Range),
    Release(&'a PackageName, &'a Release),
}

impl EventKind {
    /// Adds the event to the audit log, as part of `write`.
    pub fn log(self, write: &mut Write, subject: Subject, detail: impl Display) {
        let statement = match subject {
            Subject::Release(_, release) => release.statement().ok(),
            _ => None,
        };
        let (namespace, subject) = match subject {
            Subject::Registry => (None, String::new()),
            Subject::User(user) => (None, user.to_string()),
            Subject::Namespace(namespace) => (Some(namespace.clone()), namespace.to_string()),
            Subject::Package(name) => (Some(name.namespace()), name.to_string()),
            Subject::Range(name, range) => (Some(name.namespace()), format!("{name}@{range}")),
            Subject::Release(name, release) => (Some(name.namespace()), release.spec(name)),
        };
        let Actor { name, token } = &write.actor;
        let (at, action, detail) = (now(), self.to_string(), detail.to_string());
        let event = values![
            at, name, token, action, namespace, subject, detail, statement
        ];
        write.events.push(event);
    }
}

/// The page of events before the one numbered `before`.
pub async fn page(
    connection: &mut AnyConnection,
    namespace: Option<&Namespace>,
    before: i64,
) -> Result<Events> {
    let of_one = "SELECT * FROM events WHERE namespace = ? AND id < ? ORDER BY id DESC LIMIT 101";
    let of_all = "SELECT * FROM events WHERE id < ? ORDER BY id DESC LIMIT 101";
    let query = match namespace {
        Some(namespace) => sql!(of_one, namespace, before),
        None => sql!(of_all, before),
    };
    let read = |row: &Row| {
        Ok(Event {
            id: row.get("id")?,
            time: row.get("at")?,
            actor: row.get("actor")?,
            action: row.get("action")?,
            subject: row.get("subject")?,
            detail: row.get("detail")?,
            token: row.optional("token")?,
            statement: row.parse("statement").ok(),
        })
    };
    let rows = query.all(connection).await?;
    let mut events: Vec<Event> = rows.iter().map(read).collect::<Result<_>>()?;
    let next = (events.len() > PAGE).then(|| events[PAGE - 1].id);
    events.truncate(PAGE);
    Ok(Events { events, next })
}

/// The namespaces whose latest claim is this user's.
pub async fn claimed_by(connection: &mut AnyConnection, user: &UserName) -> Result<Vec<Namespace>> {
    let text = "SELECT namespace FROM events WHERE actor = ?
        AND id IN (SELECT MAX(id) FROM events WHERE action = 'claim' GROUP BY namespace)";
    let rows = sql!(text, user).all(connection).await?;
    rows.iter().map(|row| row.parse("namespace")).collect()
}
