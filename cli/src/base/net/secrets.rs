//! Where a credential may travel without TLS.

use std::collections::BTreeSet;

use skillpkg_formats::{Reason, Remote, Result};
use url::{Host, Url};

use super::origin;
use crate::base::variable;

/// The origins that the user has allowed to get credentials over plain HTTP.
pub struct PlainHttp(BTreeSet<String>);

impl PlainHttp {
    /// `configured`, and those in `SKILLPKG_ALLOW_HTTP`.
    pub fn new(configured: &[Remote]) -> Self {
        let listed = variable("SKILLPKG_ALLOW_HTTP").unwrap_or_default();
        let all = configured
            .iter()
            .map(Remote::as_str)
            .chain(listed.split(','));
        Self(
            all.filter_map(|url| Some(origin(&url.parse().ok()?)))
                .collect(),
        )
    }

    /// Refuses a URL that would show a credential to the network. Says whether a proxy would see it.
    pub fn check(&self, url: &Url) -> Result<bool> {
        let origin = origin(url);
        if url.scheme() == "https" || self.0.contains(&origin) {
            return Ok(false);
        }
        if is_loopback(url) {
            return Ok(true);
        }
        Err(Reason::PlainHttp.error(format!("{origin} is plain HTTP, where anyone on the way could read your token"),
            format!(
                "Use its HTTPS address. On a network that you trust, run `skillpkg login {origin} --allow-http`, \
                 or in CI set `SKILLPKG_ALLOW_HTTP={origin}`."
            ),
        ))
    }
}

pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}
