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
    /// What a sign-in proxy in front of a registry or a site asks for, by its URL.
    pub connections: BTreeMap<String, Connection>,
    /// The hosts that a running skill may reach, as `host` or `host:port`.
    pub network_whitelist: Vec<String>,
    /// A program that speaks the executor protocol, in place of the built-in sandbox.
    pub executor: Option<toml::Value>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Connection {
    pub headers: BTreeMap<String, HeaderSetting>,
    /// A PEM file, which may hold the key too.
    pub client_certificate: Option<String>,
    pub client_key: Option<String>,
}

#[derive(Clone, Deserialize)]
#[serde(untagged, expecting = "a quoted value, or { env = \"NAME\" }")]
pub enum HeaderSetting {
    Text(String),
    Variable { env: String },
}

impl Config {
    pub fn load(home: &Home) -> Result<Self> {
        let Some(bytes) = disk::read_if_present(&home.config_file)? else {
            return Ok(Self::default());
        };
        let file = home.config_file.to_string_lossy();
        let config: Self = text::parse_toml(text::decode(&bytes, &file)?, &file)?;
        for url in config.connections.keys() {
            url.parse::<Remote>()?
                .web_address()
                .map_err(|error| error.about(format!("`[connections]` in `{file}`")))?;
        }
        Ok(config)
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
