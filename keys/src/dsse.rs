//! Signs and opens DSSE envelopes.

use base64::Engine;
use base64::engine::general_purpose::{
    STANDARD, STANDARD_PAD_INDIFFERENT, URL_SAFE_PAD_INDIFFERENT,
};
use serde::Serialize;
use serde::de::DeserializeOwned;
use skillpkg_formats::protocol::{Envelope, Signature};
use skillpkg_formats::{Digest, Error, Reason, Result};

use crate::{PublicKey, SigningKey};

/// More would only let a forger multiply the verifier's work.
const MOST_SIGNATURES: usize = 8;

/// Signs `document` as JSON.
pub fn sign(payload_type: &str, document: &impl Serialize, key: &SigningKey) -> Envelope {
    let payload = serde_json::to_vec(document).expect("signed documents are JSON");
    let signature = key.sign(&pre_authentication_encoding(payload_type, &payload));
    Envelope {
        payload_type: payload_type.to_owned(),
        payload: STANDARD.encode(payload),
        signatures: vec![Signature {
            keyid: key.public().fingerprint(),
            sig: STANDARD.encode(signature),
        }],
    }
}

/// An envelope's decoded payload, not yet known to be signed by anyone.
pub struct Payload<'a> {
    envelope: &'a Envelope,
    bytes: Vec<u8>,
}

impl<'a> Payload<'a> {
    pub fn open(envelope: &'a Envelope, payload_type: &str) -> Result<Self> {
        let found = &envelope.payload_type;
        if found != payload_type {
            let why = format!("its payload type is `{found}`, not `{payload_type}`");
            return Err(invalid(why));
        }
        if envelope.signatures.len() > MOST_SIGNATURES {
            let why = format!("it has more than {MOST_SIGNATURES} signatures");
            return Err(invalid(why));
        }
        let bytes =
            decode(&envelope.payload).ok_or_else(|| invalid("its payload is not base64"))?;
        Ok(Self { envelope, bytes })
    }

    /// The digest by which other documents refer to this one.
    pub fn digest(&self) -> Digest {
        Digest::of(&self.bytes)
    }

    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_slice(&self.bytes).map_err(invalid)
    }

    /// Which of `keys` signed it, by strict Ed25519 verification.
    pub fn signer(&self, keys: impl IntoIterator<Item = PublicKey>) -> Option<PublicKey> {
        let message = pre_authentication_encoding(&self.envelope.payload_type, &self.bytes);
        let mut keys: Vec<PublicKey> = keys.into_iter().collect();
        self.envelope.signatures.iter().find_map(|signature| {
            // The key id only says which key to try first.
            keys.sort_by_cached_key(|key| key.fingerprint() != signature.keyid);
            let signature = decode(&signature.sig)?;
            keys.iter()
                .copied()
                .find(|key| key.verifies(&message, &signature))
        })
    }

    /// Who the envelope claims signed it, for messages.
    pub fn claimed_signer(&self) -> &str {
        let first = self.envelope.signatures.first();
        first.map_or("nobody", |signature| &signature.keyid)
    }
}

fn pre_authentication_encoding(payload_type: &str, payload: &[u8]) -> Vec<u8> {
    let (type_bytes, payload_bytes) = (payload_type.len(), payload.len());
    let header = format!("DSSEv1 {type_bytes} {payload_type} {payload_bytes} ");
    [header.as_bytes(), payload].concat()
}

/// DSSE allows either base64 alphabet.
fn decode(text: &str) -> Option<Vec<u8>> {
    STANDARD_PAD_INDIFFERENT
        .decode(text)
        .or_else(|_| URL_SAFE_PAD_INDIFFERENT.decode(text))
        .ok()
}

pub(crate) fn invalid(why: impl std::fmt::Display) -> Error {
    Reason::InvalidSignature.error(
        format!("the signed document is not valid: {why}"),
        "It was damaged or altered. Do not use it, and tell the publisher or the registry's operator.",
    )
}
