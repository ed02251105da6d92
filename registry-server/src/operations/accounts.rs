//! Users, their tokens, and the log of what they did.

use skillpkg_formats::hosting::{
    CreatedToken, Events, Grant, Right, Token, TokenRequest, UserName,
};
use skillpkg_formats::{Error, Namespace, Result};

use crate::App;
use crate::auth::{Caller, Visit, token};
use crate::db::accounts::{self, Kind, NewToken, User};
use crate::db::{Write, events};
use crate::error::{not_found, over_limit};

/// Makes an API token for a user who exists.
pub async fn issue(
    write: &mut Write,
    user: &UserName,
    request: TokenRequest,
) -> Result<CreatedToken> {
    if request.label.len() > 200 || request.packages.len() > 100 {
        return Err(over_limit(
            "the token",
            "a label of 200 bytes and 100 packages",
        ));
    }
    let grant = &Grant {
        right: request.right,
        packages: request.packages,
        expires: request
            .seconds
            .map(|seconds| crate::now() + i64::from(seconds)),
    };
    let (kind, label) = (Kind::Api, request.label.trim());
    token::mint(
        write,
        NewToken {
            user,
            kind,
            label,
            grant,
        },
    )
    .await
}

pub async fn create_token(
    Visit { app, caller, .. }: &Visit,
    request: TokenRequest,
) -> Result<CreatedToken> {
    let user = caller.require_account()?;
    let mut write = app.db.write(caller.name()).await?;
    let created = issue(&mut write, user, request).await?;
    write.commit().await.map(|()| created)
}

/// The caller's own, or for an administrator everyone's.
pub async fn tokens(Visit { app, caller, .. }: &Visit, everyone: bool) -> Result<Vec<Token>> {
    let user = caller.require_account()?;
    if everyone {
        caller.require_admin()?;
    }
    accounts::tokens(&mut *app.db.read().await?, (!everyone).then_some(user)).await
}

/// Any token may revoke itself, as `current`.
pub async fn revoke(Visit { app, caller, .. }: &Visit, id: &str) -> Result<()> {
    let id = if id == "current" { &caller.token } else { id };
    caller.require(Right::Read)?;
    if id != caller.token {
        caller.require_account()?;
    }
    let mut write = app.db.write(caller.name()).await?;
    let holder = accounts::holder_of(&mut write, id).await?;
    let holder = holder
        .filter(|holder| holder == caller.name() || caller.is_admin())
        .ok_or_else(|| {
            not_found(format!("the token `{id}`")).suggest("`skillpkg token list` shows the ids.")
        })?;
    accounts::remove_token(&mut write, id).await?;
    write.log("token.revoke", None, &holder, id);
    write.commit().await
}

/// What an administrator changes about a user. A disabled user's tokens and sessions stop working.
pub struct Standing {
    pub admin: Option<bool>,
    pub disabled: Option<bool>,
}

pub async fn update_user(
    app: &App,
    caller: &Caller,
    name: &UserName,
    standing: Standing,
) -> Result<User> {
    caller.require_admin()?;
    if name.as_str() == caller.name() {
        let message = "you cannot change your own standing";
        return Err(Error::new(
            "conflict",
            message,
            "Ask another administrator.",
        ));
    }
    let mut write = app.db.write(caller.name()).await?;
    let user = set_standing(&mut write, name, standing).await?;
    write.commit().await.map(|()| user)
}

pub async fn set_standing(
    write: &mut Write,
    name: &UserName,
    Standing { admin, disabled }: Standing,
) -> Result<User> {
    let mut user = accounts::user(write, name).await?;
    let changes = [
        (&mut user.admin, admin, ["user.demote", "user.promote"]),
        (
            &mut user.disabled,
            disabled,
            ["user.enable", "user.disable"],
        ),
    ];
    for (value, wanted, actions) in changes {
        if let Some(wanted) = wanted.filter(|wanted| wanted != value) {
            *value = wanted;
            write.log(actions[usize::from(wanted)], None, name.as_str(), "");
        }
    }
    accounts::save_user(write, &user).await.map(|()| user)
}

/// The whole audit log is for administrators, and a namespace's part also for its own.
pub async fn log(
    Visit { app, caller, .. }: &Visit,
    namespace: Option<&Namespace>,
    before: Option<i64>,
) -> Result<Events> {
    match namespace {
        Some(namespace) if caller.administers(namespace) => {
            caller.require_for_namespace(namespace, Right::Manage)?
        }
        _ => caller.require_admin()?,
    }
    events::page(
        &mut *app.db.read().await?,
        namespace,
        before.unwrap_or(i64::MAX),
    )
    .await
}
