//! A package's pages. `?version=` chooses a release other than the latest.

mod diff;
mod files;
mod overview;
mod releases;

use std::sync::Arc;
use std::time::Duration;

use axum::http::header;
use axum::response::{IntoResponse, Response};
use maud::{Markup, PreEscaped, html};
use serde::Deserialize;
use skillpkg_formats::protocol::ReleaseClaims;
use skillpkg_formats::{Digest, Result, Version};
use skillpkg_keys::{OwnerChain, VerifiedRelease};

use super::browser::Browser;
use super::layout::{abridged, encode};
use crate::base::detached;
use crate::base::error::not_found;
use crate::model::{Package, Release};
use crate::operations::Caller;
use crate::operations::contents::Overview;
use crate::routes::Reply;
use crate::routes::extract::{Path, Query, split_package};

/// How long a page waits for a large release to be read, before it says so and reloads.
/// An unoptimised build reads about ten times as slowly.
const WAIT: Duration = Duration::from_millis(if cfg!(debug_assertions) { 7000 } else { 700 });
const DESCRIPTION_BYTES: usize = 4000;
const TAGS: usize = 32;

#[derive(Deserialize)]
pub struct Choice {
    version: Option<Version>,
    /// What a diff starts from.
    from: Option<Version>,
    /// How many files a list or a diff skips.
    #[serde(default)]
    start: usize,
}

/// The release that a page is about.
struct Shown<'a> {
    browser: &'a Browser,
    caller: &'a Caller,
    package: &'a Package,
    release: &'a Release,
    claims: ReleaseClaims,
}

pub async fn page(
    browser: Browser,
    Path(path): Path<String>,
    Query(choice): Query<Choice>,
) -> Reply<Response> {
    let (caller, (name, rest)) = (browser.caller()?, split_package(&path)?);
    let caller = &caller.refreshed(std::slice::from_ref(&name)).await?;
    let package = caller.package(&name).await?;
    let release = match &choice.version {
        Some(version) => package.release(version),
        None => package.latest().or(package.releases.last()),
    };
    let release = release.ok_or_else(|| not_found(format!("that version of `{name}`")))?;
    let shown = Shown {
        browser: &browser,
        caller,
        package: &package,
        release,
        claims: release.claims()?,
    };
    let (view, file) = rest.split_once('/').unwrap_or((rest, ""));
    let content = async {
        match (view, file) {
            ("", "") => shown.overview().await,
            ("versions", "") => Ok(shown.versions()),
            ("dependencies", "") => shown.dependencies().await,
            ("diff", "") => shown.diff(choice.from.as_ref(), choice.start).await,
            ("files", "") => shown.file_list(choice.start).await,
            ("files", file) => shown.file(file).await,
            _ => Err(not_found("this page")),
        }
    };
    if view == "raw" {
        return Ok(shown.raw(file).await?);
    }
    let (content, reload) = match tokio::time::timeout(WAIT, content).await {
        Ok(content) => (content?, None),
        Err(_) => (
            html! { p.notice.warn role="status" { "The registry is still reading this release. This page reloads when it has." } },
            Some([(header::REFRESH, "1")]),
        ),
    };
    let tab = if view == "diff" { "versions" } else { view };
    let title = format!("{name} {}", release.version());
    let page = browser.page(&title, html! { (shown.header(tab)) (content) });
    Ok((reload, page).into_response())
}

impl Shown<'_> {
    /// A page of this release, or of one of its files.
    fn link(&self, view: &str, file: &str) -> String {
        self.link_to(self.release.version(), view, file)
    }

    fn link_to(&self, version: &Version, view: &str, file: &str) -> String {
        self.links_to(version)(view, file)
    }

    /// Gives the URL of a view, or of a view of a file.
    fn links_to(&self, version: &Version) -> impl Fn(&str, &str) -> String + Send + use<> {
        let name = &self.package.name;
        let package = self.browser.link(&format!("/packages/{name}"));
        let version = encode(&version.to_string());
        move |view, file| {
            let path = format!("{package}/{view}/{}", encode(file));
            format!("{}?version={version}", path.trim_end_matches('/'))
        }
    }

    /// Renders a part of a page off the threads that serve requests, once for each `key` and release.
    async fn rendered(
        &self,
        key: String,
        render: impl FnOnce() -> Markup + Send + 'static,
    ) -> Result<Markup> {
        let key = Digest::of(format!("{} {} {key}", self.release.blob, self.link("", "")));
        let app = self.caller.app.clone();
        let work = move || {
            let markup: Arc<str> = render().into_string().into();
            Ok((markup.clone(), markup.len() as u64))
        };
        let prepared = async { Ok(work) };
        let markup = detached(async move { app.contents.markup.get_or_make(key, prepared).await });
        Ok(PreEscaped(markup.await?.to_string()))
    }

    async fn contents(&self) -> Result<Arc<Overview>> {
        self.caller.overview(self.package, self.release.blob).await
    }

    fn is_latest(&self) -> bool {
        self.package.latest().map(Release::version) == Some(self.release.version())
    }

    /// The fingerprint of the key that signed it, if its signature holds now.
    fn signer(&self, chain: Option<&OwnerChain>) -> Option<String> {
        let (name, listed) = (&self.package.name, &self.release.listed);
        let verified = VerifiedRelease::verify(&listed.envelope, chain?, name, &listed.version);
        Some(verified.ok()?.signer().fingerprint())
    }

    fn header(&self, tab: &str) -> Markup {
        let (browser, package, claims) = (self.browser, self.package, &self.claims);
        let (namespace, listed) = (package.name.namespace(), &self.release.listed);
        let (versions, dependencies) = (package.releases.len(), claims.dependencies.len());
        let tabs = [
            ("", "Overview", None),
            ("files", "Files", None),
            ("versions", "Versions", Some(versions)),
            ("dependencies", "Dependencies", Some(dependencies)),
        ];
        html! {
            .package {
                .title {
                    h1 {
                        @if namespace.is_scope() { a href=(browser.link(&format!("/scopes/{namespace}"))) { (namespace) } "/" }
                        (package.name.base())
                    }
                    span.version { (listed.version) }
                    @if self.is_latest() { span.badge.good { "latest" } }
                    @else if let Some(latest) = package.latest() {
                        a.badge href=(self.link_to(latest.version(), "", "")) { "latest is " (latest.version()) }
                    }
                    span.badge { @if package.public { "public" } @else { "private" } }
                    @if claims.licensed.is_some() { span.badge { "licensed" } }
                }
                p.description { (abridged(&claims.description, DESCRIPTION_BYTES)) }
                @if !claims.tags.is_empty() {
                    .facts { @for tag in claims.tags.iter().take(TAGS).map(|tag| abridged(tag, 200)) { a.tag href=(browser.link(&format!("/search?q={}", encode(&tag)))) { (tag) } } }
                }
                @if let Some(reason) = &listed.advisory { p.notice.bad { strong { "Advisory: " } (reason) } }
                @if let Some(message) = &listed.deprecated { p.notice.warn { strong { "Deprecated: " } (message) } }
                @if listed.yanked { p.notice.warn { strong { "Yanked. " } "New installs do not choose this version." } }
            }
            nav.tabs aria-label="Package" {
                @for (view, label, number) in tabs.into_iter().filter(|tab| tab.0 != "files" || claims.licensed.is_none()) {
                    a href=(self.link(view, "")) aria-current=[(view == tab).then_some("page")] {
                        (label) @if let Some(number) = number { " " span.number { (number) } }
                    }
                }
            }
        }
    }
}

fn as_text(bytes: &[u8]) -> Option<&str> {
    let text = std::str::from_utf8(bytes).ok()?;
    (!text.contains('\0')).then(|| text.trim_start_matches('\u{feff}'))
}

/// The link to a list's next page.
fn more(url: &str, start: usize, total: usize) -> Markup {
    html! {
        @if start < total {
            nav.pages aria-label="Pages" { a rel="next" href={ (url) "&start=" (start) } { (total - start) " more →" } }
        }
    }
}
