//! Browsers' sessions, and the logins that a browser approves for a terminal.

use skillpkg_formats::hosting::{Grant, Right, TokenRequest, UserName};
use skillpkg_formats::{Digest, Error, Result};

use super::accounts::issue;
use crate::App;
use crate::auth::oidc::Identity;
use crate::auth::{Caller, Visit, forbidden, token};
use crate::db::Write;
use crate::db::accounts::{self, Kind, NewToken};
use crate::db::downloads::DAY_SECONDS;

pub const SESSION_SECONDS: i64 = 7 * DAY_SECONDS;
const LOGIN_TOKEN_SECONDS: u32 = 90 * DAY_SECONDS as u32;
const APPROVAL_SECONDS: i64 = 5 * 60;

/// Gives the session's secret. It allows no more than its `parent`, and ends with that.
async fn start_session(
    mut write: Write,
    user: &UserName,
    parent: Option<&Caller>,
) -> Result<String> {
    let (mut grant, parent, label) = match parent {
        Some(parent) => (parent.grant.clone(), &*parent.token, "with a token"),
        None => (Grant::unlimited(Right::Manage), "", "with single sign-on"),
    };
    let end = crate::now() + SESSION_SECONDS;
    grant.expires = Some(grant.expires.map_or(end, |expires| expires.min(end)));
    let token = NewToken {
        user,
        kind: Kind::Session { parent },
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
    start_session(write, &name, None).await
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
