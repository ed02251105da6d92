//! Requests that the registry itself makes: to its upstream and its sign-in provider.

use std::error::Error;
use std::time::Duration;

/// HTTP clients take rustls's default provider, of which this build has none until one is named.
#[expect(deprecated, reason = "ring is the one provider that this build has")]
pub fn use_ring_for_tls() {
    let _already_set = rustls::crypto::ring::default_provider().install_default();
}

pub fn client() -> reqwest::ClientBuilder {
    use_ring_for_tls();
    reqwest::Client::builder()
        .user_agent(concat!("skillpkg/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(Duration::from_secs(3))
        .read_timeout(Duration::from_secs(10))
}

/// An error with all that led to it.
pub fn causes(error: &dyn Error) -> String {
    let chain = std::iter::successors(Some(error), |&error| error.source());
    chain
        .map(ToString::to_string)
        .collect::<Vec<_>>()
        .join(": ")
}
