//! One registry, served or embedded.

use std::fmt;
use std::sync::{Mutex, OnceLock};

use axum::Router;
use axum::http::{Method, StatusCode};
use serde::Serialize;
use serde::de::DeserializeOwned;
use skillpkg_formats::error::ErrorKind;
use skillpkg_formats::limits::MIB;
use skillpkg_formats::remote::Remote;
use skillpkg_formats::{Error, Result};
use url::Url;

use crate::context::Context;
use crate::net::{self, Body, Reply, Request};
use crate::policy::Gate;

/// How often a reply that breaks off is asked for again.
pub(super) const RESUMPTIONS: usize = 2;
const JSON_BYTES: u64 = 256 * MIB;

pub struct Registry<'a> {
    pub(super) context: &'a Context<'a>,
    endpoint: Endpoint,
    gate: Gate<'a>,
    /// The registry that this one mirrors, which is the one that policy judges.
    stands_in_for: Option<String>,
    /// The user's own flag, environment or config names it, and not only a project.
    pub is_users_choice: bool,
    license_tokens: Mutex<Vec<String>>,
}

enum Endpoint {
    Served {
        url: String,
        token: Option<String>,
    },
    /// The one in the user's home, opened at its first request.
    Embedded(OnceLock<Result<Router>>),
}

/// A registry's URL in the one spelling that tokens and pins are stored under.
pub fn base_url(text: &str) -> Result<String> {
    let url = text
        .trim()
        .parse::<Remote>()
        .ok()
        .filter(Remote::is_http)
        .ok_or_else(|| {
            Error::usage(
                "a registry's URL must start with `https://` or `http://`",
                "Write it as in `https://skills.example.com`.",
            )
        })?;
    Ok(url
        .as_str()
        .split(['?', '#'])
        .next()
        .unwrap_or_default()
        .trim_end_matches('/')
        .to_owned())
}

impl<'a> Registry<'a> {
    /// `url` comes from [`base_url`].
    pub(super) fn served(
        context: &'a Context<'a>,
        gate: &Gate<'a>,
        url: String,
        token: Option<String>,
    ) -> Self {
        Self {
            endpoint: Endpoint::Served { url, token },
            ..Self::embedded(context, gate)
        }
    }

    pub(super) fn embedded(context: &'a Context<'a>, gate: &Gate<'a>) -> Self {
        Self {
            context,
            endpoint: Endpoint::Embedded(OnceLock::new()),
            gate: gate.clone(),
            stands_in_for: None,
            is_users_choice: true,
            license_tokens: Mutex::default(),
        }
    }

    pub(super) fn mirroring(self, url: String) -> Self {
        Self {
            stands_in_for: Some(url),
            ..self
        }
    }

    pub fn check_policy(&self) -> Result<()> {
        self.gate
            .check_source(self.stands_in_for.as_deref().unwrap_or(self.key()))
    }

    /// For an upload or a signed request. A registry that the user has no token for would refuse it,
    /// or else could keep it or pass it on.
    pub fn signed_in(&self) -> Result<&Self> {
        self.check_policy()?;
        match &self.endpoint {
            Endpoint::Served { token: None, .. } => {
                let message = format!("{self}: this needs a token, and you have none for it");
                Err(Error::new("unauthorized", message, self.login_hint()))
            }
            _ => Ok(self),
        }
    }

    fn login_hint(&self) -> String {
        format!(
            "Run `skillpkg login {0}`, or in CI set `SKILLPKG_TOKEN` together with `SKILLPKG_REGISTRY={0}`.",
            self.key()
        )
    }

    /// `None` for the embedded registry.
    pub fn url(&self) -> Option<&str> {
        match &self.endpoint {
            Endpoint::Served { url, .. } => Some(url),
            Endpoint::Embedded(_) => None,
        }
    }

    /// Sends a licence's download token with every later request.
    pub fn add_license_token(&self, token: String) {
        self.license_tokens
            .lock()
            .expect("no thread panics")
            .push(token);
    }

    /// What the trust store and reports call this registry.
    pub fn key(&self) -> &str {
        self.url().unwrap_or("local")
    }

    /// `path` starts with `/`, and may have a query.
    pub fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        self.exchange(|| self.send(Method::GET, path, Body::Empty))
    }

    pub fn call<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        body: &impl Serialize,
    ) -> Result<T> {
        self.exchange(|| self.send(method.clone(), path, Body::json(body)))
    }

    /// Asks again if a reply breaks off; [`Self::send`] has its own retries until one begins.
    fn exchange<T: DeserializeOwned>(&self, send: impl Fn() -> Result<Reply>) -> Result<T> {
        for _ in 0..RESUMPTIONS {
            match self.json(send()?) {
                Err(error) if error.reason == "network" => {}
                outcome => return outcome,
            }
        }
        self.json(send()?)
    }

    /// Gives a successful reply, or the registry's refusal as an error.
    pub fn send(&self, method: Method, path: &str, body: Body) -> Result<Reply> {
        self.check_policy()?;
        let (base, token, router) = match &self.endpoint {
            Endpoint::Served { url, token } => (url.as_str(), token.as_deref(), None),
            Endpoint::Embedded(router) => {
                let folder = self.context.home.embedded_registry();
                let open = || {
                    self.context
                        .net
                        .runtime()
                        .block_on(skillpkg_registry_server::embedded(&folder))
                };
                (
                    "http://local",
                    None,
                    Some(router.get_or_init(open).as_ref().map_err(Error::clone)?),
                )
            }
        };
        let url = Url::parse(&format!("{base}{path}")).expect("a path extends a valid URL");
        let licenses = self
            .license_tokens
            .lock()
            .expect("no thread panics")
            .join(",");
        let own = url.origin();
        let permit = |url: &Url| match url.origin() == own {
            true => Ok(()),
            false => self.gate.check_url(url),
        };
        let request = Request {
            has_secret_body: method == Method::POST && path == "/v1/login",
            method,
            url,
            token,
            licenses,
            body: &body,
            permit: &permit,
            router,
        };
        let reply = self
            .context
            .net
            .send(&request)
            .map_err(|error| match error.kind {
                ErrorKind::Integrity => error,
                _ => error.about("the registry did not answer"),
            })?;
        if reply.status.is_success() && !reply.is_html() {
            return Ok(reply);
        }
        Err(self.refusal(&request, reply))
    }

    pub fn json<T: DeserializeOwned>(&self, mut reply: Reply) -> Result<T> {
        serde_json::from_slice(&reply.bytes(JSON_BYTES)?).map_err(|cause| {
            self.not_a_registry(&format!("something other than the expected JSON ({cause})"))
        })
    }

    fn refusal(&self, request: &Request, mut reply: Reply) -> Error {
        let status = reply.status;
        let stated = reply
            .bytes(MIB)
            .ok()
            .and_then(|bytes| serde_json::from_slice::<Error>(&bytes).ok());
        let mut error = match stated {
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
            error = error
                .about(format!(
                    "{self} sent a redirect to {target}, where your token is not forwarded"
                ))
                .suggest(format!(
                    "If the registry has moved, use its new URL and run `skillpkg login {target}`."
                ));
        } else if status == StatusCode::UNAUTHORIZED {
            let hint = self.login_hint();
            error = error.about(self).suggest(format!(
                "{hint}\nFor a licensed skill, use its install link or `--license CODE`."
            ));
        }
        error
    }

    fn not_a_registry(&self, answer: &str) -> Error {
        Error::new(
            "bad_registry_reply",
            format!("{self} answered with {answer}"),
            "Check the registry's URL. A proxy, a login page or an outage may be in the way.",
        )
    }
}

impl fmt::Display for Registry<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.url() {
            Some(url) => write!(f, "the registry at {url}"),
            None => f.write_str("this machine's registry"),
        }
    }
}
