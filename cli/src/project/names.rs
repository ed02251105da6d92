//! Which locked skills and entries a name means.

use std::collections::BTreeSet;

use super::Project;
use skillpkg_formats::package::Dependency;
use skillpkg_formats::project::{Lock, Named};
use skillpkg_formats::text;
use skillpkg_formats::{Reason, Result, SkillId};

impl Project {
    /// The locked skill that the user means by `name`: its id, or the folder that it is installed as.
    pub fn find(&self, name: &str) -> Option<Named<'_>> {
        let name = name.to_lowercase();
        let by_id = self.locked().find(|(id, _)| id.as_str() == name);
        by_id.or_else(|| {
            self.locked()
                .find(|(_, skill)| skill.folder.as_str() == name)
        })
    }

    /// Like [`Self::find`], but an error if there is none.
    pub fn require(&self, name: &str) -> Result<Named<'_>> {
        self.find(name).ok_or_else(|| {
            let (place, other) = if self.global {
                ("for this user", "leave out `-g` for a project's")
            } else {
                ("in this project", "add `-g` for your own")
            };
            let known = self
                .locked()
                .map(|(id, _)| id)
                .chain(self.manifest.dependencies.keys());
            let near = text::did_you_mean(name, known.map(SkillId::as_str));
            Reason::NotInstalled.error(
                format!("`{name}` is not installed {place}"),
                format!("{near}`skillpkg list` shows the skills; {other}."),
            )
        })
    }

    /// The locked skills that `names` means, or all of them if it is empty. A followed repository's
    /// name means its skills, and itself.
    pub fn chosen(&self, names: &[String]) -> Result<BTreeSet<SkillId>> {
        let followed = self.lock.iter().flat_map(|lock| &lock.followed);
        let following = self
            .manifest
            .dependencies
            .iter()
            .filter(|(_, entry)| entry.follows.is_some());
        let mut chosen = BTreeSet::new();
        if names.is_empty() {
            chosen.extend(
                self.locked()
                    .map(|(id, _)| id)
                    .chain(following.map(|(key, _)| key)),
            );
        }
        let is_here =
            |name: &String| self.find(name).is_some() || !self.entries_of_source(name).is_empty();
        for name in names {
            let keys = self.entries_of_source(name);
            if !keys.is_empty() {
                chosen.extend(
                    followed
                        .clone()
                        .filter(|(_, of)| keys.contains(of))
                        .map(|(id, _)| id),
                );
                chosen.extend(keys);
            } else if self.context.flags.workspace && !is_here(name) && names.iter().any(is_here) {
                (self.context.ui).note(format!("`{name}` is not in this project"));
            } else {
                chosen.insert(self.require(name)?.0);
            }
        }
        Ok(chosen.into_iter().cloned().collect())
    }

    /// The keys of the entries that a source's name means: a followed repository's key, or the end of a URL, such as `owner/repo`.
    pub fn entries_of_source(&self, name: &str) -> Vec<&SkillId> {
        let name = name
            .trim_end_matches('/')
            .trim_end_matches(".git")
            .to_lowercase();
        let is_named = |(key, entry): &(&SkillId, &Dependency)| {
            let url = entry
                .source
                .git()
                .map_or(String::new(), |git| git.repository().to_lowercase());
            let has_end = |before: &str| before.is_empty() || before.ends_with(['/', ':']);
            (entry.follows.is_some() && key.as_str() == name)
                || (name.contains('/') && url.strip_suffix(&name).is_some_and(has_end))
        };
        self.manifest
            .dependencies
            .iter()
            .filter(is_named)
            .map(|(key, _)| key)
            .collect()
    }

    /// The manifest's entry of that name. For a followed repository's skill, the entry that would mean the same.
    pub fn entry_for(&self, id: &SkillId) -> Option<Dependency> {
        let entries = &self.manifest.dependencies;
        entries.get(id).cloned().or_else(|| {
            let lock = self.lock.as_ref()?;
            let places = entries.get(lock.followed.get(id)?)?.places.clone();
            Some(Dependency {
                places,
                ..lock.skills[id].source()?.clone().into()
            })
        })
    }

    /// Whether the manifest asks for this skill of `lock`, by its name or by following its repository.
    pub fn asks_for(&self, lock: &Lock, id: &SkillId) -> bool {
        self.manifest.dependencies.contains_key(lock.entry_of(id))
    }
}
