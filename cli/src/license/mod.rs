//! The buyer's side of licensed distribution.

mod installed;
mod keyring;
mod wallet;

pub use installed::{ignore_file, is_licensed_copy, protect, sealed_release, stub};
pub use keyring::Keyring;
pub use skillpkg_formats::protocol::license::needed;
use skillpkg_formats::protocol::wire::Release;
use skillpkg_keys::unverified_claims;
pub use wallet::{GivenLicenses, Wallet};

/// Whether a release says that it is licensed. Its signature is not checked.
pub fn is_licensed(release: &Release) -> bool {
    unverified_claims(&release.envelope).is_ok_and(|claims| claims.licensed.is_some())
}
