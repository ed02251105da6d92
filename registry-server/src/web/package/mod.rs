//! A package's pages. `?version=` chooses a release other than the latest.

mod diff;
mod files;
mod overview;
mod releases;

use axum::response::Response;
use maud::{Markup, html};
use serde::Deserialize;
use skillpkg_formats::statement::ReleaseClaims;
use skillpkg_formats::{Result, Version};
use skillpkg_keys::{OwnerChain, VerifiedRelease};

use super::browser::Browser;
use super::layout::encode;
use crate::auth::Visit;
use crate::error::{Reply, not_found};
use crate::package::{Package, Release};
use crate::routes::extract::{Path, Query, split_package};

/// Longer text is offered raw.
const SHOWN_BYTES: u64 = 512 * 1024;

#[derive(Deserialize)]
pub struct Choice {
    version: Option<Version>,
    /// What a diff starts from.
    from: Option<Version>,
}

/// The release that a page is about.
struct Shown<'a> {
    browser: &'a Browser,
    visit: &'a Visit,
    package: &'a Package,
    release: &'a Release,
    claims: ReleaseClaims,
}

pub async fn page(
    browser: Browser,
    Path(path): Path<String>,
    Query(choice): Query<Choice>,
) -> Reply<Response> {
    let visit = browser.visit()?;
    let (name, rest) = split_package(&path)?;
    let package = visit.package(&name).await?;
    let release = match &choice.version {
        Some(version) => package.release(version),
        None => package.latest().or(package.releases.last()),
    };
    let release = release.ok_or_else(|| not_found(format!("that version of `{name}`")))?;
    let shown = Shown {
        browser: &browser,
        visit,
        package: &package,
        release,
        claims: release.claims()?,
    };
    let (view, file) = rest.split_once('/').unwrap_or((rest, ""));
    let content = match (view, file) {
        ("", "") => shown.overview().await?,
        ("versions", "") => shown.versions(),
        ("dependencies", "") => shown.dependencies().await?,
        ("diff", "") => shown.diff(choice.from.as_ref()).await?,
        ("files", "") => shown.file_list().await?,
        ("files", file) => shown.file(file).await?,
        ("raw", file) => return Ok(shown.raw(file).await?),
        _ => return Err(not_found("this page").into()),
    };
    let tab = if view == "diff" { "versions" } else { view };
    Ok(browser.page(
        &format!("{name} {}", release.version()),
        html! { (shown.header(tab)) (content) },
    ))
}

impl Shown<'_> {
    /// A page of this release, or of one of its files.
    fn link(&self, view: &str, file: &str) -> String {
        self.link_to(self.release.version(), view, file)
    }

    fn link_to(&self, version: &Version, view: &str, file: &str) -> String {
        let path = format!("/packages/{}/{view}/{}", self.package.name, encode(file));
        self.browser.link(&format!(
            "{}?version={}",
            path.trim_end_matches('/'),
            encode(&version.to_string())
        ))
    }

    fn is_latest(&self) -> bool {
        self.package.latest().map(Release::version) == Some(self.release.version())
    }

    /// `None` after a reset.
    async fn chain(&self) -> Result<Option<OwnerChain>> {
        let namespace = self.package.name.namespace();
        self.visit
            .view
            .namespace(&namespace)
            .await?
            .map_or(Ok(None), |owners| owners.verified(&namespace))
    }

    /// The fingerprint of the key that signed it, if its signature holds now.
    fn signer(&self, chain: Option<&OwnerChain>) -> Option<String> {
        let Release { listed, .. } = self.release;
        let verified = VerifiedRelease::verify(
            &listed.envelope,
            chain?,
            &self.package.name,
            &listed.version,
        );
        Some(verified.ok()?.signer().fingerprint())
    }

    fn header(&self, tab: &str) -> Markup {
        let Self {
            package,
            release,
            claims,
            browser,
            ..
        } = self;
        let (namespace, listed) = (package.name.namespace(), &release.listed);
        let tabs = [
            ("", "Overview", None),
            ("files", "Files", None),
            ("versions", "Versions", Some(package.releases.len())),
            (
                "dependencies",
                "Dependencies",
                Some(claims.dependencies.len()),
            ),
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
                p.description { (claims.description) }
                @if !claims.tags.is_empty() {
                    .facts { @for tag in &claims.tags { a.tag href=(browser.link(&format!("/search?q={}", encode(tag)))) { (tag) } } }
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
    let text = std::str::from_utf8(bytes)
        .ok()
        .filter(|text| !text.contains('\0'))?;
    Some(text.trim_start_matches('\u{feff}'))
}
