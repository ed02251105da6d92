//! Requests that a key of the owner chain has signed.

use skillpkg_formats::protocol::{Change, Envelope, PROOF_TYPE, Proof};
use skillpkg_formats::{Reason, Result};
use skillpkg_keys::dsse::Payload;
use skillpkg_keys::{OwnerChain, Role};

use super::needs_key;
use crate::base::now;

/// How far a proof's time may be from ours, which bounds its replay.
const PROOF_SECONDS: u64 = 15 * 60;

pub fn require_proof(
    chain: &OwnerChain,
    role: Role,
    change: &Change,
    proof: Option<&Envelope>,
) -> Result<()> {
    let signed = |envelope: &Envelope| {
        let payload = Payload::open(envelope, PROOF_TYPE).ok()?;
        payload.signer(chain.keys_for(role))?;
        let proof: Proof = payload.parse().ok()?;
        (proof.change == *change).then_some(proof)
    };
    match proof.and_then(signed) {
        Some(proof) => require_fresh(proof.time),
        None => Err(needs_key(chain.namespace(), role)),
    }
}

pub fn require_fresh(signed_at: i64) -> Result<()> {
    match signed_at.abs_diff(now()) {
        ..=PROOF_SECONDS => Ok(()),
        _ => Err(Reason::Forbidden.error(
            "the request was signed more than 15 minutes from the registry's time",
            "Check this machine's clock.",
        )),
    }
}
