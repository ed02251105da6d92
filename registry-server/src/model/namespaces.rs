//! Owner chains and scope members.

use std::collections::BTreeMap;

use skillpkg_formats::protocol::{Envelope, ScopeRole, UserName};
use skillpkg_formats::{Namespace, Result};
use skillpkg_keys::OwnerChain;
use sqlx::AnyConnection;

use super::events::{EventKind, Subject};

use crate::db::sql::{Row, to_json};
use crate::db::{Write, sql};

#[derive(Clone, Default, PartialEq)]
pub struct Ownership {
    /// Empty after a reset.
    pub chain: Vec<Envelope>,
    /// After a reset, the one user who may start the next chain.
    pub reserved: Option<String>,
    /// Whether it belongs to the upstream registry.
    pub mirrored: bool,
}

impl Ownership {
    pub fn verified(&self, namespace: &Namespace) -> Result<Option<OwnerChain>> {
        let verify = || OwnerChain::verify(namespace, self.chain.clone());
        (!self.chain.is_empty()).then(verify).transpose()
    }

    /// Roughly its size in memory.
    pub fn bytes(&self) -> usize {
        let documents = self.chain.iter();
        documents.map(|it| it.payload.len() + 512).sum()
    }
}

pub async fn load(
    connection: &mut AnyConnection,
    names: &[Namespace],
) -> Result<BTreeMap<Namespace, Ownership>> {
    let text = "SELECT name, chain, reserved, mirrored FROM namespaces WHERE name IN";
    let rows = sql::for_keys(connection, text, names).await?;
    let read = |row: Row| {
        let ownership = Ownership {
            chain: row.json("chain")?,
            reserved: row.optional("reserved")?,
            mirrored: row.flag("mirrored")?,
        };
        Ok((row.parse("name")?, ownership))
    };
    rows.into_iter().map(read).collect()
}

pub async fn load_one(
    connection: &mut AnyConnection,
    name: &Namespace,
) -> Result<Option<Ownership>> {
    let mut found = load(connection, std::slice::from_ref(name)).await?;
    Ok(found.remove(name))
}

const COLUMNS: &str = "namespaces (name, chain, reserved, mirrored)";
const REPLACE: &str = "ON CONFLICT (name) DO UPDATE
    SET chain = excluded.chain, reserved = excluded.reserved, mirrored = excluded.mirrored";

pub async fn save(write: &mut Write, chains: &[&OwnerChain], mirrored: bool) -> Result<()> {
    let row =
        |chain: &&OwnerChain| values![chain.namespace(), to_json(&chain.envelopes()), "", mirrored];
    let rows = chains.iter().map(row).collect();
    sql::insert(write, COLUMNS, rows, REPLACE).await
}

pub async fn reserve(write: &mut Write, namespace: &Namespace, user: &UserName) -> Result<()> {
    let rows = vec![values![namespace, "[]", user, false]];
    sql::insert(write, COLUMNS, rows, REPLACE).await
}

pub async fn members(
    connection: &mut AnyConnection,
    namespace: &Namespace,
) -> Result<BTreeMap<UserName, ScopeRole>> {
    let text = "SELECT member, role FROM members WHERE namespace = ?";
    let rows = sql!(text, namespace).all(connection).await?;
    let read = |row: &Row| Ok((row.parse("member")?, row.parse("role")?));
    rows.iter().map(read).collect()
}

/// Every closed namespace, with the role in it of `user`, if they are one.
pub async fn roles(
    connection: &mut AnyConnection,
    user: &UserName,
) -> Result<BTreeMap<String, Option<ScopeRole>>> {
    let text = "SELECT namespace, MAX(CASE WHEN member = ? THEN role ELSE '' END) AS role
        FROM members GROUP BY namespace UNION ALL SELECT name, '' FROM emptied_namespaces";
    let rows = sql!(text, user).all(connection).await?;
    let read = |row: &Row| Ok((row.get("namespace")?, row.optional("role").ok().flatten()));
    rows.iter().map(read).collect()
}

pub async fn is_emptied(connection: &mut AnyConnection, namespace: &Namespace) -> Result<bool> {
    let text = "SELECT name FROM emptied_namespaces WHERE name = ?";
    Ok(sql!(text, namespace).first(connection).await?.is_some())
}

pub async fn set_emptied(write: &mut Write, namespace: &Namespace, is_emptied: bool) -> Result<()> {
    let text = match is_emptied {
        true => "INSERT INTO emptied_namespaces (name) VALUES (?) ON CONFLICT (name) DO NOTHING",
        false => "DELETE FROM emptied_namespaces WHERE name = ?",
    };
    sql!(text, namespace).run(write).await
}

/// Who started the namespace's present owner chain.
pub async fn claimant(
    connection: &mut AnyConnection,
    namespace: &Namespace,
) -> Result<Option<String>> {
    let text = "SELECT actor FROM events
        WHERE namespace = ? AND action = 'claim' ORDER BY id DESC LIMIT 1";
    let row = sql!(text, namespace).first(connection).await?;
    row.map(|row| row.get("actor")).transpose()
}

pub async fn set_member(
    write: &mut Write,
    namespace: &Namespace,
    user: &UserName,
    role: Option<ScopeRole>,
) -> Result<()> {
    let add = "INSERT INTO members (namespace, member, role) VALUES (?, ?, ?)
        ON CONFLICT (namespace, member) DO UPDATE SET role = excluded.role";
    let remove = "DELETE FROM members WHERE namespace = ? AND member = ?";
    let (statement, detail) = match role {
        Some(role) => (sql!(add, namespace, user, role), format!("{user}: {role}")),
        None => (sql!(remove, namespace, user), format!("{user}: removed")),
    };
    EventKind::Member.log(write, Subject::Namespace(namespace), detail);
    statement.run(write).await
}
