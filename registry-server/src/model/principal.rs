//! Who is asking.

use std::collections::BTreeMap;

use skillpkg_formats::Result;
use skillpkg_formats::protocol::{Grant, Right, ScopeRole, UserName};
use sqlx::AnyConnection;

use super::{accounts, namespaces};

/// What the audit log calls [`Principal::Operator`]. No user can have this name.
pub const OPERATOR: &str = "(operator)";

pub enum Principal {
    /// Someone who can open the registry's storage, and so may do anything.
    Operator,
    User(Account),
    /// Someone with no account, on a public registry.
    Visitor,
    /// Someone with only a licence, on a private registry. Not even public packages are open to them.
    Buyer,
}

/// A user, within what their token or session allows.
pub struct Account {
    pub name: UserName,
    pub is_admin: bool,
    pub is_guest: bool,
    /// Every closed namespace, with this user's role in it.
    pub roles: BTreeMap<String, Option<ScopeRole>>,
    /// The id of the token or session.
    pub token: String,
    pub is_session: bool,
    pub grant: Grant,
}

impl Account {
    /// A user with no token, who may only read. `None` if they are disabled or unknown.
    pub async fn load(connection: &mut AnyConnection, name: &str) -> Result<Option<Self>> {
        let user = accounts::find_user(connection, name).await?;
        let Some(user) = user.filter(|user| !user.disabled) else {
            return Ok(None);
        };
        Ok(Some(Self {
            roles: namespaces::roles(connection, &user.name).await?,
            name: user.name,
            is_admin: user.admin,
            is_guest: user.guest && !user.admin,
            token: String::new(),
            is_session: false,
            grant: Grant::unlimited(Right::Read),
        }))
    }

    /// Roughly its size in memory.
    pub fn bytes(&self) -> usize {
        256 + 64 * self.roles.len()
    }
}

impl Principal {
    pub fn account(&self) -> Option<&Account> {
        let Self::User(account) = self else {
            return None;
        };
        Some(account)
    }

    /// What the audit log calls them.
    pub fn name(&self) -> &str {
        match self {
            Self::Operator => OPERATOR,
            Self::User(account) => account.name.as_str(),
            Self::Visitor | Self::Buyer => "",
        }
    }

    /// The id of their token or session, or nothing.
    pub fn token(&self) -> &str {
        self.account().map_or("", |account| &account.token)
    }

    pub fn guest(&self) -> Option<&UserName> {
        let account = self.account()?;
        account.is_guest.then_some(&account.name)
    }
}
