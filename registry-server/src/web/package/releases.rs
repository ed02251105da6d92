//! A package's versions, dependencies and dependents.

use maud::{Markup, html};
use skillpkg_formats::{PackageName, Result};

use super::Shown;
use crate::auth::Action;
use crate::model::{Release, listings};
use crate::web::layout::{date, encode, size, table};

impl Shown<'_> {
    pub(super) fn versions(&self) -> Markup {
        let releases = &self.package.releases;
        let latest = self.package.latest().map(Release::version);
        let is_plain = Vec::from_iter(releases.iter().map(|release| !release.is_licensed()));
        let rows = html! {
            @for (index, release) in releases.iter().enumerate().rev() {
                @let listed = &release.listed;
                tr {
                    td { a href=(self.link_to(&listed.version, "", "")) { (listed.version) } }
                    td {
                        @if latest == Some(&listed.version) { span.badge.good { "latest" } " " }
                        @if listed.yanked { span.badge.warn { "yanked" } " " }
                        @if listed.deprecated.is_some() { span.badge.warn { "deprecated" } " " }
                        @if listed.advisory.is_some() { span.badge.bad { "advisory" } }
                    }
                    td { (date(listed.published)) }
                    td { (size(release.size)) }
                    td {
                        @if let Some(before) = releases[..index].last().filter(|_| is_plain[index - 1] && is_plain[index]) {
                            a href={ (self.link_to(&listed.version, "diff", "")) "&from=" (encode(&before.version().to_string())) } {
                                "since " (before.version())
                            }
                        }
                    }
                }
            }
        };
        let headings = ["Version", "Standing", "Published", "Archive", "Changes"];
        table("Versions", &headings, rows)
    }

    pub(super) async fn dependencies(&self) -> Result<Markup> {
        let mut dependents =
            listings::dependents(&mut *self.caller.app.read().await?, &self.package.name).await?;
        dependents.retain(|(name, public)| self.caller.may(Action::Read(name, *public)));
        let link = |name: &PackageName| html! { a href=(self.browser.link(&format!("/packages/{name}"))) { (name) } };
        let rows = html! {
            @for (name, dependency) in &self.claims.dependencies {
                tr { td { (link(name)) } td { code { (dependency.range) } } }
            }
        };
        Ok(html! {
            h2 { "Dependencies" }
            @if self.claims.dependencies.is_empty() { p.muted { "It needs no other skill." } }
            @else { (table("Dependencies", &["Skill", "Range"], rows)) }
            h2 { "Dependents" }
            @if dependents.is_empty() { p.muted { "No skill's latest release needs it." } }
            @else { ul.names { @for (name, _) in &dependents { li { (link(name)) } } } }
        })
    }
}
