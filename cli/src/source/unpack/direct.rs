//! Unpacks skills from git, folders, archives and sites.

use rayon::prelude::*;
use skillpkg_formats::lock::LockedSource;
use skillpkg_formats::manifest::Source;
use skillpkg_formats::tree::Tree;
use skillpkg_formats::{Error, Result, SkillId, digest};

use super::{Outcome, Unpack, pending, trees};
use crate::source::{Obtained, Sources};

impl Sources<'_> {
    pub(super) fn unpack_direct(&self, jobs: &[&Unpack]) -> Result<Vec<Tree>> {
        let is_remote = |index: usize| match wanted(jobs[index]).1 {
            Source::Git { url, .. } => !url.is_file(),
            source => !matches!(source, Source::Path { .. }),
        };
        let outcomes = vec![Outcome::new(); jobs.len()];
        self.unpack_cached(jobs, &outcomes, |_| None, is_remote)?;
        let missing = pending(&outcomes);
        let wanted: Vec<_> = missing.iter().map(|index| wanted(jobs[*index])).collect();
        let obtained = missing.par_iter().zip(self.obtain_all(&wanted));
        obtained.for_each(|(index, obtained)| {
            outcomes[*index].get_or_init(|| self.unpack_obtained(jobs[*index], obtained?));
        });
        trees(outcomes)
    }

    fn unpack_obtained(
        &self,
        job: &Unpack,
        Obtained { locked, signed, .. }: Obtained,
    ) -> Result<Tree> {
        if locked.tree != job.skill.tree {
            let mismatch = digest::mismatch("tree", job.skill.tree, locked.tree);
            return Err(job.about(mismatch).suggest(format!(
                "Its source has changed since it was locked. Review that, and take it with `skillpkg update {}`.",
                job.id
            )));
        }
        let was_signed = job.skill.signer.is_some() || job.skill.blob.is_some();
        match &signed {
            Some(signed) => job.check_against(&signed.release)?,
            None if was_signed => return Err(job.about(signature_gone())),
            None => {}
        }
        let opener = signed
            .as_ref()
            .map(|signed| (&signed.release, signed.key.as_ref()));
        job.from(&self.cache.archive_of(job.skill), opener)
    }
}

fn wanted<'j>(job: &'j Unpack) -> (&'j SkillId, &'j Source, Option<&'j str>) {
    let LockedSource::Direct(source) = &job.skill.source else {
        unreachable!("the jobs were sorted by source")
    };
    (job.id, source, job.skill.commit.as_deref())
}

pub fn signature_gone() -> Error {
    Error::integrity(
        "signature_missing",
        "it was signed, and its `.sig` file is now missing",
        "Put the `.sig` beside the archive again.",
    )
}
