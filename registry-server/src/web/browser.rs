//! A browser's session, and the check that a form came from our own page.

use std::convert::Infallible;
use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderName, header};
use axum::response::{IntoResponse, Redirect, Response};
use maud::{Markup, html};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use skillpkg_formats::{Digest, Reason, Result};

use crate::App;
use crate::base::error::bad_request;
use crate::operations::Caller;
use crate::routes::Refusal;
use crate::routes::extract::{SESSION, cookie};

pub struct Browser {
    pub app: Arc<App>,
    pub headers: HeaderMap,
    /// What form tokens derive from.
    pub secret: Option<String>,
    caller: Result<Caller>,
}

impl Browser {
    pub async fn new(app: &Arc<App>, headers: &HeaderMap) -> Self {
        let secret = cookie(headers, SESSION);
        let caller = match Caller::new(app, secret, None).await {
            Err(error) if error.reason == Reason::Unauthorized && secret.is_some() => {
                Caller::new(app, None, None).await
            }
            caller => caller,
        };
        Self {
            app: app.clone(),
            headers: headers.clone(),
            secret: secret.map(str::to_owned),
            caller,
        }
    }

    /// Refuses a visitor to a private registry.
    pub fn caller(&self) -> Result<&Caller> {
        self.caller.as_ref().map_err(Clone::clone)
    }

    pub fn signed_in(&self) -> Option<&Caller> {
        let caller = self.caller.as_ref().ok()?;
        caller.principal.account().map(|_| caller)
    }

    /// `path` starts with `/`.
    pub fn link(&self, path: &str) -> String {
        format!("{}{path}", self.app.settings.prefix())
    }

    pub fn url(&self) -> String {
        self.app.settings.url_for(&self.headers)
    }

    pub fn redirect(&self, path: &str) -> Response {
        Redirect::to(&self.link(path)).into_response()
    }

    pub fn set_cookie(&self, name: &str, value: &str, seconds: i64) -> [(HeaderName, String); 1] {
        let (path, secure) = (self.link("/"), self.url().starts_with("https:"));
        let secure = if secure { "; Secure" } else { "" };
        let cookie = format!(
            "{name}={value}; Path={path}; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}"
        );
        [(header::SET_COOKIE, cookie)]
    }

    fn form_token(&self) -> Option<String> {
        Some(Digest::of(format!("form {}", self.secret.as_ref()?)).hex())
    }

    /// Every form that changes something is made here.
    pub fn form(&self, action: &str, class: &str, fields: Markup) -> Markup {
        html! {
            form.(class) method="post" action=(self.link(action)) {
                input type="hidden" name="csrf" value=[self.form_token()];
                (fields)
            }
        }
    }
}

impl FromRequestParts<Arc<App>> for Browser {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self, Infallible> {
        Ok(Self::new(app, &parts.headers).await)
    }
}

/// A form's fields, once its token has matched the browser's cookie.
pub struct Submitted<T>(pub Browser, pub T);

#[derive(Deserialize)]
struct Guard {
    #[serde(default)]
    csrf: String,
}

impl<T: DeserializeOwned> FromRequest<Arc<App>> for Submitted<T> {
    type Rejection = Refusal;

    async fn from_request(request: Request, app: &Arc<App>) -> Result<Self, Refusal> {
        let browser = Browser::new(app, request.headers()).await;
        let body = Bytes::from_request(request, app).await;
        let body = body.map_err(|why| bad_request(why.body_text()))?;
        let Guard { csrf } = serde_urlencoded::from_bytes(&body).map_err(bad_request)?;
        // A sibling host can plant cookies, but cannot make a browser call it the same origin.
        let site = browser.headers.get("sec-fetch-site");
        let is_foreign = site.is_some_and(|site| site != "same-origin");
        if is_foreign || browser.form_token().map(Digest::of) != Some(Digest::of(csrf)) {
            let suggestion = "Go back, reload the page and send it again.";
            let message = "the form has expired, or came from another site";
            return Err(Reason::Forbidden.error(message, suggestion).into());
        }
        let fields = serde_urlencoded::from_bytes(&body).map_err(bad_request)?;
        Ok(Self(browser, fields))
    }
}
