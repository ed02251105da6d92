//! The web pages. They are rendered here, work without scripts, and load nothing from other hosts.
//!
//! All that a skill says is hostile text: `maud` escapes it, `markdown` sanitises it, and the
//! content security policy would stop whatever got past both.

mod account;
mod browser;
mod home;
mod layout;
mod link;
mod markdown;
mod package;
mod people;
mod sign_in;

use std::sync::Arc;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::{HeaderValue, Method, StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use maud::html;
use skillpkg_formats::Error;
use utoipa_axum::router::OpenApiRouter;

use self::browser::Browser;
use crate::App;
use crate::base::error::not_found;
use crate::routes::{Limiter, Refusal, RouteLimits, discreet};

const POLICY: &str = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; \
    form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

/// What metrics call every page.
pub const ROUTE: &str = "web";

pub fn pages(app: &Arc<App>, limiter: &Arc<Limiter>) -> Router<Arc<App>> {
    let limits = RouteLimits::named(ROUTE);
    let as_page = middleware::from_fn_with_state(app.clone(), finish);
    let login = OpenApiRouter::new()
        .route("/login", get(sign_in::form).post(sign_in::with_token))
        .layer(as_page.clone());
    let pages = OpenApiRouter::new()
        .route("/", get(home::home))
        .route("/search", get(home::search))
        .route("/packages/{*path}", get(package::page))
        .route(
            "/scopes/{namespace}",
            get(people::scope).post(people::set_member),
        )
        .route("/l/{id}/{*name}", get(link::page))
        .route("/users", get(people::users).post(people::update_user))
        .route("/log", get(people::log))
        .route("/tokens", get(account::tokens).post(account::create))
        .route("/tokens/revoke", post(account::revoke))
        .route("/login/oidc", get(sign_in::start))
        .route("/login/callback", get(sign_in::callback))
        .route(
            "/login/terminal",
            get(account::terminal).post(account::approve),
        )
        .route("/logout", post(sign_in::sign_out))
        .fallback(async || Refusal(not_found("this page")))
        .layer(as_page);
    let pages = layout::ASSETS.iter().fold(pages, |pages, asset| {
        let head = [
            (header::CONTENT_TYPE, asset.kind),
            (header::CACHE_CONTROL, "max-age=31536000, immutable"),
        ];
        pages.route(asset.path, get(move || async move { (head, asset.text) }))
    });
    let login = limits.taking_credentials().apply(Some(limiter), login);
    limits.apply(Some(limiter), pages).merge(login).into()
}

/// Turns a refusal into a page, and adds the headers that every page has.
async fn finish(State(app): State<Arc<App>>, request: Request, next: Next) -> Response {
    let is_get = request.method() == Method::GET;
    let (uri, headers) = (request.uri().clone(), request.headers().clone());
    let mut response = next.run(request).await;
    if let Some(error) = response.extensions_mut().remove::<Error>() {
        let (status, browser) = (response.status(), Browser::new(&app, &headers).await);
        response = if status == StatusCode::UNAUTHORIZED && is_get {
            browser.redirect(&format!("/login?next={}", layout::encode(&uri.to_string())))
        } else {
            let told = discreet(&error);
            let title = status.canonical_reason().unwrap_or("Error");
            let content = html! {
                .narrow {
                    h1 { (title) }
                    p.notice.bad { (layout::sentence(&told.message)) "." }
                    p { (layout::sentence(&told.suggestion)) }
                }
            };
            (status, browser.page(title, content)).into_response()
        };
        response.extensions_mut().insert(error);
    }
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::REFERRER_POLICY, "same-origin"),
    ] {
        let value = HeaderValue::from_static(value);
        response.headers_mut().entry(name).or_insert(value);
    }
    response
}
