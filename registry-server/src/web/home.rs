//! The home page and search results.

use axum::response::Response;
use maud::{Markup, html};
use serde::Deserialize;
use skillpkg_formats::Result;
use skillpkg_formats::protocol::TokenTarget;

use super::browser::Browser;
use super::layout::{copyable, count, date, encode};
use crate::model::catalogue;
use crate::model::listings::Listing;
use crate::routes::Reply;
use crate::routes::extract::Query;

const PER_PAGE: usize = 24;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Search {
    q: String,
    page: usize,
}

pub async fn home(browser: Browser) -> Reply<Response> {
    let query = catalogue::Query {
        take: 12,
        ..Default::default()
    };
    let (total, recent) = browser.caller()?.search(query).await?;
    let content = html! {
        section.hero {
            h1 { "Skills for your agents" }
            p { "Versioned, signed by their authors, and verified on every install." }
            (browser.search_box(""))
        }
        @if recent.is_empty() {
            section.narrow.card {
                h2 { "Publish the first skill" }
                (copyable(&format!("skillpkg login {}", browser.url())))
                (copyable("skillpkg publish ./my-skill"))
            }
        } @else {
            .heading {
                h2 { "Recently published" }
                a href=(browser.link("/search")) { "Browse " (count(total, "skill")) }
            }
            (cards(&browser, &recent))
        }
    };
    Ok(browser.page_with("Skills", false, content))
}

pub async fn search(browser: Browser, Query(search): Query<Search>) -> Reply<Response> {
    let (total, results) = results(&browser, "/search", None, &search).await?;
    let content = html! {
        .results-search { (browser.search_box(&search.q)) }
        h1 { (count(total, "skill")) @if !search.q.trim().is_empty() { " for “" (search.q) "”" } }
        @if total == 0 { p.muted { "Try fewer words, or other ones." } }
        (results)
    };
    Ok(browser.page_with("Search", false, content))
}

/// The number of matches, and one page of them with links to its neighbours at `path`.
pub async fn results(
    browser: &Browser,
    path: &str,
    within: Option<&TokenTarget>,
    search: &Search,
) -> Result<(usize, Markup)> {
    let page = search.page.max(1);
    let query = catalogue::Query {
        text: &search.q,
        within,
        skip: (page - 1).saturating_mul(PER_PAGE),
        take: PER_PAGE,
    };
    let (total, listings) = browser.caller()?.search(query).await?;
    let pages = total.div_ceil(PER_PAGE);
    let link = |page| browser.link(&format!("{path}?q={}&page={page}", encode(&search.q)));
    let markup = html! {
        (cards(browser, &listings))
        @if pages > 1 {
            nav.pages aria-label="Pages" {
                @if page > 1 { a rel="prev" href=(link(page - 1)) { "← Previous" } }
                span.muted { "Page " (page) " of " (pages) }
                @if page < pages { a rel="next" href=(link(page + 1)) { "Next →" } }
            }
        }
    };
    Ok((total, markup))
}

fn cards(browser: &Browser, listings: &[Listing]) -> Markup {
    html! {
        ul.cards {
            @for Listing { hit, .. } in listings {
                li.card {
                    a.name href=(browser.link(&format!("/packages/{}", hit.name))) { (hit.name) }
                    p { (hit.description) }
                    .facts {
                        span.badge { (hit.version) }
                        @if !hit.public { span.badge { "private" } }
                        @if hit.deprecated { span.badge.warn { "deprecated" } }
                        (date(hit.published))
                    }
                }
            }
        }
    }
}
