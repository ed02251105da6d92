//! Keeps a skill as it is locked when its source no longer gives it, so that it holds up no other.

use std::collections::{BTreeMap, BTreeSet};

use skillpkg_formats::package::Places;
use skillpkg_formats::package::{GitRef, GitSource, TreeSource};
use skillpkg_formats::project::LockedSkill;
use skillpkg_formats::project::Origin;
use skillpkg_formats::{Error, PackageName, Reason, Result, SkillId};

use super::Resolver;
use crate::base::words;
use crate::client::Purpose;

impl<'a> Resolver<'a> {
    /// The locked skill, unless the user has just asked for it anew.
    fn may_hold(&self, id: &SkillId) -> Option<&'a LockedSkill> {
        let is_typed = self.request.unlocked.contains(id) && !self.request.is_update;
        self.request.previous.skills.get(id).filter(|_| !is_typed)
    }

    /// Gives the locked skill in place of one that could not be had from `source`.
    pub(super) fn hold(
        &mut self,
        id: &SkillId,
        source: &TreeSource,
        error: Error,
    ) -> Result<LockedSkill> {
        let is_same = |locked: &&LockedSkill| match self.request.is_update {
            true => locked.source().is_some_and(|own| own.is_same_place(source)),
            false => locked.source() == Some(source),
        };
        let Some(locked) = self
            .may_hold(id)
            .filter(|locked| is_same(locked) && error.is_of_one_source())
        else {
            return Err(error);
        };
        let (flag, mut error) = (self.request.scope_flag.clone(), error);
        let remove = format!("skillpkg remove{flag} {id}");
        match (&error.reason, source.git()) {
            (Reason::GitRefNotFound, Some(git)) => {
                let spec = TreeSource::Git(GitSource {
                    reference: GitRef::Head,
                    ..git.clone()
                })
                .spec(id);
                error.suggestion =
                    format!("To follow the default branch, run `skillpkg install{flag} {spec}`.");
            }
            (Reason::NotFound | Reason::NoSkill | Reason::Io, git) => {
                let moved = git.and_then(|git| self.successor(git, locked));
                error.message = match &moved {
                    Some((name, new)) if name == id => format!("it has moved to {new}"),
                    Some((name, new)) => {
                        format!("it has moved to {new}, and is now called `{name}`")
                    }
                    None => format!("it is gone from {source}"),
                };
                error.suggestion = match (moved, self.lock.followed.get(id)) {
                    (Some((name, _)), Some(key)) if name == *id => {
                        format!("Run `skillpkg update{flag} {key}`.")
                    }
                    (Some((name, new)), None) if name == *id => {
                        format!("Run `skillpkg install{flag} {}`.", new.spec(id))
                    }
                    (Some((name, new)), None)
                        if let Some(entry) = self.request.dependencies.get(id) =>
                    {
                        let Places { agents, dirs } = &entry.places;
                        let agents = agents
                            .iter()
                            .map(|agent| format!(" -a {}", words::quoted(agent)));
                        let places = String::from_iter(
                            agents.chain(
                                dirs.iter()
                                    .map(|dir| format!(" --dir {}", words::quoted(dir))),
                            ),
                        );
                        format!(
                            "Run `skillpkg install{flag} {}{places} && {remove}`.",
                            new.spec(&name)
                        )
                    }
                    _ if self
                        .request
                        .dependencies
                        .contains_key(self.lock.entry_of(id)) =>
                    {
                        self.gone.push((self.failures.len(), id.clone()));
                        String::new()
                    }
                    _ => "Another skill needs it: tell that skill's author.".to_owned(),
                };
            }
            _ => {}
        }
        self.failures.push(stays(id, locked, error));
        self.held.insert(id.clone());
        let mut locked = locked.clone();
        // Its commit pins it, and the rest of its repository may have moved to another range.
        if let Origin::Unsigned { source: own, .. } = &mut locked.origin
            && self.lock.followed.contains_key(id)
        {
            own.clone_from(source);
        }
        Ok(locked)
    }

    /// The name and the source that a git skill now has in its repository.
    fn successor(
        &mut self,
        git: &GitSource,
        locked: &LockedSkill,
    ) -> Option<(SkillId, TreeSource)> {
        let (trees, root, old) = (&self.sources.trees, git.at(""), locked.commit()?);
        let offers = self
            .offers
            .entry(root.to_string())
            .or_insert_with(|| trees.offers_in(&root).ok())
            .as_ref()?;
        let find = || {
            trees
                .repository(&git.url)
                .ok()?
                .moves(old, &trees.tip_of(git).ok()?)
        };
        let moves = self
            .moves
            .entry(format!("{root} {old}"))
            .or_insert_with(|| find().unwrap_or_default());
        let mut offers = offers.skills.iter();
        let offer = (offers
            .clone()
            .find(|offer| offer.id.folder() == locked.folder))
        .or_else(|| offers.find(|offer| Some(&offer.path) == moves.get(&git.path)))?;
        Some((offer.id.clone(), offer.source.clone()))
    }

    /// Asks each registry about the packages that are needed. Those that one no longer shows are
    /// held, with all that they depend on.
    pub(super) fn hold_unlisted(&mut self) -> Result<()> {
        let (releases, required) = (&self.sources.releases, self.requirements.iter());
        let mut by_registry: BTreeMap<&str, Vec<PackageName>> = BTreeMap::new();
        for id in self.with_dependencies(required.map(|it| SkillId::from(&it.name)).collect()) {
            if let Some(name) = id
                .package()
                .ok()
                .filter(|_| !self.lock.skills.contains_key(&id))
            {
                by_registry
                    .entry(releases.registry_of(&name).key())
                    .or_default()
                    .push(name);
            }
        }
        let mut unlisted = Vec::new();
        for names in by_registry.values() {
            let loaded = releases.load(names, Purpose::Solving);
            for name in names {
                let id = SkillId::from(name);
                let locked = self
                    .may_hold(&id)
                    .filter(|locked| locked.is_from_registry());
                let (error, locked) =
                    match (loaded.clone().and_then(|()| releases.listing(name)), locked) {
                        (Ok(None), Some(locked)) => (releases.not_found(name, None), locked),
                        (Err(error), Some(locked)) if error.is_of_one_source() => (error, locked),
                        _ => {
                            loaded.clone()?;
                            continue;
                        }
                    };
                let required = self.requirements.iter().filter(|it| it.name == *name);
                if !required
                    .clone()
                    .all(|it| locked.version().is_some_and(|own| it.range.matches(own)))
                {
                    return Err(error);
                }
                if self.request.unlocked.contains(&id) {
                    self.failures.push(stays(&id, locked, error));
                }
                unlisted.push(id);
            }
        }
        let held = self.with_dependencies(unlisted).into_iter();
        let held = Vec::from_iter(
            held.filter(|id| self.may_hold(id).is_some() && !self.lock.skills.contains_key(id)),
        );
        self.held.extend(held);
        Ok(())
    }

    /// These, and all that the previous lock says they need.
    fn with_dependencies(&self, mut pending: Vec<SkillId>) -> BTreeSet<SkillId> {
        let mut found = BTreeSet::new();
        while let Some(id) = pending.pop() {
            let locked = self.request.previous.skills.get(&id);
            if found.insert(id)
                && let Some(locked) = locked.filter(|it| it.is_from_registry())
            {
                pending.extend(locked.dependencies.keys().cloned());
            }
        }
        found
    }

    /// The release that a held package stays at.
    pub(super) fn held_release(&self, id: &SkillId) -> Option<&'a LockedSkill> {
        let locked = self.request.previous.skills.get(id);
        locked.filter(|locked| locked.is_from_registry() && self.held.contains(id))
    }

    /// Locks the held packages that something still needs.
    pub(super) fn lock_held(&mut self) {
        let required = self.requirements.iter().map(|it| SkillId::from(&it.name));
        let needed = self
            .lock
            .skills
            .values()
            .flat_map(|skill| skill.dependencies.keys().cloned());
        let held = required
            .chain(needed)
            .filter(|id| self.held_release(id).is_some());
        for id in self.with_dependencies(held.collect()) {
            if let Some(locked) = self.held_release(&id) {
                self.keep_pin(&id, locked);
                self.lock.skills.insert(id, locked.clone());
            }
        }
    }
}

fn stays(id: &SkillId, locked: &LockedSkill, error: Error) -> Error {
    error.about(format!("`{id}` stays at {}", locked.revision()))
}
