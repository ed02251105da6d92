//! Routes that change packages and namespaces.

use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use bytes::Bytes;
use futures_util::{Stream, StreamExt, stream};
use serde_json::{Value, json};
use skillpkg_formats::hosting::{ChangeReply, ChangeRequest};
use skillpkg_formats::wire::{OwnersUpdate, PublishReply};
use skillpkg_formats::{Error, Namespace};
use tokio::sync::Mutex;
use tokio::time::timeout;
use tokio_util::io::StreamReader;

use super::extract::{Body, Path};
use crate::auth::Visit;
use crate::error::{Reply, over_limit};
use crate::operations::{self, owners};

const STALL: Duration = Duration::from_secs(30);
/// How long a refused upload is read on. A client that is cut off while sending never sees why.
const DRAIN: Duration = Duration::from_secs(10);

pub async fn drain(body: &mut (impl Stream<Item = Result<Bytes, axum::Error>> + Unpin)) {
    let _gave_up = timeout(DRAIN, async {
        while let Some(Ok(_)) = body.next().await {}
    })
    .await;
}

/// Publishes releases, all or none. The body is a frame of `PublishRequest`, then a frame per archive.
#[utoipa::path(post, path = "/v1/publish", request_body(content_type = "application/octet-stream"), responses((status = 200, body = PublishReply)))]
pub async fn publish(visit: Reply<Visit>, body: axum::body::Body) -> Reply<Json<PublishReply>> {
    let mut body = body.into_data_stream().fuse();
    let visit = match visit {
        Ok(visit) => visit,
        Err(refusal) => {
            drain(&mut body).await;
            return Err(refusal);
        }
    };
    let (limit, source) = (
        visit.app.settings.limits.upload_bytes,
        Arc::new(Mutex::new(body)),
    );
    let chunks = stream::try_unfold((source.clone(), 0), move |(source, total)| async move {
        let stalled = |_| {
            Error::new(
                "timeout",
                "the upload stalled",
                "Check the network, and publish again.",
            )
        };
        let next = timeout(STALL, source.lock().await.next())
            .await
            .map_err(stalled)?;
        let Some(chunk) = next.transpose().map_err(std::io::Error::other)? else {
            return Ok(None);
        };
        let total = total + chunk.len() as u64;
        if limit > 0 && total > limit {
            let refusal = over_limit("the upload", format!("{} MiB", limit >> 20));
            return Err(std::io::Error::from(refusal));
        }
        Ok(Some((chunk, (source, total))))
    });
    let outcome = operations::publish::publish(&visit, StreamReader::new(chunks.boxed())).await;
    drain(&mut *source.lock().await).await;
    Ok(Json(outcome?))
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
