//! Renders a skill's Markdown for review.
//!
//! HTML in it is shown as text: an agent reads comments and made-up tags, so a reviewer must see them.

use std::collections::HashSet;

use maud::{Markup, PreEscaped, html};
use percent_encoding::percent_decode_str;
use pulldown_cmark::{CodeBlockKind, Event, HeadingLevel, Options, Parser, Tag, TagEnd};
use skillpkg_formats::path;

/// Past any of these, a document costs far more than its length to render, and is shown as it is written.
const MOST_INDENT: usize = 200;
const MOST_CELLS: usize = 50_000;
const MOST_DEPTH: usize = 64;
const MOST_EVENTS: usize = 100_000;
const MOST_BYTES: usize = 2 * 1024 * 1024;

/// `folder` is where the document is in its skill, and `link` gives the URL of a `view` of a file.
pub fn render(text: &str, folder: &str, link: impl Fn(&str, &str) -> String) -> Markup {
    let rendered = is_cheap_to_parse(text).then(|| to_html(text, folder, link));
    rendered.flatten().unwrap_or_else(|| html! {
        p.muted { "It is too deeply nested or has too many parts to format, so it is shown as written." }
        pre tabindex="0" { (text) }
    })
}

/// The parser builds every block before it gives the first, and fills each row of a table to its header's width.
fn is_cheap_to_parse(text: &str) -> bool {
    let (mut widest, mut cells) = (0, 0);
    text.split('\n').all(|line| {
        let is_blank = line.trim_matches([' ', '\t', '\r']).is_empty();
        let bars = line.matches('|').count();
        widest = if is_blank { 0 } else { widest.max(bars) };
        line.split('\r').all(|line| {
            cells += widest;
            let content =
                line.trim_start_matches(|c: char| " \t>-+*.)".contains(c) || c.is_ascii_digit());
            let start = &line[..line.len() - content.len()];
            let nests = start.contains('>') || start.trim_start().contains([' ', '\t']);
            cells <= MOST_CELLS
                && !(nests && start.len() + 3 * start.matches('\t').count() > MOST_INDENT)
        })
    })
}

fn to_html(text: &str, folder: &str, link: impl Fn(&str, &str) -> String) -> Option<Markup> {
    let inside = |view, target: &str| {
        let target = target.split(['#', '?']).next();
        let target = target.filter(|it| !it.is_empty() && !it.contains(':'))?;
        let target = percent_decode_str(target).decode_utf8().ok()?;
        Some(link(view, &path::resolve(folder, &target)?))
    };
    // The page's own title is the only first-level heading.
    let lower = |level| HeadingLevel::try_from(level as usize + 1).unwrap_or(HeadingLevel::H6);
    let mut images_as_links = Vec::new();
    let options = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH;
    let events = Parser::new_ext(text, options).map(|mut event| {
        match &mut event {
            Event::Html(html) | Event::InlineHtml(html) => return Event::Text(html.clone()),
            Event::Start(tag @ Tag::HtmlBlock) => *tag = Tag::CodeBlock(CodeBlockKind::Indented),
            Event::End(tag @ TagEnd::HtmlBlock) => *tag = TagEnd::CodeBlock,
            Event::Start(Tag::Heading { level, .. }) | Event::End(TagEnd::Heading(level)) => {
                *level = lower(*level)
            }
            Event::Start(Tag::Link { dest_url, .. }) => {
                if let Some(url) = inside("files", dest_url) {
                    *dest_url = url.into();
                }
            }
            Event::Start(Tag::Image {
                link_type,
                dest_url,
                title,
                id,
            }) => {
                let url = inside("raw", dest_url);
                images_as_links.push(url.is_none());
                match url {
                    Some(url) => *dest_url = url.into(),
                    None => {
                        let (dest_url, title, id) = (dest_url.clone(), title.clone(), id.clone());
                        return Event::Start(Tag::Link {
                            link_type: *link_type,
                            dest_url,
                            title,
                            id,
                        });
                    }
                }
            }
            Event::End(tag @ TagEnd::Image) if images_as_links.pop() == Some(true) => {
                *tag = TagEnd::Link
            }
            _ => {}
        }
        event
    });
    let (mut depth, mut count, mut bytes) = (0, 0, 0);
    let mut is_within_limits = true;
    let events = events.take_while(|event| {
        count += 1;
        match event {
            Event::Start(tag) => {
                depth += 1;
                if let Tag::Link {
                    dest_url, title, ..
                }
                | Tag::Image {
                    dest_url, title, ..
                } = tag
                {
                    bytes += dest_url.len() + title.len();
                }
            }
            Event::End(_) => depth -= 1,
            _ => {}
        }
        is_within_limits = depth <= MOST_DEPTH && count <= MOST_EVENTS && bytes <= MOST_BYTES;
        is_within_limits
    });
    let mut html = String::new();
    pulldown_cmark::html::push_html(&mut html, events);
    if !is_within_limits {
        return None;
    }
    let mut sanitiser = ammonia::Builder::default();
    sanitiser
        .url_schemes(HashSet::from(["http", "https", "mailto"]))
        .link_rel(Some("nofollow noopener noreferrer"))
        .set_tag_attribute_value("pre", "tabindex", "0")
        .set_tag_attribute_value("table", "tabindex", "0");
    Some(PreEscaped(sanitiser.clean(&html).to_string()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn html(text: &str) -> String {
        render(text, "docs", |view, path| format!("/{view}/{path}")).into_string()
    }

    #[test]
    fn markup_is_shown_and_only_web_links_survive() {
        let page =
            html("<!-- hidden -->\n\na <b onclick=x>b</b> [c](javascript:x) [d](data:text/html,x)");
        assert!(
            page.contains("&lt;!-- hidden --&gt;") && page.contains("&lt;b onclick=x&gt;"),
            "{page}"
        );
        assert!(!page.contains("href"), "{page}");
    }

    #[test]
    fn links_stay_in_the_skill_and_no_image_loads_from_elsewhere() {
        let page = html("[a](../a%20b.md#top) ![b](b.png) ![c](https://example.com/c.png)");
        for expected in [
            r#"href="/files/a%20b.md""#,
            r#"src="/raw/docs/b.png""#,
            r#"href="https://example.com/c.png""#,
        ] {
            assert!(page.contains(expected), "{page}");
        }
        assert_eq!(page.matches("<img").count(), 1);
    }
}
