//! Markdown links to the skill's own files.

use memchr::memmem;
use percent_encoding::percent_decode_str;
use pulldown_cmark::{Event, LinkType, Options, Parser, Tag};

use super::Rule;
use super::finding::Document;
use crate::package::SkillFiles;
use crate::{limits, lines, path};

/// `start` is where the Markdown begins.
pub fn check(document: &mut Document, files: &SkillFiles, start: usize) {
    let (markdown, from) = (&document.text[start..], &*document.file.path);
    // A template's links are for the document that is made from it.
    let is_template = from.to_lowercase().contains("template") || from.starts_with("assets/");
    if is_template || !may_have_fault(markdown, from, files) {
        return;
    }
    for (event, range) in Parser::new_ext(markdown, Options::ENABLE_FOOTNOTES).into_offset_iter() {
        if let Event::Start(
            Tag::Link {
                dest_url,
                link_type,
                ..
            }
            | Tag::Image {
                dest_url,
                link_type,
                ..
            },
        ) = event
            && link_type != LinkType::Email
            && let Some((rule, message)) = fault(&dest_url, from, files)
        {
            document.report(rule, start + range.start, message);
        }
    }
}

/// Parsing is the slow part, and is needed only to tell a doubtful link from a code sample.
fn may_have_fault(markdown: &str, from: &str, files: &SkillFiles) -> bool {
    let after = |mark: &'static str| {
        memmem::find_iter(markdown.as_bytes(), mark).map(|at| {
            let line = lines::around(markdown, at);
            (&markdown[line.start..at], &markdown[at + 2..line.end])
        })
    };
    let definitions = after("]:").filter(|(before, _)| before.trim_start().starts_with('['));
    after("](").chain(definitions).any(|(_, rest)| {
        let target = rest
            .trim_start()
            .split([')', ' '])
            .next()
            .unwrap_or_default();
        target.starts_with('<')
            || target.len() > limits::PATH_BYTES
            || fault(target, from, files).is_some()
    })
}

fn fault(target: &str, from: &str, files: &SkillFiles) -> Option<(Rule, String)> {
    let target = target.split(['#', '?']).next()?;
    let is_placeholder = target.contains(['{', '<', '$', '*', '[', '…']) || target.contains("...");
    // A bare word, as in `[title](url)`, stands for a link and is none.
    if target.contains(':')
        || target.starts_with("//")
        || is_placeholder
        || !target.contains(['.', '/'])
    {
        return None;
    }
    let target = percent_decode_str(target).decode_utf8_lossy();
    let resolved = path::resolve(path::parent(from), &target).filter(|_| !target.starts_with('~'));
    let Some(resolved) = resolved else {
        return Some((
            Rule::OutsideLink,
            format!("`{target}` is outside the skill"),
        ));
    };
    // Agents also try a path from the skill's folder.
    if ships(files, &resolved) || path::resolve("", &target).is_some_and(|path| ships(files, &path))
    {
        return None;
    }
    let mut places = (resolved
        .match_indices('/')
        .map(|(end, _)| &resolved[..=end]))
    .chain([&*resolved]);
    let find = |place: &str| {
        files
            .left_out
            .binary_search_by(|left_out| left_out.path.as_str().cmp(place))
            .ok()
    };
    let message = match places.find_map(find).map(|index| &files.left_out[index]) {
        Some(left_out) => format!("`{target}` is not packed ({})", left_out.reason),
        None => format!("`{target}` does not exist"),
    };
    Some((Rule::BrokenLink, message))
}

/// Whether the skill has this file or folder.
fn ships(files: &SkillFiles, path: &str) -> bool {
    let folder = format!("{path}/");
    let first_below = files.files.partition_point(|file| file.path < folder);
    path.is_empty()
        || files.get(path).is_some()
        || files
            .files
            .get(first_below)
            .is_some_and(|file| file.path.starts_with(&folder))
}
