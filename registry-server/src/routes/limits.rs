//! What each group of routes allows: whose rate it counts against, and how long it may take.

use std::net::{IpAddr, Ipv6Addr};
use std::num::NonZeroU32;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::Request;
use axum::http::{HeaderMap, StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use futures_util::FutureExt;
use governor::clock::Clock;
use governor::{DefaultKeyedRateLimiter, Quota};
use skillpkg_formats::Reason;

use super::extract::{SESSION, bearer, cookie};
use super::{Incoming, Refusal, Routes};
use crate::App;
use crate::operations::Caller;

const TIMEOUT: Duration = Duration::from_secs(60);

/// How a group of routes is limited, and what metrics call it.
#[derive(Clone, Copy)]
pub struct RouteLimits {
    name: &'static str,
    rate: Rate,
    timeout: Duration,
    /// A refusal counts as a failed sign-in even with no `Authorization` header.
    takes_credentials: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Rate {
    ByMethod,
    Reads,
    Free,
}

/// On a response: the route's name for metrics.
#[derive(Clone, Copy)]
pub struct RouteName(pub &'static str);

/// On a response: the request counted as a write.
#[derive(Clone, Copy)]
pub struct Wrote;

/// On a request: its sender, behind any proxy of ours.
#[derive(Clone, Copy)]
pub struct Sender(pub IpAddr);

impl RouteLimits {
    pub const fn named(name: &'static str) -> Self {
        Self {
            name,
            rate: Rate::ByMethod,
            timeout: TIMEOUT,
            takes_credentials: false,
        }
    }

    /// Its requests count as reads, whatever their method.
    pub const fn as_reads(mut self) -> Self {
        self.rate = Rate::Reads;
        self
    }

    pub const fn without_rate(mut self) -> Self {
        self.rate = Rate::Free;
        self
    }

    /// An upload may take any time for as long as its bytes keep coming.
    pub const fn without_timeout(mut self) -> Self {
        self.timeout = Duration::MAX;
        self
    }

    pub const fn taking_credentials(mut self) -> Self {
        self.takes_credentials = true;
        self
    }

    /// The embedded registry has no `limiter`, and no limits.
    pub fn apply(self, limiter: Option<&Arc<Limiter>>, routes: Routes) -> Routes {
        let Some(limiter) = limiter.cloned() else {
            return routes;
        };
        routes.layer(middleware::from_fn(move |request, next| {
            limiter.clone().answer(self, request, next)
        }))
    }
}

/// Whose allowance a request is charged to.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Client {
    /// The id of a token or session that has been verified.
    Credential(String),
    Address(IpAddr),
}

/// A minute's allowance may be spent at once, and is restored evenly. `None` is no limit.
type Allowances = Option<DefaultKeyedRateLimiter<Client>>;

pub struct Limiter {
    app: Arc<App>,
    failed_sign_ins: Allowances,
    writes: Allowances,
    reads: Allowances,
}

impl Limiter {
    pub fn new(app: &Arc<App>) -> Arc<Self> {
        let per_minute = |count| {
            let quota = Quota::per_minute(NonZeroU32::new(count)?);
            Some(DefaultKeyedRateLimiter::keyed(quota))
        };
        let limits = &app.settings.limits;
        Arc::new(Self {
            failed_sign_ins: per_minute(limits.failed_sign_ins),
            writes: per_minute(limits.writes),
            reads: per_minute(limits.reads),
            app: app.clone(),
        })
    }

    /// Frees the memory of clients whose allowance is whole again.
    pub fn forget_idle_clients(&self) {
        let all = [&self.failed_sign_ins, &self.writes, &self.reads];
        for allowances in all.into_iter().flatten() {
            allowances.retain_recent();
            allowances.shrink_to_fit();
        }
    }

    async fn answer(
        self: Arc<Self>,
        limits: RouteLimits,
        request: Request,
        next: Next,
    ) -> Response {
        let Sender(address) = *request.extensions().get().expect("`serve` sets it");
        let is_write = limits.rate == Rate::ByMethod && !request.method().is_safe();
        let signs_in = request.headers().contains_key(header::AUTHORIZATION)
            || (limits.takes_credentials && is_write);
        let allowances = if is_write { &self.writes } else { &self.reads };
        let mut refusal = None;
        if limits.rate != Rate::Free && allowances.is_some() {
            let client = self.client(request.headers(), address).await;
            refusal = charge(allowances, client, "requests");
        }
        let mut response = match refusal {
            Some(refusal) => {
                Incoming::new(request.into_body()).drain().await;
                refusal
            }
            None => guarded(limits.timeout, next.run(request)).await,
        };
        if signs_in && response.status() == StatusCode::UNAUTHORIZED {
            let client = Client::Address(network_of(address));
            response = charge(&self.failed_sign_ins, client, "failed sign-ins").unwrap_or(response);
        }
        let extensions = response.extensions_mut();
        extensions.get_or_insert(RouteName(limits.name));
        if is_write {
            extensions.insert(Wrote);
        }
        response
    }

    /// A header that names no valid credential is charged to its sender's address.
    async fn client(&self, headers: &HeaderMap, address: IpAddr) -> Client {
        if let Some(secret) = bearer(headers).or_else(|| cookie(headers, SESSION))
            && let Ok(caller) = Caller::new(&self.app, Some(secret), None).await
        {
            return Client::Credential(caller.principal.token().to_owned());
        }
        Client::Address(network_of(address))
    }
}

/// Charges one request, and gives the refusal if the client has no allowance left.
fn charge(allowances: &Allowances, client: Client, what: &str) -> Option<Response> {
    let allowances = allowances.as_ref()?;
    let exceeded = allowances.check_key(&client).err()?;
    let seconds = exceeded.wait_time_from(allowances.clock().now()).as_secs() + 1;
    let error = Reason::RateLimited.error(
        format!("the registry has had too many {what} from you"),
        format!("Try again in {seconds} s."),
    );
    Some(([(header::RETRY_AFTER, seconds)], Refusal(error)).into_response())
}

/// Answers for a request that takes too long or panics, so that it fails alone.
async fn guarded(limit: Duration, answer: impl Future<Output = Response>) -> Response {
    let error = match tokio::time::timeout(limit, AssertUnwindSafe(answer).catch_unwind()).await {
        Ok(Ok(response)) => return response,
        Ok(Err(_)) => Reason::Internal.error(
            "the registry failed on this request",
            "Tell the registry's operator, whose log has the cause.",
        ),
        Err(_) => Reason::Timeout.error("the request took over a minute", "Try again."),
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

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_panic_fails_only_its_request() {
        let answer = guarded(TIMEOUT, crate::base::blocking(|| panic!("in a page")));
        assert_eq!(answer.await.status(), StatusCode::INTERNAL_SERVER_ERROR);
    }
}
