//! Users and their tokens.

use skillpkg_formats::protocol::{Grant, Token, UserName};
use skillpkg_formats::{Digest, Result};
use sqlx::AnyConnection;

use super::events::{EventKind, Subject, UserEvent};
use crate::base::error::not_found;
use crate::base::now;
use crate::db::Write;
use crate::db::sql::{Sql, from_json, parse, present, to_json};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Api,
    Session,
}

impl Kind {
    fn word(self) -> &'static str {
        match self {
            Self::Api => "api",
            Self::Session => "session",
        }
    }
}

/// A token or session.
pub struct Credential {
    pub id: String,
    pub user: UserName,
    pub grant: Grant,
    pub kind: Kind,
    pub parent: Option<String>,
}

async fn credential(connection: &mut AnyConnection, query: Sql) -> Result<Option<Credential>> {
    let read = |(id, user, grant, kind, parent): (String, String, String, String, String)| {
        Ok(Credential {
            id,
            user: parse(&user)?,
            grant: from_json(&grant)?,
            kind: if kind == Kind::Api.word() {
                Kind::Api
            } else {
                Kind::Session
            },
            parent: present(parent),
        })
    };
    query.first(connection).await?.map(read).transpose()
}

pub async fn with_hash(connection: &mut AnyConnection, hash: Digest) -> Result<Option<Credential>> {
    let query = sql!(
        "SELECT id, holder, allows, kind, parent FROM tokens WHERE hash = ?",
        hash
    );
    credential(connection, query).await
}

/// It may have expired or been retired.
pub async fn with_id(connection: &mut AnyConnection, id: &str) -> Result<Option<Credential>> {
    let query = sql!(
        "SELECT id, holder, allows, kind, parent FROM tokens WHERE id = ?",
        id
    );
    credential(connection, query).await
}

/// Gives whether the user is new.
pub async fn add_user(write: &mut Write, user: &UserName) -> Result<bool> {
    let statement = sql!(
        "INSERT INTO users (name, admin, disabled, subject, created) VALUES (?, 0, 0, '', ?)
         ON CONFLICT (name) DO NOTHING",
        user,
        now()
    );
    let is_new = statement.run(write).await? > 0;
    if is_new {
        EventKind::User(UserEvent::Create).log(write, Subject::User(user), "");
    }
    Ok(is_new)
}

pub struct NewToken<'a> {
    pub user: &'a UserName,
    pub kind: Kind,
    /// The token or session that makes it, if one does.
    pub parent: Option<&'a str>,
    pub label: &'a str,
    pub grant: &'a Grant,
}

pub async fn add_token(
    write: &mut Write,
    id: &str,
    hash: Digest,
    token: &NewToken<'_>,
) -> Result<()> {
    let statement = sql!(
        "INSERT INTO tokens (hash, id, holder, kind, parent, label, allows, created, expires)
         VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
        hash,
        id,
        token.user,
        token.kind.word(),
        token.parent.unwrap_or_default(),
        token.label,
        to_json(token.grant),
        now(),
        token.grant.expires.unwrap_or_default()
    );
    statement.run(write).await.map(drop)
}

/// The tokens and sessions that have not expired, of one user or of all, newest first.
pub async fn tokens(connection: &mut AnyConnection, user: Option<&UserName>) -> Result<Vec<Token>> {
    let user = user.map_or("", UserName::as_str);
    let query = sql!(
        "SELECT id, holder, label, kind, created, allows, parent FROM tokens
         WHERE (holder = ? OR ? = '') AND (expires = 0 OR expires > ?) ORDER BY created DESC, id",
        user,
        user,
        now()
    );
    let read =
        |(id, user, label, kind, created, grant, parent): (_, String, _, String, _, String, _)| {
            Ok(Token {
                id,
                user: parse(&user)?,
                label,
                session: kind != Kind::Api.word(),
                created,
                made_by: present(parent),
                grant: from_json(&grant)?,
            })
        };
    query.all(connection).await?.into_iter().map(read).collect()
}

/// Removes a token and all that descend from it, and gives their ids.
pub async fn remove_token(write: &mut Write, id: &str) -> Result<Vec<String>> {
    let statement = sql!(
        "WITH RECURSIVE family (id) AS (
           SELECT id FROM tokens WHERE id = ? UNION SELECT t.id FROM tokens t JOIN family f ON t.parent = f.id
         ) DELETE FROM tokens WHERE id IN (SELECT id FROM family) RETURNING id",
        id
    );
    let removed: Vec<(String,)> = statement.all(write).await?;
    Ok(removed.into_iter().map(|(id,)| id).collect())
}

/// Ends a token and its sessions. The rows stay, so that revoking it later still ends the tokens that it made.
pub async fn retire_token(write: &mut Write, id: &str) -> Result<()> {
    let statement = sql!(
        "UPDATE tokens SET hash = id, expires = 1 WHERE id = ? OR (parent = ? AND kind = 'session')",
        id,
        id
    );
    statement.run(write).await.map(drop)
}

pub async fn remove_tokens_of(write: &mut Write, user: &UserName) -> Result<()> {
    sql!("DELETE FROM tokens WHERE holder = ?", user)
        .run(write)
        .await
        .map(drop)
}

pub async fn remove_expired(write: &mut Write) -> Result<()> {
    let now = now();
    sql!("DELETE FROM tokens WHERE expires BETWEEN 1 AND ? AND id NOT IN (SELECT parent FROM tokens)", now)
        .run(write)
        .await?;
    sql!("DELETE FROM logins WHERE expires < ?", now)
        .run(write)
        .await
        .map(drop)
}

#[derive(serde::Serialize)]
pub struct User {
    pub name: UserName,
    pub admin: bool,
    pub disabled: bool,
    /// They count only where they are a member, and not among "every user".
    pub guest: bool,
    /// How the OpenID Connect provider knows them, if they have signed in through it.
    #[serde(skip)]
    pub subject: Option<String>,
    pub created: i64,
}

async fn read_users(connection: &mut AnyConnection, query: Sql) -> Result<Vec<User>> {
    let read = |(name, admin, disabled, subject, created, guest): (String, i64, i64, _, _, i64)| {
        Ok(User {
            name: parse(&name)?,
            admin: admin != 0,
            disabled: disabled != 0,
            guest: guest != 0,
            subject: present(subject),
            created,
        })
    };
    query.all(connection).await?.into_iter().map(read).collect()
}

pub async fn users(connection: &mut AnyConnection) -> Result<Vec<User>> {
    let query = sql!(
        "SELECT *, (SELECT COUNT(*) FROM guests g WHERE g.name = u.name) FROM users u ORDER BY name"
    );
    read_users(connection, query).await
}

pub async fn find_user(connection: &mut AnyConnection, name: &str) -> Result<Option<User>> {
    let query = sql!(
        "SELECT *, (SELECT COUNT(*) FROM guests g WHERE g.name = u.name) FROM users u WHERE name = ?",
        name
    );
    Ok(read_users(connection, query).await?.pop())
}

pub async fn user(connection: &mut AnyConnection, name: &UserName) -> Result<User> {
    find_user(connection, name.as_str()).await?.ok_or_else(|| {
        not_found(format!("the user `{name}`")).suggest(format!(
            "They become a user by signing in once, or with `skillpkg admin token {name}` on the registry's host."
        ))
    })
}

pub async fn user_with_subject(
    connection: &mut AnyConnection,
    subject: &str,
) -> Result<Option<User>> {
    let query = sql!(
        "SELECT *, (SELECT COUNT(*) FROM guests g WHERE g.name = u.name) FROM users u WHERE subject = ?",
        subject
    );
    Ok(read_users(connection, query).await?.pop())
}

/// The users who made themselves by signing in, and whom nobody has made a guest or admitted since.
pub async fn unvetted_users(
    connection: &mut AnyConnection,
    only: Option<&UserName>,
) -> Result<Vec<User>> {
    let only = only.map_or("", UserName::as_str);
    let query = sql!(
        "SELECT *, CAST(0 AS BIGINT) FROM users
         WHERE (? = '' OR name = ?) AND name IN (SELECT subject FROM events WHERE namespace = '' AND action = 'user.create' AND actor = subject)
         AND name NOT IN (SELECT subject FROM events WHERE namespace = '' AND action IN ('user.admit', 'user.guest'))", only, only
    );
    read_users(connection, query).await
}

pub async fn save_user(write: &mut Write, user: &User) -> Result<()> {
    let guest = match user.guest {
        true => sql!(
            "INSERT INTO guests (name) VALUES (?) ON CONFLICT (name) DO NOTHING",
            user.name
        ),
        false => sql!("DELETE FROM guests WHERE name = ?", user.name),
    };
    guest.run(write).await?;
    let subject = user.subject.as_deref().unwrap_or_default();
    let statement = sql!(
        "UPDATE users SET admin = ?, disabled = ?, subject = ? WHERE name = ?",
        user.admin,
        user.disabled,
        subject,
        user.name
    );
    statement.run(write).await.map(drop)
}

pub async fn add_login(write: &mut Write, code: Digest, session: &str, expires: i64) -> Result<()> {
    let statement = sql!(
        "INSERT INTO logins (code, session, expires) VALUES (?, ?, ?) ON CONFLICT (code) DO NOTHING",
        code,
        session,
        expires
    );
    statement.run(write).await.map(drop)
}

/// The session that approved this login, if it is still waiting to be collected.
pub async fn login(connection: &mut AnyConnection, code: Digest) -> Result<Option<Credential>> {
    let query = sql!(
        "SELECT id, holder, allows, kind, parent FROM tokens t JOIN logins l ON l.session = t.id
         WHERE l.code = ? AND l.expires >= ?",
        code,
        now()
    );
    credential(connection, query).await
}

pub async fn remove_login(write: &mut Write, code: Digest) -> Result<()> {
    sql!("DELETE FROM logins WHERE code = ?", code)
        .run(write)
        .await
        .map(drop)
}
