//! The HTTP API. A handler reads its request, calls one operation or query, and replies.

mod accounts;
mod blobs;
pub mod extract;
mod incoming;
mod indexes;
mod licensing;
mod openapi;
mod packages;
mod status;
mod writes;

use std::sync::Arc;

pub use accounts::LogPage;
use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::routing::{any, delete, get, post};
pub use incoming::Incoming;

use crate::App;
use crate::error::{Refusal, not_found};

/// What `skillpkg` itself asks for.
pub fn api() -> Router<Arc<App>> {
    Router::new()
        .route("/healthz", get(status::health))
        .route("/v1/whoami", get(accounts::whoami))
        .route("/v1/packages/{*path}", get(packages::package_or_file))
        .route("/v1/resolve", post(packages::resolve))
        .route("/v1/fetch", post(blobs::fetch))
        .route("/v1/search", get(indexes::search))
        .route("/v1/publish", post(writes::publish))
        .route(
            "/v1/owners/{namespace}",
            get(packages::owners).put(writes::update_owners),
        )
        .route("/v1/changes", post(writes::change))
        .route("/v1/licensing/sign-in", post(licensing::sign_in))
        .route("/v1/licensing/key", post(licensing::key))
        .route("/v1/licensing/ledger", post(licensing::ledger))
        .route("/v1/licensing/commit", post(licensing::commit))
        .route("/v1/members/{namespace}", get(accounts::members))
        .route("/v1/events", get(accounts::events))
        .route(
            "/v1/{*unknown}",
            any(async || Refusal(not_found("this route"))),
        )
        .layer(DefaultBodyLimit::max(extract::JSON_BYTES))
}

/// What makes sense only over a network.
pub fn served() -> Router<Arc<App>> {
    Router::new()
        .route("/readyz", get(status::readiness))
        .route("/metrics", get(status::metrics))
        .route("/openapi.json", get(openapi::document))
        .route(
            "/v1/tokens",
            get(accounts::tokens).post(accounts::create_token),
        )
        .route("/v1/tokens/{id}", delete(accounts::revoke_token))
        .route(
            "/v1/login",
            get(accounts::sign_in).post(accounts::collect_login),
        )
        .route("/.well-known/agent-skills/index.json", get(indexes::skills))
        .route(
            "/{scope}/.well-known/agent-skills/index.json",
            get(indexes::scope_skills),
        )
        .route("/marketplace.json", get(indexes::marketplace))
        .route("/{scope}/marketplace.json", get(indexes::scope_marketplace))
        .layer(DefaultBodyLimit::max(extract::JSON_BYTES))
}
