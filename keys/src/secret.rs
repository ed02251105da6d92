//! Where secrets come from: the system's random bytes, and SSH key files.

use skillpkg_formats::{Error, Reason, Result};
use ssh_key::PrivateKey;
use zeroize::Zeroizing;

pub fn random_seed() -> Zeroizing<[u8; 32]> {
    let mut seed = Zeroizing::new([0; 32]);
    getrandom::fill(&mut *seed).expect("the system provides random bytes");
    seed
}

pub fn open_ssh_key(text: &str, passphrase: impl FnOnce() -> Result<String>) -> Result<PrivateKey> {
    // CI systems often store a secret with other line ends or indentation.
    let lines = text
        .trim_start_matches('\u{feff}')
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty());
    let text = Zeroizing::new(lines.collect::<Vec<_>>().join("\n"));
    let key =
        PrivateKey::from_openssh(&*text).map_err(|_| unusable("is not an OpenSSH private key"))?;
    if !key.is_encrypted() {
        return Ok(key);
    }
    key.decrypt(&*Zeroizing::new(passphrase()?)).map_err(|_| {
        Reason::WrongPassphrase.error("the key does not open with that passphrase", "Try again.")
    })
}

pub fn unusable(why: &str) -> Error {
    Reason::InvalidKey.error(
        format!("the signing key {why}"),
        "Use a key from `skillpkg key new` or `ssh-keygen -t ed25519`.",
    )
}
