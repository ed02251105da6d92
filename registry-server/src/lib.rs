//! The skillpkg registry, as an axum [`Router`].
//!
//! A request passes from `routes` through `auth` to one of the `operations`, which alone change
//! `db` and `blobs`. All state is in those two, so any number of processes can serve one registry.

pub mod admin;
mod app;
mod auth;
mod blobs;
mod db;
mod error;
mod memo;
mod operations;
mod routes;
mod serve;
mod view;

use std::path::Path;

pub use app::{App, Settings, Storage};
use axum::Router;
pub use serve::serve;
use skillpkg_formats::Result;

/// The registry in `folder` for one trusted user, who needs no token.
pub async fn embedded(folder: &Path) -> Result<Router> {
    let settings = Settings {
        embedded: true,
        ..Settings::default()
    };
    let app = App::open(&Storage::folder(folder), settings).await?;
    Ok(routes::api().with_state(app))
}

/// In Unix seconds.
fn now() -> i64 {
    jiff::Timestamp::now().as_second()
}

/// HTTP clients take rustls's default provider, of which this build has none until one is named.
fn use_ring_for_tls() {
    let _already_set = rustls::crypto::ring::default_provider().install_default();
}
