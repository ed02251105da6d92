//! The buyer's side of licensed distribution.

mod installed;
mod keyring;
mod wallet;

pub use installed::{ignore_file, is_licensed_copy, protect, sealed_release, stub};
pub use keyring::Keyring;
pub use skillpkg_formats::protocol::license::needed;
pub use wallet::{GivenLicenses, Wallet};
