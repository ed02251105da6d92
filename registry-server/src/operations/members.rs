//! Who is a member of a scope.

use skillpkg_formats::hosting::{Members, Right, ScopeRole, UserName};
use skillpkg_formats::{Error, Namespace, Result};

use crate::auth::{Caller, Visit};
use crate::db::{Write, accounts, namespaces};
use crate::error::not_found;

pub async fn list(Visit { app, caller, .. }: &Visit, namespace: &Namespace) -> Result<Members> {
    caller.require(Right::Read)?;
    if !caller.may_see(namespace) {
        return Err(not_found(format!("`{namespace}`")));
    }
    let members = namespaces::members(&mut *app.db.read().await?, namespace).await?;
    Ok(Members { members })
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
    let mut members = namespaces::members(write, namespace).await?;
    let before = match role {
        Some(role) => members.insert(user.clone(), role),
        None => members.remove(user),
    };
    if role.is_none() && before.is_none() {
        return Err(
            not_found(format!("`{user}` among the members of `{namespace}`"))
                .suggest(format!("`skillpkg member list {namespace}` shows them.")),
        );
    }
    // The first member closes the scope, which must not lock out whoever adds them.
    let is_first = before.is_none() && members.len() == 1;
    if let Some(own) = caller
        .user
        .as_ref()
        .filter(|own| is_first && *own != user && !caller.is_admin())
    {
        namespaces::set_member(write, namespace, own, Some(ScopeRole::Admin)).await?;
    } else if !caller.is_admin() && !members.values().any(|role| *role == ScopeRole::Admin) {
        return Err(Error::new(
            "conflict",
            format!("`{namespace}` would have no admin left"),
            "Make someone else an admin first. Only the registry's administrator can remove the last, which opens the scope to every user.",
        ));
    }
    namespaces::set_member(write, namespace, user, role).await
}
