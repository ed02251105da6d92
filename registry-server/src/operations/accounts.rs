//! Users, their tokens, and the log of what they did.

use skillpkg_formats::hosting::{
    CreatedToken, Events, Grant, Right, Token, TokenRequest, UserName,
};
use skillpkg_formats::{Digest, Error, Namespace, Result};

use crate::App;
use crate::auth::{Caller, Visit, token};
use crate::db::accounts::{self, Credential, Kind, NewToken, User};
use crate::db::downloads::DAY_SECONDS;
use crate::db::{Write, events};
use crate::error::{not_found, over_limit, unauthorized};

/// How long a token lasts at most if only single sign-on stands behind it.
pub const SIGN_ON_TOKEN_SECONDS: u32 = 90 * DAY_SECONDS as u32;

/// Makes an API token for a user who exists. It ends no later than the credential that asks for it.
pub async fn issue(
    write: &mut Write,
    user: &UserName,
    maker: Option<&Credential>,
    request: TokenRequest,
) -> Result<CreatedToken> {
    if request.label.len() > 200 || request.packages.len() > 100 {
        return Err(over_limit(
            "the token",
            "a label of 200 bytes and 100 packages",
        ));
    }
    let after = |seconds: u32| crate::now() + i64::from(seconds);
    // A session is short for the browser's sake, so what it makes is bounded by what started it.
    let latest = match maker {
        Some(Credential {
            kind: Kind::Api,
            grant,
            ..
        }) => grant.expires,
        Some(Credential {
            parent: Some(parent),
            ..
        }) => current(write, parent).await?.grant.expires,
        Some(_) => Some(after(SIGN_ON_TOKEN_SECONDS)),
        None => None,
    };
    let grant = &Grant {
        right: request.right,
        packages: request.packages,
        expires: request.seconds.map(after).into_iter().chain(latest).min(),
    };
    let (kind, label, parent) = (
        Kind::Api,
        request.label.trim(),
        maker.map(|maker| &*maker.id),
    );
    token::mint(
        write,
        NewToken {
            user,
            kind,
            parent,
            label,
            grant,
        },
    )
    .await
}

/// A credential as it is now that no other write can revoke it.
pub async fn current(write: &mut Write, id: &str) -> Result<Credential> {
    (accounts::with_id(write, id).await?)
        .ok_or_else(|| unauthorized("the token is unknown or revoked"))
}

pub async fn create_token(
    Visit { app, caller, .. }: &Visit,
    request: TokenRequest,
) -> Result<CreatedToken> {
    let user = caller.require_account()?;
    let mut write = app.db.write(caller.name()).await?;
    let maker = current(&mut write, &caller.token).await?;
    let created = issue(&mut write, user, Some(&maker), request).await?;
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

/// Ends a token and all that it made. Any token may revoke itself, as `current`.
pub async fn revoke(Visit { app, caller, .. }: &Visit, id: &str) -> Result<()> {
    let id = if id == "current" { &caller.token } else { id };
    caller.require(Right::Read)?;
    if id != caller.token {
        caller.require_account()?;
    }
    let mut write = app.db.write(caller.name()).await?;
    let holder = (accounts::with_id(&mut write, id).await?)
        .map(|token| token.user)
        .filter(|holder| holder.as_str() == caller.name() || caller.is_admin())
        .ok_or_else(|| {
            not_found(format!("the token `{id}`")).suggest("`skillpkg token list` shows the ids.")
        })?;
    for id in accounts::remove_token(&mut write, id).await? {
        write.log("token.revoke", None, holder.as_str(), &id);
    }
    write.commit().await
}

/// Ends the caller's own token or session, and spares the tokens that it made.
pub async fn sign_out(Visit { app, caller, .. }: &Visit) -> Result<()> {
    let user = caller.require(Right::Read)?;
    let mut write = app.db.write(caller.name()).await?;
    accounts::retire_token(&mut write, &caller.token).await?;
    write.log("token.revoke", None, user.as_str(), &caller.token);
    write.commit().await
}

/// What an administrator changes about a user.
#[derive(Default)]
pub struct Standing {
    pub admin: Option<bool>,
    /// Disabling ends their tokens and sessions for good.
    pub disabled: Option<bool>,
    pub guest: Option<bool>,
    /// The digest of the provider's account that may sign in as them, in place of the one that did.
    pub link: Option<Digest>,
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
    Standing {
        admin,
        disabled,
        guest,
        link,
    }: Standing,
) -> Result<User> {
    let mut user = accounts::user(write, name).await?;
    // Enabling too, for users who were disabled while that still kept their tokens.
    if disabled.is_some_and(|wanted| wanted || user.disabled) {
        accounts::remove_tokens_of(write, name).await?;
    }
    if let Some(account) = link {
        user.subject = Some(account.to_string());
        write.log("user.link", None, name.as_str(), &account.to_string());
    }
    // Said of a user who is no guest, it keeps single sign-on from making them one.
    if guest == Some(false) && !user.guest {
        write.log("user.admit", None, name.as_str(), "");
    }
    let changes = [
        (&mut user.guest, guest, ["user.admit", "user.guest"]),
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
