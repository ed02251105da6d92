//! A user's tokens, and approving a terminal's login.

use axum::response::Response;
use maud::html;
use serde::Deserialize;
use skillpkg_formats::protocol::{CreatedToken, Right, TokenRequest, check_code, lifetime};
use skillpkg_formats::{Digest, Result};
use strum::VariantArray;

use super::browser::{Browser, Submitted};
use super::layout::{copyable, date, table};
use crate::auth::Action;
use crate::operations::{accounts, sign_in};
use crate::routes::Reply;
use crate::routes::extract::Query;

pub async fn tokens(browser: Browser) -> Reply<Response> {
    Ok(list(&browser, None).await?)
}

async fn list(browser: &Browser, created: Option<CreatedToken>) -> Result<Response> {
    let caller = browser.caller()?;
    let rows = html! {
        @for token in accounts::tokens(caller, false).await? {
            tr {
                td {
                    @if token.session { "Browser session " } (token.label) " " code { (token.id) }
                    @if token.id == caller.principal.token() { " " span.badge.good { "this one" } }
                }
                td { span.badge { (token.grant.right) } }
                td {
                    @for target in &token.grant.packages { code { (target) } " " }
                    @if token.grant.packages.is_empty() { "all" }
                }
                td { (date(token.created)) }
                td { @match token.grant.expires { Some(time) => (date(time)), None => "never" } }
                td { (browser.form("/tokens/revoke", "inline", html! {
                    button.quiet.danger name="id" value=(token.id) aria-label={ "Revoke " (token.id) } { "Revoke" }
                })) }
            }
        }
    };
    let fields = html! {
        label { "Label" input name="label" maxlength="200" placeholder="release job"; }
        label { "Right" select name="right" { @for right in Right::VARIANTS { option { (right) } } } }
        label { "Only these packages" input name="packages" placeholder="@acme pdf-tools"; }
        label { "Expires" select name="expires" {
            option value="7d" { "in 7 days" }
            option value="90d" selected { "in 90 days" }
            option value="1y" { "in a year" }
            option value="never" { "never" }
        } }
        button { "Create token" }
    };
    let content = html! {
        h1 { "Tokens" }
        @if let Some(created) = created {
            .notice.good role="status" { p { "Copy the new token now. It will not be shown again." } (copyable(&created.token)) }
        }
        section.card { h2 { "New token" } (browser.form("/tokens", "row", fields)) }
        (table("Your tokens", &["Token", "Right", "Packages", "Created", "Expires", "Action"], rows))
    };
    Ok(browser.page("Tokens", content))
}

#[derive(Deserialize)]
pub struct NewToken {
    label: String,
    right: Right,
    packages: String,
    expires: String,
}

pub async fn create(Submitted(browser, new): Submitted<NewToken>) -> Reply<Response> {
    let words = new.packages.split([' ', ',']).filter(|it| !it.is_empty());
    let request = TokenRequest {
        packages: words.map(str::parse).collect::<Result<_>>()?,
        seconds: lifetime(&new.expires)?,
        label: new.label,
        right: new.right,
    };
    let created = accounts::create_token(browser.caller()?, request).await?;
    Ok(list(&browser, Some(created)).await?)
}

#[derive(Deserialize)]
pub struct Revoked {
    id: String,
}

pub async fn revoke(Submitted(browser, Revoked { id }): Submitted<Revoked>) -> Reply<Response> {
    accounts::revoke(browser.caller()?, &id).await?;
    Ok(browser.redirect("/tokens"))
}

#[derive(Deserialize)]
pub struct Login {
    code: Digest,
}

pub async fn terminal(browser: Browser, Query(Login { code }): Query<Login>) -> Reply<Response> {
    let user = &browser.caller()?.account_for(Action::ManageAccount)?.0.name;
    let content = html! {
        section.narrow.card {
            h1 { "Log in a terminal" }
            p { "Go on only if you have just run " code { "skillpkg login" } " yourself, and it shows this code:" }
            p.check-code { (check_code(code)) }
            p { "That terminal will act as " strong { (user) } " for 90 days." }
            (browser.form("/login/terminal", "stack", html! { button name="code" value=(code) { "Approve" } }))
        }
    };
    Ok(browser.page("Log in a terminal", content))
}

pub async fn approve(Submitted(browser, Login { code }): Submitted<Login>) -> Reply<Response> {
    sign_in::approve_login(browser.caller()?, code).await?;
    let content = html! { section.narrow.card { h1 { "Approved" } p { "You can close this page and go back to the terminal." } } };
    Ok(browser.page("Approved", content))
}
