//! Routes that change packages and namespaces.

use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use futures_util::{StreamExt, stream};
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

pub async fn publish(visit: Visit, body: axum::body::Body) -> Reply<Json<PublishReply>> {
    let limit = visit.app.settings.upload_bytes;
    let source = Arc::new(Mutex::new(body.into_data_stream().fuse()));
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
        if total > limit {
            let refusal = over_limit("the upload", format!("{} MiB", limit >> 20));
            return Err(std::io::Error::from(refusal));
        }
        Ok(Some((chunk, (source, total))))
    });
    let outcome = operations::publish::publish(&visit, StreamReader::new(chunks.boxed())).await;
    let drain = async { while let Some(Ok(_)) = source.lock().await.next().await {} };
    let _gave_up = timeout(DRAIN, drain).await;
    Ok(Json(outcome?))
}

pub async fn update_owners(
    visit: Visit,
    Path(namespace): Path<Namespace>,
    Body(update): Body<OwnersUpdate>,
) -> Reply<Json<Value>> {
    owners::update(&visit, &namespace, update).await?;
    Ok(Json(json!({})))
}

pub async fn change(visit: Visit, Body(request): Body<ChangeRequest>) -> Reply<Json<ChangeReply>> {
    Ok(Json(
        operations::change::apply(&visit.app, &visit.caller, request).await?,
    ))
}
