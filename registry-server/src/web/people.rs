//! Scopes and their members, users, and the audit log.

use axum::response::Response;
use maud::{Markup, html};
use serde::Deserialize;
use skillpkg_formats::protocol::{Change, Members, ScopeRole, TokenTarget, UserName};
use skillpkg_formats::{Namespace, Reason};
use skillpkg_keys::Role;
use strum::VariantArray;

use super::browser::{Browser, Submitted};
use super::home::{self, Search};
use super::layout::{count, date, format_time, table};
use crate::auth::{Action, authorize};
use crate::operations::{accounts, change, members};
use crate::routes::extract::{Path, Query};
use crate::routes::{LogPage, Reply};

pub async fn scope(
    browser: Browser,
    Path(namespace): Path<Namespace>,
    Query(search): Query<Search>,
) -> Reply<Response> {
    let (caller, path) = (browser.caller()?, format!("/scopes/{namespace}"));
    let target: TokenTarget = namespace.as_str().parse()?;
    let (total, results) = home::results(&browser, &path, Some(&target), &search).await?;
    let members = match members::list(caller, &namespace).await {
        Err(error) if error.reason == Reason::NotFound && total > 0 => None,
        members => Some(members?),
    };
    let administers = caller.may(Action::ActWithoutKey(&namespace, Role::Publish));
    let content = html! {
        .heading {
            h1 { (namespace) }
            @if administers { a href=(browser.link(&format!("/log?namespace={namespace}"))) { "Audit log of " (namespace) } }
        }
        h2 { (count(total, "skill")) }
        (results)
        @if let Some(members) = members { (members_section(&browser, &namespace, &members, administers)) }
    };
    Ok(browser.page(namespace.as_str(), content))
}

fn members_section(
    browser: &Browser,
    namespace: &Namespace,
    Members { members, emptied }: &Members,
    administers: bool,
) -> Markup {
    let path = format!("/scopes/{namespace}");
    let rows = html! {
        @for (user, role) in members {
            tr {
                td { (user) }
                td { span.badge { (role) } }
                @if administers { td { (browser.form(&path, "inline", html! {
                    button.quiet.danger name="user" value=(user) aria-label={ "Remove " (user) } { "Remove" }
                })) } }
            }
        }
    };
    html! {
        h2 { "Members" }
        @if *emptied {
            p.muted { "It has no members left, so only the registry's administrators can read its private packages." }
        } @else if members.is_empty() {
            p.muted {
                "It has no members, so every user can read it. An owner limits it with "
                code { "skillpkg member add " (namespace) " USER" } "."
            }
        } @else {
            (table("Members", &["User", "Role", "Action"][..2 + usize::from(administers)], rows))
        }
        @if administers {
            .card { (browser.form(&path, "row", html! {
                label { "User" input name="user" required; }
                label { "Role" select name="role" { @for role in ScopeRole::VARIANTS { option { (role) } } } }
                button { "Add or change" }
            })) }
        }
    }
}

#[derive(Deserialize)]
pub struct Member {
    user: String,
    role: Option<ScopeRole>,
}

pub async fn set_member(
    Path(namespace): Path<Namespace>,
    Submitted(browser, member): Submitted<Member>,
) -> Reply<Response> {
    let path = format!("/scopes/{namespace}");
    let change = Change::Member {
        namespace,
        user: member.user.trim().parse()?,
        role: member.role,
    };
    change::apply(&browser.app, &browser.caller()?.principal, change.into()).await?;
    Ok(browser.redirect(&path))
}

pub async fn users(browser: Browser) -> Reply<Response> {
    let principal = &browser.caller()?.principal;
    authorize(principal, Action::Administer)?;
    let users = crate::model::accounts::users(&mut *browser.app.read().await?).await?;
    let rows = html! {
        @for user in users {
            tr {
                td { (user.name) }
                td {
                    @if user.admin { span.badge.good { "administrator" } " " }
                    @if user.disabled { span.badge.bad { "disabled" } " " }
                    @if user.guest { span.badge.warn { "guest" } " " }
                    @if user.subject.is_some() { span.badge { "single sign-on" } }
                }
                td { (date(user.created)) }
                td { @if user.name.as_str() != principal.name() { (browser.form("/users", "inline", html! {
                    input type="hidden" name="name" value=(user.name);
                    button.quiet name="admin" value=(!user.admin) { @if user.admin { "Demote" } @else { "Make administrator" } }
                    @if user.guest { button.quiet name="guest" value="false" { "Admit" } }
                    button.quiet.danger name="disabled" value=(!user.disabled) { @if user.disabled { "Enable" } @else { "Disable" } }
                })) } }
            }
        }
    };
    Ok(browser.page("Users", html! { h1 { "Users" } (table("All users", &["User", "Standing", "Since", "Actions"], rows)) }))
}

#[derive(Deserialize)]
pub struct UserChange {
    name: UserName,
    admin: Option<bool>,
    disabled: Option<bool>,
    guest: Option<bool>,
}

pub async fn update_user(Submitted(browser, change): Submitted<UserChange>) -> Reply<Response> {
    let standing = accounts::UserChange {
        admin: change.admin,
        disabled: change.disabled,
        guest: change.guest,
        link: None,
    };
    let principal = &browser.caller()?.principal;
    accounts::update_user(&browser.app, principal, &change.name, standing).await?;
    Ok(browser.redirect("/users"))
}

pub async fn log(
    browser: Browser,
    Query(LogPage { namespace, before }): Query<LogPage>,
) -> Reply<Response> {
    let page = accounts::log(browser.caller()?, namespace.as_ref(), before).await?;
    let filter = namespace.as_ref().map(|name| format!("&namespace={name}"));
    let filter = filter.unwrap_or_default();
    let rows = html! {
        @for event in &page.events {
            tr {
                td { time { (format_time(event.time, "%F %T")) } }
                td { (event.actor) }
                td { span.badge { (event.action) } }
                td { (event.subject) }
                td.detail { (event.detail) }
            }
        }
    };
    let content = html! {
        h1 { "Audit log" @if let Some(namespace) = &namespace { " of " (namespace) } }
        (table("Events", &["When (UTC)", "Who", "Action", "Subject", "Detail"], rows))
        @if let Some(next) = page.next {
            nav.pages aria-label="Pages" { a rel="next" href=(browser.link(&format!("/log?before={next}{filter}"))) { "Older →" } }
        }
    };
    Ok(browser.page("Audit log", content))
}
