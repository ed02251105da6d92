//! Turns locked skills into verified files, from the cache where it can.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::Instant;

use rayon::prelude::*;
use skillpkg_formats::error::ErrorKind;
use skillpkg_formats::files::SkillFiles;
use skillpkg_formats::lock::{self, LockedSkill, LockedSource};
use skillpkg_formats::manifest::Source;
use skillpkg_formats::tree::Tree;
use skillpkg_formats::{Error, IoContext, Result, SkillId, archive, digest};
use skillpkg_keys::{Identity, VerifiedRelease};

use super::Sources;
use super::registry::Listed;
use super::scratch::Scratch;
use crate::ui::words;

/// One skill to unpack into each of some folders, which are created.
pub struct Unpack<'a> {
    pub id: &'a SkillId,
    pub skill: &'a LockedSkill,
    pub destinations: Vec<PathBuf>,
}

/// A release, and the key to it if it is licensed.
type Opener<'a> = (&'a VerifiedRelease, Option<&'a Identity>);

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

    /// The lock may say nothing about a release that its signature does not.
    fn check_against(&self, release: &VerifiedRelease) -> Result<()> {
        let mut signed = release.locked(self.skill.source.clone());
        if self.skill.renamed {
            (signed.folder, signed.renamed) = (self.skill.folder.clone(), true);
        }
        let what = if signed == *self.skill {
            return Ok(());
        } else if signed.tree != self.skill.tree {
            format!(
                "content\n  locked: {}\n  signed: {}",
                self.skill.tree, signed.tree
            )
        } else if signed.dependencies != self.skill.dependencies {
            "dependencies".to_owned()
        } else {
            "archive, signer or folder".to_owned()
        };
        Err(self.about(Error::integrity(
            "lock_mismatch",
            format!("`{}` and the release's signature disagree on its {what}", lock::FILE),
            "The lock was altered, or the release was replaced. Compare the lock with version control, and ask the publisher.",
        )))
    }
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

    /// Whether this machine can open a licensed release, found out before any other skill is held up by it.
    pub fn check_license(&self, id: &SkillId, skill: &LockedSkill) -> Result<()> {
        let (name, Some(version)) = (id.package()?, skill.version.clone()) else {
            return Ok(());
        };
        let listed =
            self.index
                .releases(&[(name.clone(), version)])
                .map_err(|error| match &*error.reason {
                    // A private registry shows nothing to someone with neither an account nor a licence.
                    "unauthorized" | "not_found" => crate::license::needed(&name),
                    _ => error,
                })?;
        self.key_to(&listed[0])?;
        self.index.cache(&listed)
    }

    fn key_to(&self, listed: &Listed) -> Result<Option<Identity>> {
        let (claims, registry) = (
            listed.verified()?.claims(),
            self.index.registry_of(&listed.listing),
        );
        claims
            .licensed
            .as_ref()
            .map(|_| {
                self.index
                    .wallet
                    .release_key(registry, claims, &listed.listing.chain)
            })
            .transpose()
    }

    fn unpack_releases(&self, jobs: &[&Unpack]) -> Result<Vec<Tree>> {
        let wanted = jobs.iter().map(|job| {
            let version = job.skill.version.clone().ok_or_else(|| {
                Error::new(
                    "invalid_lock",
                    format!("`{}` has no version for `{}`", lock::FILE, job.id),
                    "Restore it from version control.",
                )
            })?;
            Ok((job.id.package()?, version))
        });
        let listed = self.index.releases(&wanted.collect::<Result<Vec<_>>>()?)?;
        let releases = listed
            .iter()
            .map(Listed::verified)
            .collect::<Result<Vec<_>>>()?;
        for ((job, listed), release) in jobs.iter().zip(&listed).zip(&releases) {
            job.check_against(release)?;
            self.accept(listed);
        }

        let keys = listed
            .iter()
            .map(|listed| self.key_to(listed))
            .collect::<Result<Vec<_>>>()?;
        let opener = |index: usize| Some((releases[index], keys[index].as_ref()));
        let outcomes =
            self.unpack_cached(jobs, opener, |index| !listed[index].listing.is_embedded)?;
        let mut missing: BTreeMap<&str, Vec<usize>> = BTreeMap::new();
        for index in (0..jobs.len()).filter(|index| outcomes[*index].get().is_none()) {
            missing
                .entry(self.index.registry_of(&listed[index].listing).key())
                .or_default()
                .push(index);
        }
        for indexes in missing.values() {
            let (started, registry) = (
                Instant::now(),
                self.index.registry_of(&listed[indexes[0]].listing),
            );
            if registry.url().is_some() {
                self.context
                    .net
                    .require_online(format!("`{}`", jobs[indexes[0]].id))?;
            }
            let claims: Vec<_> = indexes
                .iter()
                .map(|index| releases[*index].claims())
                .collect();
            self.index.wallet.sign_in(
                registry,
                Some(&claims.iter().map(|claims| &claims.name).collect::<Vec<_>>()),
            )?;
            let size = claims.iter().map(|claims| claims.size).sum();
            let progress = self.context.ui.progress_in_bytes("Downloading", size);
            rayon::in_place_scope(|scope| {
                self.index.registries.reader(registry).download(
                    &claims,
                    &progress,
                    |position, file| {
                        let (index, file) = (indexes[position], file.into_temp_path());
                        let (job, release, outcome) =
                            (jobs[index], opener(index), &outcomes[index]);
                        scope.spawn(move |_| {
                            let unpacked = job.from(&file, release);
                            let keep = |tree| {
                                self.cache
                                    .keep(file, &self.cache.archive_of(job.skill))
                                    .map(|()| tree)
                            };
                            outcome.get_or_init(|| unpacked.and_then(keep));
                        });
                    },
                )
            })?;
            drop(progress);
            if registry.url().is_some()
                && indexes
                    .iter()
                    .all(|index| matches!(outcomes[*index].get(), Some(Ok(_))))
            {
                self.context.ui.status(format!(
                    "Downloaded {} ({}) in {}",
                    words::count(indexes.len(), "skill"),
                    words::size(size),
                    words::elapsed(started)
                ));
            }
        }
        let trees = outcomes
            .into_iter()
            .filter_map(OnceLock::into_inner)
            .collect::<Result<_>>()?;
        self.index.cache(&listed)?;
        Ok(trees)
    }

    fn unpack_direct(&self, jobs: &[&Unpack]) -> Result<Vec<Tree>> {
        fn wanted<'j>(job: &'j Unpack) -> (&'j SkillId, &'j Source, Option<&'j str>) {
            let LockedSource::Direct(source) = &job.skill.source else {
                unreachable!("the jobs were sorted by source")
            };
            (job.id, source, job.skill.commit.as_deref())
        }
        let is_remote = |index: usize| match wanted(jobs[index]).1 {
            Source::Git { url, .. } => !url.is_file(),
            source => !matches!(source, Source::Path { .. }),
        };
        let outcomes = self.unpack_cached(jobs, |_| None, is_remote)?;
        let missing: Vec<usize> = (0..jobs.len())
            .filter(|index| outcomes[*index].get().is_none())
            .collect();
        let obtained = self.obtain_all(
            &missing
                .iter()
                .map(|index| wanted(jobs[*index]))
                .collect::<Vec<_>>(),
        );
        missing.par_iter().zip(obtained).for_each(|(index, obtained)| {
            let job = jobs[*index];
            let unpack = || {
                let obtained = obtained?;
                if obtained.locked.tree != job.skill.tree {
                    let suggestion = format!("Its source has changed since it was locked. Review that, and take it with `skillpkg update {}`.", job.id);
                    return Err(job.about(digest::mismatch("tree", job.skill.tree, obtained.locked.tree)).suggest(suggestion));
                }
                match &obtained.signed {
                    Some(signed) => job.check_against(&signed.release)?,
                    None if job.skill.signer.is_some() || job.skill.blob.is_some() => return Err(job.about(signature_gone())),
                    None => {}
                }
                job.from(&self.cache.archive_of(job.skill), obtained.signed.as_ref().map(|signed| (&signed.release, signed.key.as_ref())))
            };
            outcomes[*index].set(unpack()).expect("it was missing");
        });
        outcomes
            .into_iter()
            .filter_map(OnceLock::into_inner)
            .collect()
    }

    /// Leaves a job's outcome empty if the cache has no good copy. A bad one is an error only offline.
    fn unpack_cached<'r>(
        &self,
        jobs: &[&Unpack],
        release: impl Fn(usize) -> Option<Opener<'r>> + Sync,
        needs_network: impl Fn(usize) -> bool + Sync,
    ) -> Result<Vec<OnceLock<Result<Tree>>>> {
        let progress = self.context.ui.progress("Unpacking", jobs.len());
        let attempt = |(index, job): (usize, &&Unpack)| {
            let archive = self.cache.archive_of(job.skill);
            // A signed archive's `.sig` is not cached, so it is read from its source each time.
            let is_usable = release(index).is_some() || job.skill.signer.is_none();
            let outcome =
                (is_usable && archive.exists()).then(|| job.from(&archive, release(index)));
            progress.advance(1);
            match outcome {
                None => Ok(OnceLock::new()),
                Some(Ok(tree)) => Ok(OnceLock::from(Ok(tree))),
                Some(Err(error)) if error.reason == "io" => Err(error),
                Some(Err(error)) if self.context.flags.offline && needs_network(index) => {
                    Err(error
                        .about("the cached copy is damaged")
                        .of_kind(ErrorKind::Integrity)
                        .suggest("Run the command without `--offline` to fetch it again."))
                }
                Some(Err(_)) => {
                    self.context.ui.warn(format!(
                        "the cached copy of `{}` is damaged, and is fetched again",
                        job.id
                    ));
                    fs::remove_file(&archive).ok();
                    Ok(OnceLock::new())
                }
            }
        };
        jobs.par_iter().enumerate().map(attempt).collect()
    }
}

pub fn signature_gone() -> Error {
    Error::integrity(
        "signature_missing",
        "it was signed, and its `.sig` file is now missing",
        "Put the `.sig` beside the archive again.",
    )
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
