//! Queries that are written once, with `?` for each value, and run on SQLite and PostgreSQL alike.

use std::fmt::Display;
use std::str::FromStr;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use skillpkg_formats::protocol::{ScopeRole, UserName};
use skillpkg_formats::{
    Digest, Error, LicenseId, Namespace, PackageName, Range, Reason, Result, Version,
};
use sqlx::any::{AnyArguments, AnyRow};
use sqlx::query::Query;
use sqlx::{Any, AnyConnection, AssertSqlSafe, Decode, Row as _, Type};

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

/// A value that is stored as it is displayed.
pub trait Text: Display {}

impl Text for str {}
impl Text for String {}
impl Text for PackageName {}
impl Text for Namespace {}
impl Text for Version {}
impl Text for Range {}
impl Text for Digest {}
impl Text for LicenseId {}
impl Text for UserName {}
impl Text for ScopeRole {}
impl<T: Text + ?Sized> Text for &T {}

impl<T: Text + ?Sized> ToValue for T {
    fn to_value(&self) -> Value {
        // PostgreSQL cannot store NUL.
        Value::Text(self.to_string().replace('\0', "\u{fffd}"))
    }
}

/// No column is NULL: an empty one is no value.
impl<T: Text> ToValue for Option<T> {
    fn to_value(&self) -> Value {
        self.as_ref().map_or_else(|| "".to_value(), T::to_value)
    }
}

macro_rules! values {
    ($($value:expr),* $(,)?) => {{
        #[allow(unused_imports)]
        use $crate::db::sql::ToValue as _;
        vec![$($value.to_value()),*]
    }};
}

macro_rules! sql {
    ($text:expr $(, $value:expr)* $(,)?) => {
        $crate::db::sql::Sql::new($text, values![$($value),*])
    };
}

/// One result, whose columns are read by name.
pub struct Row(AnyRow);

impl Row {
    pub fn get<T: for<'r> Decode<'r, Any> + Type<Any>>(&self, column: &str) -> Result<T> {
        self.0.try_get(column).map_err(failure)
    }

    pub fn flag(&self, column: &str) -> Result<bool> {
        Ok(self.get::<i64>(column)? != 0)
    }

    /// Reads a column through the type's own checks.
    pub fn parse<T: FromStr<Err: Display>>(&self, column: &str) -> Result<T> {
        self.get::<String>(column)?.parse().map_err(failure)
    }

    /// An empty column is no value.
    pub fn optional<T: FromStr<Err: Display>>(&self, column: &str) -> Result<Option<T>> {
        let text: String = self.get(column)?;
        let value = (!text.is_empty()).then(|| text.parse());
        value.transpose().map_err(failure)
    }

    pub fn json<T: DeserializeOwned>(&self, column: &str) -> Result<T> {
        serde_json::from_str(&self.get::<String>(column)?).map_err(failure)
    }
}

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
            let numbered = text.split('?').enumerate().map(|(n, part)| match n {
                0 => part.to_owned(),
                _ => format!("${n}{part}"),
            });
            text = numbered.collect();
        }
        // The text is made of literals and placeholders only.
        let query = sqlx::query(AssertSqlSafe(text)).persistent(self.recurs);
        let bind = |query: Query<'static, _, _>, value| match value {
            Value::Integer(number) => query.bind(number),
            Value::Text(text) => query.bind(text),
        };
        self.values.into_iter().fold(query, bind)
    }

    pub async fn run(self, connection: &mut AnyConnection) -> Result<()> {
        self.changes_any(connection).await.map(drop)
    }

    /// Runs it, and gives whether it changed a row.
    pub async fn changes_any(self, connection: &mut AnyConnection) -> Result<bool> {
        let done = self.query(connection).execute(connection).await;
        Ok(done.map_err(failure)?.rows_affected() > 0)
    }

    pub async fn all(self, connection: &mut AnyConnection) -> Result<Vec<Row>> {
        let rows = self.query(connection).fetch_all(connection).await;
        Ok(rows.map_err(failure)?.into_iter().map(Row).collect())
    }

    pub async fn first(self, connection: &mut AnyConnection) -> Result<Option<Row>> {
        Ok(self.all(connection).await?.into_iter().next())
    }

    pub async fn one(self, connection: &mut AnyConnection) -> Result<Row> {
        let row = self.first(connection).await?;
        row.ok_or_else(|| failure("a row is missing"))
    }
}

/// Runs `text`, which ends in `IN`, over any number of keys.
pub async fn for_keys(
    connection: &mut AnyConnection,
    text: &'static str,
    keys: &[impl ToValue + Sync],
) -> Result<Vec<Row>> {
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

pub fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("stored values are JSON")
}
