//! The skillpkg registry, as an axum [`Router`].
//!
//! A request passes from `routes` or `web` through `auth` to one of the `operations`, which alone change
//! `db` and `blobs`. All state is in those two, so any number of processes can serve one registry.

pub mod admin;
mod app;
mod auth;
mod blobs;
mod catalogue;
mod contents;
mod db;
mod error;
mod memo;
mod mirror;
mod operations;
mod outbound;
mod package;
mod routes;
mod serve;
mod view;
mod web;

use std::path::Path;

pub use app::{App, Limits, Oidc, Settings, Storage, Upstream};
use axum::Router;
pub use outbound::tls_provider;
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

/// Runs file or CPU work off the threads that serve requests.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    tokio::task::spawn_blocking(work)
        .await
        .expect("no thread panics")
}
