//! Skills that do not come from a registry: opens their source and pins what is there.

mod paths;

use std::collections::BTreeMap;

pub use paths::rebase;
use rayon::prelude::*;
use skillpkg_formats::files::{Folder, Kind, SkillFiles};
use skillpkg_formats::lock::{Delivery, LockedSkill, LockedSource};
use skillpkg_formats::manifest::{self, Dependency, GitRef, Source};
use skillpkg_formats::remote::Remote;
use skillpkg_formats::skill::Skill;
use skillpkg_formats::{Error, Result, SkillId, path};

use super::{Opened, Signed, Sources};

pub struct Obtained {
    pub locked: LockedSkill,
    pub signed: Option<Signed>,
    pub files: SkillFiles,
}

impl Sources<'_> {
    /// What `source` holds now, or at `commit`, and where in that the skill is.
    pub(super) fn open(&self, source: &Source, commit: Option<&str>) -> Result<(Opened, String)> {
        let (opened, inner) = match source {
            Source::Registry { .. } => unreachable!("releases come through the index"),
            Source::Path { path, .. } => {
                let (folder, inner) = Folder::around(&self.local_path(path)?)?;
                let root = folder.root().to_string_lossy().into_owned();
                (self.opened.get(&root, || Ok(Opened::of(folder)))?, inner)
            }
            Source::Git {
                url,
                path,
                reference,
            } => {
                let pinned = commit.map(|id| GitRef::Named(id.to_owned()));
                let opened = self.open_git(url, pinned.as_ref().unwrap_or(reference))?;
                (opened, path.clone())
            }
            Source::Archive { location, path } => (
                self.opened
                    .get(&location.to_string(), || self.open_archive(location))?,
                path.clone(),
            ),
            Source::Site { url, skill } => (
                self.opened
                    .get(&format!("{url} {skill}"), || self.open_site(url, skill))?,
                String::new(),
            ),
        };
        match opened.files.follow(&inner) {
            Some((_, Kind::Submodule)) => Err(Error::new(
                "not_found",
                format!("{source} is a git submodule, whose files are in another repository"),
                "Install it from that repository, which `.gitmodules` names.",
            )),
            Some((inner, _)) => Ok((opened, inner)),
            None => Err(Error::new(
                "not_found",
                format!("{source} does not exist"),
                "Check the path; `--list` on the source shows the skills that it has.",
            )),
        }
    }

    fn open_git(&self, url: &Remote, reference: &GitRef) -> Result<Opened> {
        let key = |reference: &GitRef| format!("{url} {reference:?}");
        self.opened.get(&key(reference), || {
            let repository = self.repository(url)?;
            let (commit, version) = repository.open(self.context, reference)?;
            let id = commit.id.clone();
            let opened = Opened {
                commit: Some(id.clone()),
                ..Opened::of(commit)
            };
            // Asking for the same commit by its id then needs no fetch.
            let opened = self.opened.get(&key(&GitRef::Named(id)), || Ok(opened))?;
            Ok(Opened { version, ..opened })
        })
    }

    /// The id of the commit that `reference` names now.
    pub fn commit_of(&self, url: &Remote, reference: &GitRef) -> Result<String> {
        Ok(self.open_git(url, reference)?.commit.unwrap_or_default())
    }

    /// Opens sources one by one, since each may prompt, and then reads their skills on all cores.
    pub fn obtain_all(
        &self,
        wanted: &[(&SkillId, &Source, Option<&str>)],
    ) -> Vec<Result<Obtained>> {
        let opened: Vec<_> = wanted
            .iter()
            .map(|(_, source, commit)| self.open(source, *commit))
            .collect();
        let progress = self.context.ui.progress("Reading skills", wanted.len());
        let obtain =
            |((id, source, _), opened): (&(&SkillId, &Source, _), Result<(Opened, String)>)| {
                let (opened, inner) = opened?;
                let obtained = self
                    .pin(id, source, opened, &inner)
                    .map_err(|error| error.about(format!("`{id}`")));
                progress.advance(1);
                obtained
            };
        wanted.par_iter().zip(opened).map(obtain).collect()
    }

    fn pin(&self, id: &SkillId, source: &Source, opened: Opened, inner: &str) -> Result<Obtained> {
        opened.refuse_licensed_copy(inner)?;
        let files = SkillFiles::select(opened.files, inner)?;
        files.check()?;
        let skill = Skill::load(&files)?;
        if opened.commit.is_some() {
            self.name_submodules(id, &files);
        }
        // A signed archive is cached as it is. A folder is read at every install, and has seldom changed.
        let is_signed = opened.signed.is_some();
        let hashed = (is_signed || matches!(source, Source::Path { .. }))
            .then(|| files.tree())
            .transpose()?;
        let tree = match hashed.filter(|tree| is_signed || self.cache.tree(tree.digest()).exists())
        {
            Some(tree) => tree,
            None => self.cache.store_tree(&files)?,
        };
        let mut locked = LockedSkill {
            version: opened.version.or_else(|| skill.declared_version().ok()?),
            source: LockedSource::Direct(source.clone()),
            commit: opened.commit,
            folder: id.folder(),
            renamed: false,
            tree: tree.digest(),
            blob: None,
            signer: None,
            delivery: Delivery::Plain,
            dependencies: BTreeMap::new(),
        };
        if let Some(Signed { release, .. }) = &opened.signed {
            let claims = release.claims();
            if SkillId::from(&claims.name) != *id || claims.tree != locked.tree {
                let message = format!("{source} is signed as `{}`, whole", claims.name);
                return Err(Error::integrity(
                    "wrong_release",
                    message,
                    "Install it under that name; `--as` chooses another folder.",
                ));
            }
            locked = LockedSkill {
                source: locked.source,
                ..release.locked(LockedSource::Registry)
            };
        } else {
            manifest::check_dependency_count(skill.manifest.dependencies.len())?;
            for (name, dependency) in skill.manifest.dependencies {
                let source = self.seen_from_project(source, dependency.source)?;
                locked.dependencies.insert(
                    name,
                    Dependency {
                        source,
                        rename: dependency.rename,
                    },
                );
            }
        }
        Ok(Obtained {
            locked,
            signed: opened.signed,
            files,
        })
    }

    fn name_submodules(&self, id: &SkillId, files: &SkillFiles) {
        for left in &files.left_out {
            let place = path::join(&files.folder, &left.path);
            if let Some((_, Kind::Submodule)) = files.source().follow(&place) {
                self.context.ui.warn(format!(
                    "`{id}` comes without its git submodule `{}`; to have it, install from a clone made with `--recurse-submodules`",
                    left.path
                ));
            }
        }
    }
}
