//! Routes for tokens, logins, members and the audit log.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use serde::Deserialize;
use serde_json::{Value, json};
use skillpkg_formats::Namespace;
use skillpkg_formats::protocol::wire::WhoAmI;
use skillpkg_formats::protocol::{
    CreatedToken, Events, LoginReply, LoginRequest, Members, Right, SignIn, TokenRequest, Tokens,
};
use utoipa::IntoParams;

use super::Reply;
use super::extract::{Body, Path, Query};
use crate::App;
use crate::auth::Action;
use crate::operations::{Caller, accounts, members, sign_in};

/// The token's user.
#[utoipa::path(get, path = "/v1/whoami", responses((status = 200, body = WhoAmI)))]
pub async fn whoami(caller: Caller) -> Reply<Json<WhoAmI>> {
    caller.authorize(Action::Use(Right::Read))?;
    let account = caller.principal.account();
    let user = account.map_or("local", |it| it.name.as_str()).to_owned();
    Ok(Json(WhoAmI { user }))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Whose {
    /// Every user's, for an administrator.
    #[serde(default)]
    all: bool,
}

/// The user's tokens and browser sessions.
#[utoipa::path(get, path = "/v1/tokens", params(Whose), responses((status = 200, body = Tokens)))]
pub async fn tokens(caller: Caller, Query(whose): Query<Whose>) -> Reply<Json<Tokens>> {
    let tokens = accounts::tokens(&caller, whose.all).await?;
    Ok(Json(Tokens { tokens }))
}

/// Makes a token.
#[utoipa::path(post, path = "/v1/tokens", request_body = TokenRequest, responses((status = 200, body = CreatedToken)))]
pub async fn create_token(
    caller: Caller,
    Body(request): Body<TokenRequest>,
) -> Reply<Json<CreatedToken>> {
    Ok(Json(accounts::create_token(&caller, request).await?))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Ending {
    /// With `current`: only signs out, and spares the tokens that this one made.
    #[serde(default)]
    logout: bool,
}

/// Revokes a token and all that it made. The id `current` is the one that this request carries.
#[utoipa::path(delete, path = "/v1/tokens/{id}", params(("id" = String, Path), Ending), responses((status = 200, body = Object)))]
pub async fn revoke_token(
    caller: Caller,
    Path(id): Path<String>,
    Query(ending): Query<Ending>,
) -> Reply<Json<Value>> {
    match ending.logout && id == "current" {
        true => accounts::sign_out(&caller).await?,
        false => accounts::revoke(&caller, &id).await?,
    }
    Ok(Json(json!({})))
}

/// How users can sign in.
#[utoipa::path(get, path = "/v1/login", security(()), responses((status = 200, body = SignIn)))]
pub async fn sign_in(State(app): State<Arc<App>>) -> Json<SignIn> {
    let oidc = app.settings.oidc.is_some();
    Json(SignIn { oidc })
}

/// Collects the token of a login that was approved at `/login/terminal?code=DIGEST`.
#[utoipa::path(post, path = "/v1/login", security(()), request_body = LoginRequest, responses((status = 200, body = LoginReply)))]
pub async fn collect_login(
    State(app): State<Arc<App>>,
    Body(request): Body<LoginRequest>,
) -> Reply<Json<LoginReply>> {
    let token = sign_in::collect_login(&app, &request.secret).await?;
    Ok(Json(LoginReply { token }))
}

/// A namespace's members. With none, it is open to every user unless it is `emptied`.
#[utoipa::path(get, path = "/v1/members/{namespace}", params(("namespace" = Namespace, Path)), responses((status = 200, body = Members)))]
pub async fn members(caller: Caller, Path(namespace): Path<Namespace>) -> Reply<Json<Members>> {
    Ok(Json(members::list(&caller, &namespace).await?))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct LogPage {
    pub namespace: Option<Namespace>,
    /// Only events with a lower id.
    pub before: Option<i64>,
}

/// The audit log.
#[utoipa::path(get, path = "/v1/events", params(LogPage), responses((status = 200, body = Events)))]
pub async fn events(caller: Caller, Query(page): Query<LogPage>) -> Reply<Json<Events>> {
    let events = accounts::log(&caller, page.namespace.as_ref(), page.before).await?;
    Ok(Json(events))
}
