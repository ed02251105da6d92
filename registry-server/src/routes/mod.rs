//! The HTTP API. A handler reads its request, calls one operation or query, and replies.

mod accounts;
mod blobs;
pub mod extract;
mod incoming;
mod indexes;
mod licensing;
mod limits;
mod openapi;
mod packages;
mod refusal;
mod status;
mod writes;

use std::sync::Arc;

pub use accounts::LogPage;
use axum::extract::DefaultBodyLimit;
use axum::routing::{any, get};
use axum::{Json, Router};
pub use incoming::Incoming;
pub use limits::{Limiter, RouteLimits, RouteName, Sender, Wrote};
pub use refusal::{Refusal, Reply, discreet};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::App;
use crate::base::error::not_found;

const HEALTH: RouteLimits = RouteLimits::named("health").without_rate();

/// What `skillpkg` itself asks for.
pub fn api(limiter: Option<&Arc<Limiter>>) -> OpenApiRouter<Arc<App>> {
    let (new, named) = (OpenApiRouter::new, RouteLimits::named);
    let unknown = any(async || Refusal(not_found("this route")));
    join(
        limiter,
        [
            (HEALTH, new().routes(routes!(status::health))),
            (
                named("packages"),
                new().route("/v1/packages/{*path}", get(packages::package_or_file)),
            ),
            (
                named("resolve").as_reads(),
                new().routes(routes!(packages::resolve)),
            ),
            (
                named("fetch").as_reads(),
                new().routes(routes!(blobs::fetch)),
            ),
            (named("search"), new().routes(routes!(indexes::search))),
            (
                named("publish").without_timeout(),
                new().routes(routes!(writes::publish)),
            ),
            (
                named("owners"),
                new().routes(routes!(packages::owners, writes::update_owners)),
            ),
            (named("changes"), new().routes(routes!(writes::change))),
            // A shop's burst of orders retries many commits, and buyers only read.
            (
                named("licensing").as_reads(),
                new()
                    .routes(routes!(licensing::sign_in))
                    .routes(routes!(licensing::key))
                    .routes(routes!(licensing::ledger))
                    .routes(routes!(licensing::commit)),
            ),
            (
                named("other"),
                new()
                    .routes(routes!(accounts::whoami))
                    .routes(routes!(accounts::members))
                    .routes(routes!(accounts::events))
                    .route("/v1/{*unknown}", unknown),
            ),
        ],
    )
}

/// The API with what makes sense only over a network.
pub fn served(app: &App, limiter: &Arc<Limiter>) -> Router<Arc<App>> {
    let (new, named) = (OpenApiRouter::new, RouteLimits::named);
    let more = join(
        Some(limiter),
        [
            (
                HEALTH,
                new()
                    .routes(routes!(status::readiness))
                    .routes(routes!(status::metrics)),
            ),
            (
                named("tokens"),
                new()
                    .routes(routes!(accounts::tokens, accounts::create_token))
                    .routes(routes!(accounts::revoke_token)),
            ),
            (
                named("login"),
                new().routes(routes!(accounts::sign_in, accounts::collect_login)),
            ),
            (
                named("index"),
                new()
                    .routes(routes!(indexes::skills))
                    .routes(routes!(indexes::scope_skills))
                    .routes(routes!(indexes::marketplace))
                    .routes(routes!(indexes::scope_marketplace)),
            ),
        ],
    );
    let (router, paths) = api(Some(limiter)).merge(more).split_for_parts();
    let document = Json(Arc::new(openapi::document(app, paths)));
    let described = new().route("/openapi.json", get(async || document));
    router.merge(named("other").apply(Some(limiter), described))
}

fn join<const N: usize>(
    limiter: Option<&Arc<Limiter>>,
    groups: [(RouteLimits, OpenApiRouter<Arc<App>>); N],
) -> OpenApiRouter<Arc<App>> {
    let limited = groups
        .into_iter()
        .map(|(limits, routes)| limits.apply(limiter, routes));
    limited
        .fold(OpenApiRouter::new(), OpenApiRouter::merge)
        .layer(DefaultBodyLimit::max(extract::JSON_BYTES))
}
