//! What every served request passes: the path prefix, rate limits, a time-out, metrics and the log.

use std::convert::Infallible;
use std::net::{IpAddr, Ipv6Addr};
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Router;
use axum::extract::Request;
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use futures_util::FutureExt;
use skillpkg_formats::Error;
use tower::ServiceExt;

use super::rate::Rate;
use crate::auth::{Visit, bearer};
use crate::error::{Refusal, discreet};
use crate::routes::extract::cookie;
use crate::{App, routes, web};

const TIMEOUT: Duration = Duration::from_secs(60);
const API_ROUTES: &[&str] = &[
    "packages",
    "resolve",
    "fetch",
    "publish",
    "owners",
    "changes",
    "search",
    "tokens",
    "login",
    "licensing",
];

/// Whose allowance a request is charged to.
#[derive(PartialEq, Eq, Hash)]
enum Client {
    /// The id of a token or session that has been verified.
    Credential(String),
    Address(IpAddr),
}

pub struct Gate {
    app: Arc<App>,
    router: Router,
    failed_sign_ins: Rate<IpAddr>,
    writes: Rate<Client>,
    reads: Rate<Client>,
}

impl Gate {
    pub fn new(app: &Arc<App>) -> Self {
        let limits = &app.settings.limits;
        Self {
            router: routes::api()
                .merge(routes::served())
                .merge(web::pages(app))
                .with_state(app.clone()),
            failed_sign_ins: Rate::per_minute(limits.failed_sign_ins),
            writes: Rate::per_minute(limits.writes),
            reads: Rate::per_minute(limits.reads),
            app: app.clone(),
        }
    }

    pub async fn answer(&self, mut request: Request, peer: IpAddr) -> Response {
        let started = Instant::now();
        self.strip_prefix(&mut request);
        let (method, uri) = (request.method().clone(), request.uri().clone());
        let (route, address) = (route_of(uri.path()), self.address(&request).unwrap_or(peer));
        // A shop's burst of orders retries many commits, and buyers only read.
        let is_write = !method.is_safe() && !matches!(route, "resolve" | "fetch" | "licensing");
        let credential = request.headers().get(header::AUTHORIZATION);
        let signs_in = credential.is_some() || (method == Method::POST && uri.path() == "/login");
        let rate = if is_write { &self.writes } else { &self.reads };
        let wait = match route != "health" && rate.is_limited() {
            true => rate.charge(self.client(request.headers(), address).await),
            false => None,
        };
        let mut response = match wait {
            Some(wait) => {
                routes::Incoming::new(request.into_body()).drain().await;
                too_many("requests", wait)
            }
            None => self.route(request, route).await,
        };
        if signs_in
            && response.status() == StatusCode::UNAUTHORIZED
            && let Some(wait) = self.failed_sign_ins.charge(network_of(address))
        {
            response = too_many("failed sign-ins", wait);
        }

        let took = started.elapsed();
        self.app
            .metrics
            .record(route, response.status().as_u16(), took);
        log(address, (&method, uri.path()), &response, took, is_write);
        if let Some(error) = response.extensions().get::<Error>()
            && response.status().is_server_error()
            && route != "web"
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

    /// A header that names no valid credential is charged to its sender's address.
    async fn client(&self, headers: &HeaderMap, address: IpAddr) -> Client {
        if let Some(secret) = bearer(headers).or_else(|| cookie(headers, web::SESSION))
            && let Ok(visit) = Visit::new(&self.app, Some(secret)).await
        {
            return Client::Credential(visit.caller.token.clone());
        }
        Client::Address(network_of(address))
    }

    /// An upload may take any time for as long as its bytes keep coming.
    async fn route(&self, request: Request, route: &str) -> Response {
        let limit = if route == "publish" {
            Duration::MAX
        } else {
            TIMEOUT
        };
        guarded(limit, self.router.clone().oneshot(request)).await
    }

    /// A proxy may pass the prefix on or take it off.
    fn strip_prefix(&self, request: &mut Request) {
        let prefix = self.app.settings.prefix();
        let rest = request
            .uri()
            .path_and_query()
            .and_then(|path| path.as_str().strip_prefix(prefix));
        if let Some(rest) = rest
            .filter(|rest| !prefix.is_empty() && (rest.is_empty() || rest.starts_with(['/', '?'])))
            && let Ok(uri) = Uri::try_from(format!("/{}", rest.strip_prefix('/').unwrap_or(rest)))
        {
            *request.uri_mut() = uri;
        }
    }

    /// Only the last address was written by our own proxy.
    fn address(&self, request: &Request) -> Option<IpAddr> {
        self.app.settings.behind_proxy.then_some(())?;
        let forwarded = request
            .headers()
            .get_all("x-forwarded-for")
            .iter()
            .next_back()?;
        forwarded
            .to_str()
            .ok()?
            .rsplit(',')
            .next()?
            .trim()
            .parse()
            .ok()
    }
}

/// Answers for a request that takes too long or panics, so that it fails alone.
async fn guarded(
    limit: Duration,
    answer: impl Future<Output = Result<Response, Infallible>>,
) -> Response {
    let error = match tokio::time::timeout(limit, AssertUnwindSafe(answer).catch_unwind()).await {
        Ok(Ok(Ok(response))) => return response,
        Ok(Err(_)) => Error::new(
            "internal",
            "the registry failed on this request",
            "Tell the registry's operator, whose log has the cause.",
        ),
        Err(_) => Error::new("timeout", "the request took over a minute", "Try again."),
    };
    Refusal(error).into_response()
}

/// One IPv6 client has a whole /64 to choose addresses from.
fn network_of(address: IpAddr) -> IpAddr {
    match address.to_canonical() {
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
        address => address,
    }
}

/// The query is left out, since a sign-in's holds its code. So is the secret of an install link whose
/// `#` was escaped on its way.
fn log(
    address: IpAddr,
    (method, path): (&Method, &str),
    response: &Response,
    took: Duration,
    is_write: bool,
) {
    let path = match path.split_once("skl1") {
        Some((public, _)) if path.contains("/l/") => public,
        _ => path,
    };
    let (method, status, ms) = (
        method.as_str(),
        response.status().as_u16(),
        took.as_millis() as u64,
    );
    let error = response.extensions().get::<Error>();
    let reason = error.map(|error| &*error.reason);
    match error {
        Some(error) if status >= 500 => {
            tracing::error!(%address, method, path, status, ms, reason, cause = error.message, "request")
        }
        _ if is_write || status >= 400 => {
            tracing::info!(%address, method, path, status, ms, reason, "request")
        }
        _ => tracing::debug!(%address, method, path, status, ms, "request"),
    }
}

/// One of a few fixed names, for metrics.
fn route_of(path: &str) -> &'static str {
    match path.strip_prefix("/v1/").map(|rest| rest.split('/').next()) {
        Some(Some("packages")) if path.contains("/blobs/") => "blobs",
        Some(first) => API_ROUTES
            .iter()
            .find(|route| Some(**route) == first)
            .unwrap_or(&"other"),
        None if matches!(path, "/healthz" | "/readyz" | "/metrics") => "health",
        None if path.ends_with("/index.json") || path.ends_with("/marketplace.json") => "index",
        None => "web",
    }
}

fn too_many(what: &str, wait: Duration) -> Response {
    let seconds = wait.as_secs() + 1;
    let error = Error::new(
        "rate_limited",
        format!("the registry has had too many {what} from you"),
        format!("Try again in {seconds} s."),
    );
    (
        [(header::RETRY_AFTER, HeaderValue::from(seconds))],
        Refusal(error),
    )
        .into_response()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_panic_fails_only_its_request() {
        let answer = guarded(TIMEOUT, crate::blocking(|| panic!("in a page")));
        assert_eq!(answer.await.status(), StatusCode::INTERNAL_SERVER_ERROR);
    }
}
