//! Tokens, sessions and users.

use skillpkg_formats::hosting::{
    CreatedToken, Events, Grant, Members, Right, Token, TokenRequest, UserName,
};
use skillpkg_formats::{Digest, Error, Namespace, Result};

use crate::App;
use crate::auth::oidc::Identity;
use crate::auth::{Caller, Visit, forbidden, token};
use crate::db::accounts::{self, Kind, NewToken};
use crate::db::downloads::DAY_SECONDS;
use crate::db::{Write, events, namespaces};
use crate::error::{not_found, over_limit};

pub const SESSION_SECONDS: i64 = 7 * DAY_SECONDS;
const LOGIN_TOKEN_SECONDS: u32 = 90 * DAY_SECONDS as u32;
const APPROVAL_SECONDS: i64 = 5 * 60;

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
    token::mint(
        write,
        NewToken {
            user,
            kind: Kind::Api,
            label: request.label.trim(),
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

/// Changes whichever of the two is given. A disabled user's tokens and sessions stop working.
pub async fn update_user(
    write: &mut Write,
    name: &UserName,
    admin: Option<bool>,
    disabled: Option<bool>,
) -> Result<()> {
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
    accounts::save_user(write, &user).await
}

/// A session that allows no more than the token that was pasted, and ends with it.
pub async fn session_from_token(app: &App, caller: &Caller) -> Result<String> {
    let user = caller.require(Right::Read)?;
    let end = crate::now() + SESSION_SECONDS;
    let grant = &Grant {
        expires: Some(caller.grant.expires.map_or(end, |expires| expires.min(end))),
        ..caller.grant.clone()
    };
    if caller.is_session {
        return Err(forbidden(
            "that is a browser's session, not a token",
            "Paste a token.",
        ));
    }
    let kind = Kind::Session {
        parent: &caller.token,
    };
    let mut write = app.db.write(caller.name()).await?;
    let session = token::mint(
        &mut write,
        NewToken {
            user,
            kind,
            label: "with a token",
            grant,
        },
    )
    .await?;
    write.commit().await.map(|()| session.token)
}

/// Finds or creates the user that the provider vouches for. An existing user is taken over only by
/// a verified email address, since many providers let people choose their own user name.
pub async fn session_from_provider(app: &App, identity: Identity) -> Result<String> {
    let known = accounts::user_with_subject(&mut *app.db.read().await?, &identity.subject).await?;
    let name = known.map_or(identity.name, |user| user.name);
    let mut write = app.db.write(name.as_str()).await?;
    let is_new = accounts::add_user(&mut write, &name).await?;
    let mut user = accounts::user(&mut write, &name).await?;
    match &user.subject {
        Some(subject) if *subject == identity.subject => {}
        None if is_new || identity.is_verified_email => {
            user.subject = Some(identity.subject);
            accounts::save_user(&mut write, &user).await?;
        }
        _ => {
            let message = format!("the name `{name}` belongs to another account");
            return Err(Error::new(
                "name_taken",
                message,
                "Ask the registry's administrator.",
            ));
        }
    }
    if user.disabled {
        return Err(forbidden(
            "this account is disabled",
            "Ask the registry's administrator.",
        ));
    }
    let grant = &Grant {
        expires: Some(crate::now() + SESSION_SECONDS),
        ..Grant::unlimited(Right::Manage)
    };
    let (kind, label) = (Kind::Session { parent: "" }, "with single sign-on");
    let session = token::mint(
        &mut write,
        NewToken {
            user: &name,
            kind,
            label,
            grant,
        },
    )
    .await?;
    write.commit().await.map(|()| session.token)
}

/// Lets the terminal that knows the secret behind `code` collect a token.
pub async fn approve_login(Visit { app, caller, .. }: &Visit, code: Digest) -> Result<()> {
    let user = caller.require_account()?;
    let mut write = app.db.write(caller.name()).await?;
    accounts::add_login(&mut write, code, user, crate::now() + APPROVAL_SECONDS).await?;
    write.commit().await
}

pub async fn collect_login(app: &App, secret: &str) -> Result<Option<String>> {
    let code = Digest::of(secret);
    let Some(user) = accounts::login(&mut *app.db.read().await?, code).await? else {
        return Ok(None);
    };
    let mut write = app.db.write(user.as_str()).await?;
    if accounts::login(&mut write, code).await?.as_ref() != Some(&user) {
        return Ok(None);
    }
    accounts::remove_login(&mut write, code).await?;
    let request = TokenRequest {
        label: "skillpkg login".to_owned(),
        right: Right::Manage,
        packages: Vec::new(),
        seconds: Some(LOGIN_TOKEN_SECONDS),
    };
    let created = issue(&mut write, &user, request).await?;
    write.commit().await.map(|()| Some(created.token))
}

pub async fn members(Visit { app, caller, .. }: &Visit, namespace: &Namespace) -> Result<Members> {
    caller.require(Right::Read)?;
    if !caller.may_see(namespace) {
        return Err(not_found(format!("`{namespace}`")));
    }
    let members = namespaces::members(&mut *app.db.read().await?, namespace).await?;
    Ok(Members { members })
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
