//! One streaming transport, over HTTP or into a router in this process, behind a blocking interface.
//!
//! The runtime, the client and the system's certificates are each set up only when first needed.

mod body;
mod connection;
mod failure;
mod secrets;
pub mod tls;

use std::collections::BTreeMap;
use std::io::Read;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use self::connection::Extras;
use axum::Router;
use axum::http::{self, HeaderMap, Method, StatusCode, header};
pub use body::Body;
pub use failure::failure;
use failure::stalled;
use futures_util::TryStreamExt;
pub use secrets::{PlainHttp, is_loopback};
use skillpkg_formats::protocol::license::TOKEN_COOKIE;
use skillpkg_formats::{Error, IoContext, Reason, Result};
use tokio::runtime::Runtime;
use tower::ServiceExt;
use url::Url;

use super::{variable, words};
use crate::base::{Config, Home};

const ATTEMPTS: u32 = 4;
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
const DEFAULT_STALL_SECONDS: u64 = 30;
const MOST_REDIRECTS: usize = 10;

pub struct Net {
    offline: bool,
    runtime: OnceLock<Runtime>,
    plain_http: PlainHttp,
    extras: BTreeMap<String, Extras>,
    client: OnceLock<Result<reqwest::Client>>,
    /// Ignores the proxy variables.
    direct_client: OnceLock<Result<reqwest::Client>>,
}

/// Every request that we make is safe to repeat.
#[derive(Clone)]
pub struct Request<'a> {
    pub method: Method,
    pub url: Url,
    pub token: Option<&'a str>,
    /// Download tokens of licences, separated by commas.
    pub licenses: String,
    pub body: &'a Body,
    /// The body holds a credential.
    pub has_secret_body: bool,
    /// Is asked about the URL, and about each that it redirects to.
    pub permit: &'a dyn Fn(&Url) -> Result<()>,
    /// Answers in this process, in place of the network.
    pub router: Option<&'a Router>,
}

pub struct Reply {
    pub status: StatusCode,
    pub headers: HeaderMap,
    /// After any redirects.
    pub url: Url,
    pub body: Box<dyn Read + Send>,
}

impl<'a> Request<'a> {
    pub fn get(url: Url, permit: &'a dyn Fn(&Url) -> Result<()>) -> Self {
        Self {
            method: Method::GET,
            url,
            token: None,
            licenses: String::new(),
            body: &Body::Empty,
            has_secret_body: false,
            permit,
            router: None,
        }
    }

    fn has_secret(&self) -> bool {
        self.token.is_some() || !self.licenses.is_empty() || self.has_secret_body
    }

    /// Becomes the request that `reply` redirects to, if it does. Credentials stay with their origin.
    fn follow(&mut self, reply: &Reply) -> Result<bool> {
        let status = reply.status.as_u16();
        let target = (reply.headers.get(header::LOCATION))
            .filter(|_| matches!(status, 301..=303 | 307 | 308))
            .and_then(|location| {
                self.url
                    .join(&String::from_utf8_lossy(location.as_bytes()))
                    .ok()
            });
        let Some(mut target) = target else {
            return Ok(false);
        };
        if target.scheme() != "https" && target.scheme() != self.url.scheme() {
            return Err(bad_redirect(&self.url, "to an address that is not HTTPS"));
        }
        if status == 303 || (status < 303 && self.method == Method::POST) {
            (self.method, self.body, self.has_secret_body) = (Method::GET, &Body::Empty, false);
        }
        if target.origin() == self.url.origin() {
            let _ = target.set_username(self.url.username());
            let _ = target.set_password(self.url.password());
        } else if self.has_secret_body {
            return Err(bad_redirect(&self.url, "a login to another host"));
        } else {
            (self.token, self.licenses) = (None, String::new());
        }
        self.url = target;
        Ok(true)
    }
}

fn bad_redirect(from: &Url, how: &str) -> Error {
    let message = format!("{} redirects {how}", origin(from));
    Reason::BadRedirect.error(message, "Check the URL, or tell the site's operator.")
}

impl Reply {
    /// The whole body, refusing more than `limit` bytes.
    pub fn bytes(&mut self, limit: u64) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        (&mut self.body)
            .take(limit + 1)
            .read_to_end(&mut bytes)
            .cannot("read", origin(&self.url))?;
        if bytes.len() as u64 > limit {
            let message = format!(
                "the reply from {} is over the limit of {}",
                origin(&self.url),
                words::size(limit)
            );
            return Err(Reason::LimitExceeded.error(message, "Check the URL."));
        }
        Ok(bytes)
    }

    pub fn is_html(&self) -> bool {
        self.headers
            .get(header::CONTENT_TYPE)
            .is_some_and(|value| value.as_bytes().starts_with(b"text/html"))
    }

    /// How long to wait before asking again, if asking again may help.
    fn pause(&self, backoff: Duration) -> Option<Duration> {
        let asked = self
            .headers
            .get(header::RETRY_AFTER)
            .and_then(|value| retry_after(value.to_str().ok()?));
        let pause = asked.unwrap_or(backoff);
        (matches!(self.status.as_u16(), 408 | 429 | 500 | 502..=504) && pause <= LONGEST_PAUSE)
            .then_some(pause)
    }
}

/// `Retry-After` is a number of seconds, or a date.
fn retry_after(value: &str) -> Option<Duration> {
    value.parse().map(Duration::from_secs).ok().or_else(|| {
        let date = jiff::fmt::rfc2822::parse(value).ok()?.timestamp();
        jiff::Timestamp::now().duration_until(date).try_into().ok()
    })
}

/// Scheme, host and port: what can be shown of any URL without showing a secret.
pub fn origin(url: &Url) -> String {
    url.origin().ascii_serialization()
}

pub fn require_online(offline: bool, what: impl std::fmt::Display) -> Result<()> {
    if offline {
        let message = format!("{what} is not in the cache, and `--offline` forbids a request");
        return Err(Reason::Offline.error(message, "Run the command once without `--offline`."));
    }
    Ok(())
}

impl Net {
    pub fn new(offline: bool, config: &Config, home: &Home) -> Self {
        Self {
            offline,
            plain_http: PlainHttp::new(&config.allow_http),
            extras: Extras::by_origin(config, home),
            runtime: OnceLock::new(),
            client: OnceLock::new(),
            direct_client: OnceLock::new(),
        }
    }

    pub fn runtime(&self) -> &Runtime {
        self.runtime.get_or_init(|| {
            let runtime = tokio::runtime::Builder::new_multi_thread()
                .worker_threads(1)
                .enable_all()
                .build();
            runtime.expect("the system can start a thread")
        })
    }

    pub fn require_online(&self, what: impl std::fmt::Display) -> Result<()> {
        require_online(self.offline, what)
    }

    pub fn plain_http(&self) -> &PlainHttp {
        &self.plain_http
    }

    /// Sends a request, and follows its redirects.
    pub fn send(&self, first: &Request) -> Result<Reply> {
        let mut request = first.clone();
        for _ in 0..=MOST_REDIRECTS {
            (request.permit)(&request.url)?;
            let reply = self.send_with_retries(&request)?;
            if !request.follow(&reply)? {
                return Ok(reply);
            }
        }
        Err(bad_redirect(&first.url, "more than 10 times"))
    }

    /// Tries again after a lost connection, a 429 or a passing server error.
    fn send_with_retries(&self, request: &Request) -> Result<Reply> {
        if request.router.is_none() {
            self.require_online(format!("what is needed from {}", origin(&request.url)))?;
        }
        for attempt in 1..ATTEMPTS {
            let backoff = FIRST_PAUSE * 3_u32.pow(attempt - 1);
            let outcome = self.runtime().block_on(self.attempt(request));
            let pause = match &outcome {
                _ if request.router.is_some() => None,
                Ok(reply) => reply.pause(backoff),
                Err(error) => (error.reason == Reason::Network).then_some(backoff),
            };
            match pause {
                Some(pause) => std::thread::sleep(pause),
                None => return outcome,
            }
        }
        self.runtime().block_on(self.attempt(request))
    }

    async fn attempt(&self, request: &Request<'_>) -> Result<Reply> {
        let sent = Arc::new(AtomicU64::new(0));
        let uri = request.url[url::Position::BeforePath..url::Position::AfterQuery]
            .parse()
            .map_err(|cause| {
                let message = format!("the request's address is not usable: {cause}");
                Reason::InvalidUrl.error(message, "Check the URL and the command's arguments.")
            })?;
        let mut head = http::Request::builder().method(&request.method);
        for (name, value) in request.body.headers() {
            head = head.header(name, value);
        }
        if let Some(token) = request.token {
            head = head.header(header::AUTHORIZATION, format!("Bearer {token}"));
        }
        if !request.licenses.is_empty() {
            let tokens = request.licenses.replace(',', "+");
            head = head.header(header::COOKIE, format!("{TOKEN_COOKIE}={tokens}"));
        }
        let (mut head, ()) = head
            .body(())
            .map_err(|_| {
                Reason::InvalidToken.error(
                    "the token has characters that a header cannot carry",
                    "Copy it again.",
                )
            })?
            .into_parts();
        let content = request.body.open(&sent);

        if let Some(router) = request.router {
            head.uri = uri;
            let Ok(response) = router
                .clone()
                .oneshot(http::Request::from_parts(
                    head,
                    axum::body::Body::new(content),
                ))
                .await;
            let (head, content) = response.into_parts();
            let body = body::reader(
                content.into_data_stream().map_err(std::io::Error::other),
                Duration::MAX,
                &request.url,
            );
            return Ok(Reply {
                status: head.status,
                headers: head.headers,
                url: request.url.clone(),
                body,
            });
        }

        let stall = stall_limit();
        let extras = self.extras.get(&origin(&request.url));
        let headers = extras.map(Extras::headers).transpose()?.unwrap_or_default();
        let avoids_proxy =
            (request.has_secret() || !headers.is_empty()) && self.plain_http.check(&request.url)?;
        for (name, value) in &headers {
            // A token keeps its header. A licence's cookie goes beside the proxy's.
            if name == header::COOKIE || !head.headers.contains_key(name) {
                head.headers.append(name, value.clone());
            }
        }
        let extras = extras.filter(|it| it.has_certificate() && request.url.scheme() == "https");
        let mut builder = self
            .client(avoids_proxy, extras)?
            .request(head.method, request.url.clone())
            .headers(head.headers);
        if !matches!(request.body, Body::Empty) {
            builder = builder.body(content);
        }
        let mut pending = std::pin::pin!(builder.send());
        // A slow upload is not a stall, so the clock restarts while bytes still leave.
        let response = loop {
            let before = sent.load(Ordering::Relaxed);
            match tokio::time::timeout(stall, &mut pending).await {
                Ok(response) => break response.map_err(|cause| failure(&request.url, cause))?,
                Err(_) if sent.load(Ordering::Relaxed) == before => {
                    return Err(stalled(&request.url, stall));
                }
                Err(_) => {}
            }
        };
        let (status, headers, url) = (
            response.status(),
            response.headers().clone(),
            response.url().clone(),
        );
        let source = url.clone();
        let chunks = response
            .bytes_stream()
            .map_err(move |cause| failure(&source, cause).into());
        Ok(Reply {
            status,
            headers,
            body: body::reader(chunks, stall, &url),
            url,
        })
    }

    fn client<'n>(
        &'n self,
        avoids_proxy: bool,
        extras: Option<&'n Extras>,
    ) -> Result<&'n reqwest::Client> {
        let build = || {
            let identity = extras.map(Extras::identity).transpose()?.flatten();
            let tls = tls::config(identity).map_err(|cause| {
                extras
                    .expect("only a certificate can be refused")
                    .invalid(cause)
            })?;
            let builder = reqwest::Client::builder()
                .user_agent(concat!("skillpkg/", env!("CARGO_PKG_VERSION")));
            // A window that covers a whole download saves round trips on HTTP/2.
            let builder = builder
                .http2_initial_stream_window_size(16 << 20)
                .http2_initial_connection_window_size(16 << 20);
            let builder = if avoids_proxy {
                builder.no_proxy()
            } else {
                builder
            };
            builder
                .redirect(reqwest::redirect::Policy::none())
                .tls_backend_preconfigured(tls)
                .build()
                .map_err(|cause| {
                    Reason::Network.error(
                        format!("cannot set up HTTP: {cause}"),
                        "Check the proxy variables.",
                    )
                })
        };
        let client = match extras {
            Some(extras) => &extras.client,
            None if avoids_proxy => &self.direct_client,
            None => &self.client,
        };
        client.get_or_init(build).as_ref().map_err(Error::clone)
    }
}

/// How long a connection may carry nothing before we give up on it.
pub fn stall_limit() -> Duration {
    let seconds = variable("SKILLPKG_TIMEOUT").and_then(|text| text.parse().ok());
    Duration::from_secs(seconds.unwrap_or(DEFAULT_STALL_SECONDS))
}
