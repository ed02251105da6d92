//! What users type after `install`.

use percent_encoding::percent_decode_str;
use url::Url;

use crate::license::LicenseId;
use crate::manifest::{GitRef, Location};
use crate::remote::Remote;
use crate::skill::SKILL_MD;
use crate::{Digest, Error, PackageName, Range, Result, path};

#[derive(Clone, PartialEq, Eq)]
pub struct Spec {
    pub target: Target,
    /// From `@skill`.
    pub skill: Option<String>,
    /// The target is then the link's package.
    pub link: Option<Link>,
}

/// `REGISTRY/l/LICENCE_ID/NAME#CODE.CHAIN_ID`. Browsers do not send the fragment, which holds the secret.
#[derive(Clone, PartialEq, Eq)]
pub struct Link {
    pub registry: String,
    pub name: PackageName,
    pub code: String,
    pub chain: Digest,
}

impl Link {
    /// `None` if the text is no install link, however mangled.
    pub fn parse(text: &str) -> Option<Result<Self>> {
        let (registry, rest) = text
            .split_once("/l/lic-")
            .filter(|_| text.starts_with("http"))?;
        let rest = decode(rest);
        let read = || {
            let (place, fragment) = rest.split_once('#')?;
            let (code, chain) = fragment
                .trim_end_matches(['.', ',', ')', '>'])
                .split_once('.')?;
            let name = place
                .split('?')
                .next()?
                .trim_end_matches('/')
                .split_once('/')?
                .1
                .parse()
                .ok()?;
            Some(Self {
                registry: registry.to_owned(),
                name,
                code: code.to_owned(),
                chain: format!("sha256:{chain}").parse().ok()?,
            })
        };
        let suggestion = "Copy all of it, with the part after `#`, and put it in quotes.";
        Some(read().ok_or_else(|| {
            Error::new(
                "license_mistyped",
                "the install link is cut short or mistyped",
                suggestion,
            )
        }))
    }

    pub fn to_url(&self, id: &LicenseId) -> String {
        format!(
            "{}/l/{id}/{}#{}.{}",
            self.registry,
            self.name,
            self.code,
            self.chain.hex()
        )
    }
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
    Archive(Location),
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
            return Err(Error::usage(
                "that is a licence code, not a skill",
                "Run `skillpkg install NAME --license CODE`, or paste the whole install link.",
            ));
        }
        if is_local(text) {
            return whole(match is_archive(text) {
                true => Target::Archive(Location::File(text.to_owned())),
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
                return Err(Error::usage(
                    "a source cannot have both `#ref` and `@range`",
                    "Keep one of them.",
                ));
            }
        };
        Ok(Self {
            target: remote_target(address, reference, github_host)?,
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

fn remote_target(address: &str, reference: GitRef, github_host: &str) -> Result<Target> {
    let is_git = address.starts_with("git+");
    let address = address.trim_start_matches("git+");
    let first = address.split('/').next().unwrap_or_default();
    let address = if let Some(rest) = address.strip_prefix("github:") {
        format!("https://{github_host}/{rest}")
    } else if let Some(rest) = address.strip_prefix("gitlab:") {
        format!("https://gitlab.com/{rest}")
    } else if first.contains(':') || first.starts_with('-') {
        address.to_owned()
    } else if first.contains('.') {
        format!("https://{address}")
    } else {
        format!("https://{github_host}/{address}")
    };
    let remote: Remote = address.parse()?;
    // URL parsing would fold `..` away and quietly name another folder.
    if decode(&address).split('/').any(|segment| segment == "..") {
        return Err(path::unsafe_path(remote.as_str(), "it has a `..` part")
            .suggest("Name the folder directly."));
    }
    let url = Url::parse(&address)
        .ok()
        .filter(|_| address.contains("://"));
    let Some(url) = url else {
        return Ok(Target::Git {
            url: remote,
            path: String::new(),
            reference,
        });
    };
    if is_archive(url.path()) {
        return Ok(Target::Archive(match url.to_file_path() {
            Ok(file) if remote.is_file() => Location::File(file.to_string_lossy().into_owned()),
            _ => Location::Url(remote),
        }));
    }

    let segments: Vec<&str> = url
        .path()
        .split('/')
        .filter(|segment| !segment.is_empty())
        .collect();
    let host = url.host_str().unwrap_or_default();
    let is_github =
        remote.is_http() && [github_host, "github.com", "www.github.com"].contains(&host);
    let position = |test: &dyn Fn(&str) -> bool| segments.iter().position(|segment| test(segment));
    let is_page = |index: usize| matches!(segments.get(index), Some(&"tree" | &"blob"));
    // How many segments name the repository, and where the ref starts if this is a page about it.
    let (length, page) = if let Some(dash) =
        position(&|s| s == "-").filter(|dash| is_page(dash + 1))
    {
        (dash, Some(dash + 2))
    } else if remote.is_http() && is_page(2) && segments.len() > 3 {
        (2, Some(3))
    } else if is_github && segments.len() >= 2 {
        (2, None)
    } else if remote.is_http()
        && let [_, _, "src", "branch" | "tag" | "commit", _, ..] = segments[..]
    {
        // Gitea and Forgejo.
        (2, Some(4))
    } else if host == "bitbucket.org"
        && let [_, _, "src", _, ..] = segments[..]
    {
        (2, Some(3))
    } else if let Some(last) = position(&|s| s.ends_with(".git")).filter(|_| !remote.is_file()) {
        (last + 1, None)
    } else if is_git || !remote.is_http() || host == "gitlab.com" || reference != GitRef::Head {
        (segments.len(), None)
    } else if url.path().to_ascii_lowercase().ends_with("/skill.md") {
        return Ok(Target::Archive(Location::Url(remote)));
    } else {
        return Ok(Target::Web(remote));
    };

    let mut repository = url.clone();
    repository.set_query(None);
    let joined = segments[..length].join("/");
    repository.set_path(if is_github {
        joined.trim_end_matches(".git")
    } else {
        &joined
    });
    let url = repository.as_str().parse()?;
    let rest = match &segments[page.unwrap_or(length)..] {
        [folder @ .., last] if last.eq_ignore_ascii_case(SKILL_MD) => decode(&folder.join("/")),
        rest => decode(&rest.join("/")),
    };
    Ok(match page {
        Some(_) => Target::GitTree { url, rest },
        None => Target::Git {
            url,
            path: rest,
            reference,
        },
    })
}
