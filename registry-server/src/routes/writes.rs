//! Routes that change packages and namespaces.

use axum::Json;
use serde_json::{Value, json};
use skillpkg_formats::Namespace;
use skillpkg_formats::protocol::wire::{OwnersUpdate, PublishReply};
use skillpkg_formats::protocol::{ChangeReply, ChangeRequest};

use super::extract::{Body, Path};
use super::{Incoming, Reply};
use crate::operations::{self, Caller, owners};

/// Publishes releases, all or none. The body is a frame of `PublishRequest`, then a frame per archive.
#[utoipa::path(post, path = "/v1/publish", request_body(content_type = "application/octet-stream"), responses((status = 200, body = PublishReply)))]
pub async fn publish(caller: Reply<Caller>, body: axum::body::Body) -> Reply<Json<PublishReply>> {
    let body = Incoming::new(body);
    let publish = async {
        let caller = caller?;
        let reader = body.reader(caller.app.settings.limits.upload_bytes);
        Ok(Json(operations::publish::publish(&caller, reader).await?))
    };
    let reply = publish.await;
    body.drain().await;
    reply
}

/// Claims a namespace, or extends its owner chain.
#[utoipa::path(put, path = "/v1/owners/{namespace}", params(("namespace" = Namespace, Path)), request_body = OwnersUpdate, responses((status = 200, body = Object)))]
pub async fn update_owners(
    caller: Caller,
    Path(namespace): Path<Namespace>,
    Body(update): Body<OwnersUpdate>,
) -> Reply<Json<Value>> {
    owners::update(&caller, &namespace, update).await?;
    Ok(Json(json!({})))
}

/// Yanks, deprecates, purges, or changes access, members, advisories or a lost chain.
#[utoipa::path(post, path = "/v1/changes", request_body = ChangeRequest, responses((status = 200, body = ChangeReply)))]
pub async fn change(
    caller: Caller,
    Body(request): Body<ChangeRequest>,
) -> Reply<Json<ChangeReply>> {
    let reply = operations::change::apply(&caller.app, &caller.principal, request).await?;
    Ok(Json(reply))
}
