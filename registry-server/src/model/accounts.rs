//! Users and their tokens.

use skillpkg_formats::protocol::{Grant, Token, UserName};
use skillpkg_formats::{Digest, Result};
use sqlx::AnyConnection;

use super::events::{EventKind, Subject, UserEvent};
use crate::base::error::not_found;
use crate::base::now;
use crate::db::Write;
use crate::db::sql::{Row, to_json};

#[derive(Clone, Copy, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Kind {
    Api,
    Session,
}

/// A token or session.
pub struct Credential {
    pub id: String,
    pub user: UserName,
    pub grant: Grant,
    pub kind: Kind,
    pub parent: Option<String>,
}

fn read_credential(row: Row) -> Result<Credential> {
    Ok(Credential {
        id: row.get("id")?,
        user: row.parse("holder")?,
        grant: row.json("allows")?,
        kind: row.parse("kind")?,
        parent: row.optional("parent")?,
    })
}

pub async fn with_hash(connection: &mut AnyConnection, hash: Digest) -> Result<Option<Credential>> {
    let query = sql!("SELECT * FROM tokens WHERE hash = ?", hash);
    let row = query.first(connection).await?;
    row.map(read_credential).transpose()
}

/// It may have expired or been retired.
pub async fn with_id(connection: &mut AnyConnection, id: &str) -> Result<Option<Credential>> {
    let query = sql!("SELECT * FROM tokens WHERE id = ?", id);
    let row = query.first(connection).await?;
    row.map(read_credential).transpose()
}

/// Gives whether the user is new.
pub async fn add_user(write: &mut Write, user: &UserName) -> Result<bool> {
    let text = "INSERT INTO users (name, admin, disabled, subject, created) VALUES (?, 0, 0, '', ?)
        ON CONFLICT (name) DO NOTHING";
    let is_new = sql!(text, user, now()).changes_any(write).await?;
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
        token.kind.to_string(),
        token.parent,
        token.label,
        to_json(token.grant),
        now(),
        token.grant.expires.unwrap_or_default()
    );
    statement.run(write).await
}

/// The tokens and sessions that have not expired, of one user or of all, newest first.
pub async fn tokens(connection: &mut AnyConnection, user: Option<&UserName>) -> Result<Vec<Token>> {
    let text = "SELECT * FROM tokens
        WHERE (holder = ? OR ? = '') AND (expires = 0 OR expires > ?) ORDER BY created DESC, id";
    let rows = sql!(text, user, user, now()).all(connection).await?;
    let read = |row: &Row| {
        Ok(Token {
            id: row.get("id")?,
            user: row.parse("holder")?,
            label: row.get("label")?,
            session: row.parse::<Kind>("kind")? == Kind::Session,
            created: row.get("created")?,
            made_by: row.optional("parent")?,
            grant: row.json("allows")?,
        })
    };
    rows.iter().map(read).collect()
}

/// Removes a token and all that descend from it, and gives their ids.
pub async fn remove_token(write: &mut Write, id: &str) -> Result<Vec<String>> {
    let text = "WITH RECURSIVE family (id) AS (
          SELECT id FROM tokens WHERE id = ? UNION SELECT t.id FROM tokens t JOIN family f ON t.parent = f.id
        ) DELETE FROM tokens WHERE id IN (SELECT id FROM family) RETURNING id";
    let removed = sql!(text, id).all(write).await?;
    removed.iter().map(|row| row.get("id")).collect()
}

/// Ends a token and its sessions. The rows stay, so that revoking it later still ends the tokens that it made.
pub async fn retire_token(write: &mut Write, id: &str) -> Result<()> {
    let text = "UPDATE tokens SET hash = id, expires = 1
        WHERE id = ? OR (parent = ? AND kind = 'session')";
    sql!(text, id, id).run(write).await
}

pub async fn remove_tokens_of(write: &mut Write, user: &UserName) -> Result<()> {
    let text = "DELETE FROM tokens WHERE holder = ?";
    sql!(text, user).run(write).await
}

pub async fn remove_expired(write: &mut Write) -> Result<()> {
    let tokens = "DELETE FROM tokens
        WHERE expires BETWEEN 1 AND ? AND id NOT IN (SELECT parent FROM tokens)";
    sql!(tokens, now()).run(write).await?;
    let logins = "DELETE FROM logins WHERE expires < ?";
    sql!(logins, now()).run(write).await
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

fn read_user(row: Row) -> Result<User> {
    Ok(User {
        name: row.parse("name")?,
        admin: row.flag("admin")?,
        disabled: row.flag("disabled")?,
        guest: row.flag("guest")?,
        subject: row.optional("subject")?,
        created: row.get("created")?,
    })
}

pub async fn users(connection: &mut AnyConnection) -> Result<Vec<User>> {
    let text = "SELECT *, (SELECT COUNT(*) FROM guests g WHERE g.name = u.name) AS guest
        FROM users u ORDER BY name";
    let rows = sql!(text).all(connection).await?;
    rows.into_iter().map(read_user).collect()
}

pub async fn find_user(connection: &mut AnyConnection, name: &str) -> Result<Option<User>> {
    let text = "SELECT *, (SELECT COUNT(*) FROM guests g WHERE g.name = u.name) AS guest
        FROM users u WHERE name = ?";
    let row = sql!(text, name).first(connection).await?;
    row.map(read_user).transpose()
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
    let text = "SELECT *, (SELECT COUNT(*) FROM guests g WHERE g.name = u.name) AS guest
        FROM users u WHERE subject = ?";
    let row = sql!(text, subject).all(connection).await?.pop();
    row.map(read_user).transpose()
}

/// The users who made themselves by signing in, and whom nobody has made a guest or admitted since.
pub async fn unvetted_users(
    connection: &mut AnyConnection,
    only: Option<&UserName>,
) -> Result<Vec<UserName>> {
    let text = "SELECT name FROM users WHERE (? = '' OR name = ?)
        AND name IN (SELECT subject FROM events WHERE namespace = '' AND action = 'user.create' AND actor = subject)
        AND name NOT IN (SELECT subject FROM events WHERE namespace = '' AND action IN ('user.admit', 'user.guest'))";
    let rows = sql!(text, only, only).all(connection).await?;
    rows.iter().map(|row| row.parse("name")).collect()
}

pub async fn save_user(write: &mut Write, user: &User) -> Result<()> {
    let text = match user.guest {
        true => "INSERT INTO guests (name) VALUES (?) ON CONFLICT (name) DO NOTHING",
        false => "DELETE FROM guests WHERE name = ?",
    };
    sql!(text, user.name).run(write).await?;
    let text = "UPDATE users SET admin = ?, disabled = ?, subject = ? WHERE name = ?";
    let statement = sql!(text, user.admin, user.disabled, user.subject, user.name);
    statement.run(write).await
}

pub async fn add_login(write: &mut Write, code: Digest, session: &str, expires: i64) -> Result<()> {
    let text = "INSERT INTO logins (code, session, expires) VALUES (?, ?, ?)
        ON CONFLICT (code) DO NOTHING";
    sql!(text, code, session, expires).run(write).await
}

/// The session that approved this login, if it is still waiting to be collected.
pub async fn login(connection: &mut AnyConnection, code: Digest) -> Result<Option<Credential>> {
    let text = "SELECT t.* FROM tokens t JOIN logins l ON l.session = t.id
        WHERE l.code = ? AND l.expires >= ?";
    let row = sql!(text, code, now()).first(connection).await?;
    row.map(read_credential).transpose()
}

pub async fn remove_login(write: &mut Write, code: Digest) -> Result<()> {
    let text = "DELETE FROM logins WHERE code = ?";
    sql!(text, code).run(write).await
}
