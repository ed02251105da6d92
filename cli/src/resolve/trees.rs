//! Pins the skills that come from git, folders, archives and sites.

use skillpkg_formats::package::{GitRef, Source, TreeSource};
use skillpkg_formats::project::LockedSkill;
use skillpkg_formats::{Result, SkillId};

use super::{Requirement, Resolver, folder_conflict, not_added};
use crate::source::{Obtained, Signed, signature_gone};

impl Resolver<'_> {
    /// Pins every git, path, archive and site skill, level by level, and gathers their ranges.
    pub(super) fn pin_direct(&mut self) -> Result<()> {
        let direct = self.direct_dependencies()?.into_iter();
        let mut level = Vec::from_iter(direct.map(|(id, entry)| (None, id, entry)));
        while !level.is_empty() {
            let mut wanted: Vec<(SkillId, TreeSource)> = Vec::new();
            let mut pinned: Vec<(SkillId, LockedSkill)> = Vec::new();
            for (by, id, dependency) in level.drain(..) {
                match dependency.source {
                    Source::Registry(range) => {
                        let name = id.package()?;
                        self.requirements.push(Requirement { by, name, range });
                    }
                    Source::Tree(source) if self.is_pinned_from(&id, &source) => {}
                    Source::Tree(source) => match self.reusable(&id, &source) {
                        Some(locked) => pinned.push((id, locked.clone())),
                        None => wanted.push((id, source)),
                    },
                }
            }
            let obtained = self.sources.trees.obtain_all(
                &wanted
                    .iter()
                    .map(|(id, source)| (id, source, None))
                    .collect::<Vec<_>>(),
            );
            for ((id, source), obtained) in wanted.into_iter().zip(obtained) {
                let locked = match obtained {
                    Ok(obtained) => self.accept(&id, obtained)?,
                    Err(error) if self.has_arrived(&id) && error.is_of_one_source() => {
                        self.failures.push(not_added([&id].into_iter(), error));
                        self.lock.followed.remove(&id);
                        continue;
                    }
                    Err(error) => self.hold(&id, &source, error)?,
                };
                pinned.push((id, locked));
            }
            for (id, locked) in pinned {
                if let Some(taken) = self.lock.skills.get(&id) {
                    if taken.tree == locked.tree {
                        continue;
                    }
                    return Err(folder_conflict(
                        &locked.folder,
                        (&id, taken),
                        (&id, &locked),
                    ));
                }
                level.extend(
                    locked
                        .dependencies
                        .iter()
                        .map(|(name, d)| (Some(id.clone()), name.clone(), d.clone())),
                );
                self.keep_pin(&id, &locked);
                self.lock.skills.insert(id, locked);
            }
        }
        Ok(())
    }

    fn is_pinned_from(&self, id: &SkillId, source: &TreeSource) -> bool {
        let pinned = self.lock.skills.get(id).and_then(LockedSkill::source);
        pinned.is_some_and(|pinned| pinned.is_same_place(source))
    }

    /// A folder is read again each time; anything else stays as locked while it is asked for alike.
    fn reusable(&self, id: &SkillId, source: &TreeSource) -> Option<&LockedSkill> {
        let locked = self.request.previous.skills.get(id)?;
        (locked.source() == Some(source)
            && source.folder().is_none()
            && !self.request.unlocked.contains(id)
            && self.keeps_folder(id, locked))
        .then_some(locked)
    }

    /// A signed skill whose `as` was dropped needs its own folder's name from its signature again.
    pub(super) fn keeps_folder(&self, id: &SkillId, locked: &LockedSkill) -> bool {
        !locked.renamed
            || self
                .request
                .dependencies
                .get(id)
                .is_some_and(|dependency| dependency.rename.is_some())
    }

    pub(super) fn accept(&mut self, id: &SkillId, obtained: Obtained) -> Result<LockedSkill> {
        let Obtained {
            mut locked, signed, ..
        } = obtained;
        let previous = self.request.previous.skills.get(id);
        let previous = previous.filter(|previous| previous.source() == locked.source());
        if let Some(Signed { release, chain }) = signed.as_deref() {
            self.lock
                .namespaces
                .insert(chain.namespace().clone(), chain.pin());
            self.signed.push(release.claims().clone());
        } else if let Some(previous) = previous {
            if previous.signer().is_some() {
                return Err(signature_gone().about(format!("`{id}`")));
            }
            let follows_tags =
                (locked.git()).is_some_and(|git| matches!(git.reference, GitRef::Tags(_)));
            // A commit elsewhere in the repository is no change, and a deleted tag is no update.
            let is_same = (previous.tree, previous.version()) == (locked.tree, locked.version());
            if (is_same && self.commit_lasts(previous, &locked))
                || (follows_tags && self.request.is_update && locked.version() < previous.version())
            {
                locked = LockedSkill {
                    folder: locked.folder,
                    renamed: false,
                    ..previous.clone()
                };
            }
        }
        Ok(locked)
    }

    /// A commit that a force-push has dropped may be pruned, and then no clone could fetch it.
    fn commit_lasts(&self, previous: &LockedSkill, now: &LockedSkill) -> bool {
        match (now.git(), previous.commit(), now.commit()) {
            (Some(git), Some(old), Some(new)) if old != new => {
                self.sources.trees.is_ancestor(git, old, new)
            }
            _ => true,
        }
    }
}
