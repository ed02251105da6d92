//! Locks registries' releases: as they were if that still fits, or else by the solver.

use std::collections::BTreeMap;

use skillpkg_formats::package::TreeSource;
use skillpkg_formats::project::{LockedSkill, Origin};
use skillpkg_formats::{PackageName, Range, Reason, Result, SkillId, digest};

use super::{Resolver, solver};

impl Resolver<'_> {
    /// Whether a skill from elsewhere stands in for the package that `by` needs.
    pub(super) fn is_supplied(
        &self,
        by: Option<&SkillId>,
        name: &PackageName,
        range: &Range,
    ) -> Result<bool> {
        let Some(direct) = self
            .lock
            .skills
            .get(&name.into())
            .filter(|skill| !skill.is_from_registry())
        else {
            return Ok(false);
        };
        let is_by_release = by.is_some_and(|by| {
            self.lock
                .skills
                .get(by)
                .is_none_or(|skill| skill.signer().is_some())
        });
        let is_deliberate = direct.signer().is_some()
            || direct.source().and_then(TreeSource::folder).is_some()
            || !is_by_release;
        if by.is_some()
            && is_deliberate
            && direct
                .version()
                .is_none_or(|version| range.matches(version))
        {
            return Ok(true);
        }
        let by = by.map_or("the project".to_owned(), |by| format!("`{by}`"));
        Err(Reason::FolderConflict.error(
            format!(
                "two skills want the name `{name}`: the package {range}, for {by}, and {} from {}",
                direct.revision(),
                direct.origin
            ),
            "Remove the second, or install it under another name with `--as NAME`.",
        ))
    }

    /// Takes the locked releases if they satisfy every range, which needs no request.
    pub(super) fn keep_locked_releases(&mut self) -> bool {
        let previous = self.request.previous;
        let mut kept = BTreeMap::new();
        let mut pending: Vec<_> = self
            .requirements
            .iter()
            .map(|r| (r.by.clone(), r.name.clone(), &r.range))
            .collect();
        while let Some((by, name, range)) = pending.pop() {
            let id = SkillId::from(&name);
            match self.is_supplied(by.as_ref(), &name, range) {
                Ok(true) => continue,
                Ok(false) => {}
                Err(_) => return false,
            }
            let satisfies = |locked: &&LockedSkill| {
                locked
                    .registry_version()
                    .is_some_and(|version| range.matches(version))
                    && previous.namespaces.contains_key(&name.namespace())
                    && self.keeps_folder(&id, locked)
            };
            let Some(locked) = previous
                .skills
                .get(&id)
                .filter(satisfies)
                .filter(|_| !self.request.unlocked.contains(&id))
            else {
                return false;
            };
            if kept.insert(id.clone(), locked).is_none() {
                for (dependency, details) in &locked.dependencies {
                    let (Ok(name), Some(range)) = (dependency.package(), details.source.range())
                    else {
                        return false;
                    };
                    pending.push((Some(id.clone()), name, range));
                }
            }
        }
        for (id, locked) in kept {
            self.keep_pin(&id, locked);
            self.lock.skills.insert(id, locked.clone());
        }
        true
    }

    pub(super) fn solve(&mut self) -> Result<()> {
        for listed in solver::solve(self)? {
            let (id, mut locked) = (SkillId::from(&listed.listing.name), listed.locked()?);
            let previous = self
                .request
                .previous
                .skills
                .get(&id)
                .filter(|p| p.is_from_registry() && p.version() == locked.version());
            if let Some(previous) = previous {
                if previous.tree != locked.tree {
                    let suggestion = format!(
                        "A release never changes. Ask the publisher; `skillpkg remove {id}` forgets the locked one."
                    );
                    return Err(digest::mismatch("locked tree", previous.tree, locked.tree)
                        .about(format!("`{id}` {}", locked.revision()))
                        .suggest(suggestion));
                }
                // It stays with the kind of registry that it was locked from.
                if !self.request.unlocked.contains(&id)
                    && let Some(release) = locked.release().cloned()
                {
                    let was_local = matches!(previous.origin, Origin::Local(_));
                    locked.origin = if was_local {
                        Origin::Local(release)
                    } else {
                        Origin::Registry(release)
                    };
                }
            }
            let chain = &listed.listing.chain;
            self.lock
                .namespaces
                .insert(chain.namespace().clone(), chain.pin());
            self.sources.releases.accept(&listed);
            self.signed.push(listed.verified()?.claims().clone());
            self.lock.skills.insert(id, locked);
        }
        Ok(())
    }

    /// A dependency must come from the owners that its dependent's publisher meant.
    pub(super) fn check_dependency_chains(&self) -> Result<()> {
        for claims in &self.signed {
            for (name, dependency) in &claims.dependencies {
                let namespace = name.namespace();
                let Some(pin) = self
                    .lock
                    .namespaces
                    .get(&namespace)
                    .filter(|pin| pin.chain != dependency.chain)
                else {
                    continue;
                };
                if !self
                    .sources
                    .pins
                    .confirmed(&namespace)?
                    .contains(&pin.chain)
                {
                    return Err(Reason::ChainReplaced.error(format!(
                            "`{}` {} depends on a `{name}` with another owner chain\n  expected: {}\n  found:    {}",
                            claims.name, claims.version, dependency.chain, pin.chain
                        ),
                        format!(
                            "Check which registry `{namespace}` maps to. If its owners confirm the new chain id, run `skillpkg trust add {namespace} CHAIN_ID`."
                        ),
                    ));
                }
            }
        }
        Ok(())
    }
}
