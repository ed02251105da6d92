//! The registry's refusals, and the status that each reason is sent with.

use std::fmt::Display;

use axum::Json;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use skillpkg_formats::Error;
use skillpkg_formats::error::ErrorKind;

pub type Reply<T> = Result<T, Refusal>;

/// An error on its way to a client. The response keeps it as an extension, for pages and the log.
pub struct Refusal(pub Error);

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self(error)
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let status = status(&self.0);
        let mut response = (status, Json(&self.0)).into_response();
        let advice = match status {
            StatusCode::UNAUTHORIZED => Some((header::WWW_AUTHENTICATE, "Bearer")),
            StatusCode::SERVICE_UNAVAILABLE => Some((header::RETRY_AFTER, "2")),
            _ => None,
        };
        let advice = advice.map(|(name, value)| (name, HeaderValue::from_static(value)));
        response.headers_mut().extend(advice);
        response.extensions_mut().insert(self.0);
        response
    }
}

fn status(error: &Error) -> StatusCode {
    match &*error.reason {
        _ if error.kind == ErrorKind::Integrity => StatusCode::UNPROCESSABLE_ENTITY,
        "unauthorized" => StatusCode::UNAUTHORIZED,
        "forbidden" | "no_seat_left" => StatusCode::FORBIDDEN,
        reason if reason.starts_with("license_") => StatusCode::FORBIDDEN,
        "not_found" | "no_wrap" => StatusCode::NOT_FOUND,
        "timeout" => StatusCode::REQUEST_TIMEOUT,
        "version_exists" | "name_taken" | "conflict" | "was_licensed" => StatusCode::CONFLICT,
        "purged" => StatusCode::GONE,
        "limit_exceeded" => StatusCode::PAYLOAD_TOO_LARGE,
        "rate_limited" => StatusCode::TOO_MANY_REQUESTS,
        "io" | "database" | "storage" | "internal" => StatusCode::INTERNAL_SERVER_ERROR,
        "upstream" => StatusCode::BAD_GATEWAY,
        "unavailable" => StatusCode::SERVICE_UNAVAILABLE,
        _ => StatusCode::BAD_REQUEST,
    }
}

/// What a client is told of an error whose message may name paths and hosts.
pub fn discreet(error: &Error) -> Error {
    match status(error) {
        StatusCode::INTERNAL_SERVER_ERROR if error.reason != "internal" => Error::new(
            "storage",
            "the registry could not use its database or its storage",
            "Try again. If it persists, tell the registry's operator, whose log has the cause.",
        ),
        _ => error.clone(),
    }
}

/// The one answer for what is missing and for what the caller may not know of.
pub fn not_found(what: impl Display) -> Error {
    Error::new(
        "not_found",
        format!("{what} was not found"),
        "Check the spelling. If it is private, sign in as someone who may read it.",
    )
}

pub fn unauthorized(why: &str) -> Error {
    Error::new("unauthorized", why, "Sign in, or send a valid token.")
}

pub fn bad_request(why: impl Display) -> Error {
    Error::new(
        "bad_request",
        format!("the request is not valid: {why}"),
        "Compare it with the registry's `/openapi.json`, or upgrade skillpkg.",
    )
}

pub fn over_limit(what: &str, limit: impl Display) -> Error {
    Error::new(
        "limit_exceeded",
        format!("{what} is over the registry's limit of {limit}"),
        "Send less at a time.",
    )
}
