//! age encryption: who can be encrypted to, the secrets that decrypt, and streams.

use std::collections::BTreeSet;
use std::io::{self, BufRead, Read, Write};
use std::str::FromStr;
use std::sync::Arc;

use age::secrecy::ExposeSecret;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bech32::{Bech32, Hrp};
use skillpkg_formats::{Digest, Error, Reason, Result};
use zeroize::Zeroizing;

const AGE_HEADER: &[u8] = b"age-encryption.org/v1\n";

/// A public key to encrypt to.
pub struct Recipient {
    text: String,
    key: Box<dyn age::Recipient + Send + Sync>,
}

impl Recipient {
    /// Its one spelling: an SSH key has no comment.
    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// What the registry files its wraps under.
    pub fn holder(&self) -> Digest {
        Digest::of(&self.text)
    }

    /// Encrypts a short secret into an age file of its own, in base64.
    pub fn wrap(&self, secret: &[u8]) -> Result<String> {
        let mut file = Vec::new();
        encrypt(&[self], &mut file, |writer| {
            writer.write_all(secret).map_err(cannot_encrypt)
        })?;
        Ok(STANDARD.encode(file))
    }
}

impl FromStr for Recipient {
    type Err = Error;

    /// Takes an age recipient, an SSH public key, or the line from `skillpkg key show`.
    #[expect(
        deprecated,
        reason = "buyers may bring classic keys, although we mint none"
    )]
    fn from_str(text: &str) -> Result<Self> {
        // `age-keygen` repeats a private key's recipient in a comment, but a comment may also hold an old one.
        let (comments, lines): (Vec<_>, Vec<_>) = text.lines().partition(|line| is_comment(line));
        let mut found = public_keys(&lines);
        if found.is_empty() {
            found = public_keys(&comments);
        }
        // The text is never quoted, in case it is a private key.
        if found.len() > 1 {
            return Err(Reason::InvalidKey.error(
                format!("that is {} public keys, and one is needed", found.len()),
                "Pass only the line of the key to encrypt to.",
            ));
        }
        let text = found.pop_first().unwrap_or_default();
        let key = boxed::<age::pq::Recipient>(&text)
            .or_else(|| boxed::<age::x25519::Recipient>(&text))
            .or_else(|| boxed::<age::ssh::Recipient>(&text));
        key.map(|key| Self { text, key }).ok_or_else(|| {
            Reason::InvalidKey.error(
                "that is not a public key to encrypt to",
                "Use a recipient from `age-keygen`, or an SSH public key: Ed25519, or RSA of at least 2048 bits.",
            )
        })
    }
}

fn boxed<R: age::Recipient + FromStr + Send + Sync + 'static>(
    text: &str,
) -> Option<Box<dyn age::Recipient + Send + Sync>> {
    Some(Box::new(text.parse::<R>().ok()?))
}

fn is_comment(line: &str) -> bool {
    line.trim_start().starts_with('#')
}

/// What looks like a public key in `lines`, each in its one spelling.
fn public_keys(lines: &[&str]) -> BTreeSet<String> {
    /// That of an X25519 recipient. A shorter word is part of an SSH key's comment.
    const SHORTEST_AGE: usize = 62;
    let words = lines.iter().flat_map(|line| line.split_whitespace());
    let words: Vec<&str> = words.collect();
    let key_at = |at| match words[at..] {
        // The line from `skillpkg key show` is one key, whose last word is its recipient.
        ["ssh-ed25519", _, next, ..] if next.starts_with("age1pq1") => None,
        [kind @ ("ssh-ed25519" | "ssh-rsa"), key, ..] if key.starts_with("AAAA") => {
            Some(format!("{kind} {key}"))
        }
        [word, ..] if word.starts_with("age1") && word.len() >= SHORTEST_AGE => {
            Some(word.to_owned())
        }
        _ => None,
    };
    (0..words.len()).filter_map(key_at).collect()
}

/// A private key that decrypts. It has no `Debug`.
#[derive(Clone)]
pub struct Identity {
    key: Arc<dyn age::Identity + Send + Sync>,
    recipient: String,
    /// As an identity file would hold it.
    secret: Arc<Zeroizing<String>>,
}

impl Identity {
    /// A post-quantum key.
    pub fn generate() -> Self {
        Self::post_quantum(age::pq::Identity::generate())
    }

    pub(crate) fn from_seed(seed: &[u8; 32]) -> Self {
        let text = bech32::encode_upper::<Bech32>(Hrp::parse_unchecked("AGE-SECRET-KEY-PQ-"), seed);
        let text = Zeroizing::new(text.expect("32 bytes encode"));
        Self::post_quantum(text.parse().expect("any 32 bytes are an identity"))
    }

    fn post_quantum(key: age::pq::Identity) -> Self {
        let secret = Arc::new(Zeroizing::new(key.to_string().expose_secret().to_owned()));
        Self {
            recipient: key.to_public().to_string(),
            key: Arc::new(key),
            secret,
        }
    }

    /// Reads every key of an age identity file, or an SSH private key. `passphrase` is called only if needed.
    pub fn parse(text: &str, passphrase: impl FnOnce() -> Result<String>) -> Result<Vec<Self>> {
        let lines = text.lines().filter(|line| !is_comment(line));
        let mut words = (lines.flat_map(str::split_whitespace))
            .filter(|word| word.starts_with("AGE-SECRET-KEY-"))
            .peekable();
        let keys = if words.peek().is_some() {
            words.map(Self::from_age).collect()
        } else {
            let opened = match crate::secret::open_ssh_key(text, passphrase) {
                Ok(key) => key.to_openssh(ssh_key::LineEnding::LF).ok(),
                // age also reads the PEM files that `ssh-keygen` once made for RSA.
                Err(error) if error.reason == Reason::InvalidKey => Some(text.to_owned().into()),
                Err(error) => return Err(error),
            };
            opened.and_then(Self::from_ssh).map(|key| vec![key])
        };
        keys.ok_or_else(|| {
            Reason::InvalidKey.error(
                "that is not a private key that can decrypt",
                "Use a file from `age-keygen`, decrypted if it is not yet, or an Ed25519 or RSA key from `ssh-keygen`.",
            )
        })
    }

    fn from_age(word: &str) -> Option<Self> {
        word.parse().map(Self::post_quantum).ok().or_else(|| {
            let key: age::x25519::Identity = word.parse().ok()?;
            Some(Self {
                recipient: key.to_public().to_string(),
                key: Arc::new(key),
                secret: Arc::new(word.to_owned().into()),
            })
        })
    }

    /// `secret` is a key file with no passphrase.
    #[expect(deprecated, reason = "buyers and owners may bring SSH keys")]
    pub(crate) fn from_ssh(secret: Zeroizing<String>) -> Option<Self> {
        let key = age::ssh::Identity::from_buffer(secret.as_bytes(), None).ok()?;
        let recipient = age::ssh::Recipient::try_from(key.clone()).ok()?;
        matches!(key, age::ssh::Identity::Unencrypted(_)).then(|| Self {
            key: Arc::new(key),
            recipient: recipient.to_string(),
            secret: Arc::new(secret),
        })
    }

    pub fn recipient(&self) -> Recipient {
        self.recipient
            .parse()
            .expect("a key's own recipient is valid")
    }

    pub(crate) fn recipient_text(&self) -> &str {
        &self.recipient
    }

    pub fn holder(&self) -> Digest {
        Digest::of(&self.recipient)
    }

    /// Encrypts this key to `recipient`, as an identity file that the `age` tool can use.
    pub fn wrap_for(&self, recipient: &Recipient) -> Result<String> {
        recipient.wrap(self.secret.as_bytes())
    }

    /// Opens what [`Recipient::wrap`] made.
    pub fn unwrap(&self, wrap: &str) -> Result<Zeroizing<Vec<u8>>> {
        let file = STANDARD.decode(wrap).map_err(undecryptable)?;
        let mut secret = Zeroizing::new(Vec::with_capacity(file.len()));
        self.decrypt(&file[..])?
            .read_to_end(&mut secret)
            .map_err(undecryptable)?;
        Ok(secret)
    }

    /// Opens a release's key, which must be the one that its statement names: a registry could
    /// otherwise have an owner wrap one release's key for a licence that covers only another.
    pub fn unwrap_key(&self, wrap: &str, expected: Option<Digest>) -> Result<Self> {
        let text = Zeroizing::new(String::from_utf8_lossy(&self.unwrap(wrap)?).into_owned());
        let key = text.parse().ok().map(Self::post_quantum);
        let key = key.filter(|key| Some(key.holder()) == expected);
        key.ok_or_else(|| undecryptable("it is not the key that the release was signed with"))
    }

    /// Damage shows as an error from the reader, at the chunk where it is.
    pub fn decrypt(&self, ciphertext: impl BufRead) -> Result<impl Read> {
        let decryptor = age::Decryptor::new_buffered(ciphertext).map_err(undecryptable)?;
        decryptor
            .decrypt(std::iter::once(&*self.key as _))
            .map_err(|cause| match cause {
                age::DecryptError::NoMatchingKeys => Reason::WrongKey.error(
                    "it is not encrypted to this key",
                    "Pass the private key that it was made for with `--license`.",
                ),
                other => undecryptable(other),
            })
    }
}

/// Encrypts all that `write` writes. Post-quantum and classic recipients cannot share a file.
pub fn encrypt<T>(
    recipients: &[&Recipient],
    out: impl Write,
    write: impl FnOnce(&mut dyn Write) -> Result<T>,
) -> Result<T> {
    let keys = recipients.iter().map(|recipient| &*recipient.key as _);
    let encryptor = age::Encryptor::with_recipients(keys).map_err(|cause| {
        let suggestion = "Make one file for the post-quantum keys and another for the rest.";
        Reason::InvalidKey.error(format!("cannot encrypt: {cause}"), suggestion)
    })?;
    let mut writer = encryptor.wrap_output(out).map_err(cannot_encrypt)?;
    let result = write(&mut writer)?;
    let mut out = writer.finish().map_err(cannot_encrypt)?;
    out.flush().map_err(cannot_encrypt).map(|()| result)
}

/// Whether a blob starts as an age file does, which is all that a registry can tell of it.
pub fn is_encrypted(mut blob: impl Read) -> bool {
    let mut start = [0; AGE_HEADER.len()];
    blob.read_exact(&mut start).is_ok() && start == AGE_HEADER
}

fn cannot_encrypt(cause: io::Error) -> Error {
    Error::io("write", "the encrypted file".as_ref(), cause)
}

fn undecryptable(cause: impl std::fmt::Display) -> Error {
    Reason::InvalidCiphertext.error(
        format!("it cannot be decrypted: {cause}"),
        "It was damaged or altered. Tell the publisher or the registry's operator.",
    )
}
