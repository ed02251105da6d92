//! Turns locked skills into verified files, from the cache where it can.

mod direct;
mod releases;

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

pub use direct::signature_gone;
use rayon::prelude::*;
use skillpkg_formats::error::ErrorKind;
use skillpkg_formats::files::SkillFiles;
use skillpkg_formats::lock::{self, LockedSkill};
use skillpkg_formats::tree::Tree;
use skillpkg_formats::{Error, IoContext, Result, SkillId, archive};
use skillpkg_keys::{Identity, VerifiedRelease};

use super::Sources;
use super::registry::Listed;
use super::scratch::Scratch;

/// One skill to unpack into each of some folders, which are created.
pub struct Unpack<'a> {
    pub id: &'a SkillId,
    pub skill: &'a LockedSkill,
    pub destinations: Vec<PathBuf>,
}

/// A release, and the key to it if it is licensed.
type Opener<'a> = (&'a VerifiedRelease, Option<&'a Identity>);

/// Empty until its job has been done.
type Outcome = OnceLock<Result<Tree>>;

impl Unpack<'_> {
    fn from(&self, archive: &Path, release: Option<Opener>) -> Result<Tree> {
        let file = File::open(archive).cannot("open", archive)?;
        for folder in &self.destinations {
            // A failed attempt may have left files here.
            fs::create_dir(folder)
                .or_else(|_| empty(folder))
                .cannot("create", folder)?;
        }
        let destinations: Vec<&Path> = self.destinations.iter().map(PathBuf::as_path).collect();
        match release {
            Some((release, key)) => release.unpack(file, key, &destinations),
            None => archive::verify_tree(file, self.skill.tree, &destinations),
        }
        .map_err(|error| self.about(error))
    }

    fn about(&self, error: Error) -> Error {
        error.about(format!("`{}` {}", self.id, self.skill.revision()))
    }

    fn check_against(&self, release: &VerifiedRelease) -> Result<()> {
        check_lock(self.id, self.skill, release)
    }
}

/// The lock may say nothing about a release that its signature does not.
pub fn check_lock(id: &SkillId, skill: &LockedSkill, release: &VerifiedRelease) -> Result<()> {
    let mut signed = release.locked(skill.source.clone());
    if skill.renamed {
        (signed.folder, signed.renamed) = (skill.folder.clone(), true);
    }
    let what = if signed == *skill {
        return Ok(());
    } else if signed.tree != skill.tree {
        format!(
            "content\n  locked: {}\n  signed: {}",
            skill.tree, signed.tree
        )
    } else if signed.dependencies != skill.dependencies {
        "dependencies".to_owned()
    } else {
        "archive, signer or folder".to_owned()
    };
    let message = format!(
        "`{id}` {}: `{}` and the release's signature disagree on its {what}",
        skill.revision(),
        lock::FILE
    );
    Err(Error::integrity(
        "lock_mismatch",
        message,
        "The lock was altered, or the release was replaced. Compare the lock with version control, and ask the publisher.",
    ))
}

impl Sources<'_> {
    /// Gives each job's tree, once its signature, digests and archive have all been verified.
    pub fn unpack(&self, jobs: &[Unpack]) -> Result<Vec<Tree>> {
        let (released, direct): (Vec<&Unpack>, _) =
            jobs.iter().partition(|job| job.skill.is_from_registry());
        let mut released = self.unpack_releases(&released)?.into_iter();
        let mut direct = self.unpack_direct(&direct)?.into_iter();
        Ok(jobs
            .iter()
            .filter_map(|job| {
                if job.skill.is_from_registry() {
                    released.next()
                } else {
                    direct.next()
                }
            })
            .collect())
    }

    /// Checks what the lock says of skills whose files are at hand. A release needs only its signature for that.
    pub fn confirm(&self, skills: &[(&SkillId, &LockedSkill)]) -> Result<()> {
        let jobs = Vec::from_iter(skills.iter().map(|(id, skill)| Unpack {
            id,
            skill,
            destinations: Vec::new(),
        }));
        let (released, direct): (Vec<&Unpack>, Vec<_>) =
            jobs.iter().partition(|job| job.skill.is_from_registry());
        let listed = self.signatures_of(&released)?;
        self.index.cache(&listed)?;
        self.unpack_direct(&direct).map(drop)
    }

    /// Those of `skills` whose signatures are in the cache, and agree with the lock. It makes no request.
    pub fn confirmed_offline<'s>(
        &self,
        skills: &[(&'s SkillId, &LockedSkill)],
    ) -> BTreeSet<&'s SkillId> {
        let released = skills.iter().filter(|(_, skill)| skill.is_from_registry());
        let (skills, wanted): (Vec<_>, Vec<_>) = released
            .filter_map(|(id, skill)| {
                Some(((*id, *skill), (id.package().ok()?, skill.version.clone()?)))
            })
            .unzip();
        let agrees = |((id, skill), listed): ((&'s SkillId, _), Option<Listed>)| {
            check_lock(id, skill, listed?.verified().ok()?)
                .ok()
                .map(|()| id)
        };
        (skills.into_iter().zip(self.index.releases_at_hand(&wanted)))
            .filter_map(agrees)
            .collect()
    }

    /// Locked skills' files, each in a temporary folder.
    pub fn files_of(&self, skills: &[(&SkillId, &LockedSkill)]) -> Result<Vec<SkillFiles>> {
        let folders = skills
            .iter()
            .map(|(_, skill)| self.scratch_for(skill))
            .collect::<Result<Vec<_>>>()?;
        let jobs = skills
            .iter()
            .zip(&folders)
            .map(|((id, skill), folder)| Unpack {
                id,
                skill,
                destinations: vec![folder.path().to_owned()],
            });
        let trees = self.unpack(&jobs.collect::<Vec<_>>())?;
        Ok(folders
            .into_iter()
            .zip(trees)
            .map(|(folder, tree)| folder.files(&tree))
            .collect())
    }

    pub fn scratch_for(&self, skill: &LockedSkill) -> Result<Scratch> {
        Ok(Scratch::new(
            self.cache.scratch_for(skill.delivery)?,
            skill.folder.as_str(),
        ))
    }

    /// Fills the empty outcomes for which the cache has a good copy. A bad one is an error only offline.
    fn unpack_cached<'r>(
        &self,
        jobs: &[&Unpack],
        outcomes: &[Outcome],
        release: impl Fn(usize) -> Option<Opener<'r>> + Sync,
        needs_network: impl Fn(usize) -> bool + Sync,
    ) -> Result<()> {
        let pending = pending(outcomes);
        let progress = self.context.ui.progress("Unpacking", pending.len());
        pending.into_par_iter().try_for_each(|index| {
            let (job, archive) = (jobs[index], self.cache.archive_of(jobs[index].skill));
            // A signed archive's `.sig` is not cached, so it is read from its source each time.
            let is_usable = release(index).is_some() || job.skill.signer.is_none();
            let outcome =
                (is_usable && archive.exists()).then(|| job.from(&archive, release(index)));
            progress.advance(1);
            match outcome {
                None => {}
                Some(Ok(tree)) => drop(outcomes[index].set(Ok(tree))),
                Some(Err(error)) if error.reason == "io" => return Err(error),
                Some(Err(error)) if self.context.flags.offline && needs_network(index) => {
                    return Err(error
                        .about("the cached copy is damaged")
                        .of_kind(ErrorKind::Integrity)
                        .suggest("Run the command without `--offline` to fetch it again."));
                }
                Some(Err(_)) => {
                    self.context.ui.warn(format!(
                        "the cached copy of `{}` is damaged, and is fetched again",
                        job.id
                    ));
                    fs::remove_file(&archive).ok();
                }
            }
            Ok(())
        })
    }
}

fn pending(outcomes: &[Outcome]) -> Vec<usize> {
    (0..outcomes.len())
        .filter(|index| outcomes[*index].get().is_none())
        .collect()
}

fn trees(outcomes: Vec<Outcome>) -> Result<Vec<Tree>> {
    let done = |outcome: Outcome| outcome.into_inner().expect("each job was tried");
    outcomes.into_iter().map(done).collect()
}

/// Keeps the folder itself, and so its permissions.
fn empty(folder: &Path) -> std::io::Result<()> {
    fs::read_dir(folder)?.try_for_each(|entry| {
        let path = entry?.path();
        if path.is_dir() {
            fs::remove_dir_all(path)
        } else {
            fs::remove_file(path)
        }
    })
}
