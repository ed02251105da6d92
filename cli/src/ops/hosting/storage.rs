//! The options that say where a registry keeps its state.

use std::path::PathBuf;

use skillpkg_formats::{IoContext, Reason, Result};
use skillpkg_registry_server::{App, Settings, Storage};
use tempfile::TempDir;

use crate::base::Context;

#[derive(clap::Args)]
#[command(next_help_heading = "Storage")]
pub struct StorageOptions {
    /// The registry's folder; optional with both --database and --storage
    #[arg(long, global = true, value_name = "DIR", env = "SKILLPKG_DATA")]
    data: Option<PathBuf>,
    /// A `postgres://` URL, in place of SQLite in the folder
    #[arg(
        long,
        global = true,
        value_name = "URL",
        env = "SKILLPKG_DATABASE",
        hide_env_values = true
    )]
    database: Option<String>,
    /// An `s3://BUCKET[/PREFIX]` URL for the archives, reached as the `AWS_` variables say
    #[arg(
        long,
        global = true,
        value_name = "URL",
        env = "SKILLPKG_STORAGE",
        hide_env_values = true
    )]
    storage: Option<String>,
}

impl StorageOptions {
    pub fn is_given(&self) -> bool {
        self.data.is_some() || self.database.is_some() || self.storage.is_some()
    }

    /// A registry that keeps nothing on this machine gets a temporary folder, to be held while in use.
    pub fn resolve(self) -> Result<(Storage, Option<TempDir>)> {
        let (data, temporary) = match self.data {
            Some(data) => (data, None),
            None if self.database.is_some() && self.storage.is_some() => {
                let folder =
                    TempDir::with_prefix("skillpkg-").cannot("write to", std::env::temp_dir())?;
                (folder.path().to_owned(), Some(folder))
            }
            None => {
                let suggestion = "Pass `--data DIR`, or both `--database` and `--storage`.";
                return Err(Reason::Usage.error("the registry's storage is not named", suggestion));
            }
        };
        let storage = Storage {
            data,
            database: self.database,
            blobs: self.storage,
        };
        Ok((storage, temporary))
    }
}

/// Opens the registry's own database and archives for `work`.
pub fn with_registry<T>(
    context: &Context,
    options: StorageOptions,
    may_create: bool,
    work: impl AsyncFnOnce(&App) -> Result<T>,
) -> Result<T> {
    let (storage, _temporary) = options.resolve()?;
    if storage.is_new_folder() {
        let (ui, folder) = (context.ui, storage.data.display());
        if !may_create {
            let message = format!("there is no registry in `{folder}`");
            let suggestion = "Pass the same storage options as `serve` has.";
            return Err(Reason::NotFound.error(message, suggestion));
        }
        ui.note(format!("creating a registry in `{folder}`"));
    }
    context.net.runtime().block_on(async {
        let app = App::open(&storage, Settings::default()).await?;
        let outcome = work(&app).await;
        app.close().await;
        outcome
    })
}
