//! Sends one request to a registry, and reads its reply or its refusal.

use axum::http::{Method, StatusCode};
use serde::Serialize;
use serde::de::DeserializeOwned;
use skillpkg_formats::limits::MIB;
use skillpkg_formats::{Error, ErrorKind, Reason, Result};
use skillpkg_registry_server::embedded;
use url::Url;

use super::Endpoint;
use crate::base::net::{self, Body, Reply, Request};
use crate::client::Client;

/// How often a reply that breaks off is asked for again.
pub(super) const RESUMPTIONS: usize = 2;
const JSON_BYTES: u64 = 256 * MIB;

/// The one route whose request holds a credential in its body.
pub(super) const LOGIN: &str = "/v1/login";

impl Client {
    /// For an upload or a signed request, which a registry that the user has no token for could keep or pass on.
    pub(super) fn signed_in(&self) -> Result<&Self> {
        if let Endpoint::Served { token: None, .. } = &*self.0.endpoint {
            let message = format!("{}: this needs a token, and you have none for it", self.0);
            return Err(Reason::Unauthorized.error(message, self.0.login_hint()));
        }
        Ok(self)
    }

    /// `path` starts with `/`, and may have a query.
    pub(super) fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        self.exchange(|| self.send(Method::GET, path, Body::Empty))
    }

    pub(super) fn post<T: DeserializeOwned>(&self, path: &str, body: &impl Serialize) -> Result<T> {
        self.exchange(|| self.send(Method::POST, path, Body::json(body)))
    }

    /// Asks again if a reply breaks off; [`Self::send`] has its own retries until one begins.
    fn exchange<T: DeserializeOwned>(&self, send: impl Fn() -> Result<Reply>) -> Result<T> {
        for _ in 0..RESUMPTIONS {
            match self.json(send()?) {
                Err(error) if error.reason == Reason::Network => {}
                outcome => return outcome,
            }
        }
        self.json(send()?)
    }

    /// Gives a successful reply, or the registry's refusal as an error.
    pub(super) fn send(&self, method: Method, path: &str, body: Body) -> Result<Reply> {
        let (registry, net) = (&self.0, &self.0.context.net);
        let (base, token, router) = match &*registry.endpoint {
            Endpoint::Served { url, token } => (url.as_str(), token.as_deref(), None),
            Endpoint::Embedded(router) => {
                let folder = registry.context.home.embedded_registry();
                let open = || net.runtime().block_on(embedded(&folder));
                let router = router.get_or_init(open).as_ref().map_err(Error::clone)?;
                ("http://local", None, Some(router))
            }
        };
        let url = Url::parse(&format!("{base}{path}")).expect("a path extends a valid URL");
        let licenses = registry.license_tokens().join(",");
        let own = url.origin();
        let permit = |url: &Url| match url.origin() == own {
            true => Ok(()),
            false => registry.policies.check_url(url),
        };
        let request = Request {
            has_secret_body: method == Method::POST && path == LOGIN,
            method,
            url,
            token,
            licenses,
            body: &body,
            permit: &permit,
            router,
        };
        let reply = net.send(&request).map_err(|error| match error.kind {
            ErrorKind::Integrity => error,
            _ => error.about("the registry did not answer"),
        })?;
        if reply.status.is_success() && !reply.is_html() {
            return Ok(reply);
        }
        Err(self.refusal(&request, reply))
    }

    pub(super) fn json<T: DeserializeOwned>(&self, mut reply: Reply) -> Result<T> {
        serde_json::from_slice(&reply.bytes(JSON_BYTES)?).map_err(|cause| {
            self.not_a_registry(&format!("something other than the expected JSON ({cause})"))
        })
    }

    fn refusal(&self, request: &Request, mut reply: Reply) -> Error {
        let (registry, status) = (&self.0, reply.status);
        let bytes = reply.bytes(MIB).unwrap_or_default();
        let stated = serde_json::from_slice::<Error>(&bytes).ok();
        let error = match stated {
            // The registry refuses a bad signature or digest with 422.
            Some(error) if status == StatusCode::UNPROCESSABLE_ENTITY => {
                error.of_kind(ErrorKind::Integrity)
            }
            Some(error) => error,
            None if reply.is_html() => {
                self.not_a_registry(&format!("an HTML page ({status}) in place of JSON"))
            }
            None => self.not_a_registry(&format!("HTTP {status}")),
        };
        if reply.url.origin() != request.url.origin() {
            let target = net::origin(&reply.url);
            let what = format!(
                "{registry} sent a redirect to {target}, where your token is not forwarded"
            );
            let hint = format!(
                "If the registry has moved, use its new URL and run `skillpkg login {target}`."
            );
            error.about(what).suggest(hint)
        } else if status == StatusCode::UNAUTHORIZED {
            let licensed = "For a licensed skill, use its install link or `--license CODE`.";
            let hint = format!("{}\n{licensed}", registry.login_hint());
            error.about(registry).suggest(hint)
        } else {
            error
        }
    }

    fn not_a_registry(&self, answer: &str) -> Error {
        Reason::BadRegistryReply.error(
            format!("{} answered with {answer}", self.0),
            "Check the registry's URL. A proxy, a login page or an outage may be in the way.",
        )
    }
}
