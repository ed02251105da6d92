//! What users type after `install`.

mod address;
mod link;

pub use link::Link;
use percent_encoding::percent_decode_str;

use crate::package::{Address, GitRef};
use crate::{PackageName, Range, Reason, Remote, Result};

#[derive(Clone, PartialEq, Eq)]
pub struct Spec {
    pub target: Target,
    /// From `@skill`.
    pub skill: Option<String>,
    /// The target is then the link's package.
    pub link: Option<Link>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Target {
    Registry {
        name: PackageName,
        range: Option<Range>,
    },
    Git {
        url: Remote,
        path: String,
        reference: GitRef,
    },
    /// A forge's page, whose `rest` is a ref and then a path. Only the remote knows where the ref ends.
    GitTree {
        url: Remote,
        rest: String,
    },
    Path(String),
    Archive(Address),
    /// A site with a well-known index, or else a git repository.
    Web(Remote),
}

const ARCHIVE_ENDINGS: [&str; 5] = [".tar.gz", ".tar.gz.age", ".tgz", ".zip", ".skill"];

fn is_archive(path: &str) -> bool {
    ARCHIVE_ENDINGS
        .iter()
        .any(|ending| path.to_ascii_lowercase().ends_with(ending))
}

fn is_local(text: &str) -> bool {
    let has_drive = matches!(
        text.as_bytes(),
        [b'A'..=b'Z' | b'a'..=b'z', b':', b'\\' | b'/', ..]
    );
    let is_file = is_archive(text) || [".yaml", ".yml", ".json"].iter().any(|e| text.ends_with(e));
    // `skill/`, as a shell completes it, has no repository after its owner.
    let is_folder = text
        .strip_suffix('/')
        .is_some_and(|name| !name.contains(['/', ':', '.']));
    has_drive
        || is_folder
        || text.starts_with(['.', '/', '\\', '~'])
        || (is_file && !text.contains(':'))
}

impl Spec {
    /// The name, if it is a registry's package.
    pub fn package(&self) -> Option<&PackageName> {
        let Target::Registry { name, .. } = &self.target else {
            return None;
        };
        Some(name)
    }

    /// `github_host` is where a bare `owner/repo` lives.
    pub fn parse(text: &str, github_host: &str) -> Result<Self> {
        let text = text.trim();
        let whole = |target| {
            Ok(Self {
                target,
                skill: None,
                link: None,
            })
        };
        if let Some(link) = Link::parse(text).transpose()? {
            return Ok(Self {
                target: Target::Registry {
                    name: link.name.clone(),
                    range: None,
                },
                skill: None,
                link: Some(link),
            });
        }
        // Taken for a name or a ref, a licence code would be sent to a server.
        if text
            .to_lowercase()
            .split(['#', '@'])
            .any(|part| part.starts_with("skl1") && part.len() > 50)
        {
            return Err(Reason::Usage.error(
                "that is a licence code, not a skill",
                "Run `skillpkg install NAME --license CODE`, or paste the whole install link.",
            ));
        }
        if is_local(text) {
            return whole(match is_archive(text) {
                true => Target::Archive(Address::File(text.to_owned())),
                false => Target::Path(text.to_owned()),
            });
        }
        if text.starts_with('@') || !text.contains(['/', ':']) {
            let at = text.match_indices('@').map(|(at, _)| at).find(|at| *at > 0);
            let (name, range) = at.map_or((text, ""), |at| (&text[..at], &text[at + 1..]));
            let range = Some(range).filter(|range| !matches!(*range, "" | "latest"));
            return whole(Target::Registry {
                name: name.parse()?,
                range: range.map(str::parse).transpose()?,
            });
        }

        let (text, selector) = split_selector(text);
        let (address, fragment) = text.split_once('#').unwrap_or((text, ""));
        let range = selector
            .filter(|text| looks_like_range(text))
            .and_then(|text| text.parse().ok());
        let skill = selector.filter(|_| range.is_none()).map(decode);
        let reference = match (range, fragment) {
            (None, "") => GitRef::Head,
            (None, name) => GitRef::Named(decode(name)),
            (Some(range), "") => GitRef::Tags(range),
            (Some(_), _) => {
                return Err(Reason::Usage.error(
                    "a source cannot have both `#ref` and `@range`",
                    "Keep one of them.",
                ));
            }
        };
        Ok(Self {
            target: address::target(address, reference, github_host)?,
            skill,
            link: None,
        })
    }
}

/// Splits off a final `@…` that is not part of a user name or a path.
fn split_selector(text: &str) -> (&str, Option<&str>) {
    match text.rsplit_once('@') {
        Some((before, after)) if !after.contains(['/', ':']) && !is_archive(after) => {
            let after_scheme = before.split_once("://").map_or(before, |(_, rest)| rest);
            let is_user = before.contains("://") && !after_scheme.contains('/');
            if is_user || before.ends_with('/') {
                (text, None)
            } else {
                (before, Some(after))
            }
        }
        _ => (text, None),
    }
}

/// `x` and `v` parse as ranges or versions in part, but are likelier a skill's name.
fn looks_like_range(text: &str) -> bool {
    let text = text.strip_prefix('v').unwrap_or(text);
    text.starts_with(|c: char| c.is_ascii_digit() || "^~<>=*".contains(c))
}

fn decode(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}
