//! Extractors whose refusals have the API's error shape.

use std::sync::Arc;

use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode, header};
use serde::de::DeserializeOwned;
use skillpkg_formats::protocol::license::TOKEN_COOKIE;
use skillpkg_formats::{PackageName, Result};

use super::Refusal;
use crate::App;
use crate::base::error::{bad_request, over_limit};
use crate::operations::Caller;

pub const JSON_BYTES: usize = 8 << 20;

/// Holds a session's secret, or before sign-in a random value that only protects the form.
pub const SESSION: &str = "skillpkg_session";

pub struct Body<T>(pub T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequest<S> for Body<T> {
    type Rejection = Refusal;

    async fn from_request(request: Request, state: &S) -> Result<Self, Refusal> {
        match axum::Json::from_request(request, state).await {
            Ok(axum::Json(value)) => Ok(Self(value)),
            Err(why) if why.status() == StatusCode::PAYLOAD_TOO_LARGE => {
                Err(over_limit("the body", "8 MiB").into())
            }
            Err(why) => Err(bad_request(why.body_text()).into()),
        }
    }
}

pub struct Path<T>(pub T);

impl<T: DeserializeOwned + Send, S: Send + Sync> FromRequestParts<S> for Path<T> {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Refusal> {
        let path = axum::extract::Path::from_request_parts(parts, state).await;
        Ok(Self(path.map_err(|why| bad_request(why.body_text()))?.0))
    }
}

pub struct Query<T>(pub T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequestParts<S> for Query<T> {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Refusal> {
        let query = axum::extract::Query::try_from_uri(&parts.uri);
        Ok(Self(query.map_err(|why| bad_request(why.body_text()))?.0))
    }
}

pub fn cookie<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    let lines = headers.get_all(header::COOKIE).iter();
    let pairs = lines.flat_map(|line| line.to_str().unwrap_or_default().split(';'));
    let mut values = pairs.filter_map(|pair| pair.trim().strip_prefix(name)?.strip_prefix('='));
    values.find(|value| !value.is_empty())
}

/// Splits a decoded path into the package that it starts with, of one or two segments, and the rest.
pub fn split_package(path: &str) -> Result<(PackageName, &str)> {
    let slashes_in_name = usize::from(path.starts_with('@'));
    let slash = path.match_indices('/').nth(slashes_in_name);
    let (name, rest) = slash.map_or((path, ""), |(at, _)| (&path[..at], &path[at + 1..]));
    Ok((name.parse()?, rest))
}

/// The address of this machine that a request arrived at. Unlike `Host`, its sender cannot choose it.
#[derive(Clone, Copy)]
pub struct Listening(pub std::net::SocketAddr);

/// The API takes only a bearer token, never a session, so another site cannot act through a browser.
impl FromRequestParts<Arc<App>> for Caller {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self, Refusal> {
        Ok(Self::new(app, bearer(&parts.headers), None).await?)
    }
}

/// A caller whose download tokens count. Every other route ignores them.
pub struct WithLicenses(pub Caller);

impl FromRequestParts<Arc<App>> for WithLicenses {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self, Refusal> {
        let (secret, tokens) = (bearer(&parts.headers), cookie(&parts.headers, TOKEN_COOKIE));
        Ok(Self(Caller::new(app, secret, tokens).await?))
    }
}

pub fn bearer(headers: &HeaderMap) -> Option<&str> {
    let value = headers.get(header::AUTHORIZATION)?;
    match value.to_str().unwrap_or_default().split_once(' ') {
        Some((scheme, secret)) if scheme.eq_ignore_ascii_case("bearer") => Some(secret.trim()),
        _ => Some(""),
    }
}
