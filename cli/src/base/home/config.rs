//! `config.toml`: the user's settings.

use std::collections::BTreeMap;

use serde::Deserialize;
use skillpkg_formats::project::ManifestEditor;
use skillpkg_formats::{Remote, Result, text};

use super::Home;
use crate::base::{WriteMode, disk};

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// URLs by `@scope` or name, and `default` for every other name.
    pub registries: BTreeMap<String, Remote>,
    /// For a registry's URL, the URL to read from in its place.
    pub mirrors: BTreeMap<String, Remote>,
    pub policy: toml::Table,
    /// The registries that may get a token over plain HTTP.
    pub allow_http: Vec<Remote>,
    /// The hosts that a running skill may reach, as `host` or `host:port`.
    pub network_whitelist: Vec<String>,
    /// A program that speaks the executor protocol, in place of the built-in sandbox.
    pub executor: Option<toml::Value>,
}

impl Config {
    pub fn load(home: &Home) -> Result<Self> {
        let Some(bytes) = disk::read_if_present(&home.config_file)? else {
            return Ok(Self::default());
        };
        let file = home.config_file.to_string_lossy();
        text::parse_toml(text::decode(&bytes, &file)?, &file)
    }

    /// Changes the file, keeping the rest of it.
    pub fn edit(home: &Home, change: impl FnOnce(&mut ManifestEditor)) -> Result<()> {
        let bytes = disk::read_if_present(&home.config_file)?.unwrap_or_default();
        let mut editor = ManifestEditor::of_valid_toml(&bytes);
        change(&mut editor);
        editor.changed_text().map_or(Ok(()), |text| {
            disk::write(&home.config_file, text, WriteMode::Durable)
        })
    }
}
