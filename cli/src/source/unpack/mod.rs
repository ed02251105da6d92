//! Turns locked skills into verified files. Every source ends as an archive in the cache, which is verified while it is unpacked.

mod download;

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use rayon::prelude::*;
use skillpkg_formats::package::{SkillFiles, Tree, TreeSource, archive};
use skillpkg_formats::project::{LockedSkill, Named, Origin};
use skillpkg_formats::{Error, ErrorKind, IoContext, Reason, Result, SkillId, digest};
use skillpkg_keys::{Identity, VerifiedRelease};

use super::origin::check_lock;
use super::scratch::Scratch;
use super::{Obtained, Sources, signature_gone};
use crate::base::Context;
use crate::license;

/// One skill to unpack into each of some folders, which are created.
pub struct Unpack<'a> {
    id: &'a SkillId,
    skill: &'a LockedSkill,
    destinations: Vec<PathBuf>,
    /// Set for a signed skill before its archive is read.
    proof: OnceLock<Proof>,
    outcome: OnceLock<Result<Tree>>,
}

/// A signature that agrees with the lock.
struct Proof {
    release: VerifiedRelease,
    /// What decrypts it, if it is licensed.
    key: Option<Identity>,
}

impl<'a> Unpack<'a> {
    pub fn to((id, skill): Named<'a>, destinations: Vec<PathBuf>) -> Self {
        Self {
            id,
            skill,
            destinations,
            proof: OnceLock::new(),
            outcome: OnceLock::new(),
        }
    }

    /// Only verifies it.
    pub fn nowhere(skill: Named<'a>) -> Self {
        Self::to(skill, Vec::new())
    }

    fn is_pending(&self) -> bool {
        self.outcome.get().is_none()
    }

    fn extract(&self, archive: &Path) -> Result<Tree> {
        let file = File::open(archive).cannot("open", archive)?;
        for folder in &self.destinations {
            // A failed attempt may have left files here.
            (fs::create_dir(folder).or_else(|_| empty(folder))).cannot("create", folder)?;
        }
        let destinations = Vec::from_iter(self.destinations.iter().map(PathBuf::as_path));
        match self
            .skill
            .release()
            .map(|_| self.proof.get().expect("signatures are checked first"))
        {
            Some(Proof { release, key }) => release.unpack(file, key.as_ref(), &destinations),
            None => archive::verify_tree(file, self.skill.tree, &destinations),
        }
        .map_err(|error| self.about(error))
    }

    fn about(&self, error: Error) -> Error {
        error.about(format!("`{}` {}", self.id, self.skill.revision()))
    }

    /// Uses the cache's copy, if that is good. A bad one is an error only if it cannot be fetched again.
    fn try_cache(&self, context: &Context) -> Result<()> {
        let archive = context.cache.archive_of(self.skill);
        let is_remote = match &self.skill.origin {
            Origin::Local(_) => false,
            _ => !self
                .skill
                .source()
                .is_some_and(TreeSource::is_on_this_machine),
        };
        match archive.exists().then(|| self.extract(&archive)) {
            None => {}
            Some(Ok(tree)) => drop(self.outcome.set(Ok(tree))),
            Some(Err(error)) if error.reason == Reason::Io => return Err(error),
            Some(Err(error)) if context.flags.offline && is_remote => {
                let error = error
                    .about("the cached copy is damaged")
                    .of_kind(ErrorKind::Integrity);
                return Err(error.suggest("Run the command without `--offline` to fetch it again."));
            }
            Some(Err(_)) => {
                let id = self.id;
                (context.ui).warn(format!(
                    "the cached copy of `{id}` is damaged, and is fetched again"
                ));
                fs::remove_file(&archive).ok();
            }
        }
        Ok(())
    }

    /// Upstream has dropped the locked commit. The same files at its tip are as good.
    fn take_from_tip(&self, sources: &Sources, error: Error) -> Result<Tree> {
        let (id, revision) = (self.id, self.skill.revision());
        let tip =
            (self.skill.source()).and_then(|source| sources.trees.obtain(id, source, None).ok());
        let Some(tip) = tip.filter(|tip| tip.locked.tree == self.skill.tree) else {
            let error = error.about(format!(
                "`{id}` is locked at {revision}, which its repository no longer has"
            ));
            return Err(error.suggest(format!(
                "Review what it has now, and take that with `skillpkg update {id}`."
            )));
        };
        (sources.context.ui).warn(format!("the commit that `{id}` is locked at is gone, and a later one has the same files; `skillpkg update {id}` locks that"));
        self.take(sources, tip)
    }

    /// Takes what a source of trees has now, if that is what was locked.
    fn take(&self, sources: &Sources, Obtained { locked, signed, .. }: Obtained) -> Result<Tree> {
        let (id, archive) = (self.id, sources.context.cache.archive_of(self.skill));
        if locked.tree != self.skill.tree {
            let mismatch = self.about(digest::mismatch("tree", self.skill.tree, locked.tree));
            return Err(mismatch.suggest(format!("Its source has changed since it was locked. Review that, and take it with `skillpkg update {id}`.")));
        }
        if let Some(signed) = signed {
            check_lock(id, self.skill, &signed.release)?;
            let (release, claims) = (signed.release.clone(), signed.release.claims());
            let key =
                (claims.licensed.as_ref()).map(|_| sources.wallet.archive_key(&archive, claims));
            let key = key.transpose()?;
            self.proof.get_or_init(|| Proof { release, key });
        } else if self.skill.release().is_some() {
            return Err(self.about(signature_gone()));
        }
        // An archive that cannot be unpacked must not stay in the cache.
        self.extract(&archive)
            .inspect_err(|_| drop(fs::remove_file(&archive)))
    }
}

/// Gives each job's tree, once its signature, digests and archive have all been verified.
pub fn unpack(sources: &Sources, jobs: Vec<Unpack>) -> Result<Vec<Tree>> {
    let (context, pending) = (&sources.context, || {
        jobs.iter().filter(|job| job.is_pending())
    });
    let released = Vec::from_iter(jobs.iter().filter(|job| job.skill.is_from_registry()));
    let listed = download::verify_and_fetch_absent(sources, &released)?;

    // A signed archive's `.sig` is not cached, so it is read from its source each time.
    let cached =
        Vec::from_iter(pending().filter(|job| !matches!(job.skill.origin, Origin::Signed(..))));
    let progress = context.ui.progress("Unpacking", cached.len());
    (cached.par_iter())
        .try_for_each(|job| job.try_cache(context).inspect(|()| progress.advance(1)))?;
    drop(progress);

    download::fetch_pending(sources, &released, &listed)?;
    let rest = Vec::from_iter(pending());
    let wanted = Vec::from_iter(
        rest.iter()
            .filter_map(|job| Some((job.id, job.skill.source()?, job.skill.commit()))),
    );
    (rest.par_iter().zip(sources.trees.obtain_all(&wanted))).for_each(|(job, obtained)| {
        let take = || match obtained {
            Err(error) if error.reason == Reason::GitRefNotFound => {
                job.take_from_tip(sources, error)
            }
            obtained => job.take(sources, obtained?),
        };
        job.outcome.get_or_init(take);
    });

    let outcome = |job: Unpack| job.outcome.into_inner().expect("each job was tried");
    let trees = jobs.into_iter().map(outcome).collect::<Result<_>>()?;
    sources.releases.cache(&listed).map(|()| trees)
}

/// Locked skills' files, each in a temporary folder.
pub fn files_of(sources: &Sources, skills: &[Named]) -> Result<Vec<SkillFiles>> {
    let unpack = |places: Vec<(Named, _)>| {
        unpack(
            sources,
            places
                .into_iter()
                .map(|(skill, place)| Unpack::to(skill, place))
                .collect(),
        )
    };
    let unpacked = in_scratch(sources, skills, unpack)?;
    Ok(unpacked.into_iter().map(|(files, _)| files).collect())
}

/// Has `fill` write each skill into a temporary folder.
pub fn in_scratch<'s>(
    sources: &Sources,
    skills: &[Named<'s>],
    fill: impl FnOnce(Vec<(Named<'s>, Vec<PathBuf>)>) -> Result<Vec<Tree>>,
) -> Result<Vec<(SkillFiles, Tree)>> {
    let (mut folders, mut places) = (Vec::new(), Vec::new());
    for named @ (_, skill) in skills {
        let folder = sources.context.cache.scratch_for(skill.delivery())?;
        let folder = Scratch::new(folder, skill.folder.as_str());
        places.push((*named, vec![folder.path().to_owned()]));
        folders.push(folder);
    }
    let filled = folders.into_iter().zip(fill(places)?);
    Ok(filled
        .map(|(folder, tree)| (folder.files(&tree), tree))
        .collect())
}

/// Whether this machine can open a licensed release, found out before any other skill is held up by it.
pub fn check_license(sources: &Sources, id: &SkillId, skill: &LockedSkill) -> Result<()> {
    let Some(version) = skill.registry_version() else {
        return Ok(());
    };
    let listed = match sources.releases.release(id, version) {
        // A private registry shows nothing to someone with neither an account nor a licence.
        Err(Error {
            reason: Reason::Unauthorized | Reason::NotFound,
            ..
        }) => return Err(license::needed(&id.package()?)),
        listed => listed?,
    };
    download::key_to(sources, &listed)?;
    sources.releases.cache(&[listed])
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
