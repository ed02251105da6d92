//! Users, their tokens, and the log of what they did.

use skillpkg_formats::protocol::{
    CreatedToken, Events, Grant, Right, Token, TokenRequest, UserName,
};
use skillpkg_formats::{Digest, Namespace, Reason, Result};
use skillpkg_keys::Role;

use super::Caller;
use crate::App;
use crate::auth::{Action, authorize, token};
use crate::base::error::{not_found, over_limit, unauthorized};
use crate::base::{DAY_SECONDS, now};
use crate::db::Write;
use crate::model::accounts::{Credential, Kind, NewToken, User};
use crate::model::events::{EventKind, Subject, UserEvent};
use crate::model::{Principal, accounts, events};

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
        let limit = "a label of 200 bytes and 100 packages";
        return Err(over_limit("the token", limit));
    }
    let after = |seconds: u32| now() + i64::from(seconds);
    // A session is short for the browser's sake, so what it makes is bounded by what started it.
    let latest = match maker {
        None => None,
        Some(token) if token.kind == Kind::Api => token.grant.expires,
        Some(session) => match &session.parent {
            Some(parent) => current(write, parent).await?.grant.expires,
            None => Some(after(SIGN_ON_TOKEN_SECONDS)),
        },
    };
    let grant = &Grant {
        right: request.right,
        packages: request.packages,
        expires: request.seconds.map(after).into_iter().chain(latest).min(),
    };
    let token = NewToken {
        user,
        kind: Kind::Api,
        parent: maker.map(|maker| &*maker.id),
        label: request.label.trim(),
        grant,
    };
    token::mint(write, token).await
}

/// A credential as it is now that no other write can revoke it.
pub async fn current(write: &mut Write, id: &str) -> Result<Credential> {
    (accounts::with_id(write, id).await?)
        .ok_or_else(|| unauthorized("the token is unknown or revoked"))
}

pub async fn create_token(caller: &Caller, request: TokenRequest) -> Result<CreatedToken> {
    let (account, permit) = caller.account_for(Action::ManageAccount)?;
    let mut write = caller.app.write(&permit).await?;
    let maker = current(&mut write, &account.token).await?;
    let created = issue(&mut write, &account.name, Some(&maker), request).await?;
    write.commit().await.map(|()| created)
}

/// The caller's own, or for an administrator everyone's.
pub async fn tokens(caller: &Caller, everyone: bool) -> Result<Vec<Token>> {
    let (account, _) = match everyone {
        true => caller.account_for(Action::Administer)?,
        false => caller.account_for(Action::ManageAccount)?,
    };
    let holder = (!everyone).then_some(&account.name);
    accounts::tokens(&mut *caller.app.read().await?, holder).await
}

/// Ends a token and all that it made. Any token may revoke itself, as `current`.
pub async fn revoke(caller: &Caller, id: &str) -> Result<()> {
    let own = caller.principal.token();
    let id = if id == "current" { own } else { id };
    let (account, permit) = match id == own {
        true => caller.account_for(Action::Use(Right::Read))?,
        false => caller.account_for(Action::ManageAccount)?,
    };
    let mut write = caller.app.write(&permit).await?;
    let holder = (accounts::with_id(&mut write, id).await?)
        .map(|token| token.user)
        .filter(|holder| *holder == account.name || caller.may(Action::Administer))
        .ok_or_else(|| {
            not_found(format!("the token `{id}`")).suggest("`skillpkg token list` shows the ids.")
        })?;
    for id in accounts::remove_token(&mut write, id).await? {
        EventKind::RevokeToken.log(&mut write, Subject::User(&holder), &id);
    }
    write.commit().await
}

/// Ends the caller's own token or session, and spares the tokens that it made.
pub async fn sign_out(caller: &Caller) -> Result<()> {
    let (account, permit) = caller.account_for(Action::Use(Right::Read))?;
    let mut write = caller.app.write(&permit).await?;
    accounts::retire_token(&mut write, &account.token).await?;
    EventKind::RevokeToken.log(&mut write, Subject::User(&account.name), &account.token);
    write.commit().await
}

/// What an administrator changes about a user.
#[derive(Default)]
pub struct UserChange {
    pub admin: Option<bool>,
    /// Disabling ends their tokens and sessions for good.
    pub disabled: Option<bool>,
    pub guest: Option<bool>,
    /// The digest of the provider's account that may sign in as them, in place of the one that did.
    pub link: Option<Digest>,
}

pub async fn update_user(
    app: &App,
    principal: &Principal,
    name: &UserName,
    standing: UserChange,
) -> Result<User> {
    let permit = authorize(principal, Action::Administer)?;
    if name.as_str() == principal.name() {
        let message = "you cannot change your own standing";
        return Err(Reason::Conflict.error(message, "Ask another administrator."));
    }
    let mut write = app.write(&permit).await?;
    let user = change_user(&mut write, name, standing).await?;
    write.commit().await.map(|()| user)
}

pub async fn change_user(write: &mut Write, name: &UserName, change: UserChange) -> Result<User> {
    use UserEvent::{Admit, Demote, Disable, Enable, Guest, Link, Promote};

    let mut user = accounts::user(write, name).await?;
    // Enabling too, for users who were disabled while that still kept their tokens.
    if change.disabled == Some(true) || (change.disabled.is_some() && user.disabled) {
        accounts::remove_tokens_of(write, name).await?;
    }
    if let Some(account) = change.link {
        user.subject = Some(account.to_string());
        EventKind::User(Link).log(write, Subject::User(name), account);
    }
    // Said of a user who is no guest, it keeps single sign-on from making them one.
    if change.guest == Some(false) && !user.guest {
        EventKind::User(Admit).log(write, Subject::User(name), "");
    }
    for (value, wanted, set, unset) in [
        (&mut user.guest, change.guest, Guest, Admit),
        (&mut user.admin, change.admin, Promote, Demote),
        (&mut user.disabled, change.disabled, Disable, Enable),
    ] {
        if let Some(wanted) = wanted.filter(|wanted| wanted != value) {
            *value = wanted;
            EventKind::User(if wanted { set } else { unset }).log(write, Subject::User(name), "");
        }
    }
    accounts::save_user(write, &user).await.map(|()| user)
}

/// The whole audit log is for administrators, and a namespace's part also for its own.
pub async fn log(
    caller: &Caller,
    namespace: Option<&Namespace>,
    before: Option<i64>,
) -> Result<Events> {
    caller.authorize(match namespace {
        Some(namespace) if caller.may(Action::ActWithoutKey(namespace, Role::Publish)) => {
            Action::Change(namespace, Right::Manage)
        }
        _ => Action::Administer,
    })?;
    let before = before.unwrap_or(i64::MAX);
    events::page(&mut *caller.app.read().await?, namespace, before).await
}
