//! Licences, and the keys of licensed releases.

use std::sync::Arc;

use axum::extract::State;
use axum::{Extension, Json};
use serde_json::{Value, json};
use skillpkg_formats::protocol::Right;
use skillpkg_formats::protocol::license::{
    KeyReply, KeyRequest, Ledger, SignInReply, SignInRequest, SignedRequest,
};

use super::Reply;
use super::extract::{Body, Listening, WithLicenses};
use crate::App;
use crate::auth::Action;
use crate::base::error::{bad_request, over_limit};
use crate::operations::Caller;
use crate::operations::licensing::{buyers, ledger};

const COMMIT_BYTES: usize = 64 << 20;

/// Download tokens, each encrypted to a holder of a licence. It needs no credentials.
#[utoipa::path(post, path = "/v1/licensing/sign-in", operation_id = "license_sign_in", security(()), request_body = SignInRequest, responses((status = 200, body = SignInReply)))]
pub async fn sign_in(
    State(app): State<Arc<App>>,
    listening: Option<Extension<Listening>>,
    Body(request): Body<SignInRequest>,
) -> Reply<Json<SignInReply>> {
    let direct = listening.map(|Extension(Listening(address))| format!("http://{address}"));
    let stated = app.settings.public_url.as_ref().map(ToString::to_string);
    let own = stated.or(direct).unwrap_or_default();
    Ok(Json(buyers::sign_in(&app, own, &request.holders).await?))
}

/// A release's key, encrypted to a holder. A buyer sends their download token, and takes a seat.
#[utoipa::path(post, path = "/v1/licensing/key", request_body = KeyRequest, responses((status = 200, body = KeyReply)))]
pub async fn key(
    WithLicenses(caller): WithLicenses,
    Body(request): Body<KeyRequest>,
) -> Reply<Json<KeyReply>> {
    let wrap = buyers::key(&caller, &request).await?;
    Ok(Json(KeyReply { wrap }))
}

/// A package's licences, on an order signed by any key of its owner chain.
#[utoipa::path(post, path = "/v1/licensing/ledger", request_body = SignedRequest, responses((status = 200, body = Ledger)))]
pub async fn ledger(caller: Caller, Body(request): Body<SignedRequest>) -> Reply<Json<Ledger>> {
    caller.authorize(Action::Use(Right::Publish))?;
    Ok(Json(ledger::read(&caller, &request.order).await?))
}

/// Issues or changes licences, on an order signed by an `owner` or `license` key.
#[utoipa::path(post, path = "/v1/licensing/commit", request_body = SignedRequest, responses((status = 200, body = Object)))]
pub async fn commit(caller: Caller, body: axum::body::Body) -> Reply<Json<Value>> {
    // Only a publisher's body may be this large.
    caller.authorize(Action::Use(Right::Publish))?;
    let body = axum::body::to_bytes(body, COMMIT_BYTES).await;
    let body = body.map_err(|_| over_limit("the body", "64 MiB"))?;
    let SignedRequest { order } = serde_json::from_slice(&body).map_err(bad_request)?;
    ledger::commit(&caller, order).await?;
    Ok(Json(json!({})))
}
