//! Matches a source against an entry of `allowed-sources`, by whole path segments.

use percent_encoding::percent_decode_str;

struct Address {
    /// `None` in a pattern that takes any.
    scheme: Option<String>,
    /// Empty for a path on this machine.
    host: String,
    path: Vec<String>,
}

impl Address {
    fn parse(text: &str) -> Self {
        let text = text
            .trim()
            .split(['?', '#'])
            .next()
            .unwrap_or_default()
            .replace('\\', "/");
        let (scheme, rest) = match (text.split_once("://"), text.split_once(':')) {
            (Some((scheme, rest)), _) => (Some(scheme.to_ascii_lowercase()), rest.to_owned()),
            // git's `user@host:path`, as opposed to `host:port` or a drive.
            (None, Some((host, path))) if host.contains('@') && !host.contains('/') => {
                (Some("ssh".to_owned()), format!("{host}/{path}"))
            }
            _ => (None, text.clone()),
        };
        let (authority, path) = rest.split_once('/').unwrap_or((&rest, ""));
        let path = percent_decode_str(path).decode_utf8_lossy();
        let path = path.trim_end_matches('/');
        let segments = path.strip_suffix(".git").unwrap_or(path).split(['/', '\\']);
        Self {
            scheme,
            host: authority
                .rsplit('@')
                .next()
                .unwrap_or_default()
                .to_lowercase(),
            path: segments
                .filter(|s| !matches!(*s, "" | "."))
                .map(str::to_owned)
                .collect(),
        }
    }
}

pub fn covers(pattern: &str, origin: &str) -> bool {
    const EMBEDDED: &str = "local";
    if pattern.trim().is_empty() || pattern == EMBEDDED || origin == EMBEDDED {
        return pattern == origin;
    }
    let (pattern, origin) = (Address::parse(pattern), Address::parse(origin));
    let is_host = match pattern.host.strip_prefix('*') {
        Some(domain) => domain.starts_with('.') && origin.host.ends_with(domain),
        None => pattern.host == origin.host,
    };
    let mut segments = pattern.path.iter().zip(&origin.path);
    is_host
        && (pattern.scheme.is_none() || pattern.scheme == origin.scheme)
        && pattern.path.len() <= origin.path.len()
        && segments.all(|(wanted, found)| wanted == "*" || wanted == found)
        && !origin.path.iter().any(|segment| segment == "..")
}

#[cfg(test)]
mod tests {
    use super::covers;

    #[test]
    fn a_pattern_covers_only_what_lies_below_it() {
        for (pattern, origin, expected) in [
            (
                "github.com/acme",
                "https://github.com/acme/skills.git",
                true,
            ),
            ("github.com/acme/*", "git@GitHub.com:acme/skills.git", true),
            (
                "github.com/acme/skills",
                "ssh://git@github.com/acme/skills.git",
                true,
            ),
            ("https://r.acme.test/", "https://r.acme.test", true),
            ("*.acme.test", "https://r.acme.test/x", true),
            ("/srv/skills", "/srv/skills/a", true),
            ("local", "local", true),
            ("local", "https://local/x", false),
            ("", "/srv", false),
            ("/srv/skills", "/srv/skills-old", false),
            ("*.acme.test", "https://notacme.test", false),
            ("github.com/acme", "https://github.com/acme-evil/x", false),
            ("github.com/acme", "git@github.com:acme/../evil/x", false),
            (
                "github.com/acme",
                "https://github.com/acme/..%2fevil",
                false,
            ),
            ("github.com", "https://github.com.evil.test/x", false),
            ("github.com", "https://github.com@evil.test/x", false),
            ("https://r.acme.test", "http://r.acme.test", false),
            ("https://r.acme.test", "https://r.acme.test:8443", false),
        ] {
            assert_eq!(covers(pattern, origin), expected, "{pattern} {origin}");
        }
    }
}
