//! Users and their tokens.

use skillpkg_formats::hosting::{Grant, Token, UserName};
use skillpkg_formats::{Digest, Result};
use sqlx::AnyConnection;

use super::Write;
use super::sql::{Sql, from_json, parse, present, to_json};
use crate::error::not_found;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind<'a> {
    Api,
    /// A browser's, which ends with the token that it was started from, if any.
    Session {
        parent: &'a str,
    },
}

impl Kind<'_> {
    fn word(self) -> &'static str {
        match self {
            Self::Api => "api",
            Self::Session { .. } => "session",
        }
    }
}

pub struct Holder {
    pub token: String,
    pub user: UserName,
    pub admin: bool,
    pub grant: Grant,
    pub is_session: bool,
}

/// Who holds the token with this hash, unless they are disabled.
pub async fn holder(connection: &mut AnyConnection, hash: Digest) -> Result<Option<Holder>> {
    let query = sql!(
        "SELECT t.id, u.name, u.admin, t.allows, t.kind FROM tokens t JOIN users u ON u.name = t.holder
         WHERE t.hash = ? AND u.disabled = 0",
        hash
    );
    let read = |(token, user, admin, grant, kind): (String, String, i64, String, String)| {
        Ok(Holder {
            token,
            user: parse(&user)?,
            admin: admin != 0,
            grant: from_json(&grant)?,
            is_session: kind != Kind::Api.word(),
        })
    };
    query.first(connection).await?.map(read).transpose()
}

/// Gives whether the user is new.
pub async fn add_user(write: &mut Write, user: &UserName) -> Result<bool> {
    let statement = sql!(
        "INSERT INTO users (name, admin, disabled, subject, created) VALUES (?, 0, 0, '', ?)
         ON CONFLICT (name) DO NOTHING",
        user,
        crate::now()
    );
    let is_new = statement.run(write).await? > 0;
    if is_new {
        write.log("user.create", None, user.as_str(), "");
    }
    Ok(is_new)
}

pub struct NewToken<'a> {
    pub user: &'a UserName,
    pub kind: Kind<'a>,
    pub label: &'a str,
    pub grant: &'a Grant,
}

pub async fn add_token(
    write: &mut Write,
    id: &str,
    hash: Digest,
    token: &NewToken<'_>,
) -> Result<()> {
    let parent = match token.kind {
        Kind::Api => "",
        Kind::Session { parent } => parent,
    };
    let statement = sql!(
        "INSERT INTO tokens (hash, id, holder, kind, parent, label, allows, created, expires)
         VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
        hash,
        id,
        token.user,
        token.kind.word(),
        parent,
        token.label,
        to_json(token.grant),
        crate::now(),
        token.grant.expires.unwrap_or_default()
    );
    statement.run(write).await.map(drop)
}

/// The tokens and sessions that have not expired, of one user or of all, newest first.
pub async fn tokens(connection: &mut AnyConnection, user: Option<&UserName>) -> Result<Vec<Token>> {
    let user = user.map_or("", UserName::as_str);
    let query = sql!(
        "SELECT id, holder, label, kind, created, allows FROM tokens
         WHERE (holder = ? OR ? = '') AND (expires = 0 OR expires > ?) ORDER BY created DESC, id",
        user,
        user,
        crate::now()
    );
    let read = |(id, user, label, kind, created, grant): (_, String, _, String, _, String)| {
        Ok(Token {
            id,
            user: parse(&user)?,
            label,
            session: kind != Kind::Api.word(),
            created,
            grant: from_json(&grant)?,
        })
    };
    query.all(connection).await?.into_iter().map(read).collect()
}

pub async fn holder_of(connection: &mut AnyConnection, id: &str) -> Result<Option<String>> {
    let row = sql!("SELECT holder FROM tokens WHERE id = ?", id)
        .first(connection)
        .await?;
    Ok(row.map(|(holder,)| holder))
}

/// Also ends the sessions that were started from it.
pub async fn remove_token(write: &mut Write, id: &str) -> Result<()> {
    sql!("DELETE FROM tokens WHERE id = ? OR parent = ?", id, id)
        .run(write)
        .await
        .map(drop)
}

pub async fn remove_expired(write: &mut Write) -> Result<()> {
    let now = crate::now();
    sql!("DELETE FROM tokens WHERE expires BETWEEN 1 AND ?", now)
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
    /// How the OpenID Connect provider knows them, if they have signed in through it.
    #[serde(skip)]
    pub subject: Option<String>,
    pub created: i64,
}

async fn read_users(connection: &mut AnyConnection, query: Sql) -> Result<Vec<User>> {
    let read = |(name, admin, disabled, subject, created): (String, i64, i64, _, _)| {
        Ok(User {
            name: parse(&name)?,
            admin: admin != 0,
            disabled: disabled != 0,
            subject: present(subject),
            created,
        })
    };
    query.all(connection).await?.into_iter().map(read).collect()
}

pub async fn users(connection: &mut AnyConnection) -> Result<Vec<User>> {
    read_users(connection, sql!("SELECT * FROM users ORDER BY name")).await
}

pub async fn user(connection: &mut AnyConnection, name: &UserName) -> Result<User> {
    let user = read_users(connection, sql!("SELECT * FROM users WHERE name = ?", name))
        .await?
        .pop();
    user.ok_or_else(|| {
        not_found(format!("the user `{name}`")).suggest(format!(
            "They become a user by signing in once, or with `skillpkg admin token {name}` on the registry's host."
        ))
    })
}

pub async fn user_with_subject(
    connection: &mut AnyConnection,
    subject: &str,
) -> Result<Option<User>> {
    Ok(read_users(
        connection,
        sql!("SELECT * FROM users WHERE subject = ?", subject),
    )
    .await?
    .pop())
}

pub async fn save_user(write: &mut Write, user: &User) -> Result<()> {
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

pub async fn add_login(
    write: &mut Write,
    code: Digest,
    user: &UserName,
    expires: i64,
) -> Result<()> {
    let statement = sql!(
        "INSERT INTO logins (code, holder, expires) VALUES (?, ?, ?) ON CONFLICT (code) DO NOTHING",
        code,
        user,
        expires
    );
    statement.run(write).await.map(drop)
}

/// Who approved this login, if it is still waiting to be collected.
pub async fn login(connection: &mut AnyConnection, code: Digest) -> Result<Option<UserName>> {
    let query = sql!(
        "SELECT holder FROM logins WHERE code = ? AND expires >= ?",
        code,
        crate::now()
    );
    query
        .first(connection)
        .await?
        .map(|(user,): (String,)| parse(&user))
        .transpose()
}

pub async fn remove_login(write: &mut Write, code: Digest) -> Result<()> {
    sql!("DELETE FROM logins WHERE code = ?", code)
        .run(write)
        .await
        .map(drop)
}
