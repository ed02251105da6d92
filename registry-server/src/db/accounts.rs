//! Users and their tokens.

use skillpkg_formats::hosting::{Grant, UserName};
use skillpkg_formats::{Digest, Result};
use sqlx::AnyConnection;

use super::Write;
use super::sql::{from_json, parse, to_json};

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

/// Does nothing for a user who exists.
pub async fn add_user(write: &mut Write, user: &UserName) -> Result<()> {
    let statement = sql!(
        "INSERT INTO users (name, admin, disabled, subject, created) VALUES (?, 0, 0, '', ?)
         ON CONFLICT (name) DO NOTHING",
        user,
        crate::now()
    );
    if statement.run(write).await? > 0 {
        write.log("user.create", None, user.as_str(), "");
    }
    Ok(())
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
