#![no_main]

use std::sync::LazyLock;

use skillpkg_formats::protocol::DetachedSignature;
use skillpkg_keys::{
    OwnerChain, SigningKey, VerifiedLicense, VerifiedRelease, dsse, unverified_claims,
    unverified_license,
};

static KEY: LazyLock<SigningKey> = LazyLock::new(SigningKey::generate);

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(signature) = DetachedSignature::parse(text.as_bytes(), "a.sig")
        && let Ok(claims) = unverified_claims(&signature.envelope)
        && let Ok(chain) = OwnerChain::verify(&claims.name.namespace(), signature.chain)
    {
        let _ = VerifiedRelease::verify(&signature.envelope, &chain, &claims.name, &claims.version);
        assert!(VerifiedLicense::verify(&signature.envelope, &chain, &claims.name).is_err());
    }
    // A payload type and a payload, since few changes to base64 would leave JSON inside it.
    if let Some((kind, payload)) = text.split_once('\n')
        && let Ok(payload) = serde_json::from_str::<serde_json::Value>(payload)
    {
        let envelope = dsse::sign(kind, &payload, &KEY);
        let _ = (unverified_claims(&envelope), unverified_license(&envelope));
        let by_a_stranger = OwnerChain::verify(&"notes".parse().unwrap(), vec![envelope]);
        assert!(by_a_stranger.is_err());
    }
});
