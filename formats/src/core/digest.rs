//! SHA-256 digests, and a stream that computes one.

use std::fmt;
use std::io::{self, Read, Write};
use std::str::FromStr;

use sha2::{Digest as _, Sha256};

use crate::{Error, Reason, Result};

macro_rules! digest_type {
    ($(#[$doc:meta])* $name:ident, $prefix:literal) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub(crate) [u8; 32]);

        impl $name {
            pub fn hex(&self) -> String {
                hex::encode(self.0)
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{}{}", $prefix, self.hex())
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(self, f)
            }
        }

        impl FromStr for $name {
            type Err = Error;

            fn from_str(text: &str) -> Result<Self> {
                parse(text, $prefix).map(Self)
            }
        }

        serde_as_text!($name);
    };
}

digest_type! {
    /// The SHA-256 of some bytes: an archive, a file or a signed document.
    Digest, "sha256:"
}

digest_type! {
    /// A skill's identity; see [`crate::tree::Tree::digest`].
    TreeDigest, "tree1:"
}

fn parse(text: &str, prefix: &str) -> Result<[u8; 32]> {
    let mut bytes = [0; 32];
    text.strip_prefix(prefix)
        .and_then(|digits| hex::decode_to_slice(digits, &mut bytes).ok())
        .map(|()| bytes)
        .ok_or_else(|| {
            Reason::InvalidDigest.error(
                format!("`{text}` is not a digest"),
                format!("Write `{prefix}` and 64 hexadecimal digits."),
            )
        })
}

impl Digest {
    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        Self(Sha256::digest(bytes).into())
    }

    pub fn of_reader(mut reader: impl Read) -> io::Result<Self> {
        let mut hashing = Hashing::new(io::sink());
        io::copy(&mut reader, &mut hashing)?;
        Ok(hashing.finish().0)
    }
}

/// The refusal for content that is not what was signed or pinned.
pub fn mismatch(what: &str, expected: impl fmt::Display, found: impl fmt::Display) -> Error {
    Reason::DigestMismatch.error(
        format!("the {what} digest does not match\n  expected: {expected}\n  found:    {found}"),
        "The content was damaged or altered. Try again, and if it persists, tell whoever hosts it.",
    )
}

/// Hashes what is read from it or written to it.
pub struct Hashing<T> {
    inner: T,
    hasher: Sha256,
}

impl<T> Hashing<T> {
    pub fn new(inner: T) -> Self {
        let hasher = Sha256::new();
        Self { inner, hasher }
    }

    pub fn finish(self) -> (Digest, T) {
        (Digest(self.hasher.finalize().into()), self.inner)
    }
}

impl<R: Read> Read for Hashing<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.inner.read(buffer)?;
        self.hasher.update(&buffer[..count]);
        Ok(count)
    }
}

impl<W: Write> Write for Hashing<W> {
    fn write(&mut self, buffer: &[u8]) -> io::Result<usize> {
        let count = self.inner.write(buffer)?;
        self.hasher.update(&buffer[..count]);
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.inner.flush()
    }
}
