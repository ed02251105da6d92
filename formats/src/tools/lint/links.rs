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
        if let Event::Start(tag) = event
            && let Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } = &tag
            && !matches!(tag, Tag::Link { link_type, .. } if link_type == LinkType::Email)
            && let Some((rule, message)) = fault(dest_url, from, files)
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
        let target = rest.trim_start().split([')', ' ']).next().unwrap_or("");
        target.starts_with('<')
            || target.len() > limits::PATH_BYTES
            || fault(target, from, files).is_some()
    })
}

fn fault(target: &str, from: &str, files: &SkillFiles) -> Option<(Rule, String)> {
    let target = target.split(['#', '?']).next()?;
    let is_placeholder = target.contains(['{', '<', '$', '*', '[', '…']) || target.contains("...");
    let is_url = target.contains(':') || target.starts_with("//");
    // A bare word, as in `[title](url)`, stands for a link and is none.
    if is_url || is_placeholder || !target.contains(['.', '/']) {
        return None;
    }
    let target = percent_decode_str(target).decode_utf8_lossy();
    let resolved = path::resolve(path::parent(from), &target).filter(|_| !target.starts_with('~'));
    let Some(resolved) = resolved else {
        let message = format!("`{target}` is outside the skill");
        return Some((Rule::OutsideLink, message));
    };
    // Agents also try a path from the skill's folder.
    if ships(files, &resolved) || path::resolve("", &target).is_some_and(|path| ships(files, &path))
    {
        return None;
    }
    let folders = resolved.match_indices('/').map(|(at, _)| &resolved[..=at]);
    let left_out = &files.left_out;
    let find = |place: &str| left_out.binary_search_by(|one| (*one.path).cmp(place)).ok();
    let message = match folders.chain([&*resolved]).find_map(find) {
        Some(index) => format!("`{target}` is not packed ({})", left_out[index].reason),
        None => format!("`{target}` does not exist"),
    };
    Some((Rule::BrokenLink, message))
}

/// Whether the skill has this file or folder.
fn ships(files: &SkillFiles, path: &str) -> bool {
    let folder = format!("{path}/");
    let first_below = files.files.partition_point(|file| file.path < folder);
    let next = files.files.get(first_below);
    let is_folder = next.is_some_and(|file| file.path.starts_with(&folder));
    path.is_empty() || is_folder || files.get(path).is_some()
}
