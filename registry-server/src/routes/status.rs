//! Routes for load balancers and monitoring.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;
use skillpkg_formats::Reason;

use super::Reply;
use crate::App;
use crate::base::metrics::Metrics;
use crate::operations::Caller;

const READY_WITHIN: Duration = Duration::from_secs(3);

/// Whether the process answers.
#[utoipa::path(get, path = "/healthz", security(()), responses((status = 200, body = String)))]
pub async fn health() -> &'static str {
    "ok\n"
}

/// Whether the database and the blob storage answer too.
#[utoipa::path(get, path = "/readyz", security(()), responses((status = 200, body = String)))]
pub async fn readiness(State(app): State<Arc<App>>) -> Reply<&'static str> {
    let probe = async { tokio::try_join!(app.view(), app.blobs.probe()) };
    let cause = match tokio::time::timeout(READY_WITHIN, probe).await {
        Ok(Ok(_)) => return Ok("ok\n"),
        Ok(Err(error)) => error.message,
        Err(_) => "no answer in time".to_owned(),
    };
    tracing::warn!(cause, "not ready");
    let message = "the registry cannot reach its database or its storage, or its disk is full";
    let error = Reason::Unavailable.error(message, "Its log has the cause.");
    Err(error.into())
}

/// This replica's metrics, for Prometheus.
#[utoipa::path(get, path = "/metrics", responses((status = 200, body = String)))]
pub async fn metrics(caller: Caller) -> impl IntoResponse {
    let text = caller.app.metrics.render(caller.view.revision);
    ([(header::CONTENT_TYPE, Metrics::MEDIA_TYPE)], text)
}
