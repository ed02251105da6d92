//! Ed25519 keys, signed statements, owner chains, age encryption and licences.
//!
//! Every signature is over a DSSE pre-authentication encoding: `DSSEv1`, the payload type's length,
//! the type, the payload's length and the payload, joined by spaces. The type keeps a signature for
//! one kind of document from standing for another.
//!
//! ```
//! use skillpkg_keys::{OwnerChain, Role, SigningKey};
//!
//! let (alice, ci) = (SigningKey::generate(), SigningKey::generate());
//! let chain = OwnerChain::start("@acme".parse()?, &alice);
//! let longer = chain.with_key(ci.member(Role::Publish), &alice, &[])?;
//! assert!(longer.satisfies(&chain.pin()).is_ok());
//! assert!(chain.satisfies(&longer.pin()).is_err());
//! # Ok::<(), skillpkg_formats::Error>(())
//! ```

mod chain;
pub mod dsse;
mod encryption;
mod key;
mod license;
mod member;
mod release;
mod secret;

pub use chain::OwnerChain;
pub use encryption::{Identity, Recipient, encrypt, is_encrypted};
pub use key::{PublicKey, SigningKey};
pub use license::{LicenseCode, VerifiedLicense, new_license_id, sign_license, unverified_license};
pub use member::{ListedKey, Member, Role};
pub use release::{VerifiedRelease, sign_release, unverified_claims};
