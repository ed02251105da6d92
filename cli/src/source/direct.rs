//! Skills that do not come from a registry: opens their source and pins what is there.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use rayon::prelude::*;
use skillpkg_formats::files::{Folder, SkillFiles};
use skillpkg_formats::lock::{Delivery, LockedSkill, LockedSource};
use skillpkg_formats::manifest::{self, Dependency, GitRef, Location, Source};
use skillpkg_formats::remote::Remote;
use skillpkg_formats::skill::Skill;
use skillpkg_formats::{Error, IoContext, Result, SkillId, path};

use super::git::Repository;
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
                let reference =
                    commit.map_or_else(|| reference.clone(), |id| GitRef::Named(id.to_owned()));
                let open = || {
                    self.index.gate.check_source(url.as_str())?;
                    let (commit, version) =
                        Repository::new(self.context, url).open(self.context, &reference)?;
                    let opened = Opened {
                        commit: Some(commit.id.clone()),
                        version,
                        ..Opened::of(commit)
                    };
                    let pinned = GitRef::Named(opened.commit.clone().unwrap_or_default());
                    self.opened.get(&format!("{url} {pinned:?}"), || {
                        Ok(Opened {
                            version: None,
                            ..opened.clone()
                        })
                    })?;
                    Ok(opened)
                };
                (
                    self.opened.get(&format!("{url} {reference:?}"), open)?,
                    path.clone(),
                )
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
        let (inner, _) = opened.files.follow(&inner).ok_or_else(|| {
            Error::new(
                "not_found",
                format!("{source} does not exist"),
                "Check the path; `--list` on the source shows the skills that it has.",
            )
        })?;
        Ok((opened, inner))
    }

    /// The id of the commit that `reference` names now.
    pub fn commit_of(&self, url: &Remote, reference: &GitRef) -> Result<String> {
        let (opened, _) = self.open(
            &Source::Git {
                url: url.clone(),
                path: String::new(),
                reference: reference.clone(),
            },
            None,
        )?;
        Ok(opened.commit.unwrap_or_default())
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

    /// A skill's paths are relative to itself, and only a local skill may name this machine's files.
    fn seen_from_project(&self, parent: &Source, dependency: Source) -> Result<Source> {
        let is_local = |source: &Source| match source {
            Source::Git { url, .. } => url.is_file(),
            Source::Path { .. }
            | Source::Archive {
                location: Location::File(_),
                ..
            } => true,
            _ => false,
        };
        let seen = match (&dependency, parent) {
            (Source::Path { path, .. }, _) => rebase(parent, path),
            (
                Source::Archive {
                    location: Location::File(file),
                    path,
                },
                Source::Path { path: base, .. },
            ) => Some(Source::Archive {
                location: Location::File(join_paths(base, file)),
                path: path.clone(),
            }),
            _ => (is_local(parent) || !is_local(&dependency)).then(|| dependency.clone()),
        };
        seen.ok_or_else(|| {
            let message = format!("it depends on `{dependency}`, which is outside its own source");
            Error::new(
                "unsafe_dependency",
                message,
                "Its author must depend on a package, a URL or a folder of the same repository.",
            )
        })
    }

    /// A path that the manifest or lock names, once the user allows it to be read.
    pub(super) fn local_path(&self, path: &str) -> Result<PathBuf> {
        let resolved = self
            .root
            .join(self.context.home.expand(path))
            .canonicalize()
            .cannot("open", path)?;
        self.index.gate.check_source(&resolved.to_string_lossy())?;
        self.reach.require("read", &resolved)?;
        Ok(resolved)
    }

    /// A path that the user typed, as the manifest stores it: relative to the project, with `/`.
    pub fn typed_path(&self, typed: &str) -> Result<String> {
        let path = self
            .context
            .home
            .expand(typed)
            .canonicalize()
            .cannot("open", typed)?;
        let is_skill_md = path.is_file()
            && path
                .file_name()
                .is_some_and(|name| name.eq_ignore_ascii_case("SKILL.md"));
        let path = if is_skill_md {
            path.parent().unwrap_or(&path)
        } else {
            &path
        };
        self.reach.grant(path);
        Ok(self.stored_path(path))
    }

    pub fn stored_path(&self, path: &Path) -> String {
        let shared = self
            .root
            .ancestors()
            .enumerate()
            .find_map(|(up, base)| Some((up, path.strip_prefix(base).ok()?)));
        let stored = match shared.filter(|_| !self.global) {
            Some((up, rest)) => std::iter::repeat_n("..", up)
                .collect::<PathBuf>()
                .join(rest),
            None => path.to_owned(),
        };
        join_paths("", &stored.to_string_lossy())
    }
}

/// The source of what lies at `relative` from the skill in `source`, if that is in the same source.
pub fn rebase(source: &Source, relative: &str) -> Option<Source> {
    let mut rebased = source.clone();
    match &mut rebased {
        Source::Path { path, published } => {
            (*path, *published) = (join_paths(path, relative), None)
        }
        Source::Git { path, .. } | Source::Archive { path, .. } => {
            *path = path::resolve(path, relative)?
        }
        Source::Registry { .. } | Source::Site { .. } => return None,
    }
    Some(rebased)
}

/// Joins local paths without touching the disk, so that one place has one spelling.
fn join_paths(base: &str, relative: &str) -> String {
    let mut joined = PathBuf::new();
    for component in Path::new(base).join(relative).components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir if joined.file_name().is_some() => drop(joined.pop()),
            other => joined.push(other),
        }
    }
    match joined.to_string_lossy() {
        text if text.is_empty() => ".".to_owned(),
        text => text.replace(std::path::MAIN_SEPARATOR, "/"),
    }
}
