//! Ed25519 keys in OpenSSH's formats.

use std::fmt;
use std::str::FromStr;
use std::sync::OnceLock;

use ed25519_dalek::{Signature, Signer, VerifyingKey};
use hkdf::Hkdf;
use sha2::Sha256;
use skillpkg_formats::{Error, Reason, Result, serde_as_text};
use ssh_key::private::Ed25519Keypair;
use ssh_key::public::{Ed25519PublicKey, KeyData};
use ssh_key::{HashAlg, LineEnding, PrivateKey};
use zeroize::Zeroizing;

use crate::Identity;
use crate::secret::{open_ssh_key, random_seed, unusable};

/// Written as `ssh-ed25519 AAAA…`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PublicKey([u8; 32]);

impl PublicKey {
    /// `SHA256:…`, as `ssh-keygen -l` prints it.
    pub fn fingerprint(&self) -> String {
        self.key_data().fingerprint(HashAlg::Sha256).to_string()
    }

    pub(crate) fn verifies(&self, message: &[u8], signature: &[u8]) -> bool {
        let verify = || {
            VerifyingKey::from_bytes(&self.0)?
                .verify_strict(message, &Signature::from_slice(signature)?)
        };
        verify().is_ok()
    }

    fn key_data(&self) -> KeyData {
        Ed25519PublicKey(self.0).into()
    }
}

impl FromStr for PublicKey {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let key = ssh_key::PublicKey::from_openssh(text.trim()).ok();
        // The text is not quoted, in case it is a private key.
        key.and_then(|key| Some(Self(key.key_data().ed25519()?.0))).ok_or_else(|| {
            Reason::InvalidKey.error(
                "that is not an Ed25519 public key",
                "Ask its holder for the line that `skillpkg key show` prints, which starts with `ssh-ed25519`.",
            )
        })
    }
}

impl fmt::Display for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let key = ssh_key::PublicKey::from(self.key_data());
        f.write_str(&key.to_openssh().map_err(|_| fmt::Error)?)
    }
}

impl fmt::Debug for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.fingerprint())
    }
}

serde_as_text!(PublicKey);

/// A private key. It is wiped when dropped, and has no `Debug`.
pub struct SigningKey {
    key: ed25519_dalek::SigningKey,
    identity: OnceLock<Identity>,
}

impl SigningKey {
    pub fn generate() -> Self {
        Self::from_seed(&random_seed())
    }

    fn from_seed(seed: &[u8; 32]) -> Self {
        Self {
            key: ed25519_dalek::SigningKey::from_bytes(seed),
            identity: OnceLock::new(),
        }
    }

    /// Reads a private key file's text. `passphrase` is called only if the key is encrypted.
    pub fn from_openssh(text: &str, passphrase: impl FnOnce() -> Result<String>) -> Result<Self> {
        let key = open_ssh_key(text, passphrase)?;
        let pair = key.key_data().ed25519();
        let pair = pair.ok_or_else(|| unusable("is not an Ed25519 key"))?;
        Ok(Self::from_seed(pair.private.as_ref()))
    }

    pub fn to_openssh(&self) -> Zeroizing<String> {
        let pair = Ed25519Keypair::from_bytes(&Zeroizing::new(self.key.to_keypair_bytes()));
        let text = pair
            .and_then(|pair| PrivateKey::new(pair.into(), "skillpkg")?.to_openssh(LineEnding::LF));
        text.expect("an Ed25519 key encodes")
    }

    pub fn public(&self) -> PublicKey {
        PublicKey(self.key.verifying_key().to_bytes())
    }

    /// The post-quantum age identity that belongs to this key. It is derived from the key's seed,
    /// which breaking Ed25519 does not reveal, so there is one secret to back up.
    pub fn identity(&self) -> &Identity {
        self.identity.get_or_init(|| {
            let mut seed = Zeroizing::new([0; 32]);
            Hkdf::<Sha256>::new(None, self.key.as_bytes())
                .expand(b"skillpkg age identity v1", &mut *seed)
                .expect("32 bytes is a valid length");
            Identity::from_seed(&seed)
        })
    }

    pub(crate) fn sign(&self, message: &[u8]) -> [u8; 64] {
        self.key.sign(message).to_bytes()
    }
}
