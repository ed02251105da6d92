//! Who is a member of a scope.

use skillpkg_formats::hosting::{Members, Right, ScopeRole, UserName};
use skillpkg_formats::{Error, Namespace, Result};

use crate::auth::{Caller, Visit};
use crate::db::{Write, accounts, namespaces};
use crate::error::not_found;

pub async fn list(Visit { app, caller, .. }: &Visit, namespace: &Namespace) -> Result<Members> {
    caller.require(Right::Read)?;
    let missing = || not_found(format!("`{namespace}`"));
    caller
        .may_see(namespace)
        .then_some(())
        .ok_or_else(missing)?;
    let connection = &mut *app.db.read().await?;
    let members = namespaces::members(connection, namespace).await?;
    let emptied = namespaces::is_emptied(connection, namespace).await?;
    // If a missing namespace had an answer, a closed one would stand out by having none.
    if members.is_empty() && !caller.is_admin() {
        (namespaces::load_one(connection, namespace).await?).ok_or_else(missing)?;
    }
    Ok(Members { members, emptied })
}

/// Without a role, removes the user. The caller's authority has been checked.
pub(super) async fn set(
    write: &mut Write,
    caller: &Caller,
    namespace: &Namespace,
    user: &UserName,
    role: Option<ScopeRole>,
) -> Result<()> {
    accounts::user(write, user).await?;
    let before = namespaces::members(write, namespace).await?;
    if role.is_none() && !before.contains_key(user) {
        return Err(
            not_found(format!("`{user}` among the members of `{namespace}`"))
                .suggest(format!("`skillpkg member list {namespace}` shows them.")),
        );
    }
    let closes = before.is_empty() && !namespaces::is_emptied(write, namespace).await?;
    namespaces::set_member(write, namespace, user, role).await?;
    if closes {
        keep_owner_in(write, caller, namespace, user).await?;
    }
    if !caller.is_admin() && !has_admin(write, namespace).await? {
        return Err(Error::new(
            "conflict",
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
    caller: &Caller,
    namespace: &Namespace,
    first: &UserName,
) -> Result<()> {
    let claimant = namespaces::claimant(write, namespace)
        .await?
        .filter(|_| caller.is_admin());
    for candidate in claimant.as_deref().into_iter().chain([caller.name()]) {
        let is_needed = !caller.is_admin()
            || claimant.as_deref() == Some(candidate)
            || !has_admin(write, namespace).await?;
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
    write.log("open", Some(namespace), namespace.as_str(), "");
    namespaces::set_emptied(write, namespace, false).await
}

/// A guest could not read their own private packages in an open namespace, so theirs starts closed.
pub(super) async fn admit_guest(
    write: &mut Write,
    guest: &UserName,
    namespace: &Namespace,
) -> Result<()> {
    write.actor = guest.to_string();
    if namespaces::members(write, namespace).await?.is_empty() {
        namespaces::set_member(write, namespace, guest, Some(ScopeRole::Admin)).await?;
    }
    Ok(())
}
