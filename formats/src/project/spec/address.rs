//! Tells a repository, a forge's page, an archive and a site apart by their addresses.

use std::collections::BTreeMap;

use url::Url;

use super::{Target, decode, is_archive};
use crate::Reason;
use crate::package::{Address, GitRef, SKILL_MD};
use crate::{Remote, Result, path};

pub fn target(address: &str, reference: GitRef, github_host: &str) -> Result<Target> {
    let says_git = address.starts_with("git+") || reference != GitRef::Head;
    let address = spell_out(address.trim_start_matches("git+"), github_host);
    let remote: Remote = address.parse()?;
    // URL parsing would fold `..` away and quietly name another folder.
    if decode(&address).split('/').any(|segment| segment == "..") {
        return Err(path::unsafe_path(remote.as_str(), "it has a `..` part")
            .suggest("Name the folder directly."));
    }
    let fragment = reference.clone();
    let git = |url, path| Target::Git {
        url,
        path,
        reference,
    };
    let unused = |part: String| {
        let message = format!("skillpkg cannot tell what `{part}` means in that address");
        Err(Reason::InvalidUrl.error(message, "Leave it out. Name a branch as in `URL.git#BRANCH`, and a folder as in `URL.git/PATH`."))
    };
    // A page and an archive name their own revision. A page's line number means nothing to us.
    let stray = match &fragment {
        GitRef::Head => None,
        GitRef::Named(name) => Some(format!("#{name}")),
        GitRef::Tags(range) => Some(format!("@{range}")),
    };
    let Some(url) = Url::parse(&address)
        .ok()
        .filter(|_| address.contains("://"))
    else {
        return Ok(git(remote, String::new()));
    };
    if is_archive(url.path()) {
        if let Some(part) = stray {
            return unused(part);
        }
        return Ok(Target::Archive(match url.to_file_path() {
            Ok(file) if remote.is_file() => Address::File(file.to_string_lossy().into_owned()),
            _ => Address::Url(remote),
        }));
    }

    let segments: Vec<&str> = url.path().split('/').filter(|s| !s.is_empty()).collect();
    let host = url.host_str().unwrap_or_default();
    let is_github =
        remote.is_http() && [github_host, "github.com", "www.github.com"].contains(&host);
    let repository = |length: usize| {
        let (mut url, path) = (url.clone(), segments[..length].join("/"));
        url.set_query(None);
        url.set_path(match is_github {
            true => path.trim_end_matches(".git"),
            false => &path,
        });
        url.as_str().parse::<Remote>()
    };
    let folder = |start: usize| match &segments[start..] {
        [folder @ .., last] if last.eq_ignore_ascii_case(SKILL_MD) => decode(&folder.join("/")),
        rest => decode(&rest.join("/")),
    };
    let query = BTreeMap::from_iter(url.query_pairs().filter(|(key, _)| !is_decoration(key)));
    if let (Some(at), true) = (
        segments.iter().position(|it| *it == "_git"),
        remote.is_http(),
    ) && at + 2 == segments.len()
    {
        if let Some(other) = query
            .keys()
            .find(|key| !matches!(&***key, "path" | "version"))
        {
            return unused(format!("?{other}"));
        }
        // Azure DevOps: `GB` is a branch, `GT` a tag and `GC` a commit.
        let version = query
            .get("version")
            .map(|version| version.split_at_checked(2).unwrap_or_default());
        let reference = match (version, stray) {
            (None, _) => fragment,
            (Some(_), Some(part)) => return unused(part),
            (Some(("GB", name)), _) => GitRef::Named(format!("refs/heads/{name}")),
            (Some(("GT" | "GC", name)), _) => GitRef::Named(name.to_owned()),
            (Some(_), _) => return unused("?version".to_owned()),
        };
        let path = query.get("path").map_or("", |path| path.trim_matches('/'));
        let is_file = path::file_name(path).eq_ignore_ascii_case(SKILL_MD);
        let path = if is_file { path::parent(path) } else { path };
        let path =
            path::resolve("", path).ok_or_else(|| path::unsafe_path(path, "it has a `..` part"))?;
        return Ok(Target::Git {
            url: repository(segments.len())?,
            path,
            reference,
        });
    }
    let parameter = query.keys().next().map(|key| format!("?{key}"));
    if let Some((length, start)) = page(&segments, remote.is_http().then_some(host), is_github) {
        let is_line = |part: &String| {
            part.strip_prefix("#L")
                .or(part.strip_prefix("#lines-"))
                .is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
        };
        if let Some(part) = parameter.or(stray.filter(|part| !is_line(part))) {
            return unused(part);
        }
        let (url, rest) = (repository(length)?, folder(start));
        return Ok(Target::GitTree { url, rest });
    }
    let dot_git = segments.iter().position(|s| s.ends_with(".git"));
    let length = match dot_git.filter(|_| !remote.is_file()) {
        _ if is_github && segments.len() >= 2 => 2,
        Some(last) => last + 1,
        None if says_git || !remote.is_http() || host == "gitlab.com" => segments.len(),
        None if url.path().to_ascii_lowercase().ends_with("/skill.md") => {
            return Ok(Target::Archive(Address::Url(remote)));
        }
        None => return Ok(Target::Web(remote)),
    };
    match parameter {
        Some(part) => unused(part),
        None => Ok(git(repository(length)?, folder(length))),
    }
}

/// A parameter that only says how a forge shows a page, or where a link was found.
fn is_decoration(key: &str) -> bool {
    matches!(
        key,
        "tab" | "plain" | "ref_type" | "display" | "_a" | "anchor"
    ) || key.starts_with("utm_")
}

/// Gives a shorthand its scheme and host.
fn spell_out(address: &str, github_host: &str) -> String {
    let first = address.split('/').next().unwrap_or_default();
    if let Some(rest) = address.strip_prefix("github:") {
        format!("https://{github_host}/{rest}")
    } else if let Some(rest) = address.strip_prefix("gitlab:") {
        format!("https://gitlab.com/{rest}")
    } else if first.contains(':') || first.starts_with('-') {
        address.to_owned()
    } else if first.contains('.') {
        format!("https://{address}")
    } else {
        format!("https://{github_host}/{address}")
    }
}

/// For a forge's page of files: how many segments name the repository, and where the ref starts.
fn page(segments: &[&str], web_host: Option<&str>, is_github: bool) -> Option<(usize, usize)> {
    let is_gitlabs = |pair: &[&str]| matches!(pair, ["-", "tree" | "blob"]);
    if let Some(dash) = segments.windows(2).position(is_gitlabs) {
        return Some((dash, dash + 2));
    }
    match (web_host?, segments) {
        // GitHub, on any host.
        (_, [_, _, "tree" | "blob", _, ..]) => Some((2, 3)),
        ("bitbucket.org", [_, _, "src", _, ..]) => Some((2, 3)),
        // Gitea and Forgejo. On GitHub these would be folders, as in `owner/repo/src/tag/x`.
        (_, [_, _, "src", "branch" | "tag" | "commit", _, ..]) if !is_github => Some((2, 4)),
        _ => None,
    }
}
