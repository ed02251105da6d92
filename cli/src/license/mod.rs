//! Licensed distribution: the buyer's side in [`Wallet`], and the publisher's in [`Books`].

mod books;
mod installed;
mod keyring;
mod link;
mod wallet;

pub use books::{Books, Issued, Terms};
pub use installed::{ignore_file, is_licensed_copy, protect, sealed_files, stub};
pub use keyring::Keyring;
pub use link::follow_link;
pub use skillpkg_formats::license::needed;
pub use wallet::Wallet;

pub fn now() -> i64 {
    jiff::Timestamp::now().as_second()
}
