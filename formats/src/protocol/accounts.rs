//! Users, what their tokens allow, and their roles in scopes.

use std::collections::BTreeMap;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use strum::{Display, VariantArray};
use utoipa::ToSchema;

use crate::{Digest, Error, Namespace, PackageName, Reason, Result};

checked_string! {
    /// A user of one registry. An email address is a valid name.
    UserName
}

impl FromStr for UserName {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let allowed = |c: char| c.is_ascii_alphanumeric() || "._-+@".contains(c);
        let starts_well = text.starts_with(|c: char| c.is_ascii_alphanumeric());
        if starts_well && text.len() <= 128 && text.chars().all(allowed) {
            return Ok(Self(text.to_ascii_lowercase()));
        }
        Err(Reason::InvalidName.error(
            format!("`{text}` is not a valid user name"),
            "Use at most 128 of a-z, 0-9 and `._-+@`, starting with a letter or digit.",
        ))
    }
}

/// How much of its user's authority a token carries. Each includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Display, VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum Right {
    Read,
    /// Also yanks, deprecates and extends owner chains.
    Publish,
    /// Also manages tokens and members, and administers if its user does.
    Manage,
}

/// A member's standing in a scope. Each includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Display, VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum ScopeRole {
    Reader,
    Publisher,
    Admin,
}

one_of_words!(Right, "token right");
one_of_words!(ScopeRole, "scope role");

checked_string! {
    /// A whole `@scope`, or one package.
    TokenTarget
}

impl FromStr for TokenTarget {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Namespace::of_target(text).map(|_| Self(text.to_ascii_lowercase()))
    }
}

impl TokenTarget {
    pub fn covers(&self, name: &PackageName) -> bool {
        let rest = name.as_str().strip_prefix(&self.0);
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    }

    pub fn is_all_of(&self, namespace: &Namespace) -> bool {
        self.0 == namespace.as_str()
    }

    pub fn is_within(&self, namespace: &Namespace) -> bool {
        self.0.split('/').next() == Some(namespace.as_str())
    }
}

/// What a token allows, and until when.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Grant {
    pub right: Right,
    /// Empty for every package.
    #[serde(default)]
    pub packages: Vec<TokenTarget>,
    /// In Unix seconds.
    #[serde(default)]
    pub expires: Option<i64>,
}

impl Grant {
    pub fn unlimited(right: Right) -> Self {
        Self {
            right,
            packages: Vec::new(),
            expires: None,
        }
    }
}

/// Reads how long a token lasts, such as `12h` or `90d`, as seconds. `never` is `None`.
pub fn lifetime(text: &str) -> Result<Option<u32>> {
    let text = text.trim().to_lowercase();
    let units = [
        ('s', 1),
        ('m', 60),
        ('h', 3600),
        ('d', 86_400),
        ('y', 365 * 86_400),
    ];
    let seconds = units.into_iter().find_map(|(unit, seconds)| {
        let number: u32 = text.strip_suffix(unit)?.parse().ok()?;
        number.checked_mul(seconds)
    });
    match seconds {
        Some(1..) => Ok(seconds),
        _ if text == "never" => Ok(None),
        _ => Err(Reason::Usage.error(
            format!("`{text}` is not a length of time"),
            "Write it as in `30m`, `12h`, `90d` or `1y`, or write `never`.",
        )),
    }
}

/// The body of `POST /v1/tokens`.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct TokenRequest {
    #[serde(default)]
    pub label: String,
    pub right: Right,
    /// Empty for every package.
    #[serde(default)]
    pub packages: Vec<TokenTarget>,
    /// How long it lasts. Without this, it lasts until it is revoked.
    pub seconds: Option<u32>,
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct CreatedToken {
    pub id: String,
    /// The secret, which is never shown again.
    pub token: String,
    pub expires: Option<i64>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Token {
    pub id: String,
    pub user: UserName,
    pub label: String,
    /// Whether a browser holds it.
    pub session: bool,
    pub created: i64,
    /// The id of the token or session that made it, whose revocation ends it too.
    #[serde(default, rename = "madeBy")]
    pub made_by: Option<String>,
    #[serde(flatten)]
    pub grant: Grant,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Tokens {
    pub tokens: Vec<Token>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Members {
    pub members: BTreeMap<UserName, ScopeRole>,
    /// It has no members left, and is still closed to everyone else.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub emptied: bool,
}

/// One entry of the audit log.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Event {
    pub id: i64,
    /// In Unix seconds.
    pub time: i64,
    pub actor: String,
    pub action: String,
    pub subject: String,
    pub detail: String,
    /// The id of the token or session that it was made with.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub token: Option<String>,
    /// The digest of the signed statement of the release that it is about.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub statement: Option<Digest>,
}

/// Newest first.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Events {
    pub events: Vec<Event>,
    /// The `before` that gives the next page, if there is one.
    pub next: Option<i64>,
}

/// The reply to `GET /v1/login`.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct SignIn {
    /// Whether users can sign in without having a token first.
    pub oidc: bool,
}

/// The body of `POST /v1/login`. The browser is shown only the secret's digest.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct LoginRequest {
    pub secret: String,
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct LoginReply {
    /// Absent until the login is approved, and once it has been collected.
    pub token: Option<String>,
}

/// What terminal and browser both show, so that a user approves only their own login.
pub fn check_code(login: Digest) -> String {
    let digits = login.hex().to_uppercase();
    format!("{}-{}", &digits[..4], &digits[4..8])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lifetimes() {
        assert_eq!(lifetime(" 2H").unwrap(), Some(7200));
        assert_eq!(lifetime("Never").unwrap(), None);
        for bad in ["", "0d", "-1d", "12", "d", "9999y", "1.5h"] {
            assert!(lifetime(bad).is_err(), "{bad}");
        }
    }
}
