//! The hosts that a skill's code would contact. Links in prose and comments are not among them.

use memchr::memmem;

use crate::lines;

/// Hosts whose URLs name things, such as XML namespaces, and are never fetched.
const IDENTIFIERS: [&str; 7] = [
    "www.w3.org",
    "schemas.openxmlformats.org",
    "schemas.microsoft.com",
    "json-schema.org",
    "purl.org",
    "www.apache.org",
    "example.com",
];

const CLIENTS: [&str; 8] = [
    "curl ",
    "wget ",
    "Invoke-WebRequest ",
    "Invoke-RestMethod ",
    "iwr ",
    "irm ",
    "git clone ",
    "fetch(",
];

pub fn in_code(code: &str) -> impl Iterator<Item = String> {
    urls(code, |before| {
        !["#", "//", "* ", "/*"]
            .iter()
            .any(|comment| before.trim_start().starts_with(comment))
    })
}

/// The hosts in commands that Markdown tells the agent to run.
pub fn in_instructions(markdown: &str) -> impl Iterator<Item = String> {
    urls(markdown, |before| {
        CLIENTS.iter().any(|client| before.contains(client))
    })
}

/// The host of each URL for which `counts` accepts the text before it on its line.
fn urls(text: &str, counts: fn(&str) -> bool) -> impl Iterator<Item = String> {
    memmem::find_iter(text.as_bytes(), "://").filter_map(move |at| {
        let is_web = ["http", "https", "ws", "wss", "ftp"]
            .iter()
            .any(|s| text[..at].ends_with(s));
        (is_web && counts(&text[lines::around(text, at).start..at]))
            .then(|| host(&text[at + "://".len()..]))?
    })
}

fn host(after_scheme: &str) -> Option<String> {
    let is_part = |c: char| c.is_alphanumeric() || ".-_:@%".contains(c);
    let authority = after_scheme.split(|c| !is_part(c)).next()?;
    let host = authority.rsplit('@').next()?.split(':').next()?;
    let host = host.trim_end_matches('.').to_lowercase();
    let is_named = host.contains('.') || host == "localhost";
    (is_named && !host.ends_with(".example.com") && !IDENTIFIERS.contains(&&*host)).then_some(host)
}
