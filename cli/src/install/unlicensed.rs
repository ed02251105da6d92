//! Lets the rest of an install go on when a licence is missing.

use std::collections::{BTreeMap, BTreeSet};

use skillpkg_formats::project::Lock;
use skillpkg_formats::project::LockedSkill;
use skillpkg_formats::{Reason, Result, SkillId};

use super::slot::{Action, Slot};
use crate::project::Project;
use crate::source;
use crate::source::Sources;

/// Blocks the skills that this machine has no licence for, and those that only they need.
pub fn hold_back(
    sources: &Sources,
    project: &Project,
    lock: &Lock,
    open: &mut Vec<&mut Slot>,
    wanted: &BTreeMap<SkillId, LockedSkill>,
) -> Result<()> {
    let licensed = open
        .iter()
        .filter_map(|slot| slot.wanted)
        .filter(|(_, skill)| !skill.delivery().is_plain() && skill.is_from_registry());
    let (mut refusals, mut unopened) = (BTreeMap::new(), BTreeSet::new());
    for (id, skill) in licensed.collect::<BTreeMap<_, _>>() {
        match source::check_license(sources, id, skill) {
            Err(error) if error.reason == Reason::LicenseRelayed => {
                drop(refusals.insert(id, error))
            }
            Err(error) if error.reason == Reason::SeatNeeded => {
                sources
                    .context
                    .ui
                    .warn(format!("{error}, so what it can do is not shown"));
                unopened.insert(id);
            }
            Err(error) if error.is_of_one_source() => drop(refusals.insert(id, error)),
            other => other?,
        }
    }
    open.retain(|slot| slot.wanted.is_none_or(|(id, _)| !unopened.contains(id)));
    let Some(first) = refusals.values().next() else {
        return Ok(());
    };
    let mut needed = BTreeSet::new();
    let mut pending: Vec<&SkillId> = project
        .manifest
        .dependencies
        .keys()
        .flat_map(|key| lock.skills_of(key))
        .chain(project.working_copies.keys())
        .collect();
    while let Some(id) = pending.pop() {
        if !refusals.contains_key(id) && needed.insert(id) {
            pending.extend(
                wanted
                    .get(id)
                    .into_iter()
                    .flat_map(|skill| skill.dependencies.keys()),
            );
        }
    }
    open.retain_mut(|slot| {
        let held = slot.wanted.filter(|(id, _)| !needed.contains(id));
        if let Some((id, _)) = held {
            slot.action = Action::Blocked(refusals.get(id).unwrap_or(first).clone());
        }
        held.is_none()
    });
    Ok(())
}
