//! The skillpkg registry, as an axum [`Router`].
//!
//! A request passes from `routes` or `web` to one of the `operations`, which ask `auth` and alone change
//! `db` and `blobs`. All state is in those two, so any number of processes can serve one registry.

pub mod admin;
mod auth;
mod base;
mod blobs;
#[macro_use]
mod db;
mod model;
mod operations;
mod routes;
mod serve;
mod web;

use std::path::Path;

use axum::Router;
pub use base::outbound::tls_provider;
pub use base::settings::{Limits, Oidc, Settings, Storage, Upstream};
pub use operations::App;
pub use serve::serve;
use skillpkg_formats::Result;

/// The registry in `folder` for one trusted user, who needs no token.
pub async fn embedded(folder: &Path) -> Result<Router> {
    let settings = Settings {
        embedded: true,
        ..Settings::default()
    };
    // The routes take a millisecond to describe, which the database's opening hides.
    let routes = tokio::task::spawn_blocking(|| Router::from(routes::api(None)));
    let app = App::open(&Storage::folder(folder), settings).await?;
    Ok(routes
        .await
        .expect("routing does not panic")
        .with_state(app))
}
