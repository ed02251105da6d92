//! One registry's shared state.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use skillpkg_formats::{Digest, Result};
use sqlx::Any;
use sqlx::pool::PoolConnection;

use super::contents::Contents;
use super::mirror::Mirror;
use super::publish::Queue;
use super::sign_in;
use crate::auth::Permit;
use crate::base::metrics::Metrics;
use crate::blobs::Blobs;
use crate::db::{Db, Write, dump};
use crate::model::catalogue::Catalogue;
use crate::model::downloads::DownloadCounts;
use crate::model::view::{View, Views};
use crate::{Settings, Storage};

pub struct App {
    pub(crate) settings: Settings,
    /// Private, so that every write goes through [`Self::write`].
    db: Db,
    pub(crate) blobs: Blobs,
    views: Views,
    pub(crate) publishes: Queue,
    catalogue: Catalogue,
    pub(crate) contents: Contents,
    pub(crate) downloads: DownloadCounts,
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
            downloads: DownloadCounts::default(),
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

    pub(crate) async fn read(&self) -> Result<PoolConnection<Any>> {
        self.db.read().await
    }

    pub(crate) async fn write(&self, permit: &Permit) -> Result<Write> {
        self.db.write(permit.actor()).await
    }

    pub(crate) async fn view(&self) -> Result<Arc<View>> {
        self.views.current(&self.db).await
    }

    /// The search index, brought up to `view`.
    pub(crate) async fn catalogue(&self, view: &View) -> Result<&Catalogue> {
        self.catalogue.catch_up(view).await?;
        Ok(&self.catalogue)
    }

    /// Keeps another registry's `gc` from deleting our blobs. Call it before storing any.
    pub(crate) async fn claim_storage(&self) -> Result<()> {
        self.blobs.claim(&self.db).await
    }

    /// Takes files from a scratch folder into the blob storage.
    pub(crate) async fn keep_blobs(&self, files: Vec<(Digest, PathBuf)>) -> Result<()> {
        self.claim_storage().await?;
        self.blobs.keep(files).await
    }

    pub(crate) async fn require_unshared_storage(&self) -> Result<()> {
        self.blobs.require_unshared(&self.db).await
    }

    pub(crate) async fn store_downloads(&self) -> Result<()> {
        self.downloads.store(&self.db).await
    }

    pub(crate) async fn dump(
        &self,
        out: &mut (impl io::Write + Send),
    ) -> Result<Vec<dump::Needed>> {
        dump::write(&self.db, out).await
    }
}
