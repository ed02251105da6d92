//! What every served request passes: the path prefix, metrics, the log and common headers.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Router;
use axum::extract::Request;
use axum::http::{HeaderValue, Method, Uri, header};
use axum::response::{IntoResponse, Response};
use skillpkg_formats::Error;
use tower::ServiceExt;

use crate::routes::{Limiter, Refusal, RouteName, Sender, Wrote, discreet};
use crate::{App, routes, web};

pub struct Service {
    app: Arc<App>,
    router: Router,
}

impl Service {
    pub fn new(app: &Arc<App>, limiter: &Arc<Limiter>) -> Self {
        let router = routes::served(app, limiter).merge(web::pages(app, limiter));
        Self {
            router: router.with_state(app.clone()),
            app: app.clone(),
        }
    }

    pub async fn answer(&self, mut request: Request, peer: IpAddr) -> Response {
        let started = Instant::now();
        self.strip_prefix(&mut request);
        let (method, uri) = (request.method().clone(), request.uri().clone());
        let address = self.address(&request).unwrap_or(peer);
        request.extensions_mut().insert(Sender(address));
        let Ok(mut response) = self.router.clone().oneshot(request).await;
        let route = response.extensions().get::<RouteName>();
        let route = route.map_or(web::ROUTE, |name| name.0);
        let (status, took) = (response.status().as_u16(), started.elapsed());
        self.app.metrics.record(route, status, took);
        log(address, (&method, uri.path()), &response, took);
        if let Some(error) = response.extensions().get::<Error>()
            && response.status().is_server_error()
            && route != web::ROUTE
        {
            response = Refusal(discreet(error)).into_response();
        }
        // A reply depends on who asks, and a shared cache would otherwise guess that it may keep it.
        for (name, value) in [
            (header::CACHE_CONTROL, "private, no-store"),
            (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        ] {
            let value = HeaderValue::from_static(value);
            response.headers_mut().entry(name).or_insert(value);
        }
        response
    }

    /// A proxy may pass the prefix on or take it off.
    fn strip_prefix(&self, request: &mut Request) {
        let prefix = self.app.settings.prefix();
        let target = request.uri().path_and_query();
        if !prefix.is_empty()
            && let Some(rest) = target.and_then(|target| target.as_str().strip_prefix(prefix))
            && (rest.is_empty() || rest.starts_with(['/', '?']))
            && let Ok(uri) = Uri::try_from(format!("/{}", rest.strip_prefix('/').unwrap_or(rest)))
        {
            *request.uri_mut() = uri;
        }
    }

    /// Only the last address was written by our own proxy.
    fn address(&self, request: &Request) -> Option<IpAddr> {
        self.app.settings.behind_proxy.then_some(())?;
        let mut lines = request.headers().get_all("x-forwarded-for").iter();
        let last = lines.next_back()?.to_str().ok()?.rsplit(',').next()?;
        last.trim().parse().ok()
    }
}

/// The query is left out, since a sign-in's holds its code. So is the secret of an install link whose
/// `#` was escaped on its way.
fn log(address: IpAddr, (method, path): (&Method, &str), response: &Response, took: Duration) {
    let path = match path.split_once("skl1") {
        Some((public, _)) if path.contains("/l/") => public,
        _ => path,
    };
    let (method, status) = (method.as_str(), response.status().as_u16());
    let ms = took.as_millis() as u64;
    let error = response.extensions().get::<Error>();
    let reason = error.map(|error| error.reason.to_string());
    match error {
        Some(error) if status >= 500 => {
            tracing::error!(%address, method, path, status, ms, reason, cause = error.message, "request")
        }
        _ if response.extensions().get::<Wrote>().is_some() || status >= 400 => {
            tracing::info!(%address, method, path, status, ms, reason, "request")
        }
        _ => tracing::debug!(%address, method, path, status, ms, "request"),
    }
}
