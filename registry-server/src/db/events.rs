//! The audit log.

use skillpkg_formats::Result;
use sqlx::AnyConnection;

use super::sql::{self, Value};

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
