//! The options that say where a registry keeps its state.

use std::path::PathBuf;

use clap::Args;
use skillpkg_formats::{Error, IoContext, Result};
use skillpkg_registry_server::Storage;
use tempfile::TempDir;

#[derive(Args)]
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
                return Err(Error::usage(
                    "the registry's storage is not named",
                    suggestion,
                ));
            }
        };
        Ok((
            Storage {
                data,
                database: self.database,
                blobs: self.storage,
            },
            temporary,
        ))
    }
}
