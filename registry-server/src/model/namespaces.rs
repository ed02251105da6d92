//! Owner chains and scope members.

use std::collections::BTreeMap;
use std::fmt::Display;

use skillpkg_formats::protocol::{Envelope, ScopeRole, UserName};
use skillpkg_formats::{Namespace, Result};
use skillpkg_keys::OwnerChain;
use sqlx::AnyConnection;

use super::events::{EventKind, Subject};
use crate::base::error::not_found;
use crate::db::sql::{from_json, parse, present, to_json};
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

    /// For a change that needs a signature. A refusal calls it `what`.
    pub fn require_chain(&self, namespace: &Namespace, what: impl Display) -> Result<OwnerChain> {
        let chain = self.verified(namespace)?;
        chain.ok_or_else(|| not_found(format!("`{what}`")))
    }

    /// Roughly its size in memory.
    pub fn bytes(&self) -> usize {
        self.chain
            .iter()
            .map(|document| document.payload.len() + 512)
            .sum()
    }
}

pub async fn load(
    connection: &mut AnyConnection,
    names: &[Namespace],
) -> Result<BTreeMap<Namespace, Ownership>> {
    let text = "SELECT name, chain, reserved, mirrored FROM namespaces WHERE name IN";
    let rows: Vec<(String, String, String, i64)> = sql::for_keys(connection, text, names).await?;
    let read = |(name, chain, reserved, mirrored): (String, String, String, i64)| {
        let ownership = Ownership {
            chain: from_json(&chain)?,
            reserved: present(reserved),
            mirrored: mirrored != 0,
        };
        Ok((parse(&name)?, ownership))
    };
    rows.into_iter().map(read).collect()
}

pub async fn load_one(
    connection: &mut AnyConnection,
    name: &Namespace,
) -> Result<Option<Ownership>> {
    Ok(load(connection, std::slice::from_ref(name))
        .await?
        .remove(name))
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
    sql::insert(
        write,
        COLUMNS,
        vec![values![namespace, "[]", user, false]],
        REPLACE,
    )
    .await
}

pub async fn members(
    connection: &mut AnyConnection,
    namespace: &Namespace,
) -> Result<BTreeMap<UserName, ScopeRole>> {
    let query = sql!(
        "SELECT member, role FROM members WHERE namespace = ?",
        namespace
    );
    let rows: Vec<(String, String)> = query.all(connection).await?;
    rows.iter()
        .map(|(user, role)| Ok((parse(user)?, parse(role)?)))
        .collect()
}

/// Every closed namespace, with the role in it of `user`, if they are one.
pub async fn roles(
    connection: &mut AnyConnection,
    user: &UserName,
) -> Result<BTreeMap<String, Option<ScopeRole>>> {
    let query = sql!(
        "SELECT namespace, MAX(CASE WHEN member = ? THEN role ELSE '' END) FROM members GROUP BY namespace
         UNION ALL SELECT name, '' FROM emptied_namespaces",
        user
    );
    let rows: Vec<(String, String)> = query.all(connection).await?;
    Ok(rows
        .into_iter()
        .map(|(name, role)| (name, role.parse().ok()))
        .collect())
}

pub async fn is_emptied(connection: &mut AnyConnection, namespace: &Namespace) -> Result<bool> {
    let query = sql!(
        "SELECT name FROM emptied_namespaces WHERE name = ?",
        namespace
    );
    Ok(query.first::<(String,)>(connection).await?.is_some())
}

pub async fn set_emptied(write: &mut Write, namespace: &Namespace, is_emptied: bool) -> Result<()> {
    let statement = match is_emptied {
        true => sql!(
            "INSERT INTO emptied_namespaces (name) VALUES (?) ON CONFLICT (name) DO NOTHING",
            namespace
        ),
        false => sql!("DELETE FROM emptied_namespaces WHERE name = ?", namespace),
    };
    statement.run(write).await.map(drop)
}

/// Who started the namespace's present owner chain.
pub async fn claimant(
    connection: &mut AnyConnection,
    namespace: &Namespace,
) -> Result<Option<String>> {
    let query = sql!(
        "SELECT actor FROM events WHERE namespace = ? AND action = 'claim' ORDER BY id DESC LIMIT 1",
        namespace
    );
    Ok(query.first(connection).await?.map(|(user,)| user))
}

pub async fn set_member(
    write: &mut Write,
    namespace: &Namespace,
    user: &UserName,
    role: Option<ScopeRole>,
) -> Result<()> {
    let statement = match role {
        Some(role) => sql!(
            "INSERT INTO members (namespace, member, role) VALUES (?, ?, ?)
             ON CONFLICT (namespace, member) DO UPDATE SET role = excluded.role",
            namespace,
            user,
            role
        ),
        None => sql!(
            "DELETE FROM members WHERE namespace = ? AND member = ?",
            namespace,
            user
        ),
    };
    statement.run(write).await?;
    let detail = role.map_or_else(|| "removed".to_owned(), |role| role.to_string());
    EventKind::Member.log(
        write,
        Subject::Namespace(namespace),
        &format!("{user}: {detail}"),
    );
    Ok(())
}
