//! Routes that change packages and namespaces.

use axum::Json;
use serde_json::{Value, json};
use skillpkg_formats::Namespace;
use skillpkg_formats::hosting::{ChangeReply, ChangeRequest};
use skillpkg_formats::wire::{OwnersUpdate, PublishReply};

use super::Incoming;
use super::extract::{Body, Path};
use crate::auth::Visit;
use crate::error::Reply;
use crate::operations::{self, owners};

/// Publishes releases, all or none. The body is a frame of `PublishRequest`, then a frame per archive.
#[utoipa::path(post, path = "/v1/publish", request_body(content_type = "application/octet-stream"), responses((status = 200, body = PublishReply)))]
pub async fn publish(visit: Reply<Visit>, body: axum::body::Body) -> Reply<Json<PublishReply>> {
    let body = Incoming::new(body);
    let publish = async {
        let visit = visit?;
        let reader = body.reader(visit.app.settings.limits.upload_bytes);
        Ok(Json(operations::publish::publish(&visit, reader).await?))
    };
    let reply = publish.await;
    body.drain().await;
    reply
}

/// Claims a namespace, or extends its owner chain.
#[utoipa::path(put, path = "/v1/owners/{namespace}", params(("namespace" = Namespace, Path)), request_body = OwnersUpdate, responses((status = 200, body = Object)))]
pub async fn update_owners(
    visit: Visit,
    Path(namespace): Path<Namespace>,
    Body(update): Body<OwnersUpdate>,
) -> Reply<Json<Value>> {
    owners::update(&visit, &namespace, update).await?;
    Ok(Json(json!({})))
}

/// Yanks, deprecates, purges, or changes access, members, advisories or a lost chain.
#[utoipa::path(post, path = "/v1/changes", request_body = ChangeRequest, responses((status = 200, body = ChangeReply)))]
pub async fn change(visit: Visit, Body(request): Body<ChangeRequest>) -> Reply<Json<ChangeReply>> {
    Ok(Json(
        operations::change::apply(&visit.app, &visit.caller, request).await?,
    ))
}
