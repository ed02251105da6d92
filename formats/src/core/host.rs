//! `host` or `host:port`, as a card asks for it and a user grants it.

use std::fmt;
use std::str::FromStr;

use url::{Host, Url};

use crate::{Error, Reason, Result};

/// A name is matched as a name, never by the address that it resolves to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HostRule {
    pub host: Host,
    /// `None` stands for every port.
    pub port: Option<u16>,
}

impl HostRule {
    pub fn of_url(url: &Url) -> Option<Self> {
        Some(Self {
            host: url.host()?.to_owned(),
            port: url.port_or_known_default(),
        })
    }

    pub fn covers(&self, other: &Self) -> bool {
        self.host == other.host && (self.port.is_none() || self.port == other.port)
    }

    /// Whether a grant of `granted` gives some of what this asks for.
    pub fn is_met_by(&self, granted: &[Self]) -> bool {
        (granted.iter()).any(|rule| rule.covers(self) || self.covers(rule))
    }
}

impl FromStr for HostRule {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let text = text.trim();
        let parse = || {
            let (host, port) = match text.rsplit_once(':') {
                Some((host, port)) if !text.ends_with(']') => (host, Some(port.parse().ok()?)),
                _ => (text, None),
            };
            let host = Host::parse(host).ok()?;
            let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.[]:".contains(c);
            (host.to_string().chars().all(is_plain)).then_some(Self { host, port })
        };
        parse().ok_or_else(|| {
            Reason::InvalidHost.error(
                format!("`{text}` is not a host"),
                "Write `host` or `host:port`, with no scheme, path or wildcard.",
            )
        })
    }
}

impl fmt::Display for HostRule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.host)?;
        self.port.map_or(Ok(()), |port| write!(f, ":{port}"))
    }
}

serde_as_text!(HostRule);
