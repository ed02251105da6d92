//! What changed between two releases.

use std::collections::BTreeSet;

use diffy::Line;
use maud::{Markup, html};
use skillpkg_formats::tree::TreeFile;
use skillpkg_formats::{Result, Version};

use super::overview::abilities;
use super::{Shown, as_text};
use crate::blocking;
use crate::error::not_found;
use crate::web::layout::count;

/// A diff takes time with the square of its lines, so larger changes are only named.
const FILE_LINES: usize = 10_000;
const PAGE_BYTES: u64 = 1024 * 1024;

struct Changed {
    path: String,
    old: Option<TreeFile>,
    new: Option<TreeFile>,
    is_shown: bool,
}

impl Shown<'_> {
    pub(super) async fn diff(&self, from: Option<&Version>) -> Result<Markup> {
        let Self {
            visit,
            package,
            release,
            ..
        } = *self;
        let before = match from {
            Some(version) => package.release(version),
            None => package
                .releases
                .iter()
                .rfind(|other| other.version() < release.version()),
        };
        let before = before.ok_or_else(|| not_found("a version to compare with"))?;
        let (old, new) = (
            visit.overview(package, before.blob).await?,
            visit.overview(package, release.blob).await?,
        );

        let (mut changes, mut room) = (Vec::new(), PAGE_BYTES);
        for path in BTreeSet::from_iter(old.tree.files.keys().chain(new.tree.files.keys())) {
            let (old, new) = (
                old.tree.files.get(path).copied(),
                new.tree.files.get(path).copied(),
            );
            if old != new {
                let left = room.checked_sub(old.iter().chain(&new).map(|file| file.size).sum());
                room = left.unwrap_or(room);
                changes.push(Changed {
                    path: path.clone(),
                    old,
                    new,
                    is_shown: left.is_some(),
                });
            }
        }
        let paths: Vec<String> = changes
            .iter()
            .filter(|c| c.is_shown)
            .map(|c| c.path.clone())
            .collect();
        let old_files = visit
            .read_files(package, before.blob, paths.clone())
            .await?;
        let new_files = visit.read_files(package, release.blob, paths).await?;
        let summary = count(changes.len(), "file");
        let files = blocking(move || {
            html! { @for change in &changes { (file(change, old_files.get(&change.path), new_files.get(&change.path))) } }
        });
        let added = match (&old.skill, &new.skill) {
            (Ok((_, old)), Ok((_, new))) => new.added_since(old),
            _ => Default::default(),
        };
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
            h2 { (summary) " changed" }
            (files.await)
        })
    }
}

fn file(change: &Changed, old: Option<&Vec<u8>>, new: Option<&Vec<u8>>) -> Markup {
    let [old, new] = [old, new].map(|bytes| {
        let text = as_text(bytes.map_or(&[], Vec::as_slice));
        text.filter(|text| change.is_shown && text.lines().count() <= FILE_LINES)
    });
    let is_executable = |file: Option<TreeFile>| file.is_some_and(|file| file.executable);
    html! {
        section.file {
            .bar {
                h3.path { (change.path) }
                @if change.old.is_none() { span.badge.good { "added" } }
                @if change.new.is_none() { span.badge.bad { "removed" } }
                @else if is_executable(change.old) != is_executable(change.new) {
                    span.badge.warn { @if is_executable(change.new) { "now executable" } @else { "no longer executable" } }
                }
            }
            @if let (Some(old), Some(new)) = (old, new) {
                pre.diff tabindex="0" {
                    @for hunk in diffy::create_patch(old, new).hunks() {
                        span.hunk { "@@ -" (hunk.old_range()) " +" (hunk.new_range()) " @@\n" }
                        @for line in hunk.lines() {
                            @match line {
                                Line::Context(text) => span { "  " (text) },
                                Line::Delete(text) => del { "- " (text) },
                                Line::Insert(text) => ins { "+ " (text) },
                            }
                        }
                    }
                }
            } @else {
                p.muted { "It is binary, or the change is too large to show here." }
            }
        }
    }
}
