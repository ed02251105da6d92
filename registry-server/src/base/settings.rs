//! One registry's settings.

use std::path::{Path, PathBuf};
use std::time::Duration;

use axum::http::{HeaderMap, header};
use url::Url;

pub const SQLITE_FILE: &str = "registry.sqlite";

/// Where a registry keeps its state.
#[derive(Clone)]
pub struct Storage {
    /// Holds the SQLite database and the blobs, unless they are elsewhere, and uploads under way.
    pub data: PathBuf,
    /// A `postgres://` URL.
    pub database: Option<String>,
    /// An `s3://` URL.
    pub blobs: Option<String>,
}

impl Storage {
    pub fn folder(data: &Path) -> Self {
        Self {
            data: data.to_owned(),
            database: None,
            blobs: None,
        }
    }

    /// Whether opening it would create a SQLite database.
    pub fn is_new_folder(&self) -> bool {
        self.database.is_none() && !self.data.join(SQLITE_FILE).exists()
    }
}

#[derive(Default)]
pub struct Settings {
    /// Every request is from the machine's one user, in a process that may end at any time.
    pub embedded: bool,
    /// Anyone may read public packages, and new packages are public.
    pub public: bool,
    /// Where users reach the registry, if that is not where it listens.
    pub public_url: Option<Url>,
    /// Takes the client's address from the end of `X-Forwarded-For`.
    pub behind_proxy: bool,
    pub limits: Limits,
    pub oidc: Option<Oidc>,
    pub upstream: Option<Upstream>,
}

/// Zero is no limit. Rates are per minute and per replica.
#[derive(Default)]
pub struct Limits {
    pub upload_bytes: u64,
    pub failed_sign_ins: u32,
    pub writes: u32,
    pub reads: u32,
}

pub struct Oidc {
    pub issuer: String,
    pub client_id: String,
    pub client_secret: Option<String>,
    /// If any are given, only a verified email address at one of them may sign in. `*` admits the rest as guests.
    pub domains: Vec<String>,
}

impl Oidc {
    pub(crate) fn admits_everyone(&self) -> bool {
        self.domains.iter().any(|domain| domain == "*")
    }

    pub(crate) fn lists(&self, domain: &str) -> bool {
        (self.domains.iter()).any(|listed| listed != "*" && listed.eq_ignore_ascii_case(domain))
    }

    pub(crate) fn lists_address(&self, address: &str) -> bool {
        let parts = address.rsplit_once('@');
        parts.is_some_and(|(_, domain)| self.lists(domain))
    }
}

pub struct Upstream {
    /// Without a final slash.
    pub url: String,
    pub token: Option<String>,
    /// How long a package's list of releases is served before the upstream is asked again.
    pub refresh: Duration,
    /// A proxy would see the token.
    pub avoids_proxy: bool,
}

impl Settings {
    /// The public URL, without a final slash.
    pub(crate) fn stated_url(&self) -> Option<&str> {
        Some(self.public_url.as_ref()?.as_str().trim_end_matches('/'))
    }

    /// The public URL's path, without a final slash.
    pub(crate) fn prefix(&self) -> &str {
        let path = self.public_url.as_ref().map_or("", Url::path);
        path.trim_end_matches('/')
    }

    /// The registry's URL for the sender of a request, without a final slash.
    pub(crate) fn url_for(&self, headers: &HeaderMap) -> String {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || ".-:[]".contains(c);
        let host = headers.get(header::HOST).and_then(|it| it.to_str().ok());
        match (self.stated_url(), host) {
            (Some(url), _) => url.to_owned(),
            (_, Some(host)) if host.chars().all(is_plain) => format!("http://{host}"),
            _ => "http://localhost".to_owned(),
        }
    }
}
