//! Signing in and out.

use axum::response::{IntoResponse, Redirect, Response};
use maud::html;
use serde::Deserialize;
use skillpkg_formats::{Reason, Result};

use super::browser::{Browser, Submitted};
use super::layout::encode;
use crate::auth::oidc::Attempt;
use crate::base::error::not_found;
use crate::base::random_hex;
use crate::operations::sign_in::{self, SESSION_SECONDS};
use crate::operations::{Caller, accounts};
use crate::routes::Reply;
use crate::routes::extract::{Query, SESSION, cookie};

/// Holds a sign-in's secret and where to go after it, while the browser is at the provider.
const ATTEMPT: &str = "skillpkg_sign_in";
const ATTEMPT_SECONDS: i64 = 15 * 60;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Fields {
    next: String,
    token: String,
}

/// Only a page of ours.
fn local(next: &str) -> &str {
    let is_plain = next.bytes().all(|it| it.is_ascii_graphic() && it != b'\\');
    let is_ours = is_plain && next.starts_with('/') && !next.starts_with("//");
    if is_ours { next } else { "/" }
}

fn enter(browser: &Browser, session: &str, next: &str) -> Response {
    let cookie = browser.set_cookie(SESSION, session, SESSION_SECONDS);
    (cookie, browser.redirect(local(next))).into_response()
}

pub async fn form(mut browser: Browser, Query(Fields { next, .. }): Query<Fields>) -> Response {
    let mut cookie = None;
    if browser.secret.is_none() {
        let secret = random_hex::<32>();
        cookie = Some(browser.set_cookie(SESSION, &secret, SESSION_SECONDS));
        browser.secret = Some(secret);
    }
    let has_provider = browser.app.settings.oidc.is_some();
    let content = html! {
        section.narrow.card {
            h1 { "Sign in" }
            @if has_provider {
                a.button href=(browser.link(&format!("/login/oidc?next={}", encode(&next)))) { "Continue with single sign-on" }
                p.muted { "Or use a token." }
            }
            (browser.form("/login", "stack", html! {
                input type="hidden" name="next" value=(next);
                label { "Token" input type="password" name="token" required autocomplete="off" autofocus[!has_provider]; }
                button.quiet[has_provider] { "Sign in" }
            }))
            p.muted { "The registry's operator makes one with " code { "skillpkg admin token USER" } "." }
        }
    };
    (cookie, browser.page("Sign in", content)).into_response()
}

pub async fn with_token(Submitted(browser, fields): Submitted<Fields>) -> Reply<Response> {
    let caller = Caller::new(&browser.app, Some(fields.token.trim()), None).await;
    let caller =
        caller.map_err(|error| error.suggest("Go back, and paste the whole token again."))?;
    let session = sign_in::session_from_token(&caller).await?;
    Ok(enter(&browser, &session, &fields.next))
}

fn attempt<'a>(browser: &'a Browser, secret: &'a str) -> Result<Attempt<'a>> {
    let settings = browser.app.settings.oidc.as_ref();
    Ok(Attempt {
        settings: settings.ok_or_else(|| not_found("this page"))?,
        callback: format!("{}/login/callback", browser.url()),
        secret,
    })
}

pub async fn start(browser: Browser, Query(Fields { next, .. }): Query<Fields>) -> Reply<Response> {
    let secret = random_hex::<32>();
    let provider = attempt(&browser, &secret)?.start().await?;
    let value = format!("{secret}.{}", hex::encode(local(&next)));
    let cookie = browser.set_cookie(ATTEMPT, &value, ATTEMPT_SECONDS);
    Ok((cookie, Redirect::to(provider.as_str())).into_response())
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Answer {
    state: String,
    code: Option<String>,
    error: Option<String>,
}

pub async fn callback(browser: Browser, Query(answer): Query<Answer>) -> Reply<Response> {
    let started = cookie(&browser.headers, ATTEMPT).and_then(|value| value.split_once('.'));
    let (Some((secret, next)), Some(code)) = (started, answer.code) else {
        // Anyone can write a link to this page, so it repeats no more than a code.
        let is_code = |text: &String| {
            text.len() <= 40 && text.chars().all(|c| c.is_ascii_lowercase() || c == '_')
        };
        let why = match answer.error.filter(is_code) {
            Some(code) => format!("the sign-in provider refused with `{code}`"),
            None => "the sign-in was cancelled or took too long".to_owned(),
        };
        return Err(Reason::Forbidden.error(why, "Sign in again.").into());
    };
    let attempt = attempt(&browser, secret)?;
    let identity = attempt.finish(&answer.state, code).await?;
    let session = sign_in::session_from_provider(&browser.app, identity).await?;
    let next = String::from_utf8(hex::decode(next).unwrap_or_default()).unwrap_or_default();
    Ok(enter(&browser, &session, &next))
}

pub async fn sign_out(Submitted(browser, _): Submitted<Fields>) -> Reply<Response> {
    if let Some(caller) = browser.signed_in()
        && caller.principal.account().is_some_and(|it| it.is_session)
    {
        accounts::sign_out(caller).await?;
    }
    Ok((browser.set_cookie(SESSION, "", 0), browser.redirect("/")).into_response())
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_sign_in_leads_only_to_our_own_pages() {
        assert_eq!(super::local("/search?q=a"), "/search?q=a");
        for elsewhere in [
            "",
            "//example.com",
            "/\\example.com",
            "/\t/example.com",
            "https://example.com",
        ] {
            assert_eq!(super::local(elsewhere), "/");
        }
    }
}
