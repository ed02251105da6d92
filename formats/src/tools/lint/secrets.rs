//! Finds private keys and live-looking tokens, and tells them from placeholders.

use std::io::{self, Read};
use std::ops::{Range, RangeInclusive};
use std::sync::LazyLock;

use aho_corasick::AhoCorasick;
use memchr::{memchr_iter, memmem};

/// How much of a file is held at once.
const WINDOW: usize = 1024 * 1024;
/// Windows overlap by this much, so that no secret is cut in two.
const LONGEST: usize = 16 * 1024;
const MOST_PER_FILE: usize = 20;

const PEM: &str = "-----BEGIN ";
const PRIVATE_KEY: &str = "a private key";

/// A kind of token: a prefix, then letters, digits and `punctuation`.
struct Format {
    prefixes: &'static [&'static str],
    what: &'static str,
    punctuation: &'static str,
    length: RangeInclusive<usize>,
}

#[rustfmt::skip]
const FORMATS: &[Format] = &[
    Format { prefixes: &["AGE-SECRET-KEY-"], what: "an age private key", punctuation: "-", length: 59..=200 },
    Format { prefixes: &["AKIA", "ASIA"], what: "an AWS access key", punctuation: "", length: 16..=16 },
    Format { prefixes: &["AWS_SECRET_ACCESS_KEY=", "aws_secret_access_key = "], what: "an AWS secret key", punctuation: "+/", length: 40..=40 },
    Format { prefixes: &["AIza"], what: "a Google API key", punctuation: "-_", length: 35..=35 },
    Format { prefixes: &["AccountKey="], what: "an Azure storage key", punctuation: "+/", length: 86..=86 },
    Format { prefixes: &["ghp_", "gho_", "ghu_", "ghs_", "ghr_"], what: "a GitHub token", punctuation: "", length: 34..=255 },
    Format { prefixes: &["github_pat_"], what: "a GitHub token", punctuation: "_", length: 60..=255 },
    Format { prefixes: &["glpat-"], what: "a GitLab token", punctuation: "-_", length: 20..=300 },
    Format { prefixes: &["hf_"], what: "a Hugging Face token", punctuation: "", length: 34..=34 },
    Format { prefixes: &["npm_"], what: "an npm token", punctuation: "", length: 36..=36 },
    Format { prefixes: &["pypi-AgE"], what: "a PyPI token", punctuation: "-_", length: 50..=1000 },
    Format { prefixes: &["sk-ant-"], what: "an Anthropic API key", punctuation: "-_", length: 40..=300 },
    Format { prefixes: &["sk-"], what: "an API key of OpenAI's form", punctuation: "-_", length: 32..=300 },
    Format { prefixes: &["sk_live_", "rk_live_"], what: "a Stripe key", punctuation: "", length: 24..=255 },
    Format { prefixes: &["skp_"], what: "a skillpkg registry token", punctuation: "_", length: 40..=255 },
    Format { prefixes: &["xoxb-", "xoxp-", "xoxa-", "xapp-"], what: "a Slack token", punctuation: "-", length: 30..=255 },
];

fn prefixes() -> impl Iterator<Item = (&'static str, &'static Format)> {
    let of = |format: &'static Format| format.prefixes.iter().map(move |prefix| (*prefix, format));
    FORMATS.iter().flat_map(of)
}

/// Pattern `n` is the `n`th of [`prefixes`], and the last is [`PEM`].
static STARTS: LazyLock<AhoCorasick> =
    LazyLock::new(|| super::finder(prefixes().map(|(prefix, _)| prefix).chain([PEM])));

pub struct Secret {
    pub what: &'static str,
    pub start: usize,
    /// What must never be shown: all but the prefix or header.
    pub hidden: Range<usize>,
}

/// A secret in a file, described without its value.
pub struct Leak {
    pub line: usize,
    pub message: String,
}

impl Secret {
    pub fn describe(&self, bytes: &[u8]) -> String {
        let shown = String::from_utf8_lossy(&bytes[self.start..self.hidden.start]);
        format!("{} (`{shown}…`) would be published", self.what)
    }
}

/// The text with the value of each secret left out.
pub fn mask(text: &str) -> String {
    let (mut masked, mut copied) = (String::new(), 0);
    for Secret { hidden, .. } in find(text.as_bytes()) {
        if hidden.start >= copied {
            masked.extend([&text[copied..hidden.start], "********"]);
        }
        copied = copied.max(text.ceil_char_boundary(hidden.end));
    }
    masked + &text[copied..]
}

pub fn find(bytes: &[u8]) -> impl Iterator<Item = Secret> {
    STARTS.find_iter(bytes).filter_map(|found| {
        let (before, rest) = (&bytes[..found.start()], &bytes[found.end()..]);
        let rest = &rest[..rest.len().min(LONGEST)];
        let (what, hidden) = match prefixes().nth(found.pattern().as_usize()) {
            Some(_) if continues_word(before) => return None,
            Some((_, format)) => (format.what, 0..format.live_length(rest)?),
            None => (PRIVATE_KEY, key_body(rest)?),
        };
        Some(Secret {
            what,
            start: found.start(),
            hidden: found.end() + hidden.start..found.end() + hidden.end,
        })
    })
}

/// Searches a file of any size in bounded memory.
pub fn scan(mut reader: impl Read, size: u64) -> io::Result<Vec<Leak>> {
    let mut window = Vec::with_capacity(size.min(WINDOW as u64) as usize);
    let (mut leaks, mut unread) = (Vec::new(), size);
    // The window's first line, and how much of its start was judged with the window before.
    let (mut first_line, mut judged) = (1, 0);
    loop {
        let wanted = unread.min((WINDOW - window.len()) as u64);
        reader.by_ref().take(wanted).read_to_end(&mut window)?;
        unread -= wanted;
        let is_last = unread == 0 || window.len() < WINDOW;
        let end = window.len() - if is_last { 0 } else { LONGEST };
        let line_at = |offset| first_line + memchr_iter(b'\n', &window[..offset]).count();
        let secrets = find(&window).filter(|secret| (judged..end).contains(&secret.start));
        for secret in secrets.take(MOST_PER_FILE - leaks.len()) {
            let (line, message) = (line_at(secret.start), secret.describe(&window));
            leaks.push(Leak { line, message });
        }
        if is_last {
            return Ok(leaks);
        }
        // Two bytes stay for `continues_word`.
        judged = 2;
        first_line = line_at(end - judged);
        window.drain(..end - judged);
    }
}

/// Whether a prefix is only the end of a word, as `sk-` is of `task-`.
fn continues_word(before: &[u8]) -> bool {
    match before {
        [.., b'\\', b'n' | b't'] | [] => false,
        [.., last] => last.is_ascii_alphanumeric() || b"-_+".contains(last),
    }
}

impl Format {
    fn live_length(&self, rest: &[u8]) -> Option<usize> {
        let is_part = |b: &&u8| b.is_ascii_alphanumeric() || self.punctuation.contains(**b as char);
        let body = &rest[..rest.iter().take_while(is_part).count()];
        (self.length.contains(&body.len()) && looks_random(body)).then_some(body.len())
    }
}

fn looks_random(body: &[u8]) -> bool {
    let lower = body.to_ascii_lowercase();
    let steps_by = |step: u8, length: usize| {
        let follows = |a: &u8, b: &u8| b.wrapping_sub(*a) == step;
        lower.chunk_by(follows).any(|run| run.len() >= length)
    };
    // Words joined by hyphens, such as a CSS class, have no long stretch of mixed characters.
    let is_mixed = |part: &[u8]| {
        let has = |class: fn(&u8) -> bool| u8::from(part.iter().any(class));
        let classes =
            has(u8::is_ascii_lowercase) + has(u8::is_ascii_uppercase) + has(u8::is_ascii_digit);
        part.len() >= 8 && (classes > 1 || part.iter().all(u8::is_ascii_uppercase))
    };
    body.split(|b| b"-_".contains(b)).any(is_mixed)
        && !steps_by(0, 6)
        && !steps_by(1, 7)
        && !is_placeholder(&lower)
}

fn is_placeholder(lower: &[u8]) -> bool {
    const WORDS: [&str; 12] = [
        "example",
        "placeholder",
        "redacted",
        "replace",
        "changeme",
        "sample",
        "dummy",
        "your",
        "fake",
        "xxxx",
        "notreal",
        "secret",
    ];
    let distinct = lower.iter().fold(0u128, |seen, b| seen | 1 << (b & 127));
    distinct.count_ones() < 8 || WORDS.iter().any(|word| contains(lower, word))
}

fn contains(bytes: &[u8], text: &str) -> bool {
    memmem::find(bytes, text.as_bytes()).is_some()
}

/// Where the material of a PEM private key lies in what follows `-----BEGIN `.
fn key_body(rest: &[u8]) -> Option<Range<usize>> {
    let label = &rest[..memmem::find(&rest[..rest.len().min(48)], b"-----")?];
    memmem::find(label, b"PRIVATE KEY")?;
    let start = label.len() + "-----".len();
    let end = memmem::find(&rest[start..], b"-----").map_or(rest.len(), |length| start + length);
    let is_base64 = |b: &u8| b.is_ascii_alphanumeric() || b"+/=".contains(b);
    // Only a few short headers come before the material.
    let head = &rest[start..end.min(start + 300)];
    let first = head.split(|b| !is_base64(b)).find(|run| run.len() >= 40)?;
    let is_abridged = contains(head, "...") || contains(head, "…");
    (!is_abridged && !is_placeholder(&first.to_ascii_lowercase())).then_some(start..end)
}
