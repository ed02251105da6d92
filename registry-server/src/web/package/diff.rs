//! What changed between two releases.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use maud::{Markup, html};
use skillpkg_formats::tools::diff;
use skillpkg_formats::{Result, Version};

use super::overview::abilities;
use super::{Shown, as_text, more};
use crate::base::error::not_found;
use crate::model::Release;
use crate::operations::contents::{SHOWN_BYTES, Unpacked};
use crate::web::layout::{count, encode};

/// A page ends after this many files, or once it has read or written this much.
const PAGE_FILES: usize = 300;
const PAGE_INPUT_BYTES: u64 = 4 * 1024 * 1024;
const PAGE_OUTPUT_BYTES: usize = 1024 * 1024;
const FILE_LINES: usize = 50_000;
/// How long a page looks for the shortest diffs.
const SEARCH_TIME: Duration = Duration::from_millis(300);

/// One of the two releases.
struct Side {
    files: Arc<Unpacked>,
    link: Box<Link>,
}

/// Gives the URL of a view of a file.
type Link = dyn Fn(&str, &str) -> String + Send;

impl Shown<'_> {
    pub(super) async fn diff(&self, from: Option<&Version>, start: usize) -> Result<Markup> {
        let (package, release) = (self.package, self.release);
        let is_older = |other: &&Release| other.version() < release.version();
        let before = match from {
            Some(version) => package.release(version),
            None => package.releases.iter().rfind(is_older),
        };
        let before = before.ok_or_else(|| not_found("a version to compare with"))?;
        let old = self.caller.overview(package, before.blob).await?;
        let new = self.contents().await?;
        let added = match (&old.skill, &new.skill) {
            (Ok(old), Ok(new)) => new.capabilities.added_since(&old.capabilities),
            (Err(_), Ok(new)) => new.capabilities.clone(),
            _ => Default::default(),
        };
        let from = encode(&before.version().to_string());
        let url = format!("{}&from={from}", self.link("diff", ""));
        let key = format!("diff {} {url} {start}", before.blob);
        let [old, new] = [(old, before), (new, release)].map(|(overview, release)| Side {
            files: overview.files.clone(),
            link: Box::new(self.links_to(release.version())),
        });
        let files = self.rendered(key, move || changes(&old, &new, &url, start));
        let choose = |name, chosen: &Version| {
            html! {
                select name=(name) { @for r in package.releases.iter().rev() { option selected[r.version() == chosen] { (r.version()) } } }
            }
        };
        Ok(html! {
            form.row {
                label { "From" (choose("from", before.version())) }
                label { "To" (choose("version", release.version())) }
                button.quiet { "Compare" }
            }
            @if !added.is_empty() { .notice.warn { strong { "It can now do more" } (abilities(&added)) } }
            (files.await?)
        })
    }
}

fn changes(old: &Side, new: &Side, url: &str, start: usize) -> Markup {
    let (before, after) = (&old.files.tree.files, &new.files.tree.files);
    let paths = BTreeSet::from_iter(before.keys().chain(after.keys()));
    let mut changed = Vec::from_iter(paths);
    changed.retain(|path| before.get(*path) != after.get(*path));
    let deadline = Instant::now() + SEARCH_TIME;
    let (mut shown, mut input, mut output) = (Vec::new(), 0, 0);
    for path in changed.iter().skip(start).take(PAGE_FILES) {
        let sizes = [before, after].map(|files| files.get(*path).map_or(0, |file| file.size));
        input += sizes.iter().filter(|it| **it <= SHOWN_BYTES).sum::<u64>();
        let markup = file(path, old, new, deadline);
        output += markup.0.len();
        shown.push(markup);
        if input > PAGE_INPUT_BYTES || output > PAGE_OUTPUT_BYTES {
            break;
        }
    }
    html! {
        h2 { (count(changed.len(), "file")) " changed" }
        @for markup in &shown { (markup) }
        (more(url, start.saturating_add(shown.len()), changed.len()))
    }
}

fn file(path: &str, old: &Side, new: &Side, deadline: Instant) -> Markup {
    let text = |side: &Side| match side.files.part(path) {
        None => Some(String::new()),
        Some(part) if part.size() > SHOWN_BYTES => None,
        Some(part) => (as_text(&part.bytes().ok()?))
            .filter(|text| text.lines().count() <= FILE_LINES)
            .map(str::to_owned),
    };
    let [was, is] =
        [old, new].map(|side| side.files.tree.files.get(path).map(|file| file.executable));
    html! {
        section.file {
            .bar {
                h3.path { (path) }
                @if was.is_none() { span.badge.good { "added" } }
                @match is {
                    None => span.badge.bad { "removed" },
                    Some(is) if is == was.unwrap_or(false) => {},
                    Some(is) => span.badge.warn { @if is { "now executable" } @else { "no longer executable" } },
                }
            }
            @if let (Some(old), Some(new)) = (text(old), text(new)) {
                pre.diff tabindex="0" {
                    @for line in diff::hunks(&old, &new, deadline).split_inclusive('\n') {
                        @match line.split_at_checked(1).unwrap_or(("", line)) {
                            ("-", text) => del { "- " (text) },
                            ("+", text) => ins { "+ " (text) },
                            (" ", text) => span { "  " (text) },
                            _ => span.hunk { (line) },
                        }
                    }
                }
            } @else {
                p.muted {
                    "It is binary, or too large to compare here."
                    @if was.is_some() { " " a href=((old.link)("files", path)) { "Before" } }
                    @if is.is_some() { " " a href=((new.link)("files", path)) { "After" } }
                }
            }
        }
    }
}
