//! `config.toml`: the user's settings.

use std::collections::BTreeMap;

use serde::Deserialize;
use skillpkg_formats::manifest::ManifestEditor;
use skillpkg_formats::remote::Remote;
use skillpkg_formats::{Result, text};

use super::Home;
use crate::disk::{self, Worth};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// URLs by `@scope` or name, and `default` for every other name.
    pub registries: BTreeMap<String, Remote>,
    /// For a registry's URL, the URL to read from in its place.
    pub mirrors: BTreeMap<String, Remote>,
    pub policy: toml::Table,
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

    /// Maps `default`, a scope or a name to a registry, keeping the rest of the file.
    pub fn save_registry(home: &Home, key: &str, url: &str) -> Result<()> {
        let bytes = disk::read_if_present(&home.config_file)?.unwrap_or_default();
        let mut editor = ManifestEditor::of_valid_toml(&bytes);
        editor.set("registries", key, url);
        editor.changed_text().map_or(Ok(()), |text| {
            disk::write(&home.config_file, text, Worth::Durable)
        })
    }
}
