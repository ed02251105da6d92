//! The file browser.

use axum::http::header;
use axum::response::{IntoResponse, Response};
use maud::{Markup, html};
use skillpkg_formats::Result;
use skillpkg_formats::limits::DOCUMENT_BYTES;
use skillpkg_formats::tree::TreeFile;

use super::{SHOWN_BYTES, Shown, as_text};
use crate::error::{not_found, over_limit};
use crate::web::layout::{size, table};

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
    pub(super) async fn file_list(&self) -> Result<Markup> {
        let overview = self.visit.overview(self.package, self.release.blob).await?;
        let mut files = Vec::from_iter(&overview.tree.files);
        files.sort_by_key(|(path, _)| path.contains('/'));
        let rows = html! {
            @for (path, file) in files {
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
        Ok(table("Files", &["File", "Size"], rows))
    }

    /// A file, with its content if it has at most `most` bytes.
    async fn read(&self, path: &str, most: u64) -> Result<(TreeFile, Option<Vec<u8>>)> {
        let (package, blob) = (self.package, self.release.blob);
        let overview = self.visit.overview(package, blob).await?;
        let file = *overview
            .tree
            .files
            .get(path)
            .ok_or_else(|| not_found(format!("the file `{path}`")))?;
        if file.size > most {
            return Ok((file, None));
        }
        let mut files = self
            .visit
            .read_files(package, blob, vec![path.to_owned()])
            .await?;
        Ok((file, files.remove(path)))
    }

    pub(super) async fn file(&self, path: &str) -> Result<Markup> {
        let is_image = image_type(path).is_some();
        let (file, content) = self
            .read(path, if is_image { 0 } else { SHOWN_BYTES })
            .await?;
        Ok(html! {
            section.file {
                .bar { h2.path { (path) } span.muted { (size(file.size)) } a href=(self.link("raw", path)) { "Raw" } }
                @if is_image {
                    img src=(self.link("raw", path)) alt=(path);
                } @else if let Some(text) = content.as_deref().and_then(as_text) {
                    pre.lines tabindex="0" { @for (index, line) in text.lines().enumerate() { span id={ "L" (index + 1) } { (line) "\n" } } }
                } @else {
                    p.muted { "It is binary, or too long to show here." }
                }
            }
        })
    }

    /// Whatever the file holds, a browser shows it as text or a picture, or saves it.
    pub(super) async fn raw(&self, path: &str) -> Result<Response> {
        let too_large = || over_limit("the file", "16 MiB").suggest("Install the skill to get it.");
        let content = self
            .read(path, DOCUMENT_BYTES)
            .await?
            .1
            .ok_or_else(too_large)?;
        let kind = image_type(path).or(as_text(&content).map(|_| "text/plain; charset=utf-8"));
        let head = [
            (
                header::CONTENT_TYPE,
                kind.unwrap_or("application/octet-stream"),
            ),
            (
                header::CONTENT_DISPOSITION,
                kind.map_or("attachment", |_| "inline"),
            ),
            (
                header::CONTENT_SECURITY_POLICY,
                "default-src 'none'; sandbox",
            ),
        ];
        Ok((head, content).into_response())
    }
}
