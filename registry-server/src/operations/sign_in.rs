//! Browsers' sessions, and the logins that a browser approves for a terminal.

use skillpkg_formats::hosting::{Grant, Right, TokenRequest, UserName};
use skillpkg_formats::{Digest, Error, Result};

use super::accounts::{SIGN_ON_TOKEN_SECONDS, Standing, current, issue, set_standing};
use super::members;
use crate::App;
use crate::auth::oidc::Identity;
use crate::auth::{Caller, OPERATOR, Visit, forbidden, token};
use crate::db::Write;
use crate::db::accounts::{self, Kind, NewToken};
use crate::db::downloads::DAY_SECONDS;
use crate::db::events;

pub const SESSION_SECONDS: i64 = 7 * DAY_SECONDS;

const APPROVAL_SECONDS: i64 = 5 * 60;

/// Gives the session's secret. It allows no more than its `parent`, and ends with that.
async fn start_session(
    mut write: Write,
    user: &UserName,
    parent: Option<&Caller>,
) -> Result<String> {
    let (mut grant, parent, label) = match parent {
        Some(parent) => (
            current(&mut write, &parent.token).await?.grant,
            Some(&*parent.token),
            "with a token",
        ),
        None => (Grant::unlimited(Right::Manage), None, "with single sign-on"),
    };
    let end = crate::now() + SESSION_SECONDS;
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

pub async fn session_from_token(app: &App, caller: &Caller) -> Result<String> {
    let user = caller.require(Right::Read)?;
    if caller.is_session {
        return Err(forbidden(
            "that is a browser's session, not a token",
            "Paste a token.",
        ));
    }
    start_session(app.db.write(caller.name()).await?, user, Some(caller)).await
}

/// Finds or creates the user that the provider vouches for. An existing user is taken over only by
/// a verified email address, since many providers let people choose their own user name.
pub async fn session_from_provider(app: &App, identity: Identity) -> Result<String> {
    let mut write = app.db.write(identity.name.as_str()).await?;
    let account = Digest::of(&identity.subject);
    let linked = accounts::user_with_subject(&mut write, &account.to_string()).await?;
    let known = accounts::user_with_subject(&mut write, &identity.subject).await?;
    let name = (linked.as_ref().or(known.as_ref())).map_or(identity.name, |user| user.name.clone());
    write.actor = name.to_string();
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
        return Err(Error::new(
            "name_taken",
            format!("the name `{name}` belongs to another account"),
            format!(
                "If it is yours, ask the registry's administrator to run `skillpkg admin user {name} --link {account}`."
            ),
        ));
    }
    if user.disabled {
        return Err(forbidden(
            "this account is disabled",
            "Ask the registry's administrator.",
        ));
    }
    if identity.is_guest
        && !user.guest
        && (is_new
            || !accounts::unvetted_users(&mut write, Some(&name))
                .await?
                .is_empty())
    {
        make_guest(&mut write, &name).await?;
    }
    start_session(write, &name, None).await
}

/// They stay in charge of the namespaces that they have claimed.
async fn make_guest(write: &mut Write, name: &UserName) -> Result<()> {
    let standing = Standing {
        guest: Some(true),
        ..Standing::default()
    };
    set_standing(write, name, standing).await?;
    let actor = write.actor.clone();
    for namespace in events::claimed_by(write, name).await? {
        members::admit_guest(write, name, &namespace).await?;
    }
    write.actor = actor;
    Ok(())
}

/// Makes guests of those whom `--oidc-domain '*'` let in before there were guests.
pub async fn mark_guests(app: &App) -> Result<()> {
    let Some(oidc) = (app.settings.oidc.as_ref()).filter(|oidc| oidc.admits_everyone()) else {
        return Ok(());
    };
    let mut users = accounts::unvetted_users(&mut *app.db.read().await?, None).await?;
    users.retain(|user| !oidc.lists_address(user.name.as_str()));
    if users.is_empty() {
        return Ok(());
    }
    let mut write = app.db.write(OPERATOR).await?;
    for user in users {
        make_guest(&mut write, &user.name).await?;
    }
    write.commit().await
}

/// Lets the terminal that knows the secret behind `code` collect a token.
pub async fn approve_login(Visit { app, caller, .. }: &Visit, code: Digest) -> Result<()> {
    caller.require_account()?;
    let mut write = app.db.write(caller.name()).await?;
    accounts::add_login(
        &mut write,
        code,
        &caller.token,
        crate::now() + APPROVAL_SECONDS,
    )
    .await?;
    write.commit().await
}

pub async fn collect_login(app: &App, secret: &str) -> Result<Option<String>> {
    let code = Digest::of(secret);
    if accounts::login(&mut *app.db.read().await?, code)
        .await?
        .is_none()
    {
        return Ok(None);
    }
    let mut write = app.db.write("").await?;
    let Some(session) = accounts::login(&mut write, code).await? else {
        return Ok(None);
    };
    write.actor = session.user.to_string();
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
