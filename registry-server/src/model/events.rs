//! The audit log.

use skillpkg_formats::protocol::{Event, Events, UserName};
use skillpkg_formats::{Namespace, PackageName, Range, Result};
use sqlx::AnyConnection;

use super::Release;
use crate::base::now;
use crate::db::sql::present;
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
    pub fn log(self, write: &mut Write, subject: Subject, detail: &str) {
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
            Subject::Release(name, release) => (
                Some(name.namespace()),
                format!("{name}@{}", release.version()),
            ),
        };
        let (Actor { name, token }, namespace) = (
            &write.actor,
            namespace.as_ref().map_or("", Namespace::as_str),
        );
        let statement = statement
            .map(|digest| digest.to_string())
            .unwrap_or_default();
        write.events.push(values![
            now(),
            name,
            token,
            self.to_string(),
            namespace,
            subject,
            detail,
            statement
        ]);
    }
}

/// The page of events before the one numbered `before`.
pub async fn page(
    connection: &mut AnyConnection,
    namespace: Option<&Namespace>,
    before: i64,
) -> Result<Events> {
    let query = match namespace {
        Some(namespace) => sql!(
            "SELECT id, at, actor, action, subject, detail, token, statement FROM events
             WHERE namespace = ? AND id < ? ORDER BY id DESC LIMIT 101",
            namespace,
            before
        ),
        None => sql!(
            "SELECT id, at, actor, action, subject, detail, token, statement FROM events WHERE id < ? ORDER BY id DESC LIMIT 101",
            before
        ),
    };
    let read = |(id, time, actor, action, subject, detail, token, statement): (
        _,
        _,
        _,
        _,
        _,
        _,
        _,
        String,
    )| Event {
        token: present(token),
        statement: statement.parse().ok(),
        id,
        time,
        actor,
        action,
        subject,
        detail,
    };
    let mut events: Vec<Event> = query.all(connection).await?.into_iter().map(read).collect();
    let next = (events.len() > PAGE).then(|| events[PAGE - 1].id);
    events.truncate(PAGE);
    Ok(Events { events, next })
}

/// The namespaces whose latest claim is this user's.
pub async fn claimed_by(connection: &mut AnyConnection, user: &UserName) -> Result<Vec<Namespace>> {
    let query = sql!(
        "SELECT namespace FROM events WHERE actor = ?
         AND id IN (SELECT MAX(id) FROM events WHERE action = 'claim' GROUP BY namespace)",
        user
    );
    let rows: Vec<(String,)> = query.all(connection).await?;
    rows.into_iter()
        .map(|(namespace,)| namespace.parse())
        .collect()
}
