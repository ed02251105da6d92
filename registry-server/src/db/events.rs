//! The audit log.

use skillpkg_formats::hosting::UserName;
use skillpkg_formats::hosting::{Event, Events};
use skillpkg_formats::{Namespace, Result};
use sqlx::AnyConnection;

use super::sql::{self, Value};

/// Each query asks for one more, to learn whether another page follows.
const PAGE: usize = 100;

/// Numbers the events, which is safe because writers take turns.
pub(super) async fn append(
    connection: &mut AnyConnection,
    mut events: Vec<Vec<Value>>,
) -> Result<()> {
    let (last,): (i64,) = sql!("SELECT COALESCE(MAX(id), 0) FROM events")
        .one(connection)
        .await?;
    for (event, id) in events.iter_mut().zip(last + 1..) {
        event.push(Value::Integer(id));
    }
    let into = "events (at, actor, action, namespace, subject, detail, id)";
    sql::insert(connection, into, events, "").await
}

/// The page of events before the one numbered `before`.
pub async fn page(
    connection: &mut AnyConnection,
    namespace: Option<&Namespace>,
    before: i64,
) -> Result<Events> {
    let query = match namespace {
        Some(namespace) => sql!(
            "SELECT id, at, actor, action, subject, detail FROM events
             WHERE namespace = ? AND id < ? ORDER BY id DESC LIMIT 101",
            namespace,
            before
        ),
        None => sql!(
            "SELECT id, at, actor, action, subject, detail FROM events WHERE id < ? ORDER BY id DESC LIMIT 101",
            before
        ),
    };
    let read = |(id, time, actor, action, subject, detail)| Event {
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
