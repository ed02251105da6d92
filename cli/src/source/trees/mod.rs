//! Sources of trees: git, folders, archives and sites. Each kind is a [`TreeReader`].

mod archive;
mod folder;
mod git;
mod memo;
mod offer;
mod site;

use std::collections::BTreeMap;
use std::path::Path;
use std::path::PathBuf;
use std::sync::Arc;

pub use archive::{Signed, signature_gone};
pub use offer::{Offer, Offers, parse_spec};
use rayon::prelude::*;
use skillpkg_formats::Error;
use skillpkg_formats::package::{
    Dependency, FileKind, FileSource, GitSource, Skill, SkillFiles, Source, TreeSource, manifest,
};
use skillpkg_formats::project::{LockedSkill, Origin, Target};
use skillpkg_formats::{IoContext, Reason, Remote, Result, SkillId, Version};

use self::memo::Memo;
use super::ReleaseIndex;
use crate::base::Context;
use crate::base::words;
use crate::client::{Repository, Web};
use crate::license::is_licensed_copy;
use crate::project::{PathGrants, Project};
use crate::trust::Policies;

trait TreeReader {
    /// What the source holds now, or at `commit`, and where in that the skill is.
    fn open(&self, trees: &Trees, commit: Option<&str>) -> Result<(Opened, String)>;

    /// The versions that the source has, each with its tag, in ascending order.
    fn versions(&self, _: &Trees) -> Result<Vec<(String, Version)>> {
        Ok(Vec::new())
    }
}

fn reader(source: &TreeSource) -> &dyn TreeReader {
    match source {
        TreeSource::Git(git) => git,
        TreeSource::Folder(folder) => folder,
        TreeSource::Archive(archive) => archive,
        TreeSource::Site(site) => site,
    }
}

pub struct Trees {
    context: Context,
    policies: Policies,
    grants: Arc<PathGrants>,
    releases: Arc<ReleaseIndex>,
    opened: Memo<Opened>,
    sites: Memo<Option<Arc<site::Site>>>,
    histories: Memo<Repository>,
    /// The git caches that have been checked for damage.
    examined: Memo<()>,
}

#[derive(Clone)]
enum Opened {
    /// A commit, a folder or an unpacked archive, which may hold many skills.
    Files {
        files: Arc<dyn FileSource>,
        commit: Option<String>,
        /// That of the git tag.
        version: Option<Version>,
    },
    Release(Arc<Signed>),
}

impl Opened {
    fn of(files: impl FileSource + 'static) -> Self {
        Self::Files {
            files: Arc::new(files),
            commit: None,
            version: None,
        }
    }
}

/// A skill as its source has it now. Its archive is in the cache.
pub struct Obtained {
    pub locked: LockedSkill,
    pub signed: Option<Arc<Signed>>,
    /// `None` for a signed archive, which has not been unpacked.
    pub files: Option<SkillFiles>,
}

impl Trees {
    pub(super) fn new(
        project: &Project,
        policies: &Policies,
        releases: &Arc<ReleaseIndex>,
    ) -> Self {
        Self {
            context: project.context.clone(),
            policies: policies.clone(),
            grants: project.grants.clone(),
            releases: releases.clone(),
            opened: Memo::default(),
            sites: Memo::default(),
            histories: Memo::default(),
            examined: Memo::default(),
        }
    }

    pub fn repository(&self, url: &Remote) -> Result<Repository> {
        Repository::connect(&self.context, &self.policies, &self.grants, url)
    }

    fn web(&self) -> Web<'_> {
        let (context, policies) = (&self.context, &self.policies);
        Web { context, policies }
    }

    /// A path that the manifest or lock names, once policy and the user allow it to be read.
    fn local_path(&self, path: &str) -> Result<PathBuf> {
        let resolved = (self.grants.resolve(path).canonicalize()).cannot("open", path)?;
        self.policies.check_source(&resolved.to_string_lossy())?;
        self.grants.require_reading(&resolved)?;
        Ok(resolved)
    }

    fn open(&self, source: &TreeSource, commit: Option<&str>) -> Result<(Opened, String)> {
        let (opened, inner) = reader(source).open(self, commit)?;
        let Opened::Files { files, .. } = &opened else {
            return Ok((opened, inner));
        };
        match files.follow(&inner) {
            Some((inner, kind)) if kind != FileKind::Submodule => Ok((opened, inner)),
            _ if let Some((_, spec)) = files
                .submodules("")
                .iter()
                .find(|(at, _)| Path::new(&inner).starts_with(at)) =>
            {
                Err(Reason::NotFound.error(
                    format!(
                        "{source} is in a git submodule, whose files are in another repository"
                    ),
                    format!(
                        "Install it from there: `skillpkg install {}`.",
                        words::quoted(spec)
                    ),
                ))
            }
            _ => Err(Reason::NotFound.error(
                format!("{source} does not exist"),
                "Check the path; `--list` on the source shows the skills that it has.",
            )),
        }
    }

    /// The id of the commit that the source names now.
    pub fn tip_of(&self, source: &GitSource) -> Result<String> {
        Ok(match source.open(self, None)?.0 {
            Opened::Files { commit, .. } => commit.unwrap_or_default(),
            Opened::Release(_) => unreachable!("a commit is no release"),
        })
    }

    /// The id of each commit after `old` and up to `new` that changed the skill, with its subject.
    /// `None` if `old` is not among the recent ancestors of `new`.
    pub fn commits_between(
        &self,
        git: &GitSource,
        old: &str,
        new: &str,
    ) -> Option<Vec<(String, String)>> {
        self.history(git, old, new)?.log(old, new, &git.path).ok()
    }

    pub fn is_ancestor(&self, git: &GitSource, old: &str, new: &str) -> bool {
        self.history(git, old, new).is_some()
    }

    fn history(&self, git: &GitSource, old: &str, new: &str) -> Option<Repository> {
        let fetch = || self.repository(&git.url)?.history(new);
        let history = self
            .histories
            .get(&format!("{} {new}", git.url), fetch)
            .ok()?;
        let check = || history.require_ancestor(old, new).map(|()| history.clone());
        self.histories
            .get(&format!("{} {old} {new}", git.url), check)
            .ok()
    }

    pub fn versions(&self, source: &TreeSource) -> Result<Vec<(String, Version)>> {
        reader(source).versions(self)
    }

    /// The skills that a spec offers, which must not be a registry's name.
    pub fn offers(&self, target: &Target) -> Result<Offers> {
        offer::of_target(self, target)
    }

    pub fn offers_in(&self, source: &TreeSource) -> Result<Offers> {
        let offers = offer::in_source(self, source);
        let broken = offers
            .iter()
            .flat_map(|offers| &offers.broken)
            .map(|(.., error)| error);
        match self.heal(
            broken
                .chain(offers.as_ref().err())
                .map(|error| (source, error)),
        ) {
            true => offer::in_source(self, source),
            false => offers,
        }
    }

    pub fn obtain(
        &self,
        id: &SkillId,
        source: &TreeSource,
        commit: Option<&str>,
    ) -> Result<Obtained> {
        self.obtain_all(&[(id, source, commit)]).remove(0)
    }

    /// Reads each skill as its source has it now, or at the given commit.
    pub fn obtain_all(
        &self,
        wanted: &[(&SkillId, &TreeSource, Option<&str>)],
    ) -> Vec<Result<Obtained>> {
        let obtained = self.read_all(wanted);
        let failed = wanted
            .iter()
            .zip(&obtained)
            .filter_map(|(it, outcome)| Some((it.1, outcome.as_ref().err()?)));
        if self.heal(failed) {
            self.read_all(wanted)
        } else {
            obtained
        }
    }

    /// Empties each damaged git cache that is behind one of these failures, once. Says whether there was one.
    fn heal<'e>(&self, failed: impl Iterator<Item = (&'e TreeSource, &'e Error)>) -> bool {
        let mut has_healed = false;
        for (source, _) in
            failed.filter(|(_, error)| matches!(error.reason, Reason::GitFailed | Reason::Io))
        {
            let Some(GitSource { url, .. }) = source.git() else {
                continue;
            };
            let _ = self.examined.get(url.as_str(), || {
                has_healed |= self.repository(url)?.discard_if_damaged()?;
                Ok(())
            });
        }
        if has_healed {
            self.opened.clear();
        }
        has_healed
    }

    /// Opens sources one by one, since each may prompt, and then reads their skills on all cores.
    fn read_all(&self, wanted: &[(&SkillId, &TreeSource, Option<&str>)]) -> Vec<Result<Obtained>> {
        let open = |(_, source, commit): &(_, &TreeSource, _)| self.open(source, *commit);
        let opened = Vec::from_iter(wanted.iter().map(open));
        let progress = self.context.ui.progress("Reading skills", wanted.len());
        let obtained = wanted
            .par_iter()
            .zip(opened)
            .map(|((id, source, _), opened)| {
                let obtained = self.pin(id, source, opened?);
                progress.advance(1);
                obtained.map_err(|error| error.about(format!("`{id}`")))
            });
        obtained.collect()
    }

    fn pin(
        &self,
        id: &SkillId,
        source: &TreeSource,
        (opened, inner): (Opened, String),
    ) -> Result<Obtained> {
        let (files, commit, version) = match opened {
            Opened::Files {
                files,
                commit,
                version,
            } => (files, commit, version),
            Opened::Release(signed) => return archive::pin(id, source, signed, &inner),
        };
        refuse_licensed_copy(&*files, &inner)?;
        let files = SkillFiles::select(files, &inner)?;
        files.check()?;
        let skill = Skill::load(&files)?;
        if commit.is_some() {
            git::name_submodules(self.context.ui, id, &files);
        }
        // A folder is read at every install and has seldom changed, so it is hashed before it is copied.
        let (cache, hashed) = (&self.context.cache, source.folder().map(|_| files.tree()));
        let cached = (hashed.transpose()?).filter(|tree| cache.tree(tree.digest()).exists());
        let tree = cached.map_or_else(|| cache.store_tree(&files), Ok)?;
        let version = version.or_else(|| skill.declared_version().ok()?);
        let locked = LockedSkill {
            dependencies: seen_from_project(source, skill.manifest.dependencies)?,
            origin: Origin::Unsigned {
                source: source.clone(),
                version,
                commit,
            },
            folder: id.folder(),
            renamed: false,
            tree: tree.digest(),
        };
        Ok(Obtained {
            locked,
            signed: None,
            files: Some(files),
        })
    }
}

fn seen_from_project(
    parent: &TreeSource,
    mut dependencies: BTreeMap<SkillId, Dependency>,
) -> Result<BTreeMap<SkillId, Dependency>> {
    manifest::check_dependency_count(dependencies.len())?;
    for (id, dependency) in &mut dependencies {
        // Who gets a skill is for the project to say.
        dependency.places = Default::default();
        if dependency.follows.is_some() {
            return Err(Reason::UnsafeDependency.error(
                format!("its dependency `{id}` follows a whole repository"),
                "Its author must name each skill that it needs.",
            ));
        }
        if let Source::Tree(source) = &mut dependency.source {
            *source = parent.locate(source).ok_or_else(|| {
                Reason::UnsafeDependency.error(format!("it depends on `{source}`, which is outside its own source"), "Its author must depend on a package, a URL or a folder of the same repository.")
            })?;
        }
    }
    Ok(dependencies)
}

/// Installing from an installed licensed skill would put its plain text in the cache.
fn refuse_licensed_copy(files: &dyn FileSource, place: &str) -> Result<()> {
    if is_licensed_copy(files, place) {
        return Err(Reason::LicensedCopy.error(
            "it is an installed copy of a licensed skill",
            "Install it from its registry, with its link or `--license`.",
        ));
    }
    Ok(())
}
