//! The HTTP API. A handler reads its request, calls one operation or query, and replies.

mod blobs;
pub mod extract;
mod packages;
mod writes;

use std::sync::Arc;

use axum::extract::DefaultBodyLimit;
use axum::routing::{get, post};
use axum::{Json, Router};
use skillpkg_formats::hosting::Right;
use skillpkg_formats::wire::WhoAmI;

use crate::App;
use crate::auth::Visit;
use crate::error::{Refusal, Reply, not_found};

pub fn api() -> Router<Arc<App>> {
    Router::new()
        .route("/healthz", get(async || "ok\n"))
        .route("/v1/whoami", get(whoami))
        .route("/v1/packages/{*path}", get(packages::package_or_blob))
        .route("/v1/resolve", post(packages::resolve))
        .route("/v1/fetch", post(blobs::fetch))
        .route("/v1/publish", post(writes::publish))
        .route(
            "/v1/owners/{namespace}",
            get(packages::owners).put(writes::update_owners),
        )
        .route("/v1/changes", post(writes::change))
        .fallback(async || Refusal(not_found("this route")))
        .layer(DefaultBodyLimit::max(extract::JSON_BYTES))
}

async fn whoami(visit: Visit) -> Reply<Json<WhoAmI>> {
    let user = visit.caller.require(Right::Read)?.to_string();
    Ok(Json(WhoAmI { user }))
}
