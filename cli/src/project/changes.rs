//! Changes the manifest in memory, and writes it with the lock.

use std::collections::BTreeMap;

use super::{Project, Saved};
use crate::base::{WriteMode, disk};
use skillpkg_formats::package::{Dependency, Source, manifest};
use skillpkg_formats::project::{Lock, LockedSkill, lock};
use skillpkg_formats::{IoContext, Range, Result, SkillId};

impl Project {
    /// Stops any followed repository from bringing this locked skill again.
    pub fn exclude(&mut self, id: &SkillId) {
        let own = (self.lock.as_ref()).and_then(|lock| lock.skills.get(id)?.git().cloned());
        let holds = |entry: &Dependency| {
            entry
                .source
                .git()
                .zip(own.as_ref())
                .is_some_and(|(all, own)| all.holds(own))
        };
        let entries = self.manifest.dependencies.iter();
        let followed = entries.filter(|(_, entry)| entry.follows.is_some() && holds(entry));
        for (key, mut entry) in
            Vec::from_iter(followed.map(|(key, entry)| (key.clone(), entry.clone())))
        {
            if let Some(follows) = &mut entry.follows {
                follows.exclude.insert(id.clone());
            }
            self.set_dependency(&key, Some(entry));
        }
    }

    /// Whether a shared manifest gets its first entry that the first release of skillpkg cannot read.
    pub fn gains_newer_entries(&self) -> bool {
        let is_newer = |entry: &Dependency| entry.follows.is_some() || !entry.places.is_empty();
        let is_shared =
            self.has_manifest && !self.global && !self.is_read_only && !self.replaced.is_empty();
        is_shared
            && self.manifest.dependencies.values().any(is_newer)
            && !self.dependencies_as_saved().values().any(is_newer)
    }

    /// The manifest's entries as this command found them.
    pub fn dependencies_as_saved(&self) -> BTreeMap<SkillId, Dependency> {
        let mut entries = self.manifest.dependencies.clone();
        for (id, original) in &self.replaced {
            entries.remove(id);
            entries.extend(original.clone().map(|entry| (id.clone(), entry)));
        }
        entries
    }

    /// Whether this command has taken `id` out of the manifest, or away from some agents.
    pub fn drops(&self, id: &SkillId) -> bool {
        let key = self.lock.as_ref().map_or(id, |lock| lock.entry_of(id));
        let is_changed = |key| {
            self.replaced
                .get(key)
                .is_some_and(|old| old.as_ref() != self.manifest.dependencies.get(key))
        };
        is_changed(key) || is_changed(id)
    }

    /// The dependencies that this command has changed.
    pub fn changed_dependencies(&self) -> impl Iterator<Item = &SkillId> {
        let changed = self
            .replaced
            .iter()
            .filter(|(id, original)| self.manifest.dependencies.get(*id) != original.as_ref());
        changed.map(|(id, _)| id)
    }

    /// Changes the manifest in memory; `None` removes the entry.
    pub fn set_dependency(&mut self, id: &SkillId, dependency: Option<Dependency>) {
        let before = match dependency.clone() {
            Some(dependency) => self.manifest.dependencies.insert(id.clone(), dependency),
            None => self.manifest.dependencies.remove(id),
        };
        self.replaced.entry(id.clone()).or_insert(before);
    }

    /// Maps `default`, a scope or a name to a registry, in memory.
    pub fn map_registry(&mut self, key: &str, url: &str) {
        self.editor.set("registries", key, url);
        self.manifest
            .registries
            .extend(url.parse().map(|url| (key.to_owned(), url)));
    }

    pub fn revert_dependency(&mut self, id: &SkillId) {
        if let Some(original) = self.replaced.get(id).cloned() {
            self.set_dependency(id, original);
        }
    }

    /// Writes whichever of the manifest and the lock differ from what was read.
    pub fn save(&self, lock: &Lock) -> Result<Saved> {
        if self.is_read_only {
            return Ok(Saved::default());
        }
        disk::sweep(&self.root);
        let manifest_text = self.manifest_text(lock).map(|text| (manifest::FILE, text));
        let is_new = self.has_manifest || manifest_text.is_some();
        let lock_text = (self.lock.as_ref().map_or(is_new, |old| old != lock))
            .then(|| (lock::FILE, lock.to_text()));
        // After a crash between the two, the next `install` brings the lock up to the manifest.
        let files: Vec<_> = manifest_text.into_iter().chain(lock_text).collect();
        let before = files
            .iter()
            .map(|(name, _)| Ok((*name, disk::read_if_present(&self.root.join(name))?)));
        let saved = Saved(before.collect::<Result<_>>()?);
        if !files.is_empty() {
            disk::write_in_order(&self.root, &files)?;
        }
        Ok(saved)
    }

    fn manifest_text(&self, lock: &Lock) -> Option<String> {
        let mut editor = self.editor.clone();
        for (id, original) in &self.replaced {
            let mut now = self.manifest.dependencies.get(id).cloned();
            let version = lock.skills.get(id).and_then(LockedSkill::version);
            if let Some((dependency, version)) = now
                .as_mut()
                .zip(version)
                .filter(|_| self.unranged.contains(id))
            {
                dependency.source = Source::Registry(Range::compatible_with(version));
            }
            match now {
                _ if now == *original => {}
                Some(dependency) => editor.set("dependencies", id.as_str(), dependency),
                None => editor.remove("dependencies", id.as_str()),
            }
        }
        editor.changed_text()
    }

    /// Puts back what [`Self::save`] replaced.
    pub fn restore(&self, saved: &Saved) -> Result<()> {
        saved.0.iter().try_for_each(|(name, bytes)| {
            let path = self.root.join(name);
            match bytes {
                Some(bytes) => disk::write(&path, bytes, WriteMode::Durable),
                None => std::fs::remove_file(&path).cannot("remove", &path),
            }
        })
    }
}
