//! The OpenAPI document, generated from the handlers and the types that they send.

use skillpkg_formats::Error;
use skillpkg_formats::protocol::Proof;
use skillpkg_formats::protocol::wire::PublishRequest;
use utoipa::OpenApi;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};
use utoipa::openapi::{self, Content, Ref, ResponseBuilder, Server};

use super::{blobs, packages};
use crate::App;

#[derive(OpenApi)]
#[openapi(
    info(title = "skillpkg registry"),
    security(("token" = [])),
    components(schemas(Error, PublishRequest, Proof)),
    // One route serves these three, since a scoped name has a slash of its own.
    paths(packages::package, blobs::blob, blobs::plugin)
)]
struct Api;

pub fn document(app: &App, routes: openapi::OpenApi) -> openapi::OpenApi {
    let mut document = Api::openapi().merge_from(routes);
    document.servers = app.settings.stated_url().map(|url| vec![Server::new(url)]);
    let components = document.components.get_or_insert_default();
    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    components.add_security_scheme("token", bearer);
    let error = Content::new(Some(Ref::from_schema_name("Error")));
    let refusal = ResponseBuilder::new()
        .description("A refusal, with a stable `reason`")
        .content("application/json", error)
        .build();
    for it in document.paths.paths.values_mut() {
        let operations = [&mut it.get, &mut it.post, &mut it.put, &mut it.delete];
        for operation in operations.into_iter().flatten() {
            let responses = &mut operation.responses.responses;
            responses.insert("default".to_owned(), refusal.clone().into());
        }
    }
    document
}
