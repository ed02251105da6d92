//! Requests that the registry itself makes: to its upstream and its sign-in provider.

use std::error::Error;
use std::time::Duration;

use rustls::crypto::CryptoProvider;
use rustls::crypto::ring::{self, kx_group};

/// The cryptography of every TLS connection, the command line's too.
#[expect(
    deprecated,
    reason = "ring lacks post-quantum key exchange, but builds with a C compiler alone"
)]
pub fn tls_provider() -> CryptoProvider {
    CryptoProvider {
        // Only the first group's key is sent. For ring's own first, P-384, OpenSSL asks again: a round trip.
        kx_groups: vec![kx_group::X25519, kx_group::SECP256R1, kx_group::SECP384R1],
        ..ring::default_provider()
    }
}

/// HTTP clients take rustls's default provider, of which this build has none until one is named.
pub fn use_ring_for_tls() {
    let _already_set = tls_provider().install_default();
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
    Vec::from_iter(chain.map(ToString::to_string)).join(": ")
}
