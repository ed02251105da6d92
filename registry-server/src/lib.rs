//! The skillpkg registry, as an axum [`Router`].

use std::path::Path;

use axum::Router;
use skillpkg_formats::Result;

/// The registry in `folder` for one trusted user, who needs no token.
pub async fn embedded(_folder: &Path) -> Result<Router> {
    Ok(Router::new())
}
