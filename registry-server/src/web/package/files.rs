//! The file browser.

use std::io::Read;

use axum::body::Body;
use axum::http::header::{
    CONTENT_DISPOSITION, CONTENT_LENGTH, CONTENT_SECURITY_POLICY, CONTENT_TYPE,
};
use axum::response::{IntoResponse, Response};
use maud::{Markup, html};
use skillpkg_formats::limits::DOCUMENT_BYTES;
use skillpkg_formats::{IoContext, Result};

use super::{Shown, as_text, more};
use crate::base::blocking;
use crate::base::error::{not_found, over_limit};
use crate::operations::contents::{Part, SHOWN_BYTES};
use crate::web::layout::{size, table};

const FILES_PER_PAGE: usize = 1000;
/// A longer file is shown without line numbers, which would outweigh it.
const NUMBERED_LINES: usize = 20_000;

/// Formats that cannot hold a script, which rules out SVG.
fn image_type(path: &str) -> Option<&'static str> {
    match &*path.rsplit_once('.')?.1.to_ascii_lowercase() {
        "png" => Some("image/png"),
        "jpg" | "jpeg" => Some("image/jpeg"),
        "gif" => Some("image/gif"),
        "webp" => Some("image/webp"),
        _ => None,
    }
}

impl Shown<'_> {
    pub(super) async fn file_list(&self, start: usize) -> Result<Markup> {
        let overview = self.contents().await?;
        let mut files = Vec::from_iter(&overview.files.tree.files);
        files.sort_by_key(|(path, _)| path.contains('/'));
        let rows = html! {
            @for (path, file) in files.iter().skip(start).take(FILES_PER_PAGE) {
                @let (folder, name) = path.split_at(path.rfind('/').map_or(0, |slash| slash + 1));
                tr {
                    td {
                        a.path href=(self.link("files", path)) { span.muted { (folder) } (name) }
                        @if file.executable { " " span.badge.warn { "executable" } }
                    }
                    td { (size(file.size)) }
                }
            }
        };
        let next = start.saturating_add(FILES_PER_PAGE);
        let more = more(&self.link("files", ""), next, files.len());
        Ok(html! { (table("Files", &["File", "Size"], rows)) (more) })
    }

    async fn part(&self, path: &str) -> Result<Part> {
        let overview = self.contents().await?;
        (overview.files.part(path)).ok_or_else(|| not_found(format!("the file `{path}`")))
    }

    pub(super) async fn file(&self, path: &str) -> Result<Markup> {
        let (part, raw) = (self.part(path).await?, self.link("raw", path));
        let bytes = part.size();
        let key = format!("file {path}");
        let content = match image_type(path) {
            Some(_) => html! { img src=(raw) alt=(path); },
            None => self.rendered(key, || lines(part)).await?,
        };
        Ok(html! {
            section.file {
                .bar { h2.path { (path) } span.muted { (size(bytes)) } a href=(raw) { "Raw" } }
                (content)
            }
        })
    }

    /// Whatever the file holds, a browser shows it as text or a picture, or saves it.
    pub(super) async fn raw(&self, path: &str) -> Result<Response> {
        let part = self.part(path).await?;
        if part.size() > DOCUMENT_BYTES {
            return Err(over_limit("the file", "16 MiB").suggest("Install the skill to get it."));
        }
        let content = part.clone();
        let is_text = blocking(|| starts_as_text(content)).await;
        let is_text = is_text.cannot("read", path)?;
        let kind = image_type(path).or(is_text.then_some("text/plain; charset=utf-8"));
        let head = [
            (CONTENT_TYPE, kind.unwrap_or("application/octet-stream")),
            (CONTENT_DISPOSITION, kind.map_or("attachment", |_| "inline")),
            (CONTENT_SECURITY_POLICY, "default-src 'none'; sandbox"),
        ];
        let length = [(CONTENT_LENGTH, part.size())];
        Ok((head, length, Body::from_stream(part.stream())).into_response())
    }
}

fn lines(file: Part) -> Markup {
    let file = Some(file).filter(|file| file.size() <= SHOWN_BYTES);
    let bytes = file.and_then(|file| file.bytes().ok());
    html! {
        @match bytes.as_deref().and_then(as_text) {
            Some(text) if text.lines().count() > NUMBERED_LINES => pre tabindex="0" { (text) },
            Some(text) => pre.lines tabindex="0" { @for (index, line) in text.lines().enumerate() { span id={ "L" (index + 1) } { (line) "\n" } } },
            None => p.muted { "It is binary, or too long to show here." },
        }
    }
}

fn starts_as_text(file: Part) -> std::io::Result<bool> {
    let mut start = Vec::new();
    file.take(8192).read_to_end(&mut start)?;
    // The last character may be cut short.
    let error = std::str::from_utf8(&start).err();
    let is_utf8 = error.is_none_or(|error| error.error_len().is_none());
    Ok(is_utf8 && !start.contains(&0))
}
