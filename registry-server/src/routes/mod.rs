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
use utoipa_axum::router::{OpenApiRouter, UtoipaMethodRouter};
use utoipa_axum::routes;

use crate::App;
use crate::base::error::not_found;

pub type Routes = OpenApiRouter<Arc<App>>;

const HEALTH: RouteLimits = RouteLimits::named("health").without_rate();
const OTHER: RouteLimits = RouteLimits::named("other");

/// What `skillpkg` itself asks for.
pub fn api(limiter: Option<&Arc<Limiter>>) -> Routes {
    let named = RouteLimits::named;
    let (owners, publish) = (named("owners"), named("publish").without_timeout());
    // A shop's burst of orders retries many commits, and buyers only read.
    let licenses = named("licensing").as_reads();
    let documented = [
        (HEALTH, routes!(status::health)),
        (named("resolve").as_reads(), routes!(packages::resolve)),
        (named("fetch").as_reads(), routes!(blobs::fetch)),
        (named("search"), routes!(indexes::search)),
        (publish, routes!(writes::publish)),
        (owners, routes!(packages::owners, writes::update_owners)),
        (named("changes"), routes!(writes::change)),
        (licenses, routes!(licensing::sign_in)),
        (licenses, routes!(licensing::key)),
        (licenses, routes!(licensing::ledger)),
        (licenses, routes!(licensing::commit)),
        (OTHER, routes!(accounts::whoami)),
        (OTHER, routes!(accounts::members)),
        (OTHER, routes!(accounts::events)),
    ];
    let packages = Routes::new().route("/v1/packages/{*path}", get(packages::package_or_file));
    let unknown = any(async || Refusal(not_found("this route")));
    join(limiter, documented)
        .merge(named("packages").apply(limiter, packages))
        .merge(OTHER.apply(limiter, Routes::new().route("/v1/{*unknown}", unknown)))
}

/// The API with what makes sense only over a network.
pub fn served(app: &App, limiter: &Arc<Limiter>) -> Router<Arc<App>> {
    let [tokens, login, index] = ["tokens", "login", "index"].map(RouteLimits::named);
    let documented = [
        (HEALTH, routes!(status::readiness)),
        (HEALTH, routes!(status::metrics)),
        (tokens, routes!(accounts::tokens, accounts::create_token)),
        (tokens, routes!(accounts::revoke_token)),
        (login, routes!(accounts::sign_in, accounts::collect_login)),
        (index, routes!(indexes::skills)),
        (index, routes!(indexes::scope_skills)),
        (index, routes!(indexes::marketplace)),
        (index, routes!(indexes::scope_marketplace)),
    ];
    let all = api(Some(limiter)).merge(join(Some(limiter), documented));
    let (router, paths) = all.split_for_parts();
    let document = Json(Arc::new(openapi::document(app, paths)));
    let described = Routes::new().route("/openapi.json", get(async || document));
    router.merge(OTHER.apply(Some(limiter), described))
}

fn join(
    limiter: Option<&Arc<Limiter>>,
    table: impl IntoIterator<Item = (RouteLimits, UtoipaMethodRouter<Arc<App>>)>,
) -> Routes {
    let mut all = Routes::new();
    for (limits, route) in table {
        all = all.merge(limits.apply(limiter, Routes::new().routes(route)));
    }
    all.layer(DefaultBodyLimit::max(extract::JSON_BYTES))
}
