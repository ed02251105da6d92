//! An error as an HTTP response.

use axum::Json;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use skillpkg_formats::{Error, Reason};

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
    StatusCode::from_u16(error.reason.http_status()).expect("it is a status")
}

/// What a client is told of an error whose message may name paths and hosts.
pub fn discreet(error: &Error) -> Error {
    match status(error) {
        StatusCode::INTERNAL_SERVER_ERROR if error.reason != Reason::Internal => Reason::Storage
            .error(
                "the registry could not use its database or its storage",
                "Try again. If it persists, tell the registry's operator, whose log has the cause.",
            ),
        _ => error.clone(),
    }
}
