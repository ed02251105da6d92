//! The registry's common refusals.

use std::fmt::Display;

use skillpkg_formats::{Error, Reason};

/// The one answer for what is missing and for what the caller may not know of.
pub fn not_found(what: impl Display) -> Error {
    Reason::NotFound.error(
        format!("{what} was not found"),
        "Check the spelling. If it is private, sign in as someone who may read it.",
    )
}

/// [`not_found`], for a package or a namespace.
pub fn no_such(name: impl Display) -> Error {
    not_found(format!("`{name}`"))
}

pub fn unauthorized(why: &str) -> Error {
    Reason::Unauthorized.error(why, "Sign in, or send a valid token.")
}

pub fn bad_request(why: impl Display) -> Error {
    Reason::BadRequest.error(
        format!("the request is not valid: {why}"),
        "Compare it with the registry's `/openapi.json`, or upgrade skillpkg.",
    )
}

pub fn over_limit(what: &str, limit: impl Display) -> Error {
    Reason::LimitExceeded.error(
        format!("{what} is over the registry's limit of {limit}"),
        "Send less at a time.",
    )
}
