//! Puts a failed request into words.

use std::error::Error as _;
use std::time::Duration;

use skillpkg_formats::{Error, Reason};
use url::Url;

use super::origin;

pub fn stalled(url: &Url, after: Duration) -> Error {
    Reason::Timeout.error(format!(
            "the connection to {} stalled for {} seconds",
            origin(url),
            after.as_secs()
        ),
        "Check the network and any proxy, and try again. `SKILLPKG_TIMEOUT` sets the seconds to wait.",
    )
}

/// Names the layer that failed: name look-up, proxy, TLS or the connection.
pub fn failure(url: &Url, error: reqwest::Error) -> Error {
    let error = error.without_url();
    let mut causes: Vec<String> = std::iter::successors(error.source(), |&cause| cause.source())
        .map(ToString::to_string)
        .collect();
    causes.dedup();
    let causes = if causes.is_empty() {
        error.to_string()
    } else {
        causes.join(": ")
    };
    let (origin, verb) = (
        origin(url),
        if error.is_connect() {
            "cannot connect to"
        } else {
            "lost the connection to"
        },
    );
    let message = format!("{verb} {origin}: {causes}");
    let failure = if causes.contains("certificate") {
        Reason::Tls.error(message, "If it uses a private CA, add that to the system's store or name it in `SSL_CERT_FILE`.")
    } else if causes.contains("tunnel error") {
        Reason::Network.error(format!("the proxy would not open a connection to {origin}: {causes}"), "Check the address, user and password in `HTTPS_PROXY`, or list this host in `NO_PROXY`.")
    } else {
        Reason::Network.error(message, "Check that the server is up, and the URL, the network and `HTTPS_PROXY` and `NO_PROXY`.")
    };
    failure.because(error)
}
