//! One registry's settings and shared state.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use axum::http::{HeaderMap, header};
use skillpkg_formats::Result;
use url::Url;

use crate::blobs::Blobs;
use crate::catalogue::Catalogue;
use crate::contents::Contents;
use crate::db::downloads::Tally;
use crate::db::{Db, SQLITE_FILE};
use crate::mirror::Mirror;
use crate::operations::publish::Queue;
use crate::operations::sign_in;
use crate::serve::Metrics;
use crate::view::Views;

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
        address
            .rsplit_once('@')
            .is_some_and(|(_, domain)| self.lists(domain))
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
    /// The public URL's path, without a final slash.
    pub(crate) fn prefix(&self) -> &str {
        self.public_url
            .as_ref()
            .map_or("", |url| url.path().trim_end_matches('/'))
    }

    /// The registry's URL for the sender of a request, without a final slash.
    pub(crate) fn url_for(&self, headers: &HeaderMap) -> String {
        let from_host = || {
            let host = headers.get(header::HOST)?.to_str().ok()?;
            let plain = host
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || ".-:[]".contains(c));
            plain.then(|| format!("http://{host}"))
        };
        let stated = self
            .public_url
            .as_ref()
            .map(|url| url.as_str().trim_end_matches('/').to_owned());
        stated
            .or_else(from_host)
            .unwrap_or_else(|| "http://localhost".to_owned())
    }
}

pub struct App {
    pub(crate) settings: Settings,
    pub(crate) db: Db,
    pub(crate) blobs: Blobs,
    pub(crate) views: Views,
    pub(crate) publishes: Queue,
    pub(crate) catalogue: Catalogue,
    pub(crate) contents: Contents,
    pub(crate) downloads: Tally,
    pub(crate) metrics: Metrics,
    pub(crate) mirror: Option<Mirror>,
}

impl App {
    /// Creates the registry if it is new, and brings its database up to date.
    pub async fn open(storage: &Storage, mut settings: Settings) -> Result<Arc<Self>> {
        let app = Arc::new(Self {
            blobs: Blobs::open(storage)?,
            db: Db::open(storage, settings.embedded).await?,
            views: Views::default(),
            publishes: Queue::default(),
            catalogue: Catalogue::default(),
            contents: Contents::default(),
            downloads: Tally::default(),
            metrics: Metrics::default(),
            mirror: settings.upstream.take().map(Mirror::new).transpose()?,
            settings,
        });
        sign_in::mark_guests(&app).await.map(|()| app)
    }

    /// Waits for the database's connections to end, which folds SQLite's log into its file.
    pub async fn close(&self) {
        self.db.close().await;
    }
}
