//! Licensed distribution: the buyer's side in [`Wallet`], and the publisher's in [`Books`].

mod books;
mod copies;
mod installed;
mod keyring;
mod link;
mod listing;
mod wallet;

pub use books::{Books, Issued, Terms};
pub use copies::copy_is_private;
pub use installed::{Unsealed, ignore_file, is_licensed_copy, protect, stub, unseal};
pub use keyring::Keyring;
pub use link::open_sources;
pub use listing::{licensed_release, locked_release};
pub use skillpkg_formats::license::needed;
pub use wallet::Wallet;

pub fn now() -> i64 {
    jiff::Timestamp::now().as_second()
}
