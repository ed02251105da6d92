//! Every question of permission that does not need a signature.
//!
//! A new namespace is open: any user reads it, and its owner chain alone decides who
//! publishes. One that has had members is limited to them, and to the registry's administrators for
//! reading. A guest reads private packages only as a member.

use std::collections::BTreeMap;

use skillpkg_formats::hosting::{Grant, Right, ScopeRole, UserName};
use skillpkg_formats::{Error, Namespace, PackageName, Result};
use sqlx::AnyConnection;

use crate::db::{accounts, namespaces};
use crate::error::unauthorized;

/// Who the audit log names for [`Caller::operator`]. No user can have this name.
pub const OPERATOR: &str = "(operator)";

pub struct Caller {
    /// `None` for a visitor to a public registry.
    pub user: Option<UserName>,
    /// The id of the token or session.
    pub token: String,
    pub is_session: bool,
    pub grant: Grant,
    pub(super) admin: bool,
    /// Came into a private registry on a licence alone, so not even public packages are theirs.
    pub(super) is_stranger: bool,
    pub(super) is_guest: bool,
    /// Every closed namespace, with this user's role in it.
    pub roles: BTreeMap<String, Option<ScopeRole>>,
}

pub fn forbidden(message: impl Into<String>, suggestion: impl Into<String>) -> Error {
    Error::new("forbidden", message, suggestion)
}

impl Caller {
    pub fn anonymous() -> Self {
        Self {
            user: None,
            token: String::new(),
            is_session: false,
            grant: Grant::unlimited(Right::Read),
            admin: false,
            is_stranger: false,
            is_guest: false,
            roles: BTreeMap::new(),
        }
    }

    /// A user with no token, who may only read. `None` if they are disabled or unknown.
    pub async fn of_user(connection: &mut AnyConnection, name: &str) -> Result<Option<Self>> {
        let Some(user) = accounts::find_user(connection, name)
            .await?
            .filter(|user| !user.disabled)
        else {
            return Ok(None);
        };
        Ok(Some(Self {
            roles: namespaces::roles(connection, &user.name).await?,
            user: Some(user.name),
            admin: user.admin,
            is_guest: user.guest && !user.admin,
            ..Self::anonymous()
        }))
    }

    pub fn stranger() -> Self {
        Self {
            is_stranger: true,
            ..Self::anonymous()
        }
    }

    /// Someone who can open the registry's storage, and so may do anything.
    pub fn operator() -> Self {
        Self {
            user: "local".parse().ok(),
            grant: Grant::unlimited(Right::Manage),
            admin: true,
            ..Self::anonymous()
        }
    }

    /// What the audit log calls them.
    pub fn name(&self) -> &str {
        match &self.user {
            Some(_) if self.token.is_empty() => OPERATOR,
            user => user.as_ref().map_or("", UserName::as_str),
        }
    }

    pub fn guest(&self) -> Option<&UserName> {
        self.user.as_ref().filter(|_| self.is_guest)
    }

    pub fn is_admin(&self) -> bool {
        self.admin && self.require_account().is_ok()
    }

    fn has_role(&self, namespace: &str, needed: ScopeRole) -> bool {
        self.roles
            .get(namespace)
            .is_none_or(|role| *role >= Some(needed))
    }

    pub fn covers(&self, name: &PackageName) -> bool {
        let targets = &self.grant.packages;
        targets.is_empty() || targets.iter().any(|target| target.covers(name))
    }

    pub fn may_enter(&self, namespace: &str) -> bool {
        let role = self.roles.get(namespace);
        self.user.is_some() && (self.admin || role.map_or(!self.is_guest, Option::is_some))
    }

    pub fn may_read(&self, name: &PackageName, public: bool) -> bool {
        // Search asks this of every package, so the namespace is sliced out only if it can matter.
        let namespace = || name.as_str().split('/').next().unwrap_or_default();
        let is_open = self.user.is_some() && self.roles.is_empty() && !self.is_guest;
        (public && !self.is_stranger)
            || (self.covers(name) && (is_open || self.may_enter(namespace())))
    }

    /// Whether they may know of a namespace even if they can read no package in it.
    pub fn may_see(&self, namespace: &Namespace) -> bool {
        let targets = &self.grant.packages;
        let covered = targets.is_empty() || targets.iter().any(|t| t.is_within(namespace));
        covered && self.may_enter(namespace.as_str())
    }

    /// Whether they may change a namespace without a signature.
    pub fn administers(&self, namespace: &Namespace) -> bool {
        self.is_admin() || self.roles.get(namespace.as_str()) == Some(&Some(ScopeRole::Admin))
    }

    pub fn require(&self, right: Right) -> Result<&UserName> {
        let user = self
            .user
            .as_ref()
            .ok_or_else(|| unauthorized("this needs a token"))?;
        if self.grant.right < right {
            return Err(forbidden(
                format!(
                    "this needs the `{right}` right, and the token has only `{}`",
                    self.grant.right
                ),
                format!("Use a token made with `--right {right}`."),
            ));
        }
        Ok(user)
    }

    /// For tokens and administration, which a narrower token must not use to widen itself.
    pub fn require_account(&self) -> Result<&UserName> {
        let user = self.require(Right::Manage)?;
        if !self.grant.packages.is_empty() {
            return Err(self.not_covered("the whole account"));
        }
        Ok(user)
    }

    pub fn require_admin(&self) -> Result<()> {
        self.require_account()?;
        if !self.admin {
            return Err(forbidden(
                "this needs an administrator of the registry",
                "Ask one, or on the registry's host run `skillpkg admin token USER --admin`.",
            ));
        }
        Ok(())
    }

    /// Whether the token and the scope let them write to a package. Its chain has the last word.
    pub fn require_publisher(&self, name: &PackageName) -> Result<()> {
        self.require(Right::Publish)?;
        self.require_coverage(name)?;
        self.require_member(&name.namespace())
    }

    pub fn require_coverage(&self, name: &PackageName) -> Result<()> {
        match self.covers(name) {
            true => Ok(()),
            false => Err(self.not_covered(&format!("`{name}`"))),
        }
    }

    /// The same for a namespace as a whole.
    pub fn require_for_namespace(&self, namespace: &Namespace, right: Right) -> Result<()> {
        self.require(right)?;
        let targets = &self.grant.packages;
        if !targets.is_empty() && !targets.iter().any(|target| target.is_all_of(namespace)) {
            return Err(self.not_covered(&format!("all of `{namespace}`")));
        }
        self.require_member(namespace)
    }

    fn require_member(&self, namespace: &Namespace) -> Result<()> {
        if self.is_admin() || self.has_role(namespace.as_str(), ScopeRole::Publisher) {
            return Ok(());
        }
        Err(forbidden(
            format!("this needs the `publisher` role in `{namespace}`"),
            format!(
                "Ask one of its admins to run `skillpkg member add {namespace} {} --role publisher`.",
                self.name()
            ),
        ))
    }

    fn not_covered(&self, what: &str) -> Error {
        let targets: Vec<&str> = self.grant.packages.iter().map(|t| t.as_str()).collect();
        forbidden(
            format!(
                "this needs a token for {what}, and this one is limited to {}",
                targets.join(", ")
            ),
            "Use another token.",
        )
    }
}
