//! The frame around every page, and the pieces that several share.

use std::sync::LazyLock;

use axum::response::{Html, IntoResponse, Response};
use maud::{DOCTYPE, Markup, html};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use skillpkg_formats::Digest;
pub use skillpkg_formats::text::count;

use super::browser::Browser;
use crate::auth::Action;

pub struct Asset {
    pub path: &'static str,
    pub kind: &'static str,
    pub text: &'static str,
}

macro_rules! asset {
    ($file:literal, $kind:literal) => {
        Asset {
            path: concat!("/assets/", $file),
            kind: $kind,
            text: include_str!(concat!("assets/", $file)),
        }
    };
}

pub static ASSETS: [Asset; 5] = [
    asset!("base.css", "text/css; charset=utf-8"),
    asset!("package.css", "text/css; charset=utf-8"),
    asset!("link.css", "text/css; charset=utf-8"),
    asset!("copy.js", "text/javascript; charset=utf-8"),
    asset!("icon.svg", "image/svg+xml"),
];

/// Changes with the assets, so that browsers may keep them for good.
static EDITION: LazyLock<String> = LazyLock::new(|| {
    let all: String = ASSETS.iter().map(|asset| asset.text).collect();
    Digest::of(all).hex()[..8].to_owned()
});

impl Browser {
    pub fn page(&self, title: &str, content: Markup) -> Response {
        self.page_with(title, true, content)
    }

    /// A page that has a search box of its own needs none in its header.
    pub fn page_with(&self, title: &str, search: bool, content: Markup) -> Response {
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    (self.head(title, "package.css"))
                    script type="module" src=(self.asset("copy.js")) {}
                }
                body {
                    a.skip href="#main" { "Skip to content" }
                    header.top { .wrap {
                        a.brand href=(self.link("/")) {
                            img src=(self.asset("icon.svg")) alt="" width="28" height="28";
                            "skillpkg"
                        }
                        @if search && self.caller().is_ok() { (self.search_box("")) }
                        (self.navigation())
                    } }
                    main #main .wrap { (content) }
                    footer.wrap {
                        span { "skillpkg " (env!("CARGO_PKG_VERSION")) }
                        a href=(self.link("/openapi.json")) { "OpenAPI" }
                    }
                }
            }
        };
        Html(page.into_string()).into_response()
    }

    fn asset(&self, file: &str) -> String {
        self.link(&format!("/assets/{file}?{}", *EDITION))
    }

    /// `styles` is the sheet that follows the base one.
    pub fn head(&self, title: &str, styles: &str) -> Markup {
        html! {
            meta charset="utf-8";
            meta name="viewport" content="width=device-width, initial-scale=1";
            title { (title) " · skillpkg" }
            link rel="stylesheet" href=(self.asset("base.css"));
            link rel="stylesheet" href=(self.asset(styles));
            link rel="icon" href=(self.asset("icon.svg"));
        }
    }

    fn navigation(&self) -> Markup {
        html! {
            nav aria-label="Account" {
                @if let Some(caller) = self.signed_in() {
                    @if caller.may(Action::ManageAccount) { a href=(self.link("/tokens")) { "Tokens" } }
                    @if caller.may(Action::Administer) {
                        a href=(self.link("/users")) { "Users" }
                        a href=(self.link("/log")) { "Audit log" }
                    }
                    span.who { (caller.principal.name()) }
                    (self.form("/logout", "inline", html! { button.quiet { "Sign out" } }))
                } @else {
                    a href=(self.link("/login")) { "Sign in" }
                }
            }
        }
    }

    pub fn search_box(&self, text: &str) -> Markup {
        html! {
            form.search role="search" action=(self.link("/search")) {
                input type="search" name="q" value=(text) placeholder="Search skills" aria-label="Search skills";
                button { "Search" }
            }
        }
    }
}

/// Text with a button that copies it, which the script reveals.
pub fn copyable(text: &str) -> Markup {
    html! { .copyable { code { (text) } button.quiet type="button" data-copy hidden aria-live="polite" { "Copy" } } }
}

/// A table that scrolls sideways on a narrow screen, also by keyboard.
pub fn table(label: &str, headings: &[&str], rows: Markup) -> Markup {
    html! {
        .scroll role="region" aria-label=(label) tabindex="0" {
            table {
                thead { tr { @for heading in headings { th scope="col" { (heading) } } } }
                tbody { (rows) }
            }
        }
    }
}

/// One of our own messages, with a capital and with what is in backticks as code.
pub fn sentence(text: &str) -> Markup {
    let mut text = text.to_owned();
    if let Some(first) = text.get_mut(..1) {
        first.make_ascii_uppercase();
    }
    html! { @for (index, part) in text.split('`').enumerate() { @if index % 2 == 1 { code { (part) } } @else { (part) } } }
}

pub fn format_time(seconds: i64, format: &str) -> String {
    let time = jiff::Timestamp::from_second(seconds).unwrap_or_default();
    time.strftime(format).to_string()
}

pub fn date(seconds: i64) -> Markup {
    html! { time datetime=(format_time(seconds, "%FT%TZ")) { (format_time(seconds, "%-d %b %Y")) } }
}

pub fn size(bytes: u64) -> String {
    match bytes {
        ..1024 => format!("{bytes} B"),
        1024..0x10_0000 => format!("{:.1} KiB", bytes as f64 / 1024.0),
        _ => format!("{:.1} MiB", bytes as f64 / 1024.0 / 1024.0),
    }
}

/// For a path or a query's value.
pub fn encode(text: &str) -> String {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
        .remove(b'/')
        .remove(b'-')
        .remove(b'.')
        .remove(b'_')
        .remove(b'@');
    utf8_percent_encode(text, ESCAPED).to_string()
}

/// At most `most` bytes of a publisher's text.
pub fn abridged(text: &str, most: usize) -> String {
    let end = if text.len() > most { "…" } else { "" };
    format!("{}{end}", &text[..text.floor_char_boundary(most)])
}
