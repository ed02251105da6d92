//! What an install link shows in a browser. The link's secret is in its fragment, which never
//! arrives here, and the page has no script that could read it.

use axum::http::header;
use axum::response::{Html, IntoResponse, Response};
use maud::{DOCTYPE, Markup, html};
use skillpkg_formats::protocol::ReleaseClaims;
use skillpkg_formats::protocol::license::Logo;
use skillpkg_formats::{LicenseId, PackageName, Result};

use super::browser::Browser;
use crate::App;
use crate::model::licenses;
use crate::routes::Reply;
use crate::routes::extract::Path;

const POLICY: &str = "default-src 'none'; style-src 'self'; img-src 'self' data:; \
    form-action 'none'; base-uri 'none'; frame-ancestors 'none'";

pub async fn page(browser: Browser, Path((id, name)): Path<(String, String)>) -> Reply<Response> {
    let name = name.split('#').next().unwrap_or_default();
    let claims = match (id.parse(), name.trim_end_matches('/').parse()) {
        (Ok(id), Ok(name)) => newest_release(&browser.app, id, &name).await?,
        _ => None,
    };
    let title = match &claims {
        Some(claims) => format!("Install {}", claims.name),
        None => "Install a licensed skill".to_owned(),
    };
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head { (browser.head(&title, "link.css")) meta name="robots" content="noindex"; }
            body { main.wrap { .card.link {
                @if let Some(claims) = &claims { (publisher(claims)) }
                h1 { (title) }
                @if let Some(claims) = &claims { p.muted { (claims.description) } }
                (steps())
            } } }
        }
    };
    let head = [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::REFERRER_POLICY, "no-referrer"),
    ];
    Ok((head, Html(page.into_string())).into_response())
}

/// Only a licence's id, which cannot be guessed, shows that a private package exists.
async fn newest_release(
    app: &App,
    id: LicenseId,
    name: &PackageName,
) -> Result<Option<ReleaseClaims>> {
    let stored = licenses::with_ids(&mut *app.read().await?, &[id]).await?;
    if !stored.iter().any(|stored| stored.license.package == *name) {
        return Ok(None);
    }
    let package = app.view().await?.package(name).await?;
    let releases = package.iter().flat_map(|package| &package.releases);
    let newest = releases
        .filter(|release| !release.disowned && release.is_licensed())
        .max_by_key(|release| !release.listed.yanked);
    newest.map(|release| release.claims()).transpose()
}

fn publisher(claims: &ReleaseClaims) -> Markup {
    let listing = claims.licensed.clone().unwrap_or_default();
    let is_image = |logo: &Logo| Logo::TYPES.iter().any(|(_, kind)| *kind == logo.media_type);
    html! {
        .publisher {
            @if let Some(logo) = listing.logo.filter(is_image) {
                img src={ "data:" (logo.media_type) ";base64," (logo.data) } alt="";
            }
            @if let Some(name) = listing.publisher { span { (name) } }
        }
    }
}

fn steps() -> Markup {
    html! {
        ol {
            li {
                h2 { "Get skillpkg" }
                p { "It is one program. Unpack its release archive for your system onto your " code { "PATH" } ", or with Rust, run this in its source folder:" }
                .copyable { code { "cargo install --locked --path cli" } }
            }
            li {
                h2 { "Copy this page's address" }
                p { "Take all of it from the address bar. The part after " code { "#" } " is your licence." }
            }
            li {
                h2 { "Paste it in a terminal, in quotes" }
                .copyable { code { "skillpkg install \"" var { "this address" } "\"" } }
                p { "That installs it for the project in the current folder. Add " code { "-g" } " to have it everywhere. You need no account." }
            }
        }
        p.notice.warn { "Keep the address to yourself: whoever has it can use your licence." }
    }
}
