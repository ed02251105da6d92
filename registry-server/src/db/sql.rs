//! Queries that are written once, with `?` for each value, and run on SQLite and PostgreSQL alike.

use std::fmt::Display;
use std::str::FromStr;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use skillpkg_formats::protocol::{ScopeRole, UserName};
use skillpkg_formats::{Digest, Error, LicenseId, Namespace, PackageName, Reason, Result, Version};
use sqlx::any::{AnyArguments, AnyRow};
use sqlx::query::Query;
use sqlx::{Any, AnyConnection, AssertSqlSafe, FromRow};

/// Keeps a statement's values well under both databases' limits.
const ROWS_PER_STATEMENT: usize = 500;

/// The two column types that the schema uses.
#[derive(Clone, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Value {
    Integer(i64),
    Text(String),
}

pub trait ToValue {
    fn to_value(&self) -> Value;
}

impl ToValue for i64 {
    fn to_value(&self) -> Value {
        Value::Integer(*self)
    }
}

impl ToValue for bool {
    fn to_value(&self) -> Value {
        Value::Integer(i64::from(*self))
    }
}

macro_rules! stored_as_text {
    ($($type:ty),+) => {$(
        impl ToValue for $type {
            fn to_value(&self) -> Value {
                // PostgreSQL cannot store NUL.
                Value::Text(self.to_string().replace('\0', "\u{fffd}"))
            }
        }
    )+};
}

stored_as_text!(
    str,
    String,
    PackageName,
    Namespace,
    Version,
    Digest,
    LicenseId,
    UserName,
    ScopeRole
);

macro_rules! values {
    ($($value:expr),* $(,)?) => {{
        #[allow(unused_imports)]
        use $crate::db::sql::ToValue as _;
        vec![$($value.to_value()),*]
    }};
}

macro_rules! sql {
    ($text:literal $(, $value:expr)* $(,)?) => {
        $crate::db::sql::Sql::new($text, values![$($value),*])
    };
}

pub trait Row: for<'r> FromRow<'r, AnyRow> + Send {}

impl<T: for<'r> FromRow<'r, AnyRow> + Send> Row for T {}

pub struct Sql {
    text: String,
    values: Vec<Value>,
    /// Whether its text recurs, so that it is worth keeping prepared.
    recurs: bool,
}

impl Sql {
    pub fn new(text: &'static str, values: Vec<Value>) -> Self {
        Self {
            text: text.to_owned(),
            values,
            recurs: true,
        }
    }

    fn query(self, connection: &AnyConnection) -> Query<'static, Any, AnyArguments> {
        let mut text = self.text;
        if super::is_postgres(connection) {
            let parts = text.split('?').enumerate();
            text = parts
                .map(|(n, part)| {
                    if n == 0 {
                        part.to_owned()
                    } else {
                        format!("${n}{part}")
                    }
                })
                .collect();
        }
        // The text is made of literals and placeholders only.
        let query = sqlx::query(AssertSqlSafe(text)).persistent(self.recurs);
        self.values
            .into_iter()
            .fold(query, |query, value| match value {
                Value::Integer(number) => query.bind(number),
                Value::Text(text) => query.bind(text),
            })
    }

    /// Gives the number of rows changed.
    pub async fn run(self, connection: &mut AnyConnection) -> Result<u64> {
        let done = self.query(connection).execute(connection).await;
        Ok(done.map_err(failure)?.rows_affected())
    }

    pub async fn all<T: Row>(self, connection: &mut AnyConnection) -> Result<Vec<T>> {
        let rows = self.query(connection).fetch_all(connection).await;
        let rows = rows.map_err(failure)?;
        rows.iter()
            .map(|row| T::from_row(row).map_err(failure))
            .collect()
    }

    pub async fn first<T: Row>(self, connection: &mut AnyConnection) -> Result<Option<T>> {
        Ok(self.all(connection).await?.into_iter().next())
    }

    pub async fn one<T: Row>(self, connection: &mut AnyConnection) -> Result<T> {
        let row = self.first(connection).await?;
        row.ok_or_else(|| failure("a row is missing"))
    }
}

/// Runs `text`, which ends in `IN`, over any number of keys.
pub async fn for_keys<T: Row>(
    connection: &mut AnyConnection,
    text: &'static str,
    keys: &[impl ToValue + Sync],
) -> Result<Vec<T>> {
    let mut rows = Vec::new();
    for keys in keys.chunks(ROWS_PER_STATEMENT) {
        let statement = Sql {
            text: format!("{text} {}", placeholders(keys.len())),
            values: keys.iter().map(ToValue::to_value).collect(),
            recurs: keys.len() == 1,
        };
        rows.extend(statement.all(connection).await?);
    }
    Ok(rows)
}

/// Inserts any number of rows `into` a table and its columns, with a `conflict` clause or none.
pub async fn insert(
    connection: &mut AnyConnection,
    into: &'static str,
    rows: Vec<Vec<Value>>,
    conflict: &'static str,
) -> Result<()> {
    for rows in rows.chunks(ROWS_PER_STATEMENT) {
        let tuples = vec![placeholders(rows[0].len()); rows.len()].join(",");
        let statement = Sql {
            text: format!("INSERT INTO {into} VALUES {tuples} {conflict}"),
            values: rows.concat(),
            recurs: rows.len() == 1,
        };
        statement.run(connection).await?;
    }
    Ok(())
}

fn placeholders(count: usize) -> String {
    format!("({})", vec!["?"; count].join(","))
}

pub fn failure(cause: impl Display) -> Error {
    Reason::Database.error(
        format!("the registry's database failed: {cause}"),
        "Check that it is reachable and that its disk has room, then try again.",
    )
}

/// Reads a column through the type's own checks.
pub fn parse<T: FromStr<Err: Display>>(text: &str) -> Result<T> {
    text.parse().map_err(failure)
}

pub fn from_json<T: DeserializeOwned>(text: &str) -> Result<T> {
    serde_json::from_str(text).map_err(failure)
}

/// Reads rows of one column.
pub fn parse_all<T: FromStr<Err: Display>>(rows: Vec<(String,)>) -> Result<Vec<T>> {
    rows.iter().map(|(text,)| parse(text)).collect()
}

pub fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("stored values are JSON")
}

/// An empty column is no value.
pub fn present(text: String) -> Option<String> {
    (!text.is_empty()).then_some(text)
}
