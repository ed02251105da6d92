//! A release's main page: its instructions, and the facts to weigh before installing it.

use maud::{Markup, html};
use skillpkg_formats::Result;
use skillpkg_formats::package::{Capabilities, SKILL_MD};

use super::Shown;
use crate::model::downloads;
use crate::operations::contents::Loaded;
use crate::web::layout::{abridged, copyable, count, date, format_time, sentence, size};
use crate::web::markdown;

const ABILITY_BYTES: usize = 32 * 1024;
const CHART_DAYS: i64 = 30;
const CHART_HEIGHT: i64 = 56;

impl Shown<'_> {
    pub(super) async fn overview(&self) -> Result<Markup> {
        let (browser, package) = (self.browser, self.package);
        let (release, claims) = (self.release, &self.claims);
        let overview = match (&release.purged, &claims.licensed) {
            (None, None) => Some(self.contents().await?),
            _ => None,
        };
        let skill = overview.as_ref().map(|overview| &overview.skill);
        let capabilities = match (skill, &claims.licensed) {
            (Some(Ok(skill)), _) => Some(&skill.capabilities),
            (_, licensed) => licensed.as_ref().map(|licensed| &licensed.capabilities),
        };
        let chain = self.caller.view.chain(&package.name.namespace()).await?;
        let days =
            downloads::recent(&mut *browser.app.read().await?, &package.name, CHART_DAYS).await?;
        let spec = match self.is_latest() {
            true => package.name.to_string(),
            false => format!("{}@{}", package.name, release.version()),
        };
        let licensed = claims.licensed.as_ref();
        let license = licensed.map_or("", |_| " --license CODE");
        let link = self.links_to(release.version());
        let body = skill.and_then(|skill| skill.as_ref().ok()?.body.clone());
        let prose = if let Some(body) = body {
            let render = move || markdown::render(&body, "", link);
            self.rendered(SKILL_MD.to_owned(), render).await?
        } else if let Some(readme) = licensed.and_then(|listing| listing.readme.clone()) {
            let render = move || markdown::render(&readme, "", |_, _| link("", ""));
            self.rendered("readme".to_owned(), render).await?
        } else {
            html! {}
        };
        Ok(html! {
            .columns {
                aside aria-label="About this release" {
                    section {
                        h2 { "Install" }
                        (copyable(&format!("skillpkg install {spec}{license} --registry {}", browser.url())))
                    }
                    @if let Some(capabilities) = capabilities {
                        section {
                            h2 { "What it can do" }
                            @if capabilities.is_empty() { p.muted { "Instructions only: no scripts, hooks, pre-approved tools or hosts were found." } }
                            (abilities(capabilities))
                            @if claims.licensed.is_some() { p.muted { "As its publisher states it. Installing checks the files themselves." } }
                        }
                    }
                    section {
                        h2 { "Signature" }
                        @match self.signer(chain.as_ref()) {
                            Some(signer) => dl {
                                dt { "Key " span.badge.good { "verified" } } dd { code { (signer) } }
                                dt { "Owner chain" } dd { code { (claims.chain) } }
                            },
                            None => p { span.badge.bad { "not valid" } " Its key was removed, or its owner chain reset." },
                        }
                    }
                    section { h2 { "Downloads" } (chart(&days)) }
                    section {
                        h2 { "Details" }
                        dl.pairs {
                            dt { "Published" } dd { (date(release.listed.published)) }
                            @if browser.signed_in().is_some() {
                                dt { "By" } dd { (release.publisher) }
                                dt { "Access" } dd { a href=(browser.link(&format!("/scopes/{}", package.name.namespace()))) { "Members" } }
                            }
                            @if let Some(license) = &claims.license { dt { "Licence" } dd { (license) } }
                            @if let Some(overview) = &overview {
                                dt { "Size" } dd { (count(overview.files.tree.files.len(), "file")) ", " (size(overview.files.tree.size())) }
                            }
                        }
                    }
                }
                article.prose {
                    @match skill {
                        None if release.purged.is_some() => p.muted { "This release's files were purged." },
                        None => { (self.license_notice()) (prose) },
                        Some(Err(error)) => p.notice.bad { (sentence(&abridged(&error.message, 1000))) },
                        Some(Ok(Loaded { body: None, .. })) => {
                            p { a href=(self.link("raw", SKILL_MD)) { (SKILL_MD) } " is too long to show here." }
                        },
                        Some(Ok(_)) => (prose),
                    }
                }
            }
        })
    }

    fn license_notice(&self) -> Markup {
        let listing = self.claims.licensed.clone().unwrap_or_default();
        html! {
            p.notice.good {
                strong { "Licensed. " } "Its files are encrypted. To install it, get a licence from "
                (listing.publisher.as_deref().unwrap_or("its publisher")) "."
            }
        }
    }
}

pub(super) fn abilities(capabilities: &Capabilities) -> Markup {
    html! {
        dl.abilities {
            @for line in capabilities.lines() {
                @let (kind, items) = line.split_once(": ").unwrap_or((&line, ""));
                dt { (kind) } dd { code { (abridged(items, ABILITY_BYTES)) } }
            }
        }
    }
}

fn chart(days: &[(i64, i64)]) -> Markup {
    let counts = days.iter().map(|(_, count)| *count);
    let total: i64 = counts.clone().sum();
    let most = counts.max().unwrap_or_default().max(1);
    html! {
        p { strong.figure { (total) } span.muted { " in " (days.len()) " days" } }
        svg.chart viewBox={ "0 0 " (days.len() * 10) " " (CHART_HEIGHT) } role="img" aria-label="Downloads per day" {
            @for (index, (day, count)) in days.iter().enumerate() {
                @let height = (count * CHART_HEIGHT / most).max(2);
                rect.none[*count == 0] x=(index * 10) y=(CHART_HEIGHT - height) width="8" height=(height) rx="1" {
                    title { (format_time(*day, "%-d %b")) ": " (count) }
                }
            }
        }
    }
}
