//! One registry's settings and shared state.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use skillpkg_formats::Result;

use crate::blobs::Blobs;
use crate::db::Db;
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
}

pub struct Settings {
    /// Every request is from the machine's one user, in a process that may end at any time.
    pub embedded: bool,
    /// Anyone may read public packages, and new packages are public.
    pub public: bool,
    /// The most that one publish may send.
    pub upload_bytes: u64,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            embedded: false,
            public: false,
            upload_bytes: u64::MAX,
        }
    }
}

pub struct App {
    pub(crate) settings: Settings,
    pub(crate) db: Db,
    pub(crate) blobs: Blobs,
    pub(crate) views: Views,
}

impl App {
    /// Creates the registry if it is new, and brings its database up to date.
    pub async fn open(storage: &Storage, settings: Settings) -> Result<Arc<Self>> {
        Ok(Arc::new(Self {
            blobs: Blobs::open(storage)?,
            db: Db::open(storage, settings.embedded).await?,
            views: Views::default(),
            settings,
        }))
    }
}
