//! Browsers' sessions, and the logins that a browser approves for a terminal.

use skillpkg_formats::protocol::{Grant, Right, TokenRequest, UserName};
use skillpkg_formats::{Digest, Reason, Result};

use super::accounts::{SIGN_ON_TOKEN_SECONDS, UserChange, change_user, current, issue};
use super::{Caller, members};
use crate::App;
use crate::auth::oidc::Identity;
use crate::auth::{Action, Permit, token};
use crate::base::{DAY_SECONDS, now};
use crate::db::{Actor, Write};
use crate::model::accounts::{Kind, NewToken};
use crate::model::{Account, OPERATOR, accounts, events};

pub const SESSION_SECONDS: i64 = 7 * DAY_SECONDS;

const APPROVAL_SECONDS: i64 = 5 * 60;

/// Gives the session's secret. It allows no more than its `parent`, and ends with that.
async fn start_session(
    mut write: Write,
    user: &UserName,
    parent: Option<&Account>,
) -> Result<String> {
    let parent = parent.map(|account| &*account.token);
    let (mut grant, label) = match parent {
        Some(parent) => (current(&mut write, parent).await?.grant, "with a token"),
        None => (Grant::unlimited(Right::Manage), "with single sign-on"),
    };
    let end = now() + SESSION_SECONDS;
    grant.expires = Some(grant.expires.map_or(end, |expires| expires.min(end)));
    let token = NewToken {
        user,
        kind: Kind::Session,
        parent,
        label,
        grant: &grant,
    };
    let session = token::mint(&mut write, token).await?;
    write.commit().await.map(|()| session.token)
}

pub async fn session_from_token(caller: &Caller) -> Result<String> {
    let (account, permit) = caller.account_for(Action::Use(Right::Read))?;
    if account.is_session {
        let message = "that is a browser's session, not a token";
        return Err(Reason::Forbidden.error(message, "Paste a token."));
    }
    let write = caller.app.write(&permit).await?;
    start_session(write, &account.name, Some(account)).await
}

/// Finds or creates the user that the provider vouches for. An existing user is taken over only by
/// a verified email address, since many providers let people choose their own user name.
pub async fn session_from_provider(app: &App, identity: Identity) -> Result<String> {
    let mut write = app.write(&Permit::of_registry("")).await?;
    let account = Digest::of(&identity.subject);
    let linked = accounts::user_with_subject(&mut write, &account.to_string()).await?;
    let known = accounts::user_with_subject(&mut write, &identity.subject).await?;
    let name = (linked.as_ref().or(known.as_ref())).map_or(identity.name, |user| user.name.clone());
    write.actor.name = name.to_string();
    // An administrator has given the account to another user than the one that it made.
    if let Some(mut former) = known.filter(|former| former.name != name) {
        former.subject = None;
        accounts::save_user(&mut write, &former).await?;
    }
    let is_new = accounts::add_user(&mut write, &name).await?;
    let mut user = accounts::user(&mut write, &name).await?;
    let may_take =
        linked.is_some() || (user.subject.is_none() && (is_new || identity.is_verified_email));
    if may_take {
        user.subject = Some(identity.subject);
        accounts::save_user(&mut write, &user).await?;
    } else if user.subject != Some(identity.subject) {
        let message = format!("the name `{name}` belongs to another account");
        let suggestion = format!(
            "If it is yours, ask the registry's administrator to run `skillpkg admin user {name} --link {account}`."
        );
        return Err(Reason::NameTaken.error(message, suggestion));
    }
    if user.disabled {
        let suggestion = "Ask the registry's administrator.";
        return Err(Reason::Forbidden.error("this account is disabled", suggestion));
    }
    if identity.is_guest && !user.guest && (is_new || is_unvetted(&mut write, &name).await?) {
        make_guest(&mut write, &name).await?;
    }
    start_session(write, &name, None).await
}

async fn is_unvetted(write: &mut Write, name: &UserName) -> Result<bool> {
    let unvetted = accounts::unvetted_users(write, Some(name)).await?;
    Ok(!unvetted.is_empty())
}

/// They stay in charge of the namespaces that they have claimed.
async fn make_guest(write: &mut Write, name: &UserName) -> Result<()> {
    let standing = UserChange {
        guest: Some(true),
        ..UserChange::default()
    };
    change_user(write, name, standing).await?;
    for namespace in events::claimed_by(write, name).await? {
        members::admit_guest(write, name, &namespace).await?;
    }
    Ok(())
}

/// Makes guests of those whom `--oidc-domain '*'` let in before there were guests.
pub async fn mark_guests(app: &App) -> Result<()> {
    let Some(oidc) = (app.settings.oidc.as_ref()).filter(|oidc| oidc.admits_everyone()) else {
        return Ok(());
    };
    let mut users = accounts::unvetted_users(&mut *app.read().await?, None).await?;
    users.retain(|user| !oidc.lists_address(user.as_str()));
    if users.is_empty() {
        return Ok(());
    }
    let mut write = app.write(&Permit::of_registry(OPERATOR)).await?;
    for user in users {
        make_guest(&mut write, &user).await?;
    }
    write.commit().await
}

/// Lets the terminal that knows the secret behind `code` collect a token.
pub async fn approve_login(caller: &Caller, code: Digest) -> Result<()> {
    let (account, permit) = caller.account_for(Action::ManageAccount)?;
    let mut write = caller.app.write(&permit).await?;
    accounts::add_login(&mut write, code, &account.token, now() + APPROVAL_SECONDS).await?;
    write.commit().await
}

pub async fn collect_login(app: &App, secret: &str) -> Result<Option<String>> {
    let code = Digest::of(secret);
    let approval = accounts::login(&mut *app.read().await?, code).await?;
    if approval.is_none() {
        return Ok(None);
    }
    let mut write = app.write(&Permit::of_registry("")).await?;
    let Some(session) = accounts::login(&mut write, code).await? else {
        return Ok(None);
    };
    write.actor = Actor {
        name: session.user.to_string(),
        token: session.id.clone(),
    };
    accounts::remove_login(&mut write, code).await?;
    let request = TokenRequest {
        label: "skillpkg login".to_owned(),
        right: Right::Manage,
        packages: Vec::new(),
        seconds: Some(SIGN_ON_TOKEN_SECONDS),
    };
    let created = issue(&mut write, &session.user, Some(&session), request).await?;
    write.commit().await.map(|()| Some(created.token))
}
