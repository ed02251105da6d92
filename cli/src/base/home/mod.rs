//! The user's own folders, and the settings and secrets in them. Only these are trusted.

mod config;
mod credentials;

use std::path::PathBuf;

pub use config::{Config, Connection, HeaderSetting};
pub use credentials::Credentials;
use etcetera::BaseStrategy;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use skillpkg_formats::Error;
use skillpkg_formats::{IoContext, Reason, Result, check_version, text};

use super::{WriteMode, disk, variable};

/// Stands in for the home folder where there is none, as in some containers. It is never made.
const NO_HOME: &str = "no-home";

#[derive(Clone)]
pub struct Home {
    /// What `~` stands for.
    pub user: PathBuf,
    pub config_file: PathBuf,
    /// Keys, tokens, trust, user-level installs and the embedded registry.
    pub data: PathBuf,
    pub cache: PathBuf,
}

/// A JSON file in the user's home that skillpkg alone writes.
pub trait Stored: Default + Serialize + DeserializeOwned {
    const FILE: &'static str;
    const FORMAT: u32;
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: i64,
    #[serde(flatten)]
    content: T,
}

impl Home {
    pub fn locate() -> Result<Self> {
        let platform = etcetera::choose_base_strategy().ok();
        let folder = |name, default: Option<PathBuf>| match variable(name) {
            Some(path) => std::path::absolute(&path).cannot("open", &path),
            None => Ok(default.ok_or_else(no_home)?.join("skillpkg")),
        };
        let (platform, config) = (
            platform.as_ref(),
            platform.as_ref().map(|it| it.config_dir()),
        );
        let data = folder("SKILLPKG_HOME", platform.map(|it| it.data_dir()))?;
        Ok(Self {
            user: platform.map_or(data.join(NO_HOME), |it| it.home_dir().to_owned()),
            config_file: folder("SKILLPKG_HOME", config)?.join("config.toml"),
            cache: folder("SKILLPKG_CACHE", platform.map(|it| it.cache_dir()))?,
            data,
        })
    }

    /// For what makes sense only in a real home folder.
    pub fn require_user(&self) -> Result<()> {
        if self.user == self.data.join(NO_HOME) {
            return Err(no_home().suggest("Set `HOME`, or leave out `-g`."));
        }
        Ok(())
    }

    pub fn embedded_registry(&self) -> PathBuf {
        self.data.join("registry")
    }

    /// Expands a leading `~`, which a shell leaves alone inside quotes.
    pub fn expand(&self, path: &str) -> PathBuf {
        match path.strip_prefix('~') {
            Some(rest) if rest.is_empty() || rest.starts_with(['/', '\\']) => {
                self.user.join(rest.trim_start_matches(['/', '\\']))
            }
            _ => path.into(),
        }
    }

    pub fn load<T: Stored>(&self) -> Result<T> {
        let path = self.data.join(T::FILE);
        let Some(bytes) = disk::read_if_present(&path)? else {
            return Ok(T::default());
        };
        let file = format!("`{}`", path.display());
        let damaged = |cause: serde_json::Error| {
            let message = format!("{file} is damaged on line {}", cause.line());
            Reason::DamagedFile
                .error(message, "Correct it, or restore it from a backup.")
                .at(T::FILE, Some(cause.line()))
        };
        let text = text::decode(&bytes, T::FILE)?;
        let Versioned {
            version,
            content: (),
        } = serde_json::from_str(text).map_err(damaged)?;
        check_version(&file, version, 1..=T::FORMAT)?;
        serde_json::from_str(text).map_err(damaged)
    }

    /// Reads, changes and durably writes a stored file, with no other process in between.
    pub fn update<T: Stored, R>(&self, change: impl FnOnce(&mut T) -> Result<R>) -> Result<R> {
        let _lock = disk::lock_folder(&self.data, || {})?;
        let mut content = self.load()?;
        let result = change(&mut content)?;
        let stored = Versioned {
            version: T::FORMAT.into(),
            content,
        };
        let bytes = serde_json::to_vec_pretty(&stored).expect("stored files are JSON");
        disk::write(&self.data.join(T::FILE), bytes, WriteMode::Secret)?;
        Ok(result)
    }
}

fn no_home() -> Error {
    Reason::NoHome.error(
        "there is no home folder",
        "Set `HOME`, or both `SKILLPKG_HOME` and `SKILLPKG_CACHE`.",
    )
}
