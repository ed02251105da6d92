//! A folder that matches the lock proves nothing of the lock's signer or source, so those are checked
//! before it is adopted.

use std::collections::BTreeMap;

use skillpkg_formats::project::{Lock, Named};
use skillpkg_formats::{ErrorKind, Result};

use super::slot::Slot;
use super::words;
use crate::source;
use crate::source::Sources;

/// Marks the slots whose skills are verified. If a signature cannot be had, its skill is adopted as
/// unverified, unless a policy or a pin depends on it.
pub fn verify(sources: &Sources, lock: &Lock, slots: &mut [Slot]) -> Result<()> {
    let limits_sources = sources.policies.limits_sources();
    let mut claimed = BTreeMap::new();
    for slot in slots.iter_mut().filter(|slot| slot.obstacle().is_none()) {
        let Some((id, skill)) = slot.wanted else {
            continue;
        };
        slot.is_verified = slot.staged.is_some()
            || slot
                .proven()
                .is_some_and(|entry| entry.vouches_for((id, skill), lock));
        if !slot.is_verified && (skill.release().is_some() || limits_sources) {
            claimed.insert(id, skill);
        }
    }
    let claimed = Vec::from_iter(claimed);
    let confirmed = match source::confirm(sources, &claimed) {
        Ok(()) => claimed.iter().map(|(id, _)| *id).collect(),
        Err(error) if error.kind == ErrorKind::Integrity => return Err(error),
        Err(error) => {
            let confirmed = source::confirmed_offline(sources, &claimed);
            let unverified = claimed.iter().filter(|(id, _)| !confirmed.contains(id));
            let names = words::list(unverified.clone().map(|(id, _)| format!("`{id}`")), 10);
            for named in unverified {
                if must_be_verified(sources, *named)? {
                    let error = error.about(format!(
                        "{names} cannot be verified, which a policy or a pin requires"
                    ));
                    return Err(error.of_kind(ErrorKind::Integrity));
                }
            }
            (sources.context.ui).warn(format!(
                "adopted {names} as unverified, since the signatures cannot be had: {error}"
            ));
            confirmed
        }
    };
    for slot in slots.iter_mut() {
        slot.is_verified |= slot.wanted.is_some_and(|(id, _)| confirmed.contains(id));
    }
    Ok(())
}

pub fn must_be_verified(sources: &Sources, (id, _): Named) -> Result<bool> {
    let Sources { policies, pins, .. } = sources;
    let pinned = id
        .package()
        .map_or(Ok(Vec::new()), |name| pins.everywhere(&name.namespace()))?;
    Ok(policies.limits_sources() || policies.check_signer(id, None).is_err() || !pinned.is_empty())
}
