//! Who is a member of a scope.

use skillpkg_formats::protocol::{Members, ScopeRole, UserName};
use skillpkg_formats::{Namespace, Reason, Result};

use super::Caller;
use crate::auth::{Action, allows};
use crate::base::error::{no_such, not_found};
use crate::db::Write;
use crate::model::events::{EventKind, Subject};
use crate::model::{Principal, accounts, namespaces};

pub async fn list(caller: &Caller, namespace: &Namespace) -> Result<Members> {
    caller.authorize(Action::See(namespace))?;
    let connection = &mut *caller.app.read().await?;
    let members = namespaces::members(connection, namespace).await?;
    let emptied = namespaces::is_emptied(connection, namespace).await?;
    // If a missing namespace had an answer, a closed one would stand out by having none.
    if members.is_empty() && !caller.may(Action::Administer) {
        let owners = namespaces::load_one(connection, namespace).await?;
        owners.ok_or_else(|| no_such(namespace))?;
    }
    Ok(Members { members, emptied })
}

/// Without a role, removes the user. The caller's authority has been checked.
pub(super) async fn set(
    write: &mut Write,
    principal: &Principal,
    namespace: &Namespace,
    user: &UserName,
    role: Option<ScopeRole>,
) -> Result<()> {
    accounts::user(write, user).await?;
    let before = namespaces::members(write, namespace).await?;
    if role.is_none() && !before.contains_key(user) {
        let missing = not_found(format!("`{user}` among the members of `{namespace}`"));
        return Err(missing.suggest(format!("`skillpkg member list {namespace}` shows them.")));
    }
    let closes = before.is_empty() && !namespaces::is_emptied(write, namespace).await?;
    namespaces::set_member(write, namespace, user, role).await?;
    if closes {
        keep_owner_in(write, principal, namespace, user).await?;
    }
    if !allows(principal, Action::Administer) && !has_admin(write, namespace).await? {
        return Err(Reason::Conflict.error(
            format!("`{namespace}` would have no admin left"),
            "Make someone else an admin first. A disabled user does not count.",
        ));
    }
    let is_emptied = role.is_none() && before.len() == 1;
    namespaces::set_emptied(write, namespace, is_emptied).await
}

/// The first member closes a namespace, which must not lock out whoever it belongs to: the caller
/// or, if that is the registry's administrator, the user who claimed it.
async fn keep_owner_in(
    write: &mut Write,
    principal: &Principal,
    namespace: &Namespace,
    first: &UserName,
) -> Result<()> {
    let administers = allows(principal, Action::Administer);
    let claimant = (namespaces::claimant(write, namespace).await?).filter(|_| administers);
    for candidate in claimant.as_deref().into_iter().chain([principal.name()]) {
        let is_claimant = claimant.as_deref() == Some(candidate);
        let is_needed = !administers || is_claimant || !has_admin(write, namespace).await?;
        if let Some(user) = accounts::find_user(write, candidate).await?
            && is_needed
            && !user.disabled
            && user.name != *first
        {
            return namespaces::set_member(write, namespace, &user.name, Some(ScopeRole::Admin))
                .await;
        }
    }
    Ok(())
}

async fn has_admin(write: &mut Write, namespace: &Namespace) -> Result<bool> {
    for (member, role) in namespaces::members(write, namespace).await? {
        if role == ScopeRole::Admin && !accounts::user(write, &member).await?.disabled {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Removes every member, and lets every user in again. The caller's authority has been checked.
pub(super) async fn open(write: &mut Write, namespace: &Namespace) -> Result<()> {
    for member in namespaces::members(write, namespace).await?.keys() {
        namespaces::set_member(write, namespace, member, None).await?;
    }
    EventKind::Open.log(write, Subject::Namespace(namespace), "");
    namespaces::set_emptied(write, namespace, false).await
}

/// A guest could not read their own private packages in an open namespace, so theirs starts closed.
pub(super) async fn admit_guest(
    write: &mut Write,
    guest: &UserName,
    namespace: &Namespace,
) -> Result<()> {
    if namespaces::members(write, namespace).await?.is_empty() {
        namespaces::set_member(write, namespace, guest, Some(ScopeRole::Admin)).await?;
    }
    Ok(())
}
