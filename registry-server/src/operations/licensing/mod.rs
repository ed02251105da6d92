//! Licensed distribution. The registry holds ciphertext and wraps, and can open neither.

pub mod buyers;
pub mod ledger;
pub mod releases;

use skillpkg_formats::{Error, PackageName, Reason};

/// Tells a client to read the ledger again, and to redo its change.
fn moved_on(name: &PackageName, what: &str) -> Error {
    Reason::Conflict.error(
        format!("the {what} of `{name}` changed in the meantime"),
        "Run the command again.",
    )
}
