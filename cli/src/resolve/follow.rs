//! Turns an entry that follows a repository into one for each of its skills.

use std::collections::BTreeMap;
use std::collections::BTreeSet;

use skillpkg_formats::package::{Dependency, Follows, GitSource, TreeSource};
use skillpkg_formats::{Result, SkillId};

use super::Resolver;

impl Resolver<'_> {
    /// One entry for each skill that the project asks for. An entry of its own outranks a followed repository.
    pub(super) fn direct_dependencies(&mut self) -> Result<BTreeMap<SkillId, Dependency>> {
        let entries = self.request.dependencies.iter();
        let single = entries.clone().filter(|(_, entry)| entry.follows.is_none());
        let mut direct = BTreeMap::from_iter(single.map(|(id, entry)| (id.clone(), entry.clone())));
        for (key, entry) in entries {
            let (Some(follows), Some(git)) = (&entry.follows, entry.source.git()) else {
                continue;
            };
            for (id, source) in self.skills_of(key, git, follows)? {
                let previous = self.request.previous;
                let is_anothers = previous.followed.get(&id).is_some_and(|other| {
                    other != key && self.request.dependencies.contains_key(other)
                });
                let taken = direct.get(&id).map(|other| other.source.git());
                match taken {
                    None if !is_anothers => {
                        self.lock.followed.insert(id.clone(), key.clone());
                        direct.insert(id, source.into());
                    }
                    Some(Some(own)) if git.holds(own) => {}
                    _ => self.warnings.push(format!(
                        "`{key}` also has a skill `{id}`, and that name is taken; add it to the entry's `exclude`"
                    )),
                }
            }
        }
        Ok(direct)
    }

    /// Those that are locked, unless the entry is new, has changed or is being updated.
    fn skills_of(
        &mut self,
        key: &SkillId,
        git: &GitSource,
        follows: &Follows,
    ) -> Result<BTreeMap<SkillId, TreeSource>> {
        let (request, previous) = (self.request, self.request.previous);
        let locked = previous
            .followed
            .iter()
            .filter(|(_, of)| *of == key)
            .map(|(id, _)| id);
        let locked = locked
            .filter_map(|id| Some((id, previous.skills[id].git().filter(|own| git.holds(own))?)));
        let has_changed = (locked.clone()).any(|(_, own)| git.at(&own.path).git() != Some(own));
        let is_new = locked.clone().next().is_none() && !previous.idle.contains(key);
        let locked = locked.filter(|(id, _)| !follows.exclude.contains(*id));
        let mut skills =
            BTreeMap::from_iter(locked.map(|(id, own)| (id.clone(), git.at(&own.path))));
        if !(is_new || has_changed || request.unlocked.contains(key)) {
            return Ok(skills);
        }
        let offers = match self.sources.trees.offers_in(&git.at(&git.path)) {
            // Each of its skills then says why it stays.
            Err(error) if !is_new && request.is_update && error.is_of_one_source() => {
                return Ok(skills);
            }
            offers => offers?,
        };
        // An update keeps a skill that has gone, and says so. Another revision, chosen by hand, need not have it.
        skills.retain(|_, _| request.is_update || !has_changed);
        let (found, skipped) = offers.all(follows.skills);
        let offered = BTreeSet::from_iter(found.iter().map(|offer| &offer.id));
        let by_path = BTreeMap::from_iter(
            skills
                .iter()
                .filter_map(|(id, source)| Some((source.git()?.path.clone(), id.clone()))),
        );
        for offer in found {
            // The skill in this folder has a new name. It is replaced, unless it is to stay.
            if let Some(old) = (offer.source.git().and_then(|own| by_path.get(&own.path)))
                .filter(|old| **old != offer.id && !offered.contains(old))
            {
                if !request.unlocked.contains(old) || request.held_back.contains(&offer.id) {
                    continue;
                }
                skills.remove(old);
            }
            let stays = skills.contains_key(&offer.id) && !request.unlocked.contains(&offer.id);
            if !(stays
                || follows.exclude.contains(&offer.id)
                || request.held_back.contains(&offer.id))
            {
                skills.insert(offer.id.clone(), offer.source.clone());
            }
        }
        let is_known = |name: &str| {
            (skills
                .keys()
                .chain(&follows.exclude)
                .chain(request.dependencies.keys()))
            .any(|id| id.as_str() == name)
        };
        for (_, error) in skipped.into_iter().filter(|(name, _)| !is_known(name)) {
            match request.is_update {
                true => self
                    .warnings
                    .push(format!("`{key}` has a skill that was skipped: {error}")),
                false => self.failures.push(error.about("skipped")),
            }
        }
        Ok(skills)
    }
}
