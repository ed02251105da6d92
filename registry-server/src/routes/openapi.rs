//! The OpenAPI document, generated from the handlers and the types that they send.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use skillpkg_formats::Error;
use skillpkg_formats::hosting::Proof;
use skillpkg_formats::wire::PublishRequest;
use utoipa::OpenApi;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};
use utoipa::openapi::{self, Content, Ref, ResponseBuilder, Server};

use super::{accounts, blobs, indexes, licensing, packages, status, writes};
use crate::App;

#[derive(OpenApi)]
#[openapi(
    info(title = "skillpkg registry"),
    security(("token" = [])),
    components(schemas(Error, PublishRequest, Proof)),
    paths(
        status::health, status::readiness, status::metrics,
        packages::package, packages::resolve, packages::owners,
        blobs::blob, blobs::plugin, blobs::fetch,
        writes::publish, writes::update_owners, writes::change,
        licensing::sign_in, licensing::key, licensing::ledger, licensing::commit,
        accounts::whoami, accounts::tokens, accounts::create_token, accounts::revoke_token,
        accounts::sign_in, accounts::collect_login, accounts::members, accounts::events,
        indexes::search, indexes::skills, indexes::scope_skills,
        indexes::marketplace, indexes::scope_marketplace,
    )
)]
struct Api;

pub async fn document(State(app): State<Arc<App>>) -> Json<openapi::OpenApi> {
    let mut document = Api::openapi();
    document.servers = app
        .settings
        .public_url
        .as_ref()
        .map(|url| vec![Server::new(url.as_str().trim_end_matches('/'))]);
    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    document
        .components
        .get_or_insert_default()
        .add_security_scheme("token", bearer);
    let refusal = ResponseBuilder::new()
        .description("A refusal, with a stable `reason`")
        .content(
            "application/json",
            Content::new(Some(Ref::from_schema_name("Error"))),
        )
        .build();
    for path in document.paths.paths.values_mut() {
        for operation in [
            &mut path.get,
            &mut path.post,
            &mut path.put,
            &mut path.delete,
        ]
        .into_iter()
        .flatten()
        {
            operation
                .responses
                .responses
                .insert("default".to_owned(), refusal.clone().into());
        }
    }
    Json(document)
}
